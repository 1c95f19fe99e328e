package marker

import (
	"context"
	"database/sql"

	"github.com/semel/semel/internal/dialect"
)

// An Execer runs statements, through database/sql or pgx.
type Execer interface {
	Exec(ctx context.Context, query string, args ...any) (affected int64, err error)
}

// A DB runs queries too.
type DB interface {
	Execer
	// Query calls row for each row of the result.
	Query(ctx context.Context, row func(scan func(...any) error) error, query string, args ...any) error
}

func queryRow(ctx context.Context, db DB, query string, dest any) error {
	return db.Query(ctx, func(scan func(...any) error) error { return scan(dest) }, query)
}

// A Session is a *sql.Tx, a *sql.Conn or a *sql.DB.
type Session interface {
	dialect.Querier
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// In returns a DB whose statements are part of the transaction that s is in.
func In(s Session) DB { return session{s} }

type session struct{ Session }

func (s session) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := s.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, dialect.Recheck(ctx, s, err)
	}
	return result.RowsAffected()
}

func (s session) Query(ctx context.Context, row func(scan func(...any) error) error, query string, args ...any) error {
	rows, err := s.QueryContext(ctx, query, args...)
	if err != nil {
		return dialect.Recheck(ctx, s, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

// On returns a DB whose statements each commit alone.
func (t *Table) On(db *sql.DB) DB { return pool{db, t.manualCommit} }

type pool struct {
	db           *sql.DB
	manualCommit bool
}

func (p pool) Exec(ctx context.Context, query string, args ...any) (n int64, err error) {
	failed := p.alone(ctx, func(db DB) error {
		n, err = db.Exec(ctx, query, args...)
		return err
	})
	if failed != nil {
		return 0, failed
	}
	return n, nil
}

func (p pool) Query(ctx context.Context, row func(scan func(...any) error) error, query string, args ...any) error {
	return p.alone(ctx, func(db DB) error { return db.Query(ctx, row, query, args...) })
}

func (p pool) alone(ctx context.Context, statement func(DB) error) error {
	if !p.manualCommit {
		return statement(In(p.db))
	}
	return dialect.MySQL.Transact(ctx, p.db, nil, func(tx *sql.Tx) error { return statement(In(tx)) })
}
