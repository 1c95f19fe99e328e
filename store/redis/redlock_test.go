//go:build unix

package redis_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/semel/semel/internal/testenv"
	"github.com/semel/semel/lock"
	"github.com/semel/semel/store/redis"
	"github.com/semel/semel/store/storetest"
)

func startRedlockServers(t *testing.T, n int, config ...string) (servers []*testenv.Server) {
	t.Helper()
	for range n {
		servers = append(servers, testenv.StartRedis(t, config...))
	}
	return servers
}

func openRedlock(t *testing.T, servers []*testenv.Server) *redis.Redlock {
	t.Helper()
	var urls []string
	for _, server := range servers {
		urls = append(urls, server.URL)
	}
	r, err := redis.OpenRedlock(urls...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestRedlock(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		servers int
		fail    func([]*testenv.Server)
	}{
		"AllOfThree":     {3, func([]*testenv.Server) {}},
		"OneOfThreeDead": {3, func(s []*testenv.Server) { s[0].Kill() }},
		"TwoOfFiveOut":   {5, func(s []*testenv.Server) { s[1].Freeze(); s[4].Kill() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := startRedlockServers(t, c.servers)
			c.fail(servers)
			storetest.Locks(t, func(t *testing.T) lock.Store { return openRedlock(t, servers) })
		})
	}
}

// Each majority shares just one server with the last, and in each round the
// server that is about to fail is far ahead of the others.
func TestRedlockTokensRiseAsServersFailInTurn(t *testing.T) {
	t.Parallel()
	servers := startRedlockServers(t, 3, "appendonly yes", "appendfsync always")
	last := lockOnce(t, openRedlock(t, servers), "first")
	for round := range 6 {
		down, ahead := servers[round%3], servers[(round+1)%3]
		down.Kill()
		if err := lockAdmin(t, ahead).IncrBy(t.Context(), "semel:lock-tokens", 1e12>>(4*round)).Err(); err != nil {
			t.Fatal(err)
		}
		token := lockOnce(t, openRedlock(t, servers), "job")
		if token <= last {
			t.Fatalf("round %d: token %d came after %d", round, token, last)
		}
		last = token
		down.Start()
	}
}

func TestRedlockWithoutAMajorityIsAnErrorAndCleansUp(t *testing.T) {
	t.Parallel()
	servers := startRedlockServers(t, 3)
	r := openRedlock(t, servers)
	if _, err := r.AcquireLock(t.Context(), "held", "first", time.Hour); err != nil {
		t.Fatal(err)
	}
	servers[0].Kill()
	servers[1].Kill()
	for _, key := range []string{"held", "free"} {
		if _, err := r.AcquireLock(t.Context(), key, "second", time.Hour); err == nil || errors.Is(err, lock.ErrHeld) {
			t.Errorf("take %s: got %v, want an error other than ErrHeld", key, err)
		}
	}
	if err := r.RenewLock(t.Context(), "held", "first", time.Hour); err == nil || errors.Is(err, lock.ErrLost) {
		t.Errorf("renew: got %v, want an error other than ErrLost", err)
	}
	if n, err := lockAdmin(t, servers[2]).Exists(t.Context(), "semel:lock:free").Result(); n != 0 || err != nil {
		t.Errorf("the failed try left its key behind (%v)", err)
	}
}

func TestRedlockWonOnABareMajoritySurvivesOneOfThem(t *testing.T) {
	t.Parallel()
	servers := startRedlockServers(t, 3)
	r, third := openRedlock(t, servers), lockAdmin(t, servers[2])
	if err := third.Set(t.Context(), "semel:lock:job", "rival", 0).Err(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.AcquireLock(t.Context(), "job", "owner", time.Hour); err != nil {
		t.Fatal(err)
	}
	servers[0].Kill()
	if err := r.RenewLock(t.Context(), "job", "owner", time.Hour); err == nil || errors.Is(err, lock.ErrLost) {
		t.Errorf("with one server refusing and one dead: got %v, want an error other than ErrLost", err)
	}
	if err := third.Del(t.Context(), "semel:lock:job").Err(); err != nil {
		t.Fatal(err)
	}
	if err := r.RenewLock(t.Context(), "job", "owner", time.Hour); err != nil {
		t.Errorf("once the rival has withdrawn: %v", err)
	}
}

func TestRedlockThatEveryServerForgotIsLost(t *testing.T) {
	t.Parallel()
	servers := startRedlockServers(t, 3)
	r := openRedlock(t, servers)
	if _, err := r.AcquireLock(t.Context(), "job", "owner", time.Hour); err != nil {
		t.Fatal(err)
	}
	for _, server := range servers {
		admin := lockAdmin(t, server)
		testenv.Eventually(t, "the key to be deleted", func() bool { return admin.Del(t.Context(), "semel:lock:job").Val() == 1 })
	}
	if err := r.RenewLock(t.Context(), "job", "owner", time.Hour); !errors.Is(err, lock.ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	lockOnce(t, r, "job", lock.Wait(time.Minute))
}

func TestRedlockRefusesAGrantThatCameTooLate(t *testing.T) {
	t.Parallel()
	// Counters that differ take a second round, by which time the lock has expired.
	for name, apart := range map[string]int{"equal counters": 0, "different counters": 1000} {
		var urls []string
		for i, server := range startRedlockServers(t, 3) {
			if err := lockAdmin(t, server).Set(t.Context(), "semel:lock-tokens", 1+i*apart, 0).Err(); err != nil {
				t.Fatal(err)
			}
			relay := testenv.StartRelay(t, server.Addr)
			relay.Delay(20 * time.Millisecond)
			urls = append(urls, relay.URL(server.URL))
		}
		r, err := redis.OpenRedlock(urls...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close() })
		if _, err := r.AcquireLock(t.Context(), "job", "owner", 10*time.Millisecond); err == nil || !strings.Contains(err.Error(), "took too long") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRedlockServerUnderTwoNamesVotesOnce(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	r, err := redis.OpenRedlock(server.URL, "redis://localhost:"+server.Port(), "redis://"+testenv.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.AcquireLock(t.Context(), "job", "owner", time.Hour); err == nil {
		t.Error("one server made a majority of three")
	}
}

func TestOpenRedlockNamesWhatIsWrong(t *testing.T) {
	const a, b = "redis://:hunter2@127.0.0.1:1", "redis://127.0.0.1:2"
	for want, urls := range map[string][]string{
		"three or more":                {a, b},
		"servers 1 and 3 are the same": {a, b, "redis://127.0.0.1:1/5"},
		"server 3":                     {a, b, "redis://:hunter2@127.0.0.1:port"},
	} {
		_, err := redis.OpenRedlock(urls...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
}
