// Package faults runs real nodes under traffic, breaks them and what they depend
// on, and then checks semel's guarantees. docs/testing.md says how to run it, and
// what it does not cover.
//
// # Topologies
//
//	name      nodes                                     SQL destinations
//	sqlite    one                                       another SQLite file, and MariaDB
//	postgres  three on PostgreSQL and Redis, two spool  the same PostgreSQL, and MariaDB
//	failover  the same, with a synchronous standby      another PostgreSQL with a standby
//
// The lease is 1 s and an attempt's timeout 1.5 s. PostgreSQL defaults to
// synchronous_commit=off, so semel has to make its own commits durable.
//
// # Traffic
//
// Senders sign their events, shuffle them, send some several times at once and
// some again later, and retry after a 503 or no answer. About one event in ten
// goes to an ordered HTTP destination, and the others to a plain one. One in ten,
// and after the first 15,000 one in twenty, is also a credit to a wallet in each SQL destination.
//
// Each credit adds a row to its database's outbox, which is delivered over HTTP as
// a receipt. In PostgreSQL and MariaDB an application adds orders too. It rolls a
// quarter back, keeps some open for up to 4 s, and on PostgreSQL waits for no flush.
//
// A stand-in for Stripe lists a few events a second, which catch-up reads. One webhook
// in ten is withheld, and half of those events are listed late. The others are shuffled,
// and given up after two tries. An event credits a customer, or changes a subscription
// whose row is written with version_by. Package catchup checks the stand-ins with
// Stripe's and GitHub's Go clients.
//
// Of a topology's first 15,000 events a fifth is bad, and after that one in 250: the
// application answers 422 or 500, the wallet does not exist, the timestamp is stale,
// or other bytes follow under the same ID.
//
// # Faults
//
// They come one after another, with 0.5 to 1.5 s of quiet between them. One counts
// only if it is seen to strike, as by a refused request or a failed attempt. Three
// misses in a row fail the run. inject_test.go names the kinds, and
// topology_test.go says where each applies.
//
//   - A node is killed: SIGKILL, every other time while it waits for an answer.
//   - A node is frozen: SIGSTOP past the lease. Every other time it wakes with a
//     failure to record for a delivery that has passed on.
//   - Power is lost by the node, by PostgreSQL, or by the spooling nodes in an
//     outage: SIGSTOP, and a restart from a copy of the ext4 image with the data,
//     which lacks what was not flushed.
//   - A node's disk is full: RLIMIT_FSIZE, so that writes fail or are torn.
//     Sometimes it is then killed.
//   - PostgreSQL's disk is full: RLIMIT_FSIZE, until it panics and recovers.
//   - PostgreSQL is stopped: SIGQUIT, with no checkpoint. Also while a spooling
//     node is killed, a spool's disk is full, or the spools drain.
//   - MariaDB is killed, and Redis is flushed or put behind a silent relay.
//   - A relay passes a COMMIT on and drops the answer, for the store and for SQL
//     destinations.
//   - Destinations hang past the timeout: HTTP requests get no answer, or the
//     wallets stay locked.
//   - The store or the SQL destination fails over: the standby's link is silent or
//     cut for 4 s, the primary is killed, the standby is promoted, and the old
//     primary follows it.
//   - A publication of all tables is created, and a node restarts.
//   - Stripe's API refuses a request, breaks it off, or gives an empty page.
//
// # Checks
//
// What must be true comes from the senders' and receivers' records, and is compared
// with the databases when the nodes have finished.
//
//   - Senders got only the documented answers, and at most one copy of an event was
//     answered "accepted".
//   - Every acknowledged event is stored once and was delivered, with its own bytes.
//   - Every doubtful event is held once, unless a fresh copy was accepted. A
//     delivery that can never succeed was tried, and is pending.
//   - Each wallet's balance and number of credits are exact.
//   - Each credit and each committed order has a receipt under exactly one delivery
//     key, and nothing else has any. Each writer's orders were accepted in order.
//   - Each of Stripe's events is stored once, and each customer's balance is exact. Each
//     subscription ends at its newest version. A trigger records any that goes backwards.
//   - Every HTTP repeat has the same delivery key and a new attempt number, and
//     follows a fault. No two deliveries share a delivery key.
//   - No finished delivery changed its state or token. A trigger records any that does.
//   - Where a delivery took several attempts, the store has a record of each that
//     arrived, and only the latest finished it.
//   - Events with one order key went one at a time, and one that was in the store
//     before another was sent finished before that was tried. Only a request from a
//     lost lease may land later.
//   - No node ended by itself, and each stopped cleanly on SIGTERM.
//
// A repeat is excused only if the receiver refused the earlier attempt without
// Retry-After or held it until its timeout, or a fault struck the node that made it
// within half a lease. Where a held request arrived late, the store's record of the
// attempt must show the whole timeout. An outage lasts until every node accepts
// events again. Faults of Redis and of SQL destinations excuse nothing.
//
// An overloaded machine can lose a 1 s lease too. So a stall also excuses a repeat:
// a node takes 400 ms to answer a sender before any fault strikes it, or the
// harness's timer is 250 ms late. Of the successful requests away from faults, at
// least 500 and a quarter must be away from stalls too. Quiet traffic goes on for up
// to a minute to reach that. Otherwise the run fails, as on a saturated machine.
//
// # Mutants
//
// mutant_test.go lists broken versions of semel, each with the check that must
// catch it. With -mutants, each is built with "go build -overlay" and gets only the
// faults that it needs. The ordinary run only makes sure that each substitution
// still applies.
//
// # Catch-up
//
// "-run Withheld" aims at catch-up alone, with 50 of Stripe's events a second, on one
// SQLite node and on three PostgreSQL nodes. Every node is down for what the store
// takes to be a day, and a failed commit and a crash cut the next pass short. Then all
// nodes are stopped, killed and frozen in their passes. It has mutants of its own.
package faults
