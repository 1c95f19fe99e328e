//go:build linux

package faults

import (
	"time"
)

// A kind of fault. Its function returns when the fault is over, and reports
// whether it struck. Those that can cost a lease or a result open a window in
// the history; the others excuse no repeated request.
type kind struct {
	name   string
	inject func(r *rig, name string) (struck bool)
}

var (
	kill          = kind{"kill -9", (*rig).kill}
	freeze        = kind{"freeze past the lease", (*rig).freeze}
	fullDisk      = kind{"full disk", (*rig).fullDisk}
	stopPostgres  = kind{"PostgreSQL stopped", (*rig).stopPostgres}
	killSpooling  = kind{"PostgreSQL stopped, and a spooling node killed", (*rig).killSpooling}
	fullSpool     = kind{"PostgreSQL stopped, and a spool's disk full", (*rig).fullSpool}
	stopDraining  = kind{"PostgreSQL stopped, and again as the spools drain", (*rig).stopDraining}
	fullPostgres  = kind{"PostgreSQL's disk full", (*rig).fullPostgres}
	powerNode     = kind{powerLoss + " of the node", (*rig).powerNode}
	powerPostgres = kind{powerLoss + " of PostgreSQL", (*rig).powerPostgres}
	powerSpools   = kind{powerLoss + " of spooling nodes", (*rig).powerSpools}
	silentStore   = kind{"store failover, link silent", failover{silent: true}.inject}
	severedStore  = kind{"store failover, link cut", failover{}.inject}
	silentBank    = kind{"SQL destination failover, link silent", failover{bank: true, silent: true}.inject}
	severedBank   = kind{"SQL destination failover, link cut", failover{bank: true}.inject}
	publish       = kind{"publication of all tables", (*rig).publish}
	killMariaDB   = kind{"MariaDB killed", (*rig).killMariaDB}
	flushRedis    = kind{"Redis flushed", (*rig).flushRedis}
	stallRedis    = kind{"Redis stalled", (*rig).stallRedis}
	cutStore      = kind{"store cut off after COMMIT", (*rig).cutStore}
	cutSQL        = kind{"SQL destinations cut off after COMMIT", (*rig).cutSQL}
	hangHTTP      = kind{"HTTP destinations hang", (*rig).hangHTTP}
	hangSQL       = kind{"SQL destinations hang", (*rig).hangSQL}
	failStripe    = kind{"Stripe's API fails", (*rig).failStripe}
)

// powerLoss starts the names of the kinds that need a disk.
const powerLoss = "power loss"

type tally struct{ injected, missed int }

// inject repeats a fault until it strikes, and reports whether it did. One that
// missed counts for nothing, and excuses nothing.
func (r *rig) inject(k kind) (struck bool) {
	for try := 0; try < 3 && !struck; try++ {
		r.expectAlive(r.nodes...)
		n, from := r.tally[k.name], now()
		if struck = k.inject(r, k.name); !struck {
			n.missed++
			r.history.forget(from)
		} else if r.history.hadOutage(from) {
			r.awaitStore(k.name)
		}
		n.injected++
		r.tally[k.name] = n
	}
	return struck
}

// awaitStore prolongs an outage until every node has accepted an event again. A
// node that still spools answers quickly, however slow its way to the store is.
func (r *rig) awaitStore(name string) {
	defer r.history.open(name, everyNode)()
	from := now()
	for _, n := range r.nodes {
		soon(func() bool { return time.Duration(r.senders.acceptedAt[n.n].Load()) > from })
	}
}

func (r *rig) pause(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.dice.Int64N(int64(most-least))))
}

func (r *rig) anyNode() *node { return r.nodes[r.dice.IntN(len(r.nodes))] }

// spoolingNode relies on the nodes with spools coming first.
func (r *rig) spoolingNode() *node { return r.nodes[r.dice.IntN(len(r.spools))] }

// patience is how long a fault waits for something to strike.
const patience = 15 * time.Second

func soon(happened func() bool) bool {
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// rises runs fault, and reports whether count is then soon higher than before.
func rises[N int | int64](count func() N, fault func()) bool {
	before := count()
	fault()
	return soon(func() bool { return count() > before })
}
