package dialect

import (
	"context"
	"fmt"
	"regexp"
)

var noSuchTable = regexp.MustCompile(`no such table: (?:\w+\.)?(semel_\w+)`)

// Recheck returns the error of a statement that ran on q, or a transient one in its
// place. A SQLite connection that has not seen one of semel's tables being created
// reports it missing, if the file is too busy for it to read the schema again.
func Recheck(ctx context.Context, q Querier, err error) error {
	if !IsMissingTable(err) {
		return Cause(ctx, err)
	}
	table := noSuchTable.FindStringSubmatch(err.Error())
	if table == nil {
		return err
	}
	var exists bool
	if busy := q.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_master WHERE name = ?`, table[1]).Scan(&exists); IsTransient(busy) {
		return busy
	} else if exists {
		return fmt.Errorf("%w: table %s is new", ErrStartOver, table[1])
	}
	return err
}
