package lock

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/semel/semel/internal/dialect"
	"github.com/semel/semel/internal/fence"
	"github.com/semel/semel/internal/marker"
)

// ErrStale means that a later holder of the lock has written to the resource.
var ErrStale = fence.ErrStale

// A Fence keeps stale holders from writing to a database, by remembering the
// highest token seen for each resource. It is safe for concurrent use.
type Fence struct{ dialect dialect.Dialect }

// OpenFence returns a fence for transactions on db, which is SQLite, PostgreSQL
// or MySQL and need not be the locks' store. It creates the table semel_fences
// if that is missing. There is nothing to close.
func OpenFence(ctx context.Context, db *sql.DB) (*Fence, error) {
	var f Fence
	err := dialect.Retry(ctx, func() (err error) {
		if f.dialect, err = dialect.Of(ctx, db); err != nil {
			return err
		}
		// Looking first spares a role that may use the table but not create one.
		const look = `SELECT resource, token FROM semel_fences WHERE 1 = 0`
		if _, missing := db.ExecContext(ctx, look); missing != nil {
			if _, err := db.ExecContext(ctx, fence.Create[f.dialect]); err != nil {
				return fmt.Errorf("cannot use table semel_fences (%w), nor create it: %w", marker.Outdated(missing), err)
			}
			_, err = db.ExecContext(ctx, look)
		}
		return dialect.Recheck(ctx, db, err)
	})
	if err != nil {
		return nil, fmt.Errorf("open the fence: %w", err)
	}
	return &f, nil
}

// Check returns an error that wraps [ErrStale] if a higher token has been
// committed for resource. Otherwise it records token in tx, and other checks of
// resource wait until tx ends. The same token may pass any number of times.
//
// Call it first in every transaction that writes to the resource, and roll back
// on any error. Any string names a resource, but all its tokens must come from
// one lock. If the database gives up on tx, the error wraps semel.ErrRetry.
func (f *Fence) Check(ctx context.Context, tx *sql.Tx, resource string, token Token) error {
	n := int64(token)
	return fence.Check(resource, n, func(key string) (highest int64, err error) {
		switch f.dialect {
		case dialect.SQLite:
			err = tx.QueryRowContext(ctx, fence.SQLiteRaise, key, n).Scan(&highest)
		case dialect.MySQL:
			if _, err = tx.ExecContext(ctx, fence.MySQLRaise, key, n, n); err == nil {
				err = tx.QueryRowContext(ctx, fence.MySQLRead, key).Scan(&highest)
			}
		default:
			err = tx.QueryRowContext(ctx, fence.PostgresRaise, key, n).Scan(&highest)
		}
		return highest, dialect.Recheck(ctx, tx, err)
	})
}
