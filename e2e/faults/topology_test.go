//go:build linux

package faults

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/semel/semel/internal/testenv"
)

// A topology is a way to deploy semel, with the faults that can befall it.
type topology struct {
	name  string
	build func(*rig)
	// tenths is its share of the events, which gives all about the same work.
	tenths int
	// pace is about how many faults it gets through in a minute on a busy machine.
	pace int
	// watch makes the store record each change to a finished delivery in "changed".
	watch string
	kinds []kind
}

var (
	single = topology{
		name: "sqlite", build: (*rig).buildSingle, tenths: 6, pace: 26, watch: watchSQLite,
		kinds: []kind{kill, freeze, fullDisk, powerNode, hangHTTP, hangSQL, cutSQL, killMariaDB, failStripe},
	}
	cluster = topology{
		name: "postgres", build: (*rig).buildCluster, tenths: 3, pace: 20, watch: watchPostgres,
		kinds: []kind{
			kill, freeze, stopPostgres, killSpooling, fullSpool, stopDraining, fullPostgres, powerPostgres, powerSpools,
			flushRedis, stallRedis, cutStore, cutSQL, hangHTTP, hangSQL, failStripe,
		},
	}
	replicated = topology{
		name: "failover", build: (*rig).buildReplicated, tenths: 1, pace: 8, watch: watchPostgres,
		kinds: []kind{silentStore, severedStore, silentBank, severedBank, publish},
	}
)

const (
	watchSQLite = `
		CREATE TRIGGER changed AFTER UPDATE ON semel_deliveries
		WHEN old.state IN ('done', 'dead') AND (new.state <> old.state OR new.token <> old.token)
		BEGIN INSERT INTO changed VALUES (old.event, old.destination, old.state, new.state); END`
	watchPostgres = `
		CREATE FUNCTION changed() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN INSERT INTO public.changed VALUES (old.event, old.destination, old.state, new.state); RETURN NULL; END $$;
		CREATE TRIGGER changed AFTER UPDATE ON semel_deliveries FOR EACH ROW
		WHEN (old.state IN ('done', 'dead') AND (new.state <> old.state OR new.token <> old.token))
		EXECUTE FUNCTION changed()`
)

// A bank is a SQL destination. Each gets every credit.
type bank struct {
	name, location string
	db             *sql.DB
	relay          *relay // or nil
}

func (b bank) isServer() bool { return strings.Contains(b.location, "://") }

func (r *rig) buildSingle() {
	r.makeNodesDisk()
	r.store = r.openSQLite("semel.db")
	r.nodes = []*node{{stores: "store: disk/semel.db"}}
	r.banks = []bank{{name: "bank", location: "disk/bank.db", db: r.openSQLite("bank.db")}}
	r.exec(r.banks[0].db, `PRAGMA journal_mode = WAL`)
	r.addMariaDB()
}

func (r *rig) buildCluster() {
	r.makeNodesDisk()
	// Semel must make its own commits durable, whatever the server's default.
	r.postgres = testenv.StartPostgres(r.t, "synchronous_commit=off", "recovery_init_sync_method=syncfs")
	r.postgres.Kill()
	r.postgresDisk = r.disk(filepath.Join(r.postgres.Dir, "data"))
	r.postgres.Start()
	r.t.Cleanup(r.postgres.Kill) // before its disk goes

	r.store = r.open("pgx", r.postgres.URL+"&synchronous_commit=on")
	toBank := startRelay(r.t, r.postgres, postgresCommits)
	r.banks = []bank{{"bank", toBank.URL(r.postgres.URL), r.store, toBank}}
	r.addMariaDB()
	r.addNodes(func(n *node) string {
		n.relay = startRelay(r.t, r.postgres, postgresCommits)
		return fmt.Sprint(n.relay.URL(r.postgres.URL), "&application_name=node", n.n)
	})
}

// buildReplicated gives the SQL destination servers of its own. On the store's,
// a lost effect would take the record that it was done with it, and never show.
func (r *rig) buildReplicated() {
	check(r.t, os.Mkdir(filepath.Join(r.dir, "disk"), 0o700))
	r.storePair, r.bankPair = r.startPair(), r.startPair()
	r.store = r.storePair.db
	r.banks = []bank{{name: "bank", location: r.bankPair.url, db: r.bankPair.db}}
	r.addNodes(func(*node) string { return r.storePair.url })
}

// addNodes adds three nodes that share Redis. The first two have a spool.
func (r *rig) addNodes(store func(*node) string) {
	r.redis = testenv.StartRedis(r.t)
	r.redisRelay = testenv.StartRelay(r.t, r.redis.Addr)
	for i := range 3 {
		n := &node{n: i}
		n.stores = fmt.Sprintf("store: %q\nredis: %s", store(n), r.redisRelay.URL(r.redis.URL))
		if i < 2 {
			spool := fmt.Sprintf("spool%d.db", i)
			n.stores += "\nspool: disk/" + spool
			r.spools = append(r.spools, r.openSQLite(spool))
		}
		r.nodes = append(r.nodes, n)
	}
}

func (r *rig) addMariaDB() {
	r.mariadb = testenv.StartMariaDB(r.t)
	relay := startRelay(r.t, r.mariadb, mysqlCommits)
	r.banks = append(r.banks, bank{"mariadb", relay.URL(r.mariadb.URL), r.open("mysql", r.mariadb.DSN), relay})
}

// makeNodesDisk makes the folder for the nodes' SQLite files.
func (r *rig) makeNodesDisk() {
	dir := filepath.Join(r.dir, "disk")
	check(r.t, os.Mkdir(dir, 0o700))
	r.nodesDisk = r.disk(dir)
}

func (r *rig) openSQLite(name string) *sql.DB {
	return r.open("sqlite", filepath.Join(r.dir, "disk", name)+"?_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)")
}

// open keeps no connection. An idle one would spare a killed node the recovery
// of its SQLite file, and would not survive a server's restart.
func (r *rig) open(driver, location string) *sql.DB {
	db := testenv.Open(r.t, driver, location)
	db.SetMaxIdleConns(0)
	return db
}
