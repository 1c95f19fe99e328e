//go:build linux

package faults

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Each bank has an outbox, and a source that delivers its rows as receipts. A credit
// adds a row, and so does an application that places orders beside the nodes.
const (
	receipted   promise = "each credit and each committed order has exactly one receipt key"
	unreceipted promise = "nothing that rolled back or was lost in a crash has a receipt"
	rowsInOrder promise = "a row that committed before another was inserted is accepted first"
)

const orderGap = 80 * time.Millisecond

// outboxes has what the application did, and what came of it.
type outboxes struct {
	url string

	mu         sync.Mutex
	keys       map[receipt]map[string]bool
	confirmed  map[receipt]bool // orders whose commit was answered
	rolledBack int
}

// A receipt is for a credit, whose ID is as "e7", or for an order, as "o2-7": the
// seventh of the third writer.
type receipt struct{ bank, id string }

func outboxOf(b bank) string { return b.name + "_outbox" }

// startOutboxes comes before the nodes, which create the tables semel_outbox.
func (r *rig) startOutboxes() {
	o := &r.outboxes
	o.keys, o.confirmed = map[receipt]map[string]bool{}, map[receipt]bool{}
	for _, b := range r.banks {
		r.exec(b.db, `CREATE TABLE orders (id varchar(32) PRIMARY KEY)`)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var body struct{ ID string }
		if json.NewDecoder(request.Body).Decode(&body) != nil {
			panic(http.ErrAbortHandler)
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		got := receipt{request.URL.Path[1:], body.ID}
		if o.keys[got] == nil {
			o.keys[got] = map[string]bool{}
		}
		o.keys[got][request.Header.Get("Idempotency-Key")] = true
	}))
	r.t.Cleanup(server.Close)
	o.url = server.URL
}

// addReceipt is the statement by which a credit adds its row. An orphan's is rolled back.
func addReceipt(b bank) string {
	return `INSERT INTO semel_outbox (source, id, type, body) VALUES ('` + outboxOf(b) + `', :key, 'credited', :body)`
}

// outboxSources returns lines of YAML.
func (r *rig) outboxSources() (text string) {
	for _, b := range r.banks {
		text += fmt.Sprintf("  %s: {outbox: %q, destinations: {receipts: {<<: *http, url: \"%s/%s\"}}}\n", outboxOf(b), b.location, r.outboxes.url, b.name)
	}
	return text
}

// placeOrders runs the application, with a prompt writer and a late one in each
// bank. It leaves out SQLite, where an open transaction stops every credit.
func (r *rig) placeOrders() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var writers sync.WaitGroup
	for _, b := range r.banks {
		for writer, open := range []time.Duration{time.Millisecond, 4 * lease} {
			if !b.isServer() {
				break
			}
			writers.Go(func() {
				for n := 0; ctx.Err() == nil; time.Sleep(orderGap) {
					conn, err := b.db.Conn(ctx)
					if err != nil {
						continue
					}
					for ; err == nil && ctx.Err() == nil; time.Sleep(orderGap) {
						if n++; !r.senders.paused.Load() {
							err = r.placeOrder(ctx, conn, b, fmt.Sprintf("o%d-%d", writer, n), rand.N(open))
						}
					}
					conn.Close()
				}
			})
		}
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

// placeOrder gives up at any error. The table of orders knows what has committed.
func (r *rig) placeOrder(ctx context.Context, conn *sql.Conn, b bank, id string, open time.Duration) error {
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // a fault may have ended it
	statements := []string{
		`INSERT INTO orders VALUES ('` + id + `')`,
		`INSERT INTO semel_outbox (source, type, body) VALUES ('` + outboxOf(b) + `', '` + id + `', '{"id": "` + id + `"}')`,
	}
	if strings.HasPrefix(b.location, "postgres") { // so that rows are seen which a crash or a failover loses
		statements = append(statements, `SET LOCAL synchronous_commit = off`)
	}
	for _, statement := range statements {
		if _, err := tx.Exec(statement); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
	case <-time.After(open):
	}
	undo := rand.IntN(4) == 0
	if !undo {
		err = tx.Commit()
	}
	r.outboxes.mu.Lock()
	defer r.outboxes.mu.Unlock()
	if r.outboxes.confirmed[receipt{b.name, id}] = !undo && err == nil; undo {
		r.outboxes.rolledBack++
	}
	return err
}

func (r *rig) rowsInOutboxes() (n int) {
	for _, b := range r.banks {
		n += r.count(b.db, `SELECT count(*) FROM semel_outbox`)
	}
	return n
}

func (a *audit) checkReceipts() {
	o := &a.outboxes
	o.mu.Lock()
	defer o.mu.Unlock()
	owed, orders := map[receipt]bool{}, 0
	for _, b := range a.banks {
		for n := range a.events {
			if eventOf(n).kind == "credit" && a.events[n].acked {
				owed[receipt{b.name, fmt.Sprint("e", n)}] = true
			}
		}
		var id string
		a.each(b.db, `SELECT id FROM orders`, []any{&id}, func() { owed[receipt{b.name, id}], orders = true, orders+1 })
		a.checkRowOrder(b)
	}
	if orders == 0 {
		a.add(receipted, "no order has committed, so this run says nothing about them")
	}
	for due := range owed {
		if len(o.keys[due]) != 1 {
			a.add(receipted, "%v has %d", due, len(o.keys[due]))
		}
	}
	owners := map[string]receipt{}
	for got, keys := range o.keys {
		if !owed[got] {
			a.add(unreceipted, "%v has one", got)
		}
		for key := range keys {
			if other, taken := owners[key]; taken {
				a.add(receipted, "%v and %v share one", got, other)
			}
			owners[key] = got
		}
	}
	a.say("%d receipts, %d of them for orders; %d orders were rolled back", len(o.keys), orders, o.rolledBack)
}

// checkRowOrder relies on a writer beginning an order only once its last has ended.
func (a *audit) checkRowOrder(b bank) {
	var id string
	latest := map[string]int{} // by writer
	a.each(a.store, `SELECT type FROM semel_events WHERE source = '`+outboxOf(b)+`' AND type <> 'credited' ORDER BY seq`, []any{&id}, func() {
		writer, number, _ := strings.Cut(id, "-")
		n, _ := strconv.Atoi(number)
		if n < latest[writer] && a.outboxes.confirmed[receipt{b.name, id}] {
			a.add(rowsInOrder, "%s in %s came after number %d", id, b.name, latest[writer])
		}
		latest[writer] = max(latest[writer], n)
	})
}
