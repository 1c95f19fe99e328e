package semel_test

import (
	"database/sql"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semel/semel"
	"github.com/semel/semel/guard"
	"github.com/semel/semel/internal/testenv"
	"github.com/semel/semel/lock"
	"github.com/semel/semel/outbox"
	"github.com/semel/semel/store/postgres"
)

func TestNewFirstSchemaHidesNoMarkerOrFence(t *testing.T) {
	ctx, location := t.Context(), testenv.Postgres(t)
	admin := testenv.Open(t, "pgx", location)
	first, home := testenv.Name(), `"`+testenv.Name()+`?%s"`
	must(admin.Exec(`CREATE SCHEMA ` + home))(t)
	t.Cleanup(func() { must(admin.Exec(`DROP SCHEMA IF EXISTS ` + first + `, ` + home + ` CASCADE`))(t) })
	location = strings.Split(location, "search_path=")[0] + "sslmode=disable&search_path=" + url.QueryEscape(first+","+home)
	db, pool := testenv.Open(t, "pgx", location), must(pgxpool.New(ctx, location))(t)
	defer pool.Close()
	b, fence := openBank(t, "postgres", db), must(lock.OpenFence(ctx, db))(t)
	must(b.Once(ctx, "key", func(tx *sql.Tx) error { return fence.Check(ctx, tx, "report", 7) }))(t)

	// What starts now, a new store included, must make no tables in front of the old ones.
	must(admin.Exec(`CREATE SCHEMA ` + first))(t)
	must(0, must(postgres.Open(ctx, location))(t).Close())(t)
	twin, pgxFence := must(postgres.OpenLedger(ctx, pool))(t), must(postgres.OpenFence(ctx, pool))(t)
	for _, ledger := range []*semel.Ledger{b.Ledger, must(semel.Open(ctx, db))(t)} {
		if must(ledger.Once(ctx, "key", credit))(t) {
			t.Error("a finished key ran again")
		}
	}
	if must(twin.Once(ctx, "key", func(pgx.Tx) error { return nil }))(t) {
		t.Error("a finished key ran again on pgx")
	}
	if err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return pgxFence.Check(ctx, tx, "report", 6) }); !errors.Is(err, lock.ErrStale) {
		t.Errorf("a stale token: %v", err)
	}
	must(b.Once(ctx, "moves", func(tx *sql.Tx) error { _, err := tx.Exec(`SET LOCAL search_path = pg_catalog`); return err }))(t)
	b.want(t, 0, 2)
}

// A tenant's tables have the key "old" and the token 7 before the program starts.
func fillTenant(t *testing.T, db *sql.DB) {
	fence := must(lock.OpenFence(t.Context(), db))(t)
	must(must(semel.Open(t.Context(), db))(t).Once(t.Context(), "old", func(tx *sql.Tx) error { return fence.Check(t.Context(), tx, "report", 7) }))(t)
}

func TestEachTenantKeepsItsOwnMarkersAndFences(t *testing.T) {
	ctx := t.Context()
	wantOwn := func(t *testing.T, claim func(key string) (bool, error), check func(lock.Token) error) {
		t.Helper()
		if must(claim("old"))(t) {
			t.Error("a key that the tenant had finished ran again")
		}
		if !must(claim("new"))(t) {
			t.Error("another tenant's key counted as done")
		}
		if err := check(6); !errors.Is(err, lock.ErrStale) {
			t.Errorf("a token that is stale for the tenant: %v", err)
		}
	}
	onSQL := func(t *testing.T, db *sql.DB, newTenant func() (enter string)) {
		ledger, fence := must(semel.Open(ctx, db))(t), must(lock.OpenFence(ctx, db))(t)
		for range 2 {
			enter := newTenant()
			must(0, guard.Tx(ctx, db, func(tx *sql.Tx) error {
				must(tx.Exec(enter))(t)
				wantOwn(t, func(key string) (bool, error) { return ledger.Claim(ctx, tx, key) },
					func(token lock.Token) error { return fence.Check(ctx, tx, "report", token) })
				return nil
			}))(t)
		}
	}
	newSchema := func(t *testing.T) string {
		location := testenv.Postgres(t)
		fillTenant(t, testenv.Open(t, "pgx", location))
		return `SET LOCAL search_path = ` + must(url.Parse(location))(t).Query().Get("search_path")
	}
	t.Run("postgres", func(t *testing.T) {
		onSQL(t, testenv.Open(t, "pgx", testenv.Postgres(t)), func() string { return newSchema(t) })
	})
	t.Run("mysql", func(t *testing.T) {
		_, dsn := testenv.MySQL(t)
		onSQL(t, testenv.Open(t, "mysql", dsn), func() string {
			location, dsn := testenv.MySQL(t)
			fillTenant(t, testenv.Open(t, "mysql", dsn))
			return `USE ` + must(url.Parse(location))(t).Path[1:]
		})
	})
	t.Run("pgx", func(t *testing.T) {
		pool := must(pgxpool.New(ctx, testenv.Postgres(t)))(t)
		defer pool.Close()
		ledger, fence := must(postgres.OpenLedger(ctx, pool))(t), must(postgres.OpenFence(ctx, pool))(t)
		for range 2 {
			enter := newSchema(t)
			must(0, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				must(tx.Exec(ctx, enter))(t)
				wantOwn(t, func(key string) (bool, error) { return ledger.Claim(ctx, tx, key) },
					func(token lock.Token) error { return fence.Check(ctx, tx, "report", token) })
				return nil
			}))(t)
		}
	})
}

// One connection creates semel's tables and then keeps the file busy. Another, which read
// the schema before, is told by SQLite that there are no such tables.
func TestNewTablesInABusySQLiteFileAreNotMissing(t *testing.T) {
	for _, table := range []string{"semel_markers", "semel_fences", "semel_outbox"} {
		t.Run(table, func(t *testing.T) {
			ctx, path := t.Context(), testenv.SQLite(t)
			creator, behind := testenv.Open(t, "sqlite", path), testenv.Open(t, "sqlite", path)
			behind.SetMaxOpenConns(1)
			must(behind.Exec(`CREATE TABLE wallets (id INT)`))(t)
			ledger, fence := must(semel.Open(ctx, creator))(t), must(lock.OpenFence(ctx, creator))(t)
			must(0, outbox.Create(ctx, creator))(t)
			writer := must(creator.Conn(ctx))(t)
			defer writer.Close()
			must(writer.ExecContext(ctx, `BEGIN EXCLUSIVE`))(t)

			tries := 0
			must(0, guard.Tx(ctx, behind, func(tx *sql.Tx) (err error) {
				if tries++; tries == 2 {
					must(writer.ExecContext(ctx, `COMMIT`))(t)
				}
				switch table {
				case "semel_markers":
					_, err = ledger.Claim(ctx, tx, "key")
				case "semel_fences":
					err = fence.Check(ctx, tx, "report", 7)
				default:
					err = outbox.Add(ctx, tx, outbox.Event{Source: "app", Type: "paid", Body: []byte("{}")})
				}
				return err
			}))(t)
			var rows int
			if must(0, behind.QueryRow(`SELECT count(*) FROM `+table).Scan(&rows))(t); rows != 1 || tries != 2 {
				t.Errorf("%d rows after %d tries", rows, tries)
			}
		})
	}
}
