//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/semel/semel/internal/standin"
	"github.com/semel/semel/internal/testenv"
)

// An account is a rig whose one source is Stripe's, with faults that are aimed at catch-up.
type account struct{ *rig }

func TestWithheldWebhooksAreCaughtUp(t *testing.T) {
	if *program == "" {
		*program = testenv.Semel(t)
	}
	var running sync.WaitGroup
	defer running.Wait()
	for name, location := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				for _, finding := range startAccount(t, *program, location).play() {
					t.Error(finding)
				}
			})
		})
	}
}

var catchUpMutants = map[string][]substitution{
	"the position moves before the commit": {{"internal/feed/stripe.go", `var sound []inbox.Fed`, `
		if err := p.advance(ctx, events[len(events)-1].created); err != nil {
			return err
		}
		var sound []inbox.Fed`}},
	"no overlap":                     {{"internal/feed/*.go", `const overlap = time.Hour`, `const overlap = 0`}},
	"no memory of when it began":     {{"internal/feed/*.go", `{p.state.Began, `, `{`}},
	"an empty page ends the listing": {{"internal/feed/stripe.go", `if more && len(events) == 0 {`, `if more = more && len(events) > 0; false {`}},
	"a lower version is not skipped": {{"internal/record/version.go", `case m.Version > version ||`, `case false ||`}},
	"a mark is never raised":         {{"store/sqlite/versions.go", `DO UPDATE SET version = excluded.version, event = excluded.event,`, `DO UPDATE SET`}},
}

// Without -mutants this only makes sure that each substitution still applies.
func TestCatchUpMutantsAreCaught(t *testing.T) {
	for name, mutation := range catchUpMutants {
		if !*runMutants {
			mutate(t, mutation)
			continue
		}
		t.Run(name, func(t *testing.T) {
			if found := startAccount(t, buildMutant(t, mutation), testenv.SQLite).play(); len(found) > 0 {
				t.Log("caught:", found)
			} else {
				t.Error("the harness found nothing")
			}
		})
	}
}

// startAccount starts one node on SQLite, or three on PostgreSQL.
func startAccount(t *testing.T, program string, database func(testing.TB) string) *account {
	location, app := database(t), database(t)
	a := &account{&rig{t: t, program: program, dir: t.TempDir(), began: time.Now(), dice: rand.New(rand.NewPCG(*seed, 0)), nodes: []*node{{}}}}
	a.banks = []bank{{name: "bank", location: app}}
	if b := &a.banks[0]; b.isServer() {
		a.store, b.db, a.nodes = a.open("pgx", location), a.open("pgx", app), append(a.nodes, &node{n: 1}, &node{n: 2})
	} else {
		const patient = "?_pragma=busy_timeout(30000)"
		a.store, b.db = a.open("sqlite", location+patient), a.open("sqlite", app+patient)
		a.exec(b.db, `PRAGMA journal_mode = WAL`)
	}
	a.openAccount()
	for _, n := range a.nodes {
		n.stores = fmt.Sprintf("store: %q", location)
		a.prepare(n, a.stripeSource(300*time.Millisecond))
	}
	a.bootAll()
	return a
}

func (a *account) bootAll() {
	for _, n := range a.nodes {
		a.boot(n)
	}
}

func (a *account) stopAll(signal syscall.Signal) {
	a.expectAlive(a.nodes...)
	for _, n := range a.nodes {
		n.Signal(signal)
	}
	for _, n := range a.nodes {
		if status := n.Wait(); signal == syscall.SIGTERM && status != 0 {
			a.t.Errorf("after SIGTERM, node %d ended with status %d", n.n, status)
		}
	}
}

// play returns what the checks found.
func (a *account) play() findings {
	a.loseADay()
	stop := a.stripe.start(20 * time.Millisecond)
	for range max(1, *minFaults/len(accountFaults)) {
		for _, i := range a.dice.Perm(len(accountFaults)) {
			a.awaitPass()
			a.pause(300*time.Millisecond, 700*time.Millisecond)
			accountFaults[i](a)
		}
	}
	if !soon(a.stripe.hadEveryCase) {
		a.t.Error("some fate befell no webhook, so this run says nothing about it")
	}
	stop()
	a.awaitWholePass()
	a.await("the deliveries", `SELECT count(*)`+stripeFeed+` AND NOT EXISTS (SELECT 1`+unfinished+`)`)
	a.stopAll(syscall.SIGTERM)

	result := &audit{rig: a.rig, findings: findings{}}
	if result.checkAccount(); len(result.findings) == 0 && a.superseded() == 0 {
		a.t.Error("no change came out of order, so this run says nothing about versions")
	}
	return result.findings
}

// loseADay stops every node for what the store takes to be a day, which is more than
// passes overlap. The pass that follows is cut short by a commit that fails, and a crash.
func (a *account) loseADay() {
	const day, events = 24 * time.Hour, 500
	a.await("the first pass", `SELECT count(passed_at)`+stripeFeed)
	a.stopAll(syscall.SIGTERM)
	stopped := time.Now().Add(-day)
	var stored any = stopped
	if !a.banks[0].isServer() {
		stored = stopped.UnixMicro()
	}
	_, err := a.store.Exec(`UPDATE semel_feeds SET began_at = $1, covered_until = $1`, stored)
	check(a.t, err)
	a.stripe.handledBefore(stopped)
	var refused string
	for i := range events {
		if e := a.stripe.create(stopped.Add(day * time.Duration(i+1) / (events + 1))); i == events/2 {
			refused = e.ID
		}
	}

	refuse, allow := `CREATE TRIGGER refuse BEFORE INSERT ON semel_events WHEN new.event_id = '%s' BEGIN SELECT RAISE(ABORT, 'refused'); END`, `DROP TRIGGER refuse`
	if a.banks[0].isServer() {
		refuse, allow = `ALTER TABLE semel_events ADD CONSTRAINT refused CHECK (event_id <> '%s')`, `ALTER TABLE semel_events DROP CONSTRAINT refused`
	}
	a.exec(a.store, fmt.Sprintf(refuse, refused))
	a.stripe.api.Inject(standin.None, standin.EmptyPage)
	a.bootAll()
	soon(func() bool {
		return a.count(a.store, `SELECT count(*) FROM semel_feeds WHERE failure LIKE '%refused%'`) > 0
	})
	a.stopAll(syscall.SIGKILL)
	a.exec(a.store, allow)
	a.bootAll()
}

// accountFaults return when they are over.
var accountFaults = []func(*account){
	func(a *account) { // every node is down, and Stripe gives up on some webhooks
		a.stopAll(syscall.SIGTERM)
		a.pause(2*time.Second, 3*time.Second)
		a.bootAll()
	},
	func(a *account) { // every node crashes in a pass
		a.failAPI(standin.Hang)
		a.stopAll(syscall.SIGKILL)
		a.bootAll()
	},
	func(a *account) { // every node freezes past its lease, and the last to wake may still think that it has it
		a.failAPI(standin.Limited)
		for _, n := range a.nodes {
			n.Signal(syscall.SIGSTOP)
		}
		a.pause(lease, lease*3/2)
		for _, n := range a.nodes {
			n.Signal(syscall.SIGCONT)
			a.pause(lease/5, lease/2)
		}
	},
	func(a *account) {
		a.failAPI(standin.Broken, standin.Unauthorized, standin.Cut, standin.None, standin.EmptyPage, standin.Unauthorized, standin.Foreign)
	},
}

func (a *account) failAPI(faults ...standin.Fault) {
	a.stripe.api.Inject(faults...)
	testenv.Eventually(a.t, "catch-up to meet the API's faults", func() bool { return a.stripe.api.Pending() == 0 })
}
