//go:build linux

package faults

import (
	"strings"
	"time"

	"github.com/semel/semel/internal/standin"
	"github.com/semel/semel/internal/testenv"
)

// Every rig has a source for a Stripe account, with catch-up. Its invoices credit
// customers in the first bank.
const (
	caughtUp     promise = "each of Stripe's events is stored once, with or without its webhook"
	invoicesPaid promise = "the balances from Stripe's events are exact"
)

// stripeSource returns lines of YAML.
func (r *rig) stripeSource(every time.Duration) string {
	return strings.NewReplacer(
		"{whsec}", stripeSecret, "{key}", stripeKey, "{api}", r.stripe.api.URL, "{every}", every.String(), "{bank}", r.banks[0].location,
	).Replace(`
  stripe:
    provider: stripe
    secret: {whsec}
    catch_up: {token: {key}, api_url: "{api}", types: [invoice.paid, customer.subscription.*], every: {every}, after: 0s}
    destinations:
      customers:
        database: "{bank}"
        types: [invoice.paid]
        timeout: {timeout}
        retry: {first: 50ms, max: 200ms}
        sql: "UPDATE customers SET balance = balance + :amount, credits = credits + 1 WHERE id = :wallet"
        params: {amount: body.data.object.amount, wallet: body.data.object.wallet}
        expect_rows: 1
` + subscriptionsDestination)
}

// openAccount comes before the nodes.
func (r *rig) openAccount() {
	r.stripe = newStripeSender(r.t, r.addrs())
	r.createWallets(r.banks[0], "customers")
	r.createSubscriptions()
}

const stripeFeed = ` FROM semel_feeds WHERE source = 'stripe'`

func (r *rig) await(what, query string) {
	testenv.Eventually(r.t, what, func() bool { return r.count(r.store, query) > 0 })
}

// awaitPass waits for a pass to succeed, which may have begun before the call.
func (r *rig) awaitPass() {
	r.exec(r.store, `UPDATE semel_feeds SET passed_at = NULL WHERE source = 'stripe'`)
	r.await("a pass to succeed", `SELECT count(passed_at)`+stripeFeed)
}

// awaitWholePass waits for one that began after the call.
func (r *rig) awaitWholePass() {
	r.awaitPass()
	r.awaitPass()
}

// failStripe gives catch-up one bad answer.
func (r *rig) failStripe(string) bool {
	faults := []standin.Fault{standin.Broken, standin.Cut, standin.EmptyPage, standin.Unauthorized, standin.Limited}
	r.stripe.api.Inject(faults[r.dice.IntN(len(faults))])
	return soon(func() bool { return r.stripe.api.Pending() == 0 })
}

func (a *audit) checkAccount() {
	s := a.stripe
	var want balances
	for _, e := range s.events {
		if e.Type == "invoice.paid" {
			want.credit(e.wallet, e.amount)
		}
	}
	a.compareBalances(invoicesPaid, a.banks[0], "customers", &want)
	a.checkSubscriptions()

	stored, held := a.count(a.store, `SELECT count(*) FROM semel_events WHERE source = 'stripe'`), a.count(a.store, `SELECT count(*) FROM semel_held WHERE source = 'stripe'`)
	if stored != len(s.events) || held > 0 {
		a.add(caughtUp, "of %d events, %d are stored and %d held", len(s.events), stored, held)
	}
	if s.withheld.Load() == 0 {
		a.add(caughtUp, "no webhook was withheld, so this run says nothing about catch-up")
	}
	a.say("%d events at Stripe; of their webhooks, %d were withheld (%d of these listed late), %d given up, %d accepted and %d duplicates",
		len(s.events), s.withheld.Load(), s.late.Load(), s.givenUp.Load(), s.accepted.Load(), s.duplicates.Load())
}
