// Package outboxdb is the table semel_outbox, in any of the three databases. It
// imports no driver.
//
// Every statement here commits alone. A node that freezes between two of them
// therefore holds no lock, and no transaction of semel's is ever open beside the
// application's.
package outboxdb

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"os"

	"github.com/semel/semel/internal/dialect"
	"github.com/semel/semel/internal/marker"
)

// The statements that create the table.
var (
	//go:embed sqlite.sql
	sqliteDDL string
	//go:embed postgres.sql
	postgresDDL string
	//go:embed mysql.sql
	mysqlDDL string

	DDL = map[dialect.Dialect]string{dialect.SQLite: sqliteDDL, dialect.Postgres: postgresDDL, dialect.MySQL: mysqlDDL}
)

// ErrMissing is wrapped by Open's error where there is no table, and it may not create one.
var ErrMissing = errors.New("cannot use table semel_outbox, which 'semel store migrate --outbox' creates or prints")

// Options say how a table is opened.
type Options struct {
	NoMigrate bool
	// Confirm, unless nil, returns an error if PostgreSQL stopped waiting for its
	// standby in the last commit on a connection. Only the driver can know.
	Confirm func(*sql.Conn) error
}

// A Table is an outbox that has been found in its database.
type Table struct {
	db      *sql.DB
	dialect dialect.Dialect
	name    string // with its schema
	confirm func(*sql.Conn) error

	manualCommit bool // MySQL's sessions start with autocommit off
	otherCharset bool // PostgreSQL's database has an encoding, and it is not UTF-8
	// SQLite's file, and what was at that path when the table was opened, if anything.
	path string
	file os.FileInfo
}

// Open returns the table, after creating it if need be.
func Open(ctx context.Context, db *sql.DB, o Options) (*Table, error) {
	t := &Table{db: db, confirm: o.Confirm}
	err := dialect.Retry(ctx, func() (err error) {
		switch t.dialect, err = dialect.Of(ctx, db); t.dialect {
		case dialect.Postgres:
			err = db.QueryRowContext(ctx, `SELECT getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII')`).Scan(&t.otherCharset)
		case dialect.MySQL:
			err = db.QueryRowContext(ctx, `SELECT @@autocommit = 0`).Scan(&t.manualCommit)
		case dialect.SQLite:
			err = db.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&t.path)
			t.file, _ = os.Stat(t.path) // a database in memory has none
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// Looking first spares a role that may use the table but not create one.
	if err = t.exec(ctx, `SELECT 1 FROM semel_outbox WHERE 1 = 0`); dialect.IsMissingTable(err) {
		if o.NoMigrate {
			return nil, fmt.Errorf("%w: %w", ErrMissing, err)
		} else if err = t.exec(ctx, create(t.dialect)); err != nil {
			return nil, fmt.Errorf("cannot create table semel_outbox, which 'semel store migrate --outbox' does as a user who may: %w", err)
		}
	}
	if err == nil {
		err = t.exec(ctx, `SELECT source, type, body, id, seq, nonce, created_at, fault FROM semel_outbox WHERE 1 = 0`)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use table semel_outbox: %w", err)
	}
	t.name, err = t.dialect.Qualify("semel_outbox", func(query string, schema *string) error { return t.queryRow(ctx, query, schema) })
	return t, err
}

func create(d dialect.Dialect) string {
	if d != dialect.Postgres {
		return DDL[d]
	}
	// PostgreSQL's IF NOT EXISTS races with itself, and with a store's migrations.
	return `DO $$ BEGIN
		PERFORM pg_advisory_xact_lock(hashtextextended('semel_migrations ' || current_schema(), 0));
		` + postgresDDL + `END $$`
}

// CheckWrites fails unless the application's rows could be seen, updated and deleted. It changes nothing.
func (t *Table) CheckWrites(ctx context.Context) error {
	if t.file != nil {
		if now, err := os.Stat(t.path); err != nil || !os.SameFile(t.file, now) {
			return errors.New("the file with semel_outbox has been replaced or removed")
		}
	}
	for _, statement := range []string{`UPDATE %s SET fault = '' WHERE 1 = 0`, `DELETE FROM %s WHERE 1 = 0`} {
		if err := t.exec(ctx, fmt.Sprintf(statement, t.name)); err != nil && ctx.Err() != nil {
			return fmt.Errorf("write to semel_outbox: %w", err)
		} else if err != nil {
			return fmt.Errorf("draining semel_outbox needs UPDATE and DELETE on it, on a server that takes writes: %w", err)
		}
	}
	if t.dialect != dialect.Postgres {
		return nil
	}
	var hidden bool
	err := t.on(ctx, func(conn *sql.Conn) error { return conn.QueryRowContext(ctx, postgresHides, t.name).Scan(&hidden) })
	if hidden {
		return errors.New("row-level security hides the rows of semel_outbox: give semel's role a policy FOR ALL USING (true)")
	}
	return err
}

// postgresHides tells whether no policy lets the role read, update or delete a row.
// Those statements then succeed, and find nothing.
const postgresHides = `
	SELECT row_security_active($1::text) AND EXISTS (
		SELECT FROM unnest('{r,w,d}'::"char"[]) AS command WHERE NOT EXISTS (
			SELECT FROM pg_catalog.pg_policy, unnest(polroles) AS grantee
			WHERE polrelid = $1::text::regclass AND polpermissive AND polcmd IN (command, '*')
			  AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END))`

// Identity tells this table from every other that is in use. A location cannot: two
// URLs may lead to one database, and one path to a different file on each machine.
func (t *Table) Identity(ctx context.Context) (string, error) {
	var host, place string
	var err error
	switch t.dialect {
	case dialect.Postgres:
		err = t.queryRow(ctx, `SELECT date_part('epoch', pg_postmaster_start_time())::text, current_database()::text`, &host, &place)
	case dialect.MySQL:
		err = t.queryRow(ctx, `SELECT @@hostname, @@port`, &host, &place)
	case dialect.SQLite:
		host, err = os.Hostname()
		place = t.path
	}
	return host + " " + place + " " + t.name, err
}

// on calls use with a connection on which each statement commits alone, and again
// after a transient error.
func (t *Table) on(ctx context.Context, use func(*sql.Conn) error) error {
	return dialect.Retry(ctx, func() error {
		conn, err := t.db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		if t.manualCommit {
			defer func() {
				if _, err := conn.ExecContext(ctx, `SET autocommit = 0`); err != nil {
					dialect.Discard(conn)
				}
			}()
			if _, err := conn.ExecContext(ctx, `SET autocommit = 1`); err != nil {
				return err
			}
		}
		return use(conn)
	})
}

func (t *Table) exec(ctx context.Context, query string, args ...any) error {
	return t.on(ctx, func(conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, query, args...)
		return dialect.Recheck(ctx, conn, err)
	})
}

func (t *Table) queryRow(ctx context.Context, query string, dest ...any) error {
	return t.on(ctx, func(conn *sql.Conn) error { return conn.QueryRowContext(ctx, query).Scan(dest...) })
}

// collect returns a query's rows. Fields says where a row's columns go.
func collect[T any](ctx context.Context, conn *sql.Conn, fields func(*T) []any, query string, args ...any) (all []T, _ error) {
	err := marker.In(conn).Query(ctx, func(scan func(...any) error) error {
		all = append(all, *new(T))
		return scan(fields(&all[len(all)-1])...)
	}, query, args...)
	return all, err
}
