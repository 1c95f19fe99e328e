//go:build linux

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semel/semel/internal/testenv"
)

var runMutants = flag.Bool("mutants", false, "build broken versions of semel, and expect the checks to catch each")

// A substitution replaces text that occurs once in the files that match a
// pattern, tests aside.
type substitution struct{ files, old, new string }

const postgresDestination = "internal/destination/sqldest/postgres.go"

// Without this, a stale result would fail by chance, on the record of its lost attempt.
var allowSecondRecord = substitution{
	"store/postgres/*.go", `FROM finished WHERE outcome <> ''`, `FROM finished WHERE outcome <> '' ON CONFLICT DO NOTHING`,
}

var unflushedSQLite = substitution{"store/sqlite/*.go", `synchronous(FULL)`, `synchronous(NORMAL)`}

var repeatNeedlessly = substitution{"inbox/*.go", `func (t *attempt) judge(took time.Duration) record.Result {`, `
	func (t *attempt) judge(took time.Duration) record.Result {
		if t.claim.Token == 1 && t.claim.Seq%100 == 0 {
			t.err = context.Canceled
		}`}

var mutants = []struct {
	name     string
	topology topology
	kinds    []kind
	breaks   promise
	mutation []substitution
}{
	{"no fencing", cluster, []kind{freeze}, final, []substitution{
		{"store/postgres/*.go", ` AND d.token = r.token AND d.state = 'running'`, ``},
		allowSecondRecord,
	}},
	{"fencing by state and not by token", cluster, []kind{freeze}, fenced, []substitution{
		{"store/postgres/*.go", ` AND d.token = r.token`, ``},
		allowSecondRecord,
	}},
	{"acknowledge before the commit", cluster, []kind{kill, fullPostgres}, stored, []substitution{
		{"inbox/*.go", `func (in *Inbox) admit(`, `
			func (in *Inbox) admit(ctx context.Context, arrivals []record.Arrival, maySpool bool) ([]result, error) {
				go in.admitLater(context.WithoutCancel(ctx), arrivals, maySpool)
				results := make([]result, len(arrivals))
				for i := range results {
					results[i].outcome = Duplicate
				}
				return results, nil
			}
			func (in *Inbox) admitLater(`},
	}},
	{"marker split from effect", cluster, []kind{cutSQL}, exact, []substitution{
		{postgresDestination, `bound, err := t.bindAll()`, `
			for _, statement := range []string{"COMMIT", "BEGIN"} {
				if _, err := conn.Exec(ctx, statement); err != nil {
					return err
				}
			}
			bound, err := t.bindAll()`},
	}},
	{"needless repeats", single, []kind{kill, hangSQL}, explained, []substitution{repeatNeedlessly}},
	{"needless repeats by a slow node", single, []kind{kill}, explained, []substitution{
		repeatNeedlessly,
		{"inbox/*.go", `if in.recall(ctx, arrivals, results) {`, `
			if arrivals[0].Digest[0]%20 == 0 {
				time.Sleep(260 * time.Millisecond)
			}
			if in.recall(ctx, arrivals, results) {`},
	}},
	{"a new key for each attempt", single, []kind{kill}, sameKey, []substitution{
		{"inbox/*.go", `e.Key(d.Name, c.Replay,`, `e.Key(d.Name, int(c.Token),`},
	}},
	{"no order", single, []kind{hangHTTP}, inOrder, []substitution{
		{"inbox/*.go", `record.Index(r.OrderKey)`, `record.Index(e.ID)`},
	}},
	{"synchronous=NORMAL in the store", single, []kind{powerNode}, stored, []substitution{unflushedSQLite}},
	{"synchronous=NORMAL in the spool", cluster, []kind{powerSpools}, stored, []substitution{unflushedSQLite}},
	{"a duplicate waits for no standby", replicated, []kind{silentStore}, stored, []substitution{
		{"store/postgres/*.go", `pg_logical_emit_message(true, 'semel', '')`, `''`},
	}},
	{"a found marker waits for no standby", replicated, []kind{silentBank}, exact, []substitution{
		{postgresDestination, `dialect.PostgresWriteWAL`, `dialect.PostgresWriteWAL+" WHERE false"`},
	}},
	{"the caches take an event whose commit failed", cluster, []kind{stopPostgres}, stored, []substitution{
		{"inbox/*.go", `epoch := in.health.epoch()`, `epoch := "for ever"`},
		{"inbox/*.go", `case !maySpool || errors.Is(err, record.ErrHeldFull):`, `
			case !maySpool:
				results[0].Receipt = arrivals[0].Won(1)
				in.remember(&arrivals[0], &results[0])`},
	}},
	{"the caches ignore the body", cluster, []kind{flushRedis}, held, []substitution{
		{"inbox/*.go", `text = append(text, a.Signature...); a.Guessed`, `false`},
	}},
	{"the spool lets go of what the store did not take", cluster, []kind{stopDraining}, stored, []substitution{
		{"inbox/spool.go", `case err == nil:`, `case true:`},
	}},
	{"the spool acknowledges a stale event", cluster, []kind{stopPostgres}, answered, []substitution{
		{"inbox/*.go", `stale && x.results[0].outcome == Spooled`, `false`},
	}},
	{"the outbox deletes before it accepts", cluster, []kind{stopPostgres}, receipted, []substitution{
		{"internal/feed/outbox_drain.go", `receipts, err := d.node.Inbox.AcceptFed(`, `
			for _, row := range rows {
				if err := d.delete(ctx, []outboxdb.Entry{row.Entry}); err != nil {
					return err
				}
			}
			receipts, err := d.node.Inbox.AcceptFed(`},
	}},
	{"the outbox waits for no standby", replicated, []kind{severedBank}, unreceipted, []substitution{
		{"internal/outboxdb/rows.go", `dialect.PostgresWriteWAL`, `"SELECT 1"`},
	}},
}

// Without -mutants this only makes sure that each substitution still applies.
func TestMutantsAreCaught(t *testing.T) {
	for _, m := range mutants {
		if !*runMutants {
			mutate(t, m.mutation)
			continue
		}
		t.Run(m.name, func(t *testing.T) {
			program, caught, leftOut := buildMutant(t, m.mutation), false, false
			// Most are caught by one fault of each kind. Later tries have more.
			for faults := 1; faults <= 8 && !caught && !leftOut; faults *= 2 {
				t.Run(fmt.Sprint(faults, " of each fault"), func(t *testing.T) {
					defer func() { leftOut = t.Skipped() }()
					r := start(t, m.topology, program)
					r.anyStrictness = m.breaks != explained
					found := r.play(m.kinds, 0, faults*len(m.kinds))
					if caught = found[m.breaks] != nil; caught {
						t.Log("caught:", found[m.breaks])
					} else {
						t.Log("not caught; it found", found)
					}
				})
			}
			if leftOut {
				t.SkipNow()
			} else if !caught {
				t.Errorf("the harness still believes that %s", m.breaks)
			}
		})
	}
}

// mutate returns the text of each file that a mutation changes, by its path.
func mutate(t *testing.T, mutation []substitution) map[string]string {
	changed := map[string]string{}
	for _, s := range mutation {
		paths, err := filepath.Glob(filepath.Join(testenv.Root(t), s.files))
		check(t, err)
		found := 0
		for _, path := range paths {
			text, ok := changed[path]
			if !ok {
				source, err := os.ReadFile(path)
				check(t, err)
				text = string(source)
			}
			if n := strings.Count(text, s.old); n > 0 && !strings.HasSuffix(path, "_test.go") {
				found, changed[path] = found+n, strings.Replace(text, s.old, s.new, 1)
			}
		}
		if found != 1 {
			t.Fatalf("%s has %q %d times and not once: bring this mutant up to date", s.files, s.old, found)
		}
	}
	return changed
}

// buildMutant builds semel with a mutation, and leaves the checkout as it is.
func buildMutant(t *testing.T, mutation []substitution) string {
	dir, replace := t.TempDir(), map[string]string{}
	for path, text := range mutate(t, mutation) {
		replace[path] = filepath.Join(dir, fmt.Sprintf("%d.go", len(replace)))
		check(t, os.WriteFile(replace[path], []byte(text), 0o600))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	check(t, err)
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "semel")
	check(t, os.WriteFile(overlay, text, 0o600))
	if out, err := exec.Command("go", "build", "-C", testenv.Root(t), "-overlay", overlay, "-ldflags=-s", "-o", program, "./cmd/semel").CombinedOutput(); err != nil {
		t.Fatalf("the mutant does not build: %v\n%s", err, out)
	}
	return program
}
