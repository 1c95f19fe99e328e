//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel/semel/internal/standin"
	"github.com/semel/semel/webhook"
)

const (
	stripeSecret = "whsec_b2YtdGhlLWZhdWx0LWhhcm5lc3M="
	stripeKey    = "rk_test_harness"
)

// A stripeSender creates an account's events, lists them in its API, and sends most
// of their webhooks, out of order.
type stripeSender struct {
	t      *testing.T
	api    *standin.Stripe
	signer *webhook.Verifier
	addrs  []string
	dice   *rand.Rand
	events []stripeEvent // all that semel must have in the end, oldest first

	withheld, late, givenUp, accepted, duplicates atomic.Int64
}

type stripeEvent struct {
	standin.StripeEvent
	n, wallet    int
	amount       int64
	subscription subscription // zero unless the event is about one
}

func newStripeSender(t *testing.T, addrs []string) *stripeSender {
	signer, err := webhook.New(webhook.Config{Provider: "stripe", Secrets: []string{stripeSecret}})
	check(t, err)
	s := &stripeSender{t: t, api: standin.StartStripe(stripeKey), signer: signer, addrs: addrs, dice: rand.New(rand.NewPCG(*seed, 1))}
	t.Cleanup(s.api.Close)
	return s
}

func (s *stripeSender) hadEveryCase() bool {
	return min(s.late.Load(), s.givenUp.Load(), s.accepted.Load(), s.duplicates.Load()) > 0
}

// next returns an event that is not listed yet.
func (s *stripeSender) next(id string, created time.Time) stripeEvent {
	e := stripeEvent{n: len(s.events), wallet: s.dice.IntN(wallets), amount: 1 + s.dice.Int64N(1<<30)}
	e.StripeEvent = standin.StripeEvent{
		ID: id, Type: "invoice.paid", Created: created, APIVersion: "2026-03-25.dahlia",
		Object: fmt.Sprintf(`{"wallet":%d,"amount":%d}`, e.wallet, e.amount),
	}
	return e
}

// wanted returns the next event that semel must have.
func (s *stripeSender) wanted(created time.Time) stripeEvent {
	s.events = append(s.events, s.next(fmt.Sprint("evt_", len(s.events)), created))
	s.changeSubscription(&s.events[len(s.events)-1])
	return s.events[len(s.events)-1]
}

// create lists an event whose webhook never comes.
func (s *stripeSender) create(created time.Time) stripeEvent {
	e := s.wanted(created)
	s.api.Add(e.StripeEvent)
	return e
}

// handledBefore lists a week of events from before catch-up was configured. Something
// else handled them, so semel must not.
func (s *stripeSender) handledBefore(configured time.Time) {
	for age := 2 * time.Second; age < 7*24*time.Hour; age *= 2 {
		s.api.Add(s.next(fmt.Sprint("evt_handled_", age), configured.Add(-age)).StripeEvent)
	}
}

// start creates events with a gap between them. Stop waits for their webhooks.
func (s *stripeSender) start(gap time.Duration) (stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	s.t.Cleanup(stop)
	running.Go(func() {
		for ; !stopped.Load(); time.Sleep(gap) {
			e, dice := s.wanted(time.Now()), rand.New(rand.NewPCG(s.dice.Uint64(), 0))
			running.Go(func() { s.publish(e, dice) })
		}
	})
	return stop
}

// publish withholds one webhook in ten, and lists half of those events late. The other
// webhooks wait for a while, which shuffles them and lets them race with a pass.
func (s *stripeSender) publish(e stripeEvent, dice *rand.Rand) {
	if e.n%10 == 0 {
		if s.withheld.Add(1); dice.IntN(2) == 0 {
			s.late.Add(1)
			time.Sleep(2 * time.Second)
		}
		s.api.Add(e.StripeEvent)
		return
	}
	s.api.Add(e.StripeEvent)
	for range 2 {
		time.Sleep(time.Duration(dice.Int64N(int64(600 * time.Millisecond))))
		if s.post(s.addrs[dice.IntN(len(s.addrs))], e) {
			return
		}
	}
	s.givenUp.Add(1)
}

func (s *stripeSender) post(addr string, e stripeEvent) (acknowledged bool) {
	signed := webhook.Request{Body: e.Webhook()}
	_ = s.signer.Sign(&signed, "", time.Now()) // it has the secret
	request, _ := http.NewRequest(http.MethodPost, "http://"+addr+"/api/v1/webhooks/stripe", bytes.NewReader(signed.Body))
	request.Header, request.Close = signed.Header, true
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	switch answer, _ := io.ReadAll(response.Body); {
	case bytes.Contains(answer, []byte(`"accepted"`)):
		s.accepted.Add(1)
	case bytes.Contains(answer, []byte(`"duplicate"`)):
		s.duplicates.Add(1)
	}
	return response.StatusCode == http.StatusOK
}
