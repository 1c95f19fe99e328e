package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/testenv"
)

// chat stands in for the network, which a test with a fake clock cannot use.
type chat struct {
	messages chan string
	statuses chan int // the next answers, and then 200
}

func withChat(t *testing.T) (*Observer, chat) {
	o, c := start(t, Options{Notify: "http://127.0.0.1/hook"}), chat{make(chan string, 100), make(chan int, 1)}
	o.notifier.client.Transport = c
	return o, c
}

func (c chat) RoundTrip(r *http.Request) (*http.Response, error) {
	var message struct{ Text string }
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		return nil, err
	}
	// Chosen first, since a test that has the message may set the next answer.
	status := http.StatusOK
	if len(c.statuses) > 0 {
		status = <-c.statuses
	}
	_, lines, _ := strings.Cut(message.Text, "\n")
	c.messages <- lines
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

func (c chat) want(t *testing.T, want string) {
	t.Helper()
	if got := <-c.messages; got != want {
		t.Errorf("message = %q, want %q", got, want)
	}
}

func die(o *Observer, id string) {
	o.Attempt(inbox.Attempt{Source: "shop", Destination: "app", ID: id, Number: 1, Err: errBroken, Dead: true})
}

func TestNotifySendsOneMessageAMinuteAndLosesNoCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, c := withChat(t)
		testenv.Together(50, func(int) { die(o, "a") })
		o.Receipt(t.Context(), inbox.Receipt{Source: "shop", ID: "b", Outcome: inbox.Held})
		c.want(t, "• `shop/app`: 50 dead, the latest `a`\n• `shop`: 1 held, the latest `b`")

		first := time.Now()
		c.statuses <- http.StatusTooManyRequests
		die(o, "c")
		c.want(t, "• `shop/app`: 1 dead, the latest `c`")
		die(o, "d")
		c.want(t, "• `shop/app`: 2 dead, the latest `d`")
		if waited := time.Since(first); waited != 2*time.Minute {
			t.Errorf("two more messages took %v", waited)
		}
		time.Sleep(time.Hour)
		if len(c.messages) > 0 {
			t.Errorf("a message without news: %q", <-c.messages)
		}
	})
}

func TestNotifyTellsOfFailingAndRecoveryOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, c := withChat(t)
		for _, attempt := range []inbox.Attempt{{Number: 1, Err: errBroken, Failing: true}, {Number: 2}} {
			attempt.Source, attempt.Destination = "shop", "app"
			for range 10 {
				o.Attempt(attempt)
				time.Sleep(time.Minute)
			}
		}
		c.want(t, "• `shop/app` is failing")
		c.want(t, "• `shop/app` has recovered")
		if len(c.messages) > 0 {
			t.Errorf("also %q", <-c.messages)
		}
	})
}

func TestNotifyTellsOfAQuietShopWhoseFewEventsAllFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, c := withChat(t)
		numbers := map[string]int64{}
		try := func(id string, err error, thenWait time.Duration) {
			numbers[id]++
			o.Attempt(inbox.Attempt{Source: "shop", Destination: "app", ID: id, Number: numbers[id], Err: err})
			time.Sleep(thenWait)
		}
		quiet := func(after string) {
			t.Helper()
			if time.Sleep(time.Hour); len(c.messages) > 0 {
				t.Errorf("after %s: %q", after, <-c.messages)
			}
		}
		try("blip", errBroken, time.Second)
		try("blip", errBroken, time.Second)
		try("blip", nil, 0)
		try("done by another node", errBroken, time.Hour)
		try("payment", errBroken, 0)
		quiet("brief failures")

		try("payment", errBroken, time.Minute)
		if len(c.messages) == 0 {
			t.Fatal("nobody was told")
		}
		c.want(t, "• `shop/app` is failing")
		try("good", nil, time.Minute)
		c.want(t, "• `shop/app` has recovered")
		for range 5 {
			try("payment", errBroken, time.Hour)
		}
		quiet("more retries of one bad event")
	})
}

func TestNotifyMessageIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, c := withChat(t)
		for i := range 100 {
			o.Track([]inbox.Source{{Name: fmt.Sprint("s", i)}})
			o.Receipt(t.Context(), inbox.Receipt{Source: fmt.Sprint("s", i), ID: strings.Repeat("x", 9000), Outcome: inbox.Held})
		}
		if got := <-c.messages; len(got) > 2000 || !strings.HasSuffix(got, "\nand 90 more") {
			t.Errorf("message = %q", got)
		}
	})
}

func TestCloseSendsWaitingNewsAsPlainText(t *testing.T) {
	got := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message map[string]string
		_ = json.NewDecoder(r.Body).Decode(&message)
		got <- r.Method + " " + r.Header.Get("Content-Type") + " " + message["text"]
	}))
	defer server.Close()
	o := start(t, Options{Notify: server.URL})
	die(o, "`<!channel> &\n\x1b\xff")
	if err := o.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	if text := <-got; !strings.HasPrefix(text, "POST application/json semel on ") || !strings.HasSuffix(text, "`?&lt;!channel&gt; &amp;???`") {
		t.Errorf("got %q", text)
	}
}

func TestNotifyURLIsNeverShown(t *testing.T) {
	if _, err := New(t.Context(), Options{Notify: "hooks/hunter2"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error = %v", err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	var log testenv.Output
	o := start(t, Options{Notify: server.URL + "/hunter2", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	die(o, "a")
	_ = o.Close(context.Background())
	if text := log.String(); !strings.Contains(text, "could not post") || strings.Contains(text, "hunter2") {
		t.Errorf("log = %q", text)
	}
}
