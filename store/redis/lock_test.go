//go:build unix

package redis_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/semel/semel/internal/testenv"
	"github.com/semel/semel/lock"
	"github.com/semel/semel/store/redis"
	"github.com/semel/semel/store/storetest"
)

func openLockStore(t *testing.T, url string) *redis.Store {
	t.Helper()
	s, err := redis.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func lockSuite(t *testing.T, url string) {
	storetest.Locks(t, func(t *testing.T) lock.Store { return openLockStore(t, url) })
}

func lockAdmin(t *testing.T, server *testenv.Server) *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr})
	t.Cleanup(func() { client.Close() })
	return client
}

// lockOnce takes and releases a lock, and returns its token.
func lockOnce(t *testing.T, s lock.Store, name string, opts ...lock.Option) (token lock.Token) {
	t.Helper()
	err := lock.New(s).Do(t.Context(), name, func(_ context.Context, got lock.Token) error {
		token = got
		return nil
	}, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestLocks(t *testing.T) {
	t.Parallel()
	lockSuite(t, testenv.Redis(t))
}

func TestLocksThroughSentinel(t *testing.T) {
	t.Parallel()
	primary := testenv.StartRedis(t)
	sentinel := testenv.StartRedis(t, "sentinel monitor main 127.0.0.1 "+primary.Port()+" 1")
	lockSuite(t, "redis+sentinel://"+sentinel.Addr+"?master_name=main")
}

func TestUnknownMasterIsNoMissingKey(t *testing.T) {
	t.Parallel()
	sentinel := testenv.StartRedis(t, "sentinel monitor main 127.0.0.1 "+testenv.StartRedis(t).Port()+" 1")
	s := openLockStore(t, "redis+sentinel://"+sentinel.Addr+"?master_name=mian")
	_, recallErr := s.Recall(t.Context(), []string{"key"})
	_, lockErr := s.AcquireLock(t.Context(), "key", "owner", time.Second)
	for _, err := range []error{recallErr, lockErr} {
		if err == nil || !strings.Contains(err.Error(), `master named "mian"`) {
			t.Errorf("got %v", err)
		}
	}
}

func TestLocksOnCluster(t *testing.T) {
	t.Parallel()
	url := testenv.StartRedisCluster(t)

	t.Run("NamesLeaveOnlyAFixedSetOfCounters", func(t *testing.T) {
		s := openLockStore(t, url)
		for i := range 1000 {
			lockOnce(t, s, "{same}"+strconv.Itoa(i))
		}
		client := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: []string{strings.TrimPrefix(url, "redis+cluster://")}})
		defer client.Close()
		var total atomic.Int64
		err := client.ForEachMaster(t.Context(), func(ctx context.Context, node *goredis.Client) error {
			keys, err := node.DBSize(ctx).Result()
			if total.Add(keys); keys == 0 {
				t.Error("a node got no share of the locks")
			}
			return err
		})
		if err != nil || total.Load() > 256 {
			t.Errorf("%d keys are left, %v; want at most 256", total.Load(), err)
		}
	})
	lockSuite(t, url) // afterwards, since its periods leave keys
}

func TestLockNamesLeaveNoKeysOrSubscriptions(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	s, admin := openLockStore(t, server.URL), lockAdmin(t, server)
	channels := func(want int) func() bool {
		return func() bool {
			names, err := admin.PubSubChannels(t.Context(), "*").Result()
			return err == nil && len(names) == want
		}
	}
	var stops []func()
	for i := range 200 {
		lockOnce(t, s, strconv.Itoa(i))
		_, stop := s.WatchLock(strconv.Itoa(i))
		stops = append(stops, stop)
	}
	testenv.Eventually(t, "every subscription", channels(200))
	if keys := admin.Keys(t.Context(), "*").Val(); len(keys) != 1 {
		t.Errorf("keys left: %v; want only the counter", keys)
	}
	server.Kill()
	server.Start()
	testenv.Eventually(t, "every subscription after a restart", channels(200))
	for _, stop := range stops {
		stop()
	}
	testenv.Eventually(t, "the subscriptions to end", channels(0))
}

func TestLockTokensRiseAfterRedisLosesItsData(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	s := openLockStore(t, server.URL)
	lockOnce(t, s, "job")
	before := lockOnce(t, s, "job")

	server.Kill()
	err := lock.New(s).Do(t.Context(), "job", nil, lock.Wait(time.Hour))
	if err == nil || errors.Is(err, lock.ErrHeld) {
		t.Errorf("with the server down: got %v, want an error other than ErrHeld", err)
	}
	server.Start()
	if after := lockOnce(t, openLockStore(t, server.URL), "job"); after <= before || after >= 1<<53 {
		t.Errorf("got token %d, want one between %d and 2^53", after, before)
	}
}

func TestLockWaiterPollsWhenChannelsAreForbidden(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "user app on >secret ~semel:* resetchannels +@all")
	s := openLockStore(t, "redis://app:secret@"+server.Addr)
	if _, err := s.AcquireLock(t.Context(), "job", "first", time.Hour); err != nil {
		t.Fatal(err)
	}
	var releaser sync.WaitGroup
	defer releaser.Wait()
	releaser.Go(func() {
		time.Sleep(100 * time.Millisecond)
		if err := s.ReleaseLock(t.Context(), "job", "first"); err != nil {
			t.Error(err)
		}
	})
	lockOnce(t, s, "job", lock.Wait(time.Minute))
}

// The client sends a script again when the connection breaks before its answer.
// The second run must not take the first one's lock for a rival's.
func TestLockIsGrantedWhenTheFirstAnswerIsLost(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	before := lockOnce(t, openLockStore(t, server.URL), "job")

	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer relay.Close()
	var dropped atomic.Bool
	grant := []byte(":" + strconv.FormatInt(int64(before)+1, 10) + "\r\n")
	forward := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server.Addr)
		if err != nil {
			return
		}
		defer upstream.Close()
		go io.Copy(upstream, client) //nolint:errcheck // ends with either connection
		for buf := make([]byte, 4096); ; {
			n, err := upstream.Read(buf)
			if err != nil || bytes.Equal(buf[:n], grant) && !dropped.Swap(true) {
				return
			}
			if _, err := client.Write(buf[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := relay.Accept(); err == nil; client, err = relay.Accept() {
			go forward(client)
		}
	}()

	if after := lockOnce(t, openLockStore(t, "redis://"+relay.Addr().String()), "job"); after <= before || !dropped.Load() {
		t.Errorf("got token %d after %d; an answer was dropped: %v", after, before, dropped.Load())
	}
}

func TestLostAnswerToTheReleaseIsNoLostLock(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	relay := testenv.StartRelay(t, server.Addr)
	var cut atomic.Bool
	relay.Inspect(func() testenv.Inspector {
		return func(sent []byte) bool { return bytes.Contains(sent, []byte("'DEL'")) && !cut.Swap(true) }
	})
	if lockOnce(t, openLockStore(t, relay.URL(server.URL)), "job"); !cut.Load() {
		t.Error("no answer was lost")
	}
}

func TestCancelledRenewalDoesNotWaitForASilentServer(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	relay := testenv.StartRelay(t, server.Addr)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	relay.Inspect(func() testenv.Inspector {
		return func(sent []byte) bool {
			if bytes.Contains(sent, []byte("semel:lock:job")) {
				relay.Silence()
				cancel()
			}
			return false
		}
	})
	start := time.Now()
	err := openLockStore(t, relay.URL(server.URL)+"?read_timeout=30s").RenewLock(ctx, "job", "owner", time.Hour)
	if !errors.Is(err, context.Canceled) || time.Since(start) > 20*time.Second {
		t.Errorf("got %v after %v", err, time.Since(start))
	}
}

func TestLockSubscriberEndsWithTheStore(t *testing.T) {
	url := testenv.Redis(t)
	running := goleak.IgnoreCurrent()
	s := openLockStore(t, url)
	signals, stop := s.WatchLock(testenv.Name())
	defer stop()
	<-signals
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the store's goroutines to end", func() bool { return goleak.Find(running) == nil })
}
