package sqldest

import (
	"net/url"
	"testing"
	"time"

	"github.com/semel/semel/internal/marker"
	"github.com/semel/semel/internal/testenv"
)

func TestDeliveryTakesFewRoundTrips(t *testing.T) {
	mysqlLocation, dsn := testenv.MySQL(t)
	postgresLocation := testenv.Postgres(t)
	for _, c := range []struct {
		driver, dsn, location string
		texts                 []string
		fresh, duplicate      int
	}{
		{"pgx", postgresLocation, postgresLocation, []string{credit, credit, credit}, 3, 3},
		{"mysql", dsn, mysqlLocation, []string{credit}, 5, 4},
	} {
		exec(t, testenv.Open(t, c.driver, c.dsn), wallets, `INSERT INTO wallets VALUES ('w', 0)`)
		u, _ := url.Parse(c.location)
		relay := testenv.StartRelay(t, u.Host)
		dest := statements(t, relay.URL(c.location), binding, c.texts...)
		count := func(key string) int {
			before := relay.RoundTrips()
			if err := attempt(t, dest, key, `{"amount": 5, "wallet": "w"}`); err != nil {
				t.Fatal(err)
			}
			return relay.RoundTrips() - before
		}
		count("connects")
		// On MySQL the first ends by closing a statement. That gets no answer, so the next request could be counted with it.
		count("ends with an answer")
		relay.Delay(40 * time.Millisecond)
		if fresh, duplicate := count("key"), count("key"); fresh != c.fresh || duplicate != c.duplicate {
			t.Errorf("%s: %d round trips, and %d for a duplicate; want %d and %d", c.driver, fresh, duplicate, c.fresh, c.duplicate)
		}
		relay.Delay(0)
		relay.Drop()
		count("after its connection died in the pool")
	}
}

func TestPoolIsOpenOnlyWhileADestinationDelivers(t *testing.T) {
	location := testenv.Postgres(t)
	dest := statements(t, location, "", `SELECT 1`)
	target := dest.target
	isOpen := func(want bool, when string) {
		t.Helper()
		target.mu.Lock()
		defer target.mu.Unlock()
		if (target.db != nil) != want {
			t.Errorf("%s, open is %v", when, !want)
		}
	}
	deliver := func(dest *SQL) {
		t.Helper()
		if err := attempt(t, dest, testenv.Name(), ""); err != nil {
			t.Fatal(err)
		}
	}
	if err := dest.Prune(t.Context(), time.Hour, marker.Keep(nil)); err != nil {
		t.Fatal(err)
	}
	isOpen(false, "after pruning")

	deliver(dest)
	reloaded := *dest
	reloaded.Open(target.node)
	dest.Close()
	isOpen(true, "after a reload")

	target.mu.Lock()
	target.keepUntil = time.Now().Add(10 * time.Millisecond)
	target.mu.Unlock()
	_ = target.closeIfIdle() // sets the timer anew
	testenv.Eventually(t, "the idle pool to close", func() bool {
		target.mu.Lock()
		defer target.mu.Unlock()
		return target.db == nil
	})

	deliver(&reloaded)
	reloaded.Close()
	isOpen(false, "after the destination was removed")
	deliver(&reloaded)
	isOpen(false, "after an attempt that began before its removal")
}
