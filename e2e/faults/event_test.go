//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	wallets   = 200
	orderKeys = 24
)

// The HTTP destinations.
const (
	plain = iota
	ordered
)

var destinations = [...]string{plain: "plain", ordered: "ordered"}

// A doubt is a reason for semel to hold a copy of an event.
type doubt int

const (
	none     doubt = iota
	stale          // every copy has an old timestamp
	late           // a copy with an old timestamp comes before a fresh one
	conflict       // once it is stored, other bytes come under its ID
)

// Of the first denselyBad events a fifth is bad, and of later ones fewer by thinning.
// A source holds one event at a time and has room for 10,000, and deliveries that can
// never succeed go on being tried, so a long run would do little else.
const denselyBad, thinning = 15_000, 50

// An event follows from its number and the seed, so no record keeps its bytes.
type event struct {
	n int
	// kind is its type. A "step" goes to ordered, and the others to plain. A
	// "credit" also goes to the banks, and so does an "orphan", whose wallet does
	// not exist. The receiver never takes one that is "refused".
	kind    string
	doubt   doubt
	key     int // of its order
	wallet  int
	amount  int64 // from so wide a range that a lost and a doubled credit do not cancel out
	padding int
}

func eventOf(n int) event {
	dice := rand.New(rand.NewPCG(*seed, uint64(n)+1))
	e := event{n: n, kind: "note", key: dice.IntN(orderKeys), wallet: dice.IntN(wallets), amount: 1 + dice.Int64N(1<<30), padding: dice.IntN(400)}
	switch dice.IntN(10) {
	case 0:
		e.kind = "credit"
	case 1:
		e.kind = "step"
	}
	among := 100
	if n > denselyBad {
		// A SQLite bank flushes each credit by itself, which would set a long run's pace.
		if among *= thinning; e.kind == "credit" && n%4 < 2 {
			e.kind = "note"
		}
	}
	switch bad := dice.IntN(among); {
	case bad < 1:
		e.kind, e.wallet = "orphan", wallets
	case bad < 5:
		e.doubt = late
	case bad < 9:
		e.doubt = stale
	case bad < 12:
		e.doubt = conflict
	case bad < 20:
		e.kind = "refused"
	}
	if dice.IntN(2000) == 0 {
		e.padding = 300 << 10 // too large to come with a claim
	}
	return e
}

func (e event) destination() int {
	if e.kind == "step" {
		return ordered
	}
	return plain
}

func (e event) body() []byte {
	return fmt.Appendf(nil, `{"id":"e%d","type":%q,"key":"k%d","wallet":%d,"amount":%d,"padding":"%s"}`,
		e.n, e.kind, e.key, e.wallet, e.amount, strings.Repeat("x", e.padding))
}

// otherBody has the event's ID and other bytes.
func (e event) otherBody() []byte {
	e.amount++
	return e.body()
}

// numberOf returns the number in an event's ID, or -1.
func numberOf(id string) int {
	n, err := strconv.ParseUint(strings.TrimPrefix(id, "e"), 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}
