package httpserve

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semel/semel/internal/testenv"
)

type fixture struct {
	t       *testing.T
	limits  *Limits
	addr    string
	trust   *tls.Config // a client's; nil for plain HTTP
	log     testenv.Output
	entered chan struct{} // gets a value as each request to /work has arrived whole
	finish  func()        // lets those be answered
	stop    func() error
}

// bothWays runs a test over plain HTTP and over TLS.
func bothWays(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Parallel()
	for name, secure := range map[string]bool{"plain": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, secure)
		})
	}
}

func start(t *testing.T, connections int, secure bool) *fixture {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	finished := make(chan struct{})
	f := &fixture{
		t: t, addr: l.Addr().String(),
		entered: make(chan struct{}, 100), finish: sync.OnceFunc(func() { close(finished) }),
	}
	f.limits = newLimits(slog.New(slog.NewTextHandler(&f.log, nil)), 2*connections)
	var config *tls.Config
	if secure {
		authority := testenv.NewAuthority(t)
		config = &tls.Config{Certificates: []tls.Certificate{authority.Issue("test", time.Hour).Certificate}, NextProtos: []string{"challenge"}}
		f.trust = &tls.Config{RootCAs: authority.Pool, ServerName: "test", NextProtos: []string{"h2", http1}}
	}
	handler := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/unread" {
			return
		}
		_, err := io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/work":
			f.entered <- struct{}{}
			<-finished
		case "/endless":
			for err == nil {
				_, err = w.Write(make([]byte, 1<<20))
			}
		case "/upgrade":
			c, buffered, _ := http.NewResponseController(w).Hijack()
			defer c.Close()
			f.entered <- struct{}{}
			_, _ = io.Copy(c, buffered)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- Server{Handler: http.HandlerFunc(handler), Limits: f.limits, TLS: config, Grace: func() time.Duration { return 50 * time.Millisecond }}.Run(ctx, l)
	}()
	f.stop = sync.OnceValue(func() error { cancel(); return <-ended })
	t.Cleanup(func() { f.finish(); _ = f.stop() })
	return f
}

type client struct {
	net.Conn
	answers *bufio.Reader
}

// dial sends a text. Over TLS that happens in the background, since the handshake
// waits for the server to have room.
func (f *fixture) dial(text string) client {
	if f.trust == nil {
		return f.dialPlain(text)
	}
	c := tls.Client(f.dialPlain("").Conn, f.trust)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.WriteString(c, text) // the server may have closed it already
	}()
	return client{orderedConn{c, sent}, bufio.NewReader(c)}
}

// An orderedConn writes only after an earlier write has ended.
type orderedConn struct {
	net.Conn
	earlier <-chan struct{}
}

func (c orderedConn) Write(p []byte) (int, error) {
	<-c.earlier
	return c.Conn.Write(p)
}

func (f *fixture) dialPlain(text string) client {
	c, err := net.Dial("tcp", f.addr)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { c.Close() })
	_ = c.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(c, text) // the server may have closed it already
	return client{c, bufio.NewReader(c)}
}

// request returns a request's line and headers, and as much body as is given.
func request(path, headers string, length int, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n%s\r\n%s", path, length, headers, body)
}

func (f *fixture) expectOK(c client) (closing bool) {
	f.t.Helper()
	answer, err := http.ReadResponse(c.answers, nil)
	if err != nil || answer.StatusCode != http.StatusOK {
		f.t.Fatalf("got %v, %v, want 200", answer, err)
	}
	answer.Body.Close()
	return answer.Close
}

func (f *fixture) expectClosed(c client) {
	f.t.Helper()
	if _, err := io.CopyN(io.Discard, c.answers, 1<<28); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		f.t.Error("the connection is still open")
	}
}

// count returns how many connections are open, and how many of those have
// stalled for longer than d.
func (f *fixture) count(d time.Duration) (open, stalled int) {
	f.limits.mu.Lock()
	defer f.limits.mu.Unlock()
	for c := range f.limits.conns {
		if c.stall(now()) > d {
			stalled++
		}
	}
	return len(f.limits.conns), stalled
}

// idle returns how many connections wait for their next request. A client can
// have its answer well before the server's write of it returns.
func (f *fixture) idle() (n int) {
	f.limits.mu.Lock()
	defer f.limits.mu.Unlock()
	for c := range f.limits.conns {
		c.mu.Lock()
		if c.phase == idle && c.read.since != 0 {
			n++
		}
		c.mu.Unlock()
	}
	return n
}

func TestStalledConnectionMakesWayForANewOne(t *testing.T) {
	bothWays(t, func(t *testing.T, secure bool) {
		for name, text := range map[string]string{
			"silent":           "",
			"idle":             request("/", "", 1, "x"),
			"half of a header": "POST / HTTP/1.1\r\nHo",
			"dripping header":  "POST / HTTP/1.1\r\nA: ",
			"half of a body":   request("/", "", 2, "x"),
			"dripping body":    request("/", "", 1<<20, ""),
			"unread body":      request("/unread", "", 2, "x"),
			"unread answer":    request("/endless", "", 0, ""),
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := start(t, 1, secure)
				stalled := f.dial(text)
				var dripper sync.WaitGroup
				defer dripper.Wait()
				defer stalled.Close()
				dripper.Go(func() {
					for err := error(nil); err == nil && strings.HasPrefix(name, "dripping"); time.Sleep(5 * time.Millisecond) {
						_, err = io.WriteString(stalled, "x")
					}
				})
				testenv.Eventually(t, "a stall", func() bool { _, n := f.count(leastStall); return n == 1 })
				f.expectOK(f.dial(request("/", "", 1, "x")))
				f.expectClosed(stalled)
			})
		}
	})
}

func TestLongestIdleConnectionIsClosedFirst(t *testing.T) {
	bothWays(t, func(t *testing.T, secure bool) {
		f := start(t, 2, secure)
		// The older connection is the one that was used last.
		older, newer := f.dial(request("/", "", 0, "")), f.dial(request("/", "", 0, ""))
		f.expectOK(older)
		f.expectOK(newer)
		testenv.Eventually(t, "both to be idle", func() bool { return f.idle() == 2 })
		fmt.Fprint(older, request("/", "", 0, ""))
		f.expectOK(older)
		testenv.Eventually(t, "both to stall", func() bool { _, n := f.count(leastStall); return n == 2 })
		f.expectOK(f.dial(request("/", "", 0, "")))
		f.expectClosed(newer)
		fmt.Fprint(older, request("/", "", 0, ""))
		f.expectOK(older)
	})
}

func TestRequestsBeingWorkedOnAndUpgradesAreNeverClosed(t *testing.T) {
	bothWays(t, func(t *testing.T, secure bool) {
		f := start(t, 3, secure)
		busy := []client{f.dial(request("/work", "", 0, "")), f.dial(request("/work", "", 1, "x"))}
		upgraded := f.dial(request("/upgrade", "", 0, ""))
		for range 3 {
			<-f.entered
		}
		late := f.dial(request("/work", "", 0, ""))
		select {
		case <-f.entered:
			t.Fatal("a connection was served past the limit")
		case <-time.After(2 * leastStall):
		}
		f.finish()
		for _, c := range append(busy, late) {
			f.expectOK(c)
		}
		fmt.Fprintln(upgraded, "ping")
		if line, err := upgraded.answers.ReadString('\n'); line != "ping\n" {
			t.Errorf("got %q, %v", line, err)
		}
	})
}

func TestBusyConnectionIsAskedToCloseWhileAnotherWaits(t *testing.T) {
	bothWays(t, func(t *testing.T, secure bool) {
		f := start(t, 1, secure)
		// The second request is there as soon as the first is answered.
		busy := f.dial(request("/work", "", 0, "") + request("/", "", 0, ""))
		<-f.entered
		late := f.dial(request("/", "", 0, ""))
		testenv.Eventually(t, "a connection to wait", func() bool { return f.limits.queued.Load() == 1 })
		f.finish()
		if first, second := f.expectOK(busy), f.expectOK(busy); first || !second {
			t.Errorf("the answers say to close: %v and %v, want only the second", first, second)
		}
		f.expectOK(late)
	})
}

func TestConnectionsWithTheLargestHeadersAreClosedPastTheMemoryLimit(t *testing.T) {
	bothWays(t, func(t *testing.T, secure bool) {
		many := strings.Repeat("A: b\r\n", 8000)
		for name, text := range map[string]string{"stalled body": request("/", many, 1, ""), "unfinished": "POST / HTTP/1.1\r\n" + many} {
			t.Run(name, func(t *testing.T) {
				f := start(t, 1000, secure)
				f.expectOK(f.dial(request("/", many+"Connection: close\r\n", 0, "")))
				cookie := "Cookie: " + strings.Repeat("x", 60_000) + "\r\n"
				honest := f.dial(request("/", cookie, 1, ""))
				for range 50 {
					f.dial(text)
				}
				f.expectOK(f.dial(request("/", "", 0, ""))) // so all of those have been accepted
				testenv.Eventually(t, "connections to be closed", func() bool {
					open, stalled := f.count(0)
					return open == stalled && open <= 2+headerMemory/(8000*lineMemory)
				})
				fmt.Fprint(honest, "x")
				f.expectOK(honest)
				f.expectOK(f.dial(request("/", cookie, 0, "")))

				_ = f.stop()
				testenv.Eventually(t, "all room to be given back", func() bool {
					f.limits.mu.Lock()
					defer f.limits.mu.Unlock()
					return f.limits.used == 0 && f.limits.headers == 0
				})
			})
		}
	})
}

func TestStopEndsWhileAConnectionWaitsForRoom(t *testing.T) {
	bothWays(t, func(t *testing.T, secure bool) {
		f := start(t, 1, secure)
		f.dial(request("/work", "", 0, ""))
		<-f.entered
		late := f.dial("")
		testenv.Eventually(t, "a connection to wait", func() bool { return f.limits.queued.Load() == 1 })
		if err := f.stop(); !errors.Is(err, ErrCutOff) {
			t.Errorf("got %v, want ErrCutOff", err)
		}
		f.expectClosed(late)
	})
}
