//go:build linux

package faults

import (
	"bytes"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A request is what the receiver knows of one attempt.
type request struct {
	event, attempt int32
	key            uint64        // a hash of its Idempotency-Key
	arrived, ended time.Duration // it ends before its answer is written
	node           int8
	hung           bool // the receiver held it on purpose
	succeeded      bool // it was answered 200
	retryNow       bool // it was refused, with no Retry-After
	wrong          bool // it has other bytes than were sent, no key, or the wrong destination
}

// receiver is the application behind both HTTP destinations.
type receiver struct {
	trap      atomic.Pointer[trap]
	delivered atomic.Int64 // events

	mu       sync.Mutex
	requests []request
	seen     map[int32]uint64 // one bit for each event
}

// A trap makes requests hang, until it opens or their sender gives up.
type trap struct {
	once   bool         // it catches one request only
	only   *request     // if set, it catches only repeats of this
	caught chan request // the first
	open   chan struct{}
	status int // of the answers when it opens
}

// hang sets a trap, and returns the function that opens it.
func (v *receiver) hang(t *trap) (caught <-chan request, open func()) {
	t.caught, t.open = make(chan request, 1), make(chan struct{})
	v.trap.Store(t)
	return t.caught, func() {
		v.trap.CompareAndSwap(t, nil)
		close(t.open)
	}
}

var keySeed = maphash.MakeSeed()

func (v *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := now()
	body, err := io.ReadAll(r.Body)
	e, key := eventOf(numberOf(r.Header.Get("Semel-Event-Id"))), r.Header.Get("Idempotency-Key")
	attempt, _ := strconv.Atoi(r.Header.Get("Semel-Attempt"))
	node, _ := strconv.Atoi(r.Header.Get("X-Node"))
	if err != nil {
		panic(http.ErrAbortHandler) // half a request has no effect
	}
	q := request{
		event: int32(e.n), attempt: int32(attempt), key: maphash.String(keySeed, key), arrived: arrived, node: int8(node),
		wrong: key == "" || attempt < 1 || r.URL.Path != "/"+destinations[e.destination()] || !bytes.Equal(body, e.body()),
	}

	status := http.StatusOK
	if e.kind == "refused" {
		// From the third attempt on it asks for peace, or these would crowd out all else.
		status, q.retryNow = []int{http.StatusUnprocessableEntity, http.StatusInternalServerError}[e.key%2], attempt < 3
		if !q.retryNow {
			w.Header().Set("Retry-After", "86400")
		}
	} else if t := v.trap.Load(); t != nil && (t.only == nil || t.only.event == q.event) && (!t.once || v.trap.CompareAndSwap(t, nil)) {
		select {
		case t.caught <- q:
		default:
		}
		select {
		case <-t.open:
			status = t.status
		case <-r.Context().Done():
			status = http.StatusGatewayTimeout
		}
		q.hung = true
	} else if e.destination() == ordered {
		time.Sleep(2 * time.Millisecond) // so that two at once would overlap
	}
	q.ended, q.succeeded = now(), status == http.StatusOK

	v.mu.Lock()
	v.requests = append(v.requests, q)
	if word, bit := q.event>>6, uint64(1)<<(q.event&63); q.succeeded && v.seen[word]&bit == 0 {
		v.seen[word] |= bit
		v.delivered.Add(1)
	}
	v.mu.Unlock()
	w.WriteHeader(status)
}
