//go:build linux

package faults

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"
)

// A promise is what one check checks.
type promise string

const (
	answered  promise = "senders get the documented answers, and one copy of an event at most is accepted"
	stored    promise = "every acknowledged event is stored"
	delivered promise = "every acknowledged event is delivered"
	held      promise = "a doubtful event is held, once, until a fresh copy is accepted"
	kept      promise = "a delivery that can never succeed is tried, and stays pending"
	exact     promise = "SQL balances are exact"
	sameKey   promise = "every HTTP repeat has the same key, and no other delivery has it"
	explained promise = "every HTTP repeat follows a fault"
	strict    promise = "stalls leave enough requests whose repeat would be noticed"
	final     promise = "no finished delivery changes state"
	fenced    promise = "every attempt is recorded, and only the latest finishes its delivery"
	inOrder   promise = "order per key holds, but for requests from lost leases"
)

type finding struct {
	promise  promise
	count    int
	examples []string
}

func (f *finding) String() string {
	return fmt.Sprintf("broken %d times: %s\n\t%s", f.count, f.promise, strings.Join(f.examples, "\n\t"))
}

type findings map[promise]*finding

func (all findings) add(p promise, format string, args ...any) {
	if all[p] == nil {
		all[p] = &finding{promise: p}
	}
	f := all[p]
	if f.count++; f.count <= 5 {
		f.examples = append(f.examples, fmt.Sprintf(format, args...))
	}
}

func (q request) String() string {
	return fmt.Sprintf("attempt %d by node %d from %v to %v", q.attempt, q.node, q.arrived.Round(time.Millisecond), q.ended.Round(time.Millisecond))
}

// An audit compares the records of a run that has ended. Every copy has had its
// final answer by then.
type audit struct {
	*rig
	findings
	events   []sent
	requests []request
	attempts map[[2]int32]attemptRecord // by event and attempt, in the store, of HTTP deliveries with several
	steps    [orderKeys][]step
	holds    int
	repeats  map[string]int // by cause
	late     int            // requests that outlasted the attempt that finished their delivery
}

type attemptRecord struct {
	outcome string
	took    time.Duration
}

func (r attemptRecord) String() string { return fmt.Sprintf("%q after %v", r.outcome, r.took) }

// timedOut allows for the attempt's clock, which starts just after its timeout does.
func (r attemptRecord) timedOut() bool { return r.outcome == "failed" && r.took > timeout-slow/10 }

func (a *audit) recordOf(q request) attemptRecord { return a.attempts[[2]int32{q.event, q.attempt}] }

func (r *rig) audit() findings {
	r.receiver.mu.Lock()
	defer r.receiver.mu.Unlock()
	r.history.mu.Lock()
	defer r.history.mu.Unlock()
	a := &audit{rig: r, findings: findings{}, events: r.senders.events, requests: r.receiver.requests, repeats: map[string]int{}}
	a.checkAnswers()
	a.checkStore()
	a.checkHeld()
	a.checkBalances()
	if !a.strictness.enough() && !a.anyStrictness {
		a.add(strict, "only %d of %d requests away from faults: a node is slow, or the machine overloaded", a.strictness.strict, a.strictness.quiet)
	}
	a.checkRequests()
	a.checkReceipts()
	a.checkAccount()
	for _, steps := range a.steps {
		a.checkOrder(steps)
	}
	a.summarise()
	return a.findings
}

// allowed has the answers that a copy may get. No spool can say that a stale
// copy is a duplicate, so none may acknowledge it.
var allowed = []string{
	"accepted", "duplicate", "spooled", "503", noAnswer,
	"stale 401", "stale duplicate", "stale 503", "stale " + noAnswer,
	"conflicting duplicate", "conflicting spooled", "conflicting 503", "conflicting " + noAnswer,
}

func (a *audit) checkAnswers() {
	for answer, n := range a.senders.answers {
		if !slices.Contains(allowed, answer) {
			a.add(answered, "%d requests were answered %q", n, answer)
		}
	}
	for n, e := range a.events {
		if e.accepted > 1 {
			a.add(answered, "e%d was accepted %d times", n, e.accepted)
		}
	}
}

// each scans the rows of a query into dest, and calls row after each.
func (a *audit) each(db *sql.DB, query string, dest []any, row func()) {
	a.t.Helper()
	rows, err := db.Query(query)
	check(a.t, err)
	defer rows.Close()
	for rows.Next() {
		check(a.t, rows.Scan(dest...))
		row()
	}
	check(a.t, rows.Err())
}

func (a *audit) checkStore() {
	var id, destination, was, became string
	var body sql.RawBytes
	copies := make([]uint8, len(a.events))
	a.each(a.store, `SELECT event_id, body FROM semel_events LEFT JOIN semel_payloads ON event = seq WHERE source = 'shop'`, []any{&id, &body}, func() {
		if n := numberOf(id); n < 0 || n >= len(copies) || !bytes.Equal(body, eventOf(n).body()) {
			a.add(stored, "%s is stored with bytes that nobody sent", id)
		} else {
			copies[n]++
		}
	})
	for n, count := range copies {
		if acked := a.events[n].acked; acked && count != 1 {
			a.add(stored, "e%d, first sent at %v, is stored %d times", n, a.events[n].first, count)
		} else if !acked && count > 0 {
			a.add(held, "e%d was accepted, although no copy was fresh", n)
		}
	}
	a.each(a.store, `
		SELECT event_id, destination, state FROM semel_deliveries JOIN semel_events ON seq = event
		WHERE state <> 'done' AND NOT `+hopeless,
		[]any{&id, &destination, &was}, func() { a.add(delivered, "%s to %s is %s", id, destination, was) })
	a.each(a.store, `
		SELECT event_id, destination, state FROM semel_deliveries JOIN semel_events ON seq = event
		WHERE (state IN ('done', 'dead') OR token = 0) AND `+hopeless,
		[]any{&id, &destination, &was}, func() { a.add(kept, "%s to %s is %s, or was never tried", id, destination, was) })
	a.each(a.store, `SELECT event_id, destination, was, became FROM changed JOIN semel_events ON seq = event`,
		[]any{&id, &destination, &was, &became}, func() { a.add(final, "%s to %s was %s and became %s", id, destination, was, became) })

	var attempt int32
	var record attemptRecord
	a.attempts = map[[2]int32]attemptRecord{}
	a.each(a.store, `
		SELECT event_id, attempt, outcome, micros * 1000
		FROM semel_deliveries JOIN semel_attempts USING (event, destination, replay) JOIN semel_events ON seq = event
		WHERE token > 1 AND destination IN ('plain', 'ordered')`,
		[]any{&id, &attempt, &record.outcome, &record.took}, func() { a.attempts[[2]int32{int32(numberOf(id)), attempt}] = record })
}

func (a *audit) checkHeld() {
	var id, reason string
	var body sql.RawBytes
	holds := make([]uint8, len(a.events))
	a.each(a.store, `SELECT event_id, reason, body FROM semel_held WHERE source <> 'stripe'`, []any{&id, &reason, &body}, func() {
		a.holds++
		n := numberOf(id)
		switch e := eventOf(n); {
		case n >= 0 && n < len(holds) && (e.doubt == stale && reason == "stale" && bytes.Equal(body, e.body()) ||
			e.doubt == conflict && reason == "conflict" && bytes.Equal(body, e.otherBody())):
			holds[n]++
		default:
			a.add(held, "%s is held as %s, and should not be", id, reason)
		}
	})
	for n, count := range holds {
		if a.events[n].doubted && eventOf(n).doubt != late && count != 1 {
			a.add(held, "e%d, first sent at %v, is held %d times", n, a.events[n].first, count)
		}
	}
}

type balances [wallets]struct{ balance, credits int64 }

func (b *balances) credit(wallet int, amount int64) {
	b[wallet].balance += amount
	b[wallet].credits++
}

func (a *audit) checkBalances() {
	var want balances
	for n := range a.events {
		if e := eventOf(n); e.kind == "credit" && a.events[n].acked {
			want.credit(e.wallet, e.amount)
		}
	}
	for _, b := range a.banks {
		a.compareBalances(exact, b, "wallets", &want)
	}
}

func (a *audit) compareBalances(p promise, b bank, table string, want *balances) {
	var got balances
	var id, balance, credits int64
	a.each(b.db, `SELECT id, balance, credits FROM `+table, []any{&id, &balance, &credits}, func() { got[id].balance, got[id].credits = balance, credits })
	for id := range wallets {
		if got[id] != want[id] {
			a.add(p, "%d of %s in %s has %+v, want %+v", id, table, b.name, got[id], want[id])
		}
	}
}

func (a *audit) checkRequests() {
	slices.SortFunc(a.requests, func(p, q request) int {
		return cmp.Or(cmp.Compare(p.event, q.event), cmp.Compare(p.attempt, q.attempt))
	})
	rest := slices.DeleteFunc(a.requests, func(q request) bool {
		wrong := q.wrong || q.event < 0 || int(q.event) >= len(a.events) || !a.events[q.event].acked
		if wrong {
			a.add(delivered, "e%d, %v, is not what was sent", q.event, q)
		}
		return wrong
	})
	keys := make([]uint64, 0, len(a.events))
	for n := range a.events {
		end := 0
		for end < len(rest) && int(rest[end].event) == n {
			end++
		}
		if end == 0 {
			if a.events[n].acked && eventOf(n).kind != "refused" {
				a.add(delivered, "e%d never arrived", n)
			}
			continue
		}
		a.checkDelivery(n, rest[:end])
		keys, rest = append(keys, rest[0].key), rest[end:]
	}
	slices.Sort(keys)
	if shared := len(keys) - len(slices.Compact(keys)); shared > 0 {
		a.add(sameKey, "%d deliveries have another's key", shared)
	}
}

// checkDelivery takes one event's requests, in the order of their attempt numbers.
func (a *audit) checkDelivery(n int, requests []request) {
	last, refused := requests[len(requests)-1], eventOf(n).kind == "refused"
	if !last.succeeded && !refused {
		a.add(delivered, "e%d was given up after %v", n, last)
	}
	for _, q := range requests {
		if outcome := a.recordOf(q).outcome; !refused && last.attempt > 1 && (outcome == "" || (outcome == "done") != (q == last)) {
			a.add(fenced, "e%d: %v, of %d, is recorded as %q", n, q, last.attempt, outcome)
		}
	}
	first := last.arrived
	for i, earlier := range requests[:len(requests)-1] {
		next := requests[i+1]
		if first = min(first, earlier.arrived); earlier.ended > last.ended {
			a.late++
		}
		if next.key != earlier.key {
			a.add(sameKey, "e%d changed its key after %v", n, earlier)
		}
		// No fault allows one attempt to be sent twice.
		if cause := a.history.explain(earlier, a.recordOf(earlier), next); cause != "" && next.attempt != earlier.attempt {
			a.repeats[cause]++
		} else {
			a.add(explained, "e%d: %v, recorded as %v, was followed by %v; around then: %v",
				n, earlier, a.recordOf(earlier), next, a.history.near(earlier.arrived))
		}
	}
	if e := eventOf(n); e.destination() == ordered {
		a.steps[e.key] = append(a.steps[e.key], step{sent: a.events[n], tried: first, last: last})
	}
}

// A step is an ordered event. Its last attempt is the one that finished it. An
// earlier one may land at any time, if it lost its lease to a fault.
type step struct {
	sent
	tried time.Duration
	last  request
}

// checkOrder checks that one key's events went one at a time, and that an event
// that was in the store before another was sent finished before that was tried.
func (a *audit) checkOrder(steps []step) {
	slices.SortFunc(steps, func(p, q step) int { return cmp.Compare(p.last.arrived, q.last.arrived) })
	for i := 1; i < len(steps); i++ {
		if p, q := steps[i-1].last, steps[i].last; q.arrived < p.ended {
			a.add(inOrder, "e%d, %v, overlaps e%d, %v", p.event, p, q.event, q)
		}
	}

	// An event that was only spooled has no known place.
	known := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.inStore == 0 })
	slices.SortFunc(known, func(p, q step) int { return cmp.Compare(p.inStore, q.inStore) })
	latest := make([]request, len(known)) // of known[:i+1], the one that finished last
	for i, s := range known {
		if latest[i] = s.last; i > 0 && latest[i-1].ended > s.last.ended {
			latest[i] = latest[i-1]
		}
	}
	for _, s := range steps {
		before := sort.Search(len(known), func(i int) bool { return known[i].inStore >= s.first })
		if before > 0 && latest[before-1].ended > s.tried {
			p := latest[before-1]
			a.add(inOrder, "e%d was tried at %v, before the earlier e%d, %v", s.last.event, s.tried, p.event, p)
		}
	}
}

func (a *audit) summarise() {
	var text strings.Builder
	section := func(title string, counts map[string]int) {
		total := 0
		for _, n := range counts {
			total += n
		}
		fmt.Fprintf(&text, "\n%9d %s", total, title)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "\n%18d %s", counts[name], name)
		}
	}
	faults := map[string]int{}
	for name, n := range a.tally {
		if faults[name] = n.injected - n.missed; n.missed > 0 {
			faults[name+", to no effect"] = n.missed
		}
	}
	fmt.Fprintf(&text, "\n%9d events acknowledged", a.senders.acked.Load())
	fmt.Fprintf(&text, "\n%9d events held", a.holds)
	section("requests sent", a.senders.answers)
	section("faults", faults)
	fmt.Fprintf(&text, "\n%9d SQL credits", a.senders.credits.Load())
	fmt.Fprintf(&text, "\n%9d HTTP requests received; %d succeeded away from faults, and %d of those away from stalls too",
		len(a.requests), a.strictness.quiet, a.strictness.strict)
	section("HTTP repeats, after", a.repeats)
	fmt.Fprintf(&text, "\n%9d requests from lost leases ended after their delivery had", a.late)
	fmt.Fprintf(&text, "\n%9d promises broken", len(a.findings))
	if a.noPowerLoss != nil {
		fmt.Fprintf(&text, "\nPOWER LOSS WAS LEFT OUT: %v", a.noPowerLoss)
	}
	a.say("summary of seed %d%s", *seed, text.String())
}
