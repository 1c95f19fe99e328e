//go:build linux

package faults

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/semel/semel/internal/testenv"
)

var (
	seed      = flag.Uint64("seed", 1, "decides the events and the order of faults")
	minEvents = flag.Int("events", 5000, "send at least so many events: six in ten to sqlite, three to postgres and one to failover")
	minFaults = flag.Int("faults", 0, "inject at least so many faults, shared so that the topologies take equally long; each kind comes once anyway")
	onlyKinds = flag.String("kinds", "", "inject only the kinds of fault whose names match this regular expression")
	program   = flag.String("program", "", "the absolute path of a semel binary to test in place of this checkout's")
)

const (
	lease = time.Second
	// timeout is above the lease, so that a hanging attempt lives on renewals.
	timeout = 1500 * time.Millisecond
)

func TestGuaranteesHoldThroughFaults(t *testing.T) {
	wanted, err := regexp.Compile(*onlyKinds)
	check(t, err)
	if *program == "" {
		*program = testenv.Semel(t)
	}
	// One at a time: together they saturate two cores, and nodes then lose leases of 1 s.
	matched, paces := false, single.pace+cluster.pace+replicated.pace
	for _, top := range []topology{single, cluster, replicated} {
		kinds := slices.DeleteFunc(slices.Clone(top.kinds), func(k kind) bool { return !wanted.MatchString(k.name) })
		if len(kinds) == 0 {
			continue
		}
		matched = true
		t.Run(top.name, func(t *testing.T) {
			for _, f := range start(t, top, *program).play(kinds, (*minEvents*top.tenths+9)/10, (*minFaults*top.pace+paces-1)/paces) {
				t.Error(f)
			}
		})
	}
	if !matched {
		t.Errorf("-kinds %s matches no kind of fault", *onlyKinds)
	}
}

// play sends events and injects faults until there have been enough of both,
// lets the nodes finish, and returns what the checks found.
func (r *rig) play(kinds []kind, events, faults int) findings {
	if r.noPowerLoss != nil {
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return strings.HasPrefix(k.name, powerLoss) })
		if len(kinds) == 0 {
			r.t.Skip("POWER LOSS WAS LEFT OUT:", r.noPowerLoss)
		}
	}
	faults = max(faults, len(kinds))
	rate := max(150, float64(events*r.pace)/float64(faults*60))
	r.say("seed %d: at least %d events at %.0f a second, and %d faults", *seed, events, rate, faults)
	stop := r.senders.start(r.t.Context(), rate, r.behind)
	r.t.Cleanup(r.senders.running.Wait)
	stopOrders := r.placeOrders()
	// Each pass lists the last hour again, so more events would let none finish between faults.
	stopStripe := r.stripe.start(max(100*time.Millisecond, time.Duration(faults)*time.Minute/time.Duration(r.pace*4000)))

	// The order has a generator of its own, so that timing cannot change it.
	order, injected, said := rand.New(rand.NewPCG(*seed, 0)), 0, time.Now()
	var deck []int
	for ; injected < faults || r.senders.count() < events; injected++ {
		if len(deck) == 0 {
			deck = order.Perm(len(kinds))
		}
		r.dice = rand.New(rand.NewPCG(order.Uint64(), 0))
		r.pause(500*time.Millisecond, 1500*time.Millisecond)
		if k := kinds[deck[0]]; !r.inject(k) {
			r.t.Errorf("%q did not strike, so this run says nothing about it", k.name)
			break
		}
		deck = deck[1:]
		r.countCredits()
		if time.Since(said) > 15*time.Second {
			said = time.Now()
			r.say("%d events, %d faults, %d deliveries waiting", r.senders.count(), injected+1, r.backlog())
		}
	}
	// Where faults and stalls have covered too much, quiet traffic makes up for it.
	for from := time.Now(); !r.strictEnough() && !r.anyStrictness && time.Since(from) < time.Minute; time.Sleep(500 * time.Millisecond) {
		r.countCredits()
	}
	stop()
	stopOrders()
	stopStripe()
	r.settle()
	return r.audit()
}

// strictEnough leaves out the latest requests, which a stall may yet come to excuse.
func (r *rig) strictEnough() bool {
	r.receiver.mu.Lock()
	defer r.receiver.mu.Unlock()
	r.history.mu.Lock()
	defer r.history.mu.Unlock()
	requests := r.receiver.requests
	for len(requests) > 0 && requests[len(requests)-1].ended > now()-lease {
		requests = requests[:len(requests)-1]
	}
	r.strictness = r.history.strictness(requests)
	return r.strictness.enough()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var began = time.Now()

// now is the one clock of senders, receivers and faults. It is never 0.
func now() time.Duration { return time.Since(began) + 1 }
