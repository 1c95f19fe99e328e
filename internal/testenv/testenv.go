// Package testenv gives tests real servers: the shared ones that scripts/test
// starts, and private ones to stop, kill and freeze.
//
// A test that needs a missing server or program is skipped, or fails when
// SEMEL_TEST_STRICT is set, as scripts/test does.
package testenv

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"
)

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("SEMEL_TEST_STRICT") != "" {
		t.Fatalf("%s, and SEMEL_TEST_STRICT forbids skipping", what)
	}
	t.Skipf("%s: run scripts/test", what)
}

func server(t testing.TB, variable string) *url.URL {
	t.Helper()
	if os.Getenv(variable) == "" {
		missing(t, variable+" is not set")
	}
	u, err := url.Parse(os.Getenv(variable))
	if err != nil {
		t.Fatalf("%s is not a URL", variable)
	}
	return u
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name+" is not on PATH")
	}
	return path
}

// Name returns a new name that is fit for a table, a schema or a key.
func Name() string { return "t" + strings.ToLower(rand.Text()[:16]) }

// SQLite returns the path of a file that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "semel.db") }

// Postgres returns the URL of an empty schema on the shared server.
func Postgres(t testing.TB) string {
	t.Helper()
	u, name := server(t, "SEMEL_TEST_POSTGRES"), Name()
	create(t, "pgx", u.String(), "CREATE SCHEMA "+name, "DROP SCHEMA "+name+" CASCADE")
	query := u.Query()
	query.Set("search_path", name)
	u.RawQuery = query.Encode()
	return u.String()
}

// MySQL returns an empty database on the shared server, as a mysql:// URL and
// as the driver's data source name.
func MySQL(t testing.TB) (location, dsn string) {
	t.Helper()
	u, name := server(t, "SEMEL_TEST_MYSQL"), Name()
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User = "tcp", u.Host, u.User.Username()
	config.Passwd, _ = u.User.Password()
	create(t, "mysql", config.FormatDSN(), "CREATE DATABASE "+name, "DROP DATABASE "+name)
	u.Path, config.DBName = "/"+name, name
	return u.String(), config.FormatDSN()
}

// Redis returns the URL of the shared server. Other tests use it at the same
// time: keep to keys made with Name, and never flush it.
func Redis(t testing.TB) string {
	t.Helper()
	return server(t, "SEMEL_TEST_REDIS").String()
}

func create(t testing.TB, driver, dsn, create, drop string) {
	t.Helper()
	db := Open(t, driver, dsn)
	db.SetMaxIdleConns(0)
	if _, err := db.Exec(create); err != nil {
		t.Fatalf("%s: %v", create, err)
	}
	t.Cleanup(func() {
		if _, err := db.Exec(drop); err != nil {
			t.Errorf("%s: %v", drop, err)
		}
	})
}

// Open opens a pool that is closed when the test ends.
func Open(t testing.TB, driver, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	t.Cleanup(func() { db.Close() })
	return db
}

// EachDatabase runs test on an empty database of each kind: "sqlite",
// "postgres" and "mysql". The location is how semel's configuration names it.
func EachDatabase(t *testing.T, test func(t *testing.T, kind, location string, db *sql.DB)) {
	t.Run("sqlite", func(t *testing.T) {
		path := SQLite(t)
		db := Open(t, "sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)")
		if err := db.Ping(); err != nil {
			t.Fatal(err)
		}
		test(t, "sqlite", path, db)
	})
	t.Run("postgres", func(t *testing.T) {
		location := Postgres(t)
		test(t, "postgres", location, Open(t, "pgx", location))
	})
	t.Run("mysql", func(t *testing.T) {
		location, dsn := MySQL(t)
		test(t, "mysql", location, Open(t, "mysql", dsn))
	})
}

// EachStore runs test with the location of an empty store of each kind that
// can hold events: "sqlite" and "postgres".
func EachStore(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
