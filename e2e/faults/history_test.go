//go:build linux

package faults

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
)

const (
	// reach is how far from a fault an attempt can be and still be struck by it:
	// a result takes a moment to commit, and a request to arrive.
	reach = lease / 2
	// slow is the delay of the harness's own timer from which the machine counts
	// as stalled. A node's answer has more work in it, and gets longer.
	slow, slowAnswer = lease / 4, lease * 2 / 5

	everyNode = -1
	stall     = "a stall of the machine"
	lateHang  = "a hanging destination that was reached late"
)

// A window is a time in which a node may have lost leases or results.
type window struct {
	cause    string
	node     int
	from, to time.Duration
}

// history holds the windows of the faults that can make semel repeat a request.
// An overloaded machine is such a fault too, though nobody injects it, so the
// harness measures that.
type history struct {
	mu             sync.Mutex
	faults, stalls []window
}

// open starts a fault's window, and returns the function that ends it.
func (h *history) open(cause string, node int) (end func()) {
	from := now()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.faults = append(h.faults, window{cause, node, from, now()})
	}
}

// hadOutage reports whether a fault has befallen every node since a time.
func (h *history) hadOutage(since time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.faults, func(w window) bool { return w.from >= since && w.node == everyNode })
}

// forget drops the windows opened since a time, by a fault that struck nothing.
func (h *history) forget(since time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults = slices.DeleteFunc(h.faults, func(w window) bool { return w.from >= since })
}

// noteIfSlow records a stall if something quick that began at from ends only now.
func (h *history) noteIfSlow(node int, from time.Duration) {
	to := now()
	if to-from < slow || node != everyNode && to-from < slowAnswer {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := len(h.stalls) - 1; i >= 0 && i >= len(h.stalls)-4; i-- {
		if w := &h.stalls[i]; w.node == node && w.to >= from {
			w.from, w.to = min(w.from, from), max(w.to, to)
			return
		}
	}
	h.stalls = append(h.stalls, window{stall, node, from, to})
}

// watchClock notices when the harness itself is not being run.
func (h *history) watchClock(ctx context.Context) {
	for ctx.Err() == nil {
		from := now()
		time.Sleep(20 * time.Millisecond)
		h.noteIfSlow(everyNode, from)
	}
}

// explain returns why next may follow earlier, an attempt of the same delivery
// with a lower number, or "" if it may not. The record is the store's, of earlier.
func (h *history) explain(earlier request, record attemptRecord, next request) string {
	if earlier.retryNow {
		return "a refusal"
	}
	if earlier.hung && min(earlier.ended, next.arrived)-earlier.arrived > timeout-slow {
		return "a hanging destination"
	}
	// The timeout starts before the request is sent, which on a busy machine can be long before it arrives.
	if earlier.hung && record.timedOut() && next.arrived > earlier.ended-slow {
		return lateHang
	}
	strikes := func(w window) bool {
		return w.from <= min(earlier.ended+reach, next.arrived) && earlier.arrived-reach <= w.to &&
			(w.node == everyNode || w.node == int(earlier.node) || h.shared(w))
	}
	// Faults come one after another, so their windows are sorted.
	i, _ := slices.BinarySearchFunc(h.faults, earlier.arrived-reach, func(w window, at time.Duration) int { return cmp.Compare(w.to, at) })
	for _, windows := range [][]window{h.faults[i:], h.stalls} {
		if i := slices.IndexFunc(windows, strikes); i >= 0 {
			return windows[i].cause
		}
	}
	return ""
}

// shared reports whether a window was a stall before any fault struck its own node.
// The nodes share the machine and the store, so it counts for them all.
func (h *history) shared(w window) bool {
	return w.cause == stall && !slices.ContainsFunc(h.faults, func(f window) bool {
		return f.node == w.node && f.from < w.from+slowAnswer && w.from <= f.to
	})
}

// near describes the windows within two leases of a time.
func (h *history) near(at time.Duration) (found []string) {
	for _, w := range slices.Concat(h.faults, h.stalls) {
		if w.from-2*lease < at && at < w.to+2*lease {
			found = append(found, fmt.Sprintf("%s (node %d) from %v to %v;", w.cause, w.node, w.from.Round(time.Millisecond), w.to.Round(time.Millisecond)))
		}
	}
	return found
}

// strictness counts the requests that succeeded away from every fault, and those
// of them whose repeat no stall would excuse either.
type strictness struct{ quiet, strict int }

func (h *history) strictness(requests []request) (s strictness) {
	step := 1 + len(requests)/10_000
	for i := 0; i < len(requests); i += step {
		if q := requests[i]; q.succeeded {
			switch h.explain(q, attemptRecord{}, request{arrived: q.ended + lease}) {
			case "":
				s.strict += step
				s.quiet += step
			case stall:
				s.quiet += step
			}
		}
	}
	return s
}

// enough is the floor. Without one, a slow node would excuse all its repeats.
func (s strictness) enough() bool { return s.strict >= 500 && s.strict*4 >= s.quiet }

func TestSlowNodeCannotExcuseAllItsRepeats(t *testing.T) {
	var requests []request
	for at := time.Duration(0); at < 100*time.Second; at += 10 * time.Millisecond {
		requests = append(requests, request{arrived: at, ended: at, succeeded: true})
	}
	for stalled, want := range map[time.Duration]bool{time.Second: true, 70 * time.Second: true, 80 * time.Second: false} {
		h := &history{stalls: []window{{stall, 0, 0, stalled}}}
		if s := h.strictness(requests); s.enough() != want {
			t.Errorf("stalled for %v of 100s: %+v is enough: %t", stalled, s, !want)
		}
	}
	if new(history).strictness(requests[:499]).enough() {
		t.Error("499 requests are enough")
	}
}

func TestRepeatNeedsAFaultThatStruckTheEarlierAttempt(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	h := &history{faults: []window{{"kill", 1, 10 * s, 10 * s}, {"outage", everyNode, 20 * s, 22 * s}}}
	h.stalls = []window{{stall, 1, 10 * s, 10*s + 400*ms}, {stall, 1, 30 * s, 31 * s}}
	h.faults = append(h.faults, window{"freeze", 1, 40 * s, 41 * s}, window{"freeze", 1, 50 * s, 51 * s})
	h.stalls = append(h.stalls, window{stall, 1, 40*s - 900*ms, 41 * s}, window{stall, 1, 50*s - 100*ms, 51 * s})
	lost, timedOut := attemptRecord{outcome: "lost"}, attemptRecord{"failed", timeout}
	for name, c := range map[string]struct {
		earlier request
		record  attemptRecord
		next    time.Duration
		want    string
	}{
		"in flight":               {request{node: 1, arrived: 10*s - ms, ended: 10*s + ms}, lost, 11 * s, "kill"},
		"on another node":         {request{node: 2, arrived: 10*s - ms, ended: 10*s + ms}, lost, 11 * s, ""},
		"done well before":        {request{node: 1, arrived: 9 * s, ended: 9 * s}, lost, 11 * s, ""},
		"begun well after":        {request{node: 1, arrived: 11 * s, ended: 11 * s}, lost, 21 * s, ""},
		"repeated before":         {request{node: 1, arrived: 10*s - 9*ms, ended: 10*s - 8*ms}, lost, 10*s - ms, ""},
		"in an outage":            {request{node: 2, arrived: 21 * s, ended: 21 * s}, lost, 23 * s, "outage"},
		"in another node's stall": {request{node: 2, arrived: 30 * s, ended: 30 * s}, lost, 32 * s, stall},
		"stalled, then frozen":    {request{node: 2, arrived: 41 * s, ended: 41 * s}, lost, 42 * s, stall},
		"another node frozen":     {request{node: 2, arrived: 51 * s, ended: 51 * s}, lost, 52 * s, ""},
		"timed out":               {request{hung: true, arrived: s, ended: s + timeout}, lost, 3 * s, "a hanging destination"},
		"arrived late, timed out": {request{hung: true, arrived: s + 265*ms, ended: s + timeout}, timedOut, 3 * s, lateHang},
		"given up early":          {request{hung: true, arrived: s, ended: s + timeout - 265*ms}, attemptRecord{"failed", timeout - 265*ms}, 3 * s, ""},
		"timed out, never held":   {request{arrived: s, ended: s}, timedOut, 3 * s, ""},
		"lease not renewed":       {request{hung: true, arrived: s, ended: s + timeout}, timedOut, s + lease, ""},
		"held, answered in time":  {request{hung: true, succeeded: true, arrived: s, ended: s + 100*ms}, lost, 3 * s, ""},
	} {
		if got := h.explain(c.earlier, c.record, request{arrived: c.next}); got != c.want {
			t.Errorf("%s: explained by %q, want %q", name, got, c.want)
		}
	}
}
