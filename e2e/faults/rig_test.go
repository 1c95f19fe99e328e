//go:build linux

package faults

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/semel/semel/internal/testenv"
)

// A rig is a running topology, with its senders and receivers.
type rig struct {
	t       *testing.T
	program string
	pace    int // the topology's
	began   time.Time
	dir     string
	dice    *rand.Rand // of the current fault
	tally   map[string]tally

	nodes  []*node
	store  *sql.DB
	spools []*sql.DB
	banks  []bank

	// A topology has only some of these.
	postgres, mariadb, redis *testenv.Server
	storePair, bankPair      *pair
	redisRelay               *testenv.Relay
	nodesDisk, postgresDisk  *disk
	noPowerLoss              error // why there are no disks

	history       history
	strictness    strictness // when the traffic ended
	anyStrictness bool       // the run is not about needless repeats
	senders       *senders
	receiver      receiver
	outboxes      outboxes
	stripe        *stripeSender
	credited      atomic.Int64 // in the bank that is furthest behind
}

type node struct {
	*testenv.Process
	n      int
	addr   string
	relay  *relay // to the store
	stores string // as lines of YAML
	log    *os.File
}

// start starts a topology whose nodes run program.
func start(t *testing.T, top topology, program string) *rig {
	r := &rig{t: t, program: program, pace: top.pace, dir: t.TempDir(), tally: map[string]tally{}}
	r.receiver.seen = map[int32]uint64{}
	testenv.Program(t, "prlimit")
	testenv.Program(t, "pgrep")
	top.build(r)
	for _, b := range r.banks {
		r.createWallets(b, "wallets")
	}
	r.startOutboxes()
	r.openAccount()
	app := httptest.NewServer(&r.receiver)
	t.Cleanup(app.Close)
	for _, n := range r.nodes {
		r.prepare(n, r.shopSource(app.URL)+r.outboxSources()+r.stripeSource(time.Second))
		r.boot(n)
	}
	r.await("the first pass", `SELECT count(passed_at)`+stripeFeed)
	r.exec(r.store, `CREATE TABLE changed (event bigint, destination text, was text, became text)`)
	r.exec(r.store, top.watch)

	r.senders, r.began = newSenders(r.addrs(), &r.history), time.Now()
	var watching sync.WaitGroup
	watching.Go(func() { r.history.watchClock(t.Context()) })
	t.Cleanup(watching.Wait)
	return r
}

func (r *rig) exec(db *sql.DB, query string) {
	r.t.Helper()
	_, err := db.Exec(query)
	check(r.t, err)
}

func (r *rig) createWallets(b bank, table string) {
	var rows []string
	for id := range wallets {
		rows = append(rows, fmt.Sprintf("(%d, 0, 0)", id))
	}
	r.exec(b.db, `CREATE TABLE `+table+` (id integer PRIMARY KEY, balance bigint NOT NULL, credits bigint NOT NULL)`)
	r.exec(b.db, `INSERT INTO `+table+` VALUES `+strings.Join(rows, ", "))
}

// addrs returns the nodes' addresses, which its first call chooses.
func (r *rig) addrs() (addrs []string) {
	for _, n := range r.nodes {
		if n.addr == "" {
			n.addr = testenv.FreeAddr(r.t)
		}
		addrs = append(addrs, n.addr)
	}
	return addrs
}

const configuration = `
listen: {addr}
admin: {listen: "off"}
log_level: warn
lease: {lease}
{stores}
x-http: &http {timeout: {timeout}, retry: {first: 50ms, max: 200ms}, headers: {X-Node: "{node}"}}
x-sql: &sql
  types: [credit, orphan]
  timeout: {timeout}
  retry: {first: 200ms, max: 10m}
  concurrency: 8
  params: {amount: body.amount, wallet: body.wallet, key: key, body: body}
x-credit: &credit {run: "UPDATE wallets SET balance = balance + :amount, credits = credits + 1 WHERE id = :wallet", expect_rows: 1}
sources:`

// shopSource returns lines of YAML. It has no "id", so that another body under a known one is held.
func (r *rig) shopSource(app string) string {
	text := strings.NewReplacer("{secret}", secret, "{app}", app).Replace(`
  shop:
    provider: hmac
    secret: {secret}
    destinations:
      plain: {<<: *http, url: "{app}/plain", types: [note, credit, orphan, refused], concurrency: 128}
      ordered: {<<: *http, url: "{app}/ordered", types: [step], order_by: body.key}
`)
	for _, b := range r.banks {
		text += fmt.Sprintf("      %s: {<<: *sql, database: %q, sql: [%q, *credit]}\n", b.name, b.location, addReceipt(b))
	}
	return text
}

func (r *rig) configFile(n *node) string {
	return filepath.Join(r.dir, fmt.Sprintf("node%d.yaml", n.n))
}

// prepare writes a node's configuration and opens its log.
func (r *rig) prepare(n *node, sources string) {
	text := strings.NewReplacer(
		"{addr}", n.addr, "{lease}", lease.String(), "{stores}", n.stores,
		"{node}", fmt.Sprint(n.n), "{timeout}", fmt.Sprint(timeout.Milliseconds(), "ms"),
	).Replace(configuration + sources)
	check(r.t, os.WriteFile(r.configFile(n), []byte(text), 0o600))

	var err error
	n.log, err = os.Create(filepath.Join(r.t.ArtifactDir(), fmt.Sprintf("node%d.log", n.n)))
	check(r.t, err)
	r.t.Cleanup(func() {
		n.log.Close()
		if r.t.Failed() {
			log, _ := os.ReadFile(n.log.Name())
			log = aboutEvents.ReplaceAll(log, nil)
			r.t.Logf("single events aside, node %d ended its log with:\n%s", n.n, log[max(0, len(log)-800):])
		}
	})
}

// aboutEvents matches the lines that bad events fill a log with.
var aboutEvents = regexp.MustCompile(`(?m)^.*"msg":"(received|attempted)".*\n`)

// boot starts a node's process, and waits until it answers.
func (r *rig) boot(n *node) {
	cmd := exec.Command(r.program, "serve", "--config", r.configFile(n))
	// Through a pipe, the log goes on while the node can write to no file.
	cmd.Stderr = struct{ io.Writer }{n.log}
	cmd.Env, cmd.Dir = []string{}, r.dir // no SEMEL_ variable may override the file
	n.Process = testenv.StartProcess(r.t, cmd)
	testenv.Eventually(r.t, "a node to start", func() bool {
		r.expectAlive(n)
		response, err := http.Get("http://" + n.addr + "/healthz")
		if err != nil {
			return false
		}
		response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

func (r *rig) expectAlive(nodes ...*node) {
	for _, n := range nodes {
		select {
		case <-n.Exited():
			r.t.Fatalf("node %d ended by itself, with status %d", n.n, n.Wait())
		default:
		}
	}
}

func (r *rig) countCredits() {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
	defer cancel()
	least := r.senders.credits.Load()
	for _, b := range r.banks {
		var n float64
		if b.db.QueryRowContext(ctx, `SELECT sum(credits) FROM wallets`).Scan(&n) != nil {
			return
		}
		least = min(least, int64(n))
	}
	r.credited.Store(least)
}

func (r *rig) backlog() int64 {
	return r.senders.deliverable.Load() - r.receiver.delivered.Load() + r.senders.credits.Load() - r.credited.Load()
}

// behind slows the senders, so that deliveries meet the faults and do not wait them out.
func (r *rig) behind() bool { return r.backlog() > 10_000 }

// unfinished selects the deliveries that should not stay as they are. Those that
// can never succeed stay pending, once they have been tried.
const unfinished = `
	FROM semel_deliveries JOIN semel_events ON seq = event
	WHERE state IN ('pending', 'running') AND (token = 0 OR NOT ` + hopeless + `)`

const hopeless = `(type = 'refused' OR type = 'orphan' AND destination <> 'plain')`

// settle waits until the nodes have nothing left to do or do nothing any more,
// and stops them. What is left undone is for the checks to report.
func (r *rig) settle() {
	select {
	case <-r.senders.done:
	case <-time.After(90 * time.Second):
		r.t.Fatal("with every fault over, the nodes still do not acknowledge events")
	}
	r.awaitWholePass()
	for last, changed := -1, time.Now(); last != 0 && time.Since(changed) < 30*time.Second; time.Sleep(300 * time.Millisecond) {
		if left := r.workLeft(); left != last {
			last, changed = left, time.Now()
		}
	}
	r.expectAlive(r.nodes...)
	for _, n := range r.nodes {
		n.Signal(syscall.SIGTERM)
	}
	for _, n := range r.nodes {
		select {
		case <-n.Exited():
		case <-time.After(90 * time.Second):
			n.Signal(syscall.SIGQUIT) // it logs its goroutines
		}
		if status := n.Wait(); status != 0 {
			r.t.Errorf("after SIGTERM, node %d ended with status %d", n.n, status)
		}
	}
}

// workLeft counts in the order in which work moves, so that none slips past it: from
// a spool to the store, as a credit to an outbox, and as a receipt to the store again.
func (r *rig) workLeft() (n int) {
	for _, spool := range r.spools {
		n += r.count(spool, `SELECT count(*) FROM semel_spool`)
	}
	n += r.count(r.store, `SELECT count(*)`+unfinished)
	n += r.rowsInOutboxes()
	return n + r.count(r.store, `SELECT count(*)`+unfinished)
}

func (r *rig) count(db *sql.DB, query string) (n int) {
	r.t.Helper()
	check(r.t, db.QueryRow(query).Scan(&n))
	return n
}

func (r *rig) say(format string, args ...any) {
	fmt.Fprintf(r.t.Output(), "%6s  %s\n", time.Since(r.began).Round(time.Second), fmt.Sprintf(format, args...))
}
