package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/semel/semel/lock"
)

// redlockTries bounds the tries of one AcquireLock when the vote is split.
const redlockTries = 12

// AcquireLock implements [lock.Store].
//
// Rivals that ask at one instant can each win a minority. If all then gave up,
// a job started on five hosts would run on none. So whoever won any server
// withdraws, and gives up only if a rival is still there afterwards. That rival
// holds the lock, or will withdraw later, and the last to withdraw tries again.
func (r *Redlock) AcquireLock(ctx context.Context, key, owner string, lease time.Duration) (lock.Token, error) {
	for try := range redlockTries {
		// A value of its own keeps a late clean-up from undoing a later try.
		c := r.newClaim(key, owner+"."+strconv.Itoa(try))
		start := time.Now()
		votes, err := c.vote(ctx, lease)
		won := err == nil && votes.agreed() >= r.majority
		if won {
			var settled bool
			if settled, err = c.settle(ctx, votes, lease); err == nil && time.Since(start) >= validity(lease) {
				err = fmt.Errorf("a majority of the Redis servers took too long for a lease of %v", lease)
			} else if settled {
				r.remember(claimID{key, owner}, c, start, lease)
				return lock.Token(c.token), nil
			}
		}
		took := time.Since(start)
		c.withdraw(ctx, votes)
		if err != nil {
			return 0, err
		}

		if !won && (votes.agreed() == 0 || votes.strongestRival() >= r.majority || c.rivalRemains(ctx, votes)) {
			break
		}
		select {
		case <-time.After(rand.N(min(took+time.Millisecond<<try, redlockPatience))):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return 0, lock.ErrHeld
}

// validity is how much of a lease is left after allowing for clocks' drift.
func validity(lease time.Duration) time.Duration { return lease - lease/100 }

// vote asks every server for the lock. It fails unless a majority answers.
func (c *claim) vote(ctx context.Context, lease time.Duration) (*round, error) {
	votes := c.ask(redlockCallLimit, func(ctx context.Context, i int, node *Store, value string) answer {
		token, holder, err := node.tryLock(ctx, c.key, value, lease)
		c.note(i, int64(token))
		return answer{number: int64(token), holder: claimOf(holder), err: err}
	})
	majority := c.redlock.majority
	if !votes.await(ctx, func() bool { return len(votes.answers) >= majority }) {
		return votes, votes.failure(ctx)
	}
	// The rest may be stalled, and rivals are waiting for the servers that we won.
	c.awaitRest(ctx, votes, lease/20, func() bool { return votes.agreed() >= majority || votes.strongestRival() >= majority })
	return votes, nil
}

// strongestRival returns the most servers that any one rival holds.
func (r *round) strongestRival() (most int) {
	held := map[string]int{}
	for _, a := range r.answers {
		if a.number == 0 {
			held[a.holder]++
			most = max(most, held[a.holder])
		}
	}
	return most
}

// rivalRemains reports whether a server that refused still has the same holder.
func (c *claim) rivalRemains(ctx context.Context, votes *round) bool {
	look := c.ask(redlockCallLimit, func(ctx context.Context, _ int, node *Store, _ string) answer {
		holder, err := node.client.Get(ctx, node.lockKeys(c.key)[0]).Result()
		if errors.Is(err, goredis.Nil) {
			return answer{number: 1}
		}
		return answer{holder: claimOf(holder), err: err}
	})
	look.await(ctx, func() bool { return look.heardFrom(votes, false) })
	return slices.ContainsFunc(look.answers, func(a answer) bool { return a.number == 0 && slices.Contains(votes.answers, a) })
}

// heardFrom reports whether r has heard from every server that agreed in votes,
// or from every one that refused.
func (r *round) heardFrom(votes *round, agreed bool) bool {
	return !slices.ContainsFunc(votes.answers, func(vote answer) bool {
		return (vote.number != 0) == agreed && !r.heard[vote.node]
	})
}

// settle chooses the token of a vote that was won, the highest of the servers'
// counters, and reports whether a majority that vouches for it has reached it.
// Any later majority includes one of those servers, and so counts on from there.
// Without this, counters of 10, 0 and 0 would give 11 from the first two servers,
// and then 2 from the last two.
func (c *claim) settle(ctx context.Context, votes *round, lease time.Duration) (bool, error) {
	for _, a := range votes.answers {
		c.token = max(c.token, a.number)
	}
	majority := c.redlock.majority
	if votes.count(c.token) >= majority {
		return true, nil
	}
	raised := c.ask(redlockCallLimit, func(ctx context.Context, i int, node *Store, value string) (a answer) {
		if a.number, a.err = lockRaise.Run(ctx, node.client, node.lockKeys(c.key), value, c.token).Int64(); a.err == nil && a.number == 0 {
			c.note(i, 0)
		}
		return a
	})
	if !raised.await(ctx, func() bool { return len(raised.answers) >= majority }) {
		return false, errors.Join(errors.New("the token was not recorded"), raised.failure(ctx))
	}
	c.awaitRest(ctx, raised, lease/20, func() bool { return c.confirmed(raised) })
	return c.confirmed(raised), nil
}

// withdraw cleans up after a failed try. It tells every server, since one that
// did not answer may have agreed, and waits for those that are known to have.
func (c *claim) withdraw(ctx context.Context, votes *round) {
	released := c.release(quietly)
	released.await(ctx, func() bool { return released.heardFrom(votes, true) })
}
