//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
)

// subscriptions are so few that shuffled webhooks often swap two changes of one.
const subscriptions = 5

const forwards promise = "a subscription never goes backwards, and ends at its newest version"

// subscriptionsDestination continues stripeSource. Its statement takes whatever it is given.
const subscriptionsDestination = `      subscriptions:
        database: "{bank}"
        types: [customer.subscription.*]
        order_by: body.data.object.id
        version_by: body.data.object.revision
        timeout: {timeout}
        retry: {first: 50ms, max: 200ms}
        sql: "INSERT INTO subscriptions VALUES (:id, :revision) ON CONFLICT (id) DO UPDATE SET revision = excluded.revision"
        params: {id: body.data.object.id, revision: body.data.object.revision}
`

// A subscription is the object of an event that carries its whole state.
type subscription struct {
	ID       string `json:"id"`
	Revision int    `json:"revision"`
}

// changeSubscription turns every third event into a subscription's next state.
func (s *stripeSender) changeSubscription(e *stripeEvent) {
	if s.dice.IntN(3) == 0 {
		e.subscription = subscription{fmt.Sprint("sub_", s.dice.IntN(subscriptions)), len(s.events)}
		object, _ := json.Marshal(e.subscription) // it cannot fail
		e.Type, e.Object = "customer.subscription.updated", string(object)
	}
}

// createSubscriptions makes the table, with a trigger that records each row that goes backwards.
func (r *rig) createSubscriptions() {
	b := r.banks[0]
	r.exec(b.db, `CREATE TABLE subscriptions (id text PRIMARY KEY, revision bigint NOT NULL); CREATE TABLE backwards (change text)`)
	const (
		trigger = `CREATE TRIGGER backwards AFTER UPDATE ON subscriptions FOR EACH ROW WHEN (new.revision <= old.revision) `
		record  = `INSERT INTO backwards VALUES (new.id || ' from ' || old.revision || ' to ' || new.revision);`
	)
	if b.isServer() {
		r.exec(b.db, `CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN `+record+` RETURN NULL; END $$; `+trigger+`EXECUTE FUNCTION record()`)
	} else {
		r.exec(b.db, trigger+`BEGIN `+record+` END`)
	}
}

func (a *audit) checkSubscriptions() {
	db := a.banks[0].db
	var change string
	a.each(db, `SELECT change FROM backwards`, []any{&change}, func() { a.add(forwards, "%s", change) })
	newest := map[string]int{}
	for _, e := range a.stripe.events {
		if s := e.subscription; s.ID != "" {
			newest[s.ID] = s.Revision
		}
	}
	for id, want := range newest {
		if got := a.count(db, `SELECT coalesce(max(revision), -1) FROM subscriptions WHERE id = '`+id+`'`); got != want {
			a.add(forwards, "%s ends at revision %d, and its newest is %d", id, got, want)
		}
	}
	a.say("%d changes of subscriptions came after newer ones, and were skipped", a.superseded())
}

func (r *rig) superseded() int {
	return r.count(r.store, `SELECT count(superseded_by) FROM semel_deliveries`)
}
