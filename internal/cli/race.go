package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/semel/semel/internal/volley"
)

const (
	raceMaxRequests = 10_000
	raceMaxBytes    = 1 << 30 // of all the bodies in a round
)

type raceFlags struct {
	raceCurl
	raceSigning
	n, rounds      int
	expect         []string
	remote, asJSON bool
}

func raceCommand() *cobra.Command {
	var f raceFlags
	cmd := &cobra.Command{
		Use:   "race URL",
		Short: "Find a race in your own endpoint",
		Long: `Send many copies of a request so that they reach your server at one instant,
and group the answers. In the URL, headers and body, {{n}} is the request's
number, {{round}} is the round's, and {{uuid}} is new for each request.

Each --expect is checked in every round, and the exit status is 1 if one fails:
  2xx<=1, 409=49     answers with that status; also != < > >=
  body:accepted=1    answers whose body contains the text; write 'body:<b> =1'
                     where the text ends in <, >, = or !
  bodies=1           different bodies among the 2xx answers
  err=0              requests with no answer; implied by any other expectation`,
		Example: `  semel race localhost:3000/coupons/SPRING/redeem -X POST --expect '2xx<=1'
  semel race localhost:3000/signup -d 'email=ann{{round}}@example.com' --rounds 20 --expect '2xx<=1' --expect 5xx=0
  semel race localhost:3000/hooks/stripe --provider stripe --secret whsec_test -d @event.json --expect 5xx=0`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := f.plan(args[0], cmd.InOrStdin())
			if err != nil {
				return usagef("%w", err)
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return f.run(ctx, plan, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVarP(&f.n, "requests", "n", 50, "requests in each round")
	flags.IntVar(&f.rounds, "rounds", 1, "how many times to race")
	flags.StringArrayVar(&f.expect, "expect", nil, "a `rule` for each round's answers, such as '2xx<=1'; repeatable")
	flags.BoolVar(&f.asJSON, "json", false, "print the results as JSON")
	flags.BoolVar(&f.remote, "remote", false, "allow a host beyond loopback; it must be yours to test")
	f.raceCurl.register(cmd)
	f.raceSigning.register(cmd)
	return cmd
}

type racePlan struct {
	template     volley.Template
	options      volley.Options
	expectations []volley.Expectation
}

func (f *raceFlags) plan(url string, stdin io.Reader) (p racePlan, err error) {
	if f.n < 1 || f.n > raceMaxRequests {
		return p, fmt.Errorf("-n must be from 1 to %d", raceMaxRequests)
	}
	if f.rounds < 1 {
		return p, errors.New("--rounds must be at least 1")
	}
	if p.expectations, err = volley.ParseExpectations(f.expect); err != nil {
		return p, err
	}
	if p.template, err = f.template(url, stdin); err != nil {
		return p, err
	}
	if len(p.template.Body) > raceMaxBytes/f.n {
		return p, fmt.Errorf("%d copies of the body are over 1 GiB: lower -n", f.n)
	}
	if err := f.sign(&p.template, f.method != ""); err != nil {
		return p, err
	}
	p.options, err = f.options()
	p.options.Remote = f.remote
	return p, err
}

func (f *raceFlags) run(ctx context.Context, p racePlan, out io.Writer) error {
	var rounds []volley.Round
	var stopped error
	failed := 0
	for number := 1; number <= f.rounds; number++ {
		answers, err := f.fire(ctx, p, number)
		if stopped = err; stopped != nil {
			break
		}
		round := volley.Summarize(number, answers, p.expectations)
		rounds = append(rounds, round)
		if !round.OK {
			failed++
		}
		if !f.asJSON && f.rounds > 1 {
			fmt.Fprintf(out, "round %d: %s\n", number, round.Line())
		}
	}
	if len(rounds) == 0 {
		return stopped
	}

	if f.asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(map[string]any{"ok": failed == 0 && stopped == nil, "requests": f.n, "failed_rounds": failed, "rounds": rounds}); err != nil {
			return err
		}
	}
	shown := rounds[max(slices.IndexFunc(rounds, func(r volley.Round) bool { return !r.OK }), 0)]
	if !f.asJSON {
		if f.rounds > 1 {
			fmt.Fprintln(out)
		}
		shown.Draw(out)
	}
	switch {
	case stopped != nil:
		return stopped
	case failed > 0:
		return fmt.Errorf("%d of %d rounds failed; round %d had %s", failed, f.rounds, shown.Round, shown.Line())
	case !f.asJSON && len(f.expect) > 0:
		fmt.Fprintf(out, "\nEvery expectation held in %d of %[1]d rounds.\n", f.rounds)
	}
	return nil
}

func (f *raceFlags) fire(ctx context.Context, p racePlan, round int) ([]volley.Answer, error) {
	requests := make([]*http.Request, f.n)
	for i := range requests {
		var err error
		if requests[i], err = p.template.Request(round, i+1); err != nil {
			return nil, usagef("%w", err)
		}
	}
	answers, err := volley.Fire(ctx, requests, p.options)
	switch {
	case errors.Is(err, volley.ErrRemote):
		return nil, usagef("%w: add --remote if the server is yours to test", err)
	case errors.Is(err, volley.ErrURL):
		return nil, usagef("%w", err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w: trust it with --cacert, or skip the check with -k", err)
	}
	return answers, err
}
