// Package outbox makes what follows a commit happen too. [Add] writes an event in the
// transaction of the change that it tells of, so there is an event if and only if
// that commits. A gateway with an outbox source, or package outbox/drain in your own
// process, then accepts it into an inbox, which delivers it with retries and a stable key.
//
// It works on SQLite, PostgreSQL and MySQL, and imports no driver. For a pgx.Tx, use
// AddToOutbox in package store/postgres.
package outbox

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/semel/semel/internal/dialect"
	"github.com/semel/semel/internal/outboxdb"
)

// An Event is a row of the table semel_outbox. All of it must be UTF-8 text.
type Event struct {
	// Source names the outbox source that takes the event.
	Source string
	// Type is optional. Destinations choose events by it.
	Type string
	// Body is usually JSON.
	Body []byte
	// ID is optional, and random by default. Events of one source with one ID are one
	// event. If their bodies or types differ, the later one is held as a conflict.
	ID string
}

// Add inserts an event in tx. It is accepted after tx commits, and never if tx rolls back.
func Add(ctx context.Context, tx *sql.Tx, e Event) error {
	d, err := dialect.Of(ctx, tx)
	if err == nil {
		var query string
		var args []any
		if query, args, err = outboxdb.Insert(d, e.Source, e.ID, e.Type, e.Body); err == nil {
			_, err = tx.ExecContext(ctx, query, args...)
		}
	}
	if err != nil {
		return fmt.Errorf("semel: add to the outbox: %w", dialect.Recheck(ctx, tx, err))
	}
	return nil
}

// Create creates the table semel_outbox in db, unless it is there. A store's database
// has it already. For migrations of your own, `semel store migrate --outbox postgres
// --print` gives the SQL, as it does for mysql and sqlite.
func Create(ctx context.Context, db *sql.DB) error {
	if _, err := outboxdb.Open(ctx, db, outboxdb.Options{}); err != nil {
		return fmt.Errorf("semel: %w", err)
	}
	return nil
}
