package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semel/semel/internal/archive"
	"github.com/semel/semel/internal/dialect"
	"github.com/semel/semel/internal/redact"
	"github.com/semel/semel/webhook"
)

// listenInterval is the pause after finding nothing new, and after a failure.
const listenInterval = 500 * time.Millisecond

type listenOptions struct {
	source, eventType, forward, token, since, secret string
	scheme                                           webhook.Config
}

func listenCommand() *cobra.Command {
	var o listenOptions
	cmd := &cobra.Command{
		Use:   "listen ADMIN_URL --source NAME --forward URL",
		Short: "Follow a gateway's events, and post each to a handler on this machine",
		Long: `Follow one source of a gateway, and post each event that it accepts to a URL,
with the sender's headers, until interrupted. Nothing changes on the gateway.

While the gateway or the handler is away, it waits, and then goes on where it
was. With --secret, each event is signed afresh for the handler's own check.`,
		Example: `  semel listen https://admin.staging.example.com --source stripe --forward http://127.0.0.1:3000/hooks/stripe
  semel listen http://127.0.0.1:8421 --source stripe --forward http://127.0.0.1:3000/hooks/stripe --since 1h --secret whsec_test`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			l, err := o.connect(ctx, cmd, args[0])
			if err == nil {
				l.run(ctx)
			} else if ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.source, "source", "default", "the source to follow")
	f.StringVar(&o.forward, "forward", "", "the `URL` to post each event to")
	f.StringVar(&o.token, "token", "", "an admin token; read-only is enough (or SEMEL_ADMIN_TOKEN)")
	f.StringVar(&o.since, "since", "", "begin with the events since this age or time, such as 1h")
	f.StringVar(&o.eventType, "type", "", "only events of this type; * stands for any text")
	f.StringVar(&o.secret, "secret", "", "sign each event afresh with the handler's secret (or SEMEL_SECRET)")
	schemeFlags(cmd, &o.scheme)
	f.SortFlags = false
	return cmd
}

// A listener moves a source's events from a gateway to a handler, one at a time.
type listener struct {
	gateway    *listenGateway
	handler    *listenHandler
	out, notes io.Writer

	source, eventType string
	since             time.Time // zero for whatever comes
	from              int64     // the lowest seq that may be left to post; 0 leaves that to since
	reached           time.Time // the latest time of receipt that was posted, or else where it began
	trouble           string    // the failure that was last reported
}

// connect asks the gateway once, so that a wrong URL, token or source ends the command.
func (o *listenOptions) connect(ctx context.Context, cmd *cobra.Command, address string) (*listener, error) {
	l := &listener{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), source: o.source, eventType: o.eventType}
	base, err := webURL("the admin URL", address)
	var target *url.URL
	if err == nil {
		target, err = webURL("--forward", o.forward)
	}
	if err == nil {
		if l.since, err = archive.ParseTime(o.since, time.Now()); err != nil {
			err = fmt.Errorf("--since: %w", err)
		}
	}
	if err != nil {
		return nil, usagef("%w", err)
	}
	l.gateway = newListenGateway(base, strings.TrimSpace(cmp.Or(o.token, os.Getenv("SEMEL_ADMIN_TOKEN"))))
	l.reached = time.Now()
	first, err := l.gateway.follow(ctx, l.source, l.eventType, time.Time{}, 0)
	if err != nil {
		return nil, err
	}
	if l.since.IsZero() {
		l.from = first.Next
	} else {
		l.reached = l.since
	}
	signer, err := o.signer(cmp.Or(first.Provider, "none"))
	if err != nil {
		return nil, usagef("%w", err)
	}
	l.handler = newListenHandler(target, signer)
	l.note("Following %s at %s, and posting to %s", l.source, base.Host, redact.Web(o.forward))
	return l, nil
}

// signer returns nil if the events are to keep their senders' signatures.
func (o *listenOptions) signer(provider string) (*webhook.Verifier, error) {
	c, secret := o.scheme, o.secret
	described, _ := webhook.Describe(provider)
	if provider != "none" && !described.PrivateKey {
		secret = cmp.Or(secret, os.Getenv("SEMEL_SECRET"))
	}
	switch {
	case secret == "":
		return nil, nil
	case described.PrivateKey:
		return nil, fmt.Errorf("--secret: only %s has the private key that signs its events, and they keep that signature: remove it", provider)
	}
	c.Provider, c.Secrets = provider, []string{secret}
	return verifierOfFlags(c)
}

func (l *listener) note(format string, args ...any) {
	fmt.Fprintln(l.notes, eventsEscape(fmt.Sprintf(format, args...), ""))
}

// run follows until ctx ends. It reports a failure once, and tries again.
func (l *listener) run(ctx context.Context) {
	defer l.gateway.client.CloseIdleConnections()
	for {
		more, err := l.step(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			l.recovered()
		case err.Error() != l.trouble:
			l.trouble = err.Error()
			l.note("Waiting: %s", l.trouble)
		}
		if !more {
			_ = dialect.Sleep(ctx, listenInterval) // the next step notices the end
		}
	}
}

func (l *listener) recovered() {
	if l.trouble != "" {
		l.trouble = ""
		l.note("Going on")
	}
}

// step posts one run of events. After an error, l.from is the first that was not posted.
func (l *listener) step(ctx context.Context) (more bool, err error) {
	run, err := l.gateway.follow(ctx, l.source, l.eventType, l.since, l.from)
	if err != nil {
		return false, err
	}
	if run.Next < l.from {
		// Numbers that were passed will be used again, so only time says what is new.
		l.from, l.since = 0, l.reached.Add(time.Microsecond)
		l.note("The gateway's store was restored or replaced: following from %s", eventsTime(l.since))
		return true, nil
	}
	for _, seq := range run.Seqs {
		event, err := l.gateway.event(ctx, seq)
		if err != nil {
			return false, err
		}
		outcome, err := l.handler.post(ctx, &event)
		if err != nil {
			return false, err
		}
		l.recovered()
		fmt.Fprintln(l.out, eventsEscape(fmt.Sprintf("%s  %s  %s  %s", eventsTime(event.Received), cmp.Or(eventsCut(event.Type), "-"), eventsCut(event.ID), outcome), ""))
		if l.from = seq + 1; event.Received.After(l.reached) {
			l.reached = event.Received
		}
	}
	l.from = run.Next
	return run.More, nil
}
