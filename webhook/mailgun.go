package webhook

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semel/semel/internal/content"
)

var mailgunProvider = builtIn{
	about: Description{
		Name:     "mailgun",
		Secret:   "the webhook signing key, not the API key",
		ID:       "`event-data.id:event-data.timestamp`",
		IDSigned: "no",
		Retries:  "8 hours",
		body:     `{"event-data":{"id":$ID,"event":$TYPE,"timestamp":1760000000.5,"recipient":"user@example.com"}}`,
		kind:     "delivered",
	},
	build:     newMailgun,
	otherKeys: `pubkey-`,
}

func newMailgun(c *Config) (*provider, error) {
	return &provider{
		scheme:       mailgunScheme(textKeys(sha256.New, c.Secrets)),
		kind:         parts("body.event-data.event"),
		identifyBody: mailgunIdentify,
		// The event is not signed, so the guard binds each token to its first event.
		// A retry may carry the first attempt's timestamp.
		guard: true, timed: true, tolerance: 12 * time.Hour, retrySpan: 8 * time.Hour,
	}, nil
}

func mailgunIdentify(body *content.Body) []item {
	// An ID is unique only within its day.
	_, doc := body.Document()
	if id := textAt(doc, "event-data.id"); id != "" {
		return []item{{id: composite(id, textAt(doc, "event-data.timestamp"))}}
	}
	// A route posts a message with no ID of Mailgun's, and a retry may be signed afresh.
	if body.Field("message-headers") == nil && body.Field("body-mime") == nil {
		return nil
	}
	fields, err := body.Fields()
	if err != nil {
		return nil // the whole body is hashed instead
	}
	message := item{former: &item{}}
	slices.SortStableFunc(fields, func(a, b content.Field) int { return strings.Compare(a.Name, b.Name) })
	for _, f := range fields {
		if f.Err != nil {
			return nil
		}
		if !slices.Contains(mailgunSigned, f.Name) {
			message.content = append(message.content, f.Name, f.File, f.Value)
		}
	}
	return []item{message}
}

// mailgunScheme signs a timestamp and a token, and sends all three in the body.
type mailgunScheme []key

// The second of each is where a route's form has it.
var (
	mailgunStamp      = parts("body.signature.timestamp", "body.timestamp")
	mailgunToken      = parts("body.signature.token", "body.token")
	mailgunSignatures = parts("body.signature.signature", "body.signature.parent-signature", "body.signature")
)

// mailgunSigned names the fields of a form that hold the signature.
var mailgunSigned = []string{"timestamp", "token", "signature"}

func (keys mailgunScheme) check(ctx context.Context, r *Request, _ time.Time) (p proof, err error) {
	// Mailgun does not compress, so a stranger's body is never unpacked.
	body := content.Of(nil, r.Body)
	if v, ok := ctx.(*verification); ok && !v.body.Encoded() {
		body = v.body
	}
	stamp, _ := firstIn(mailgunStamp, nil, body)
	token, _ := firstIn(mailgunToken, nil, body)
	var signatures [][]byte
	for _, part := range mailgunSignatures {
		value := part.id(nil, body)
		if signature, err := hexText.decode(value); err == nil && value != "" {
			signatures = append(signatures, signature)
		}
	}
	if token == "" || signatures == nil {
		return p, refusef("the body, as JSON or a form, has no token and signature")
	}
	if p.at, err = parseStamp(stamp, false); err != nil {
		return p, err
	}
	if p.text = (text{head: []byte(stamp + token)}); keyThatMade(keys, p.text, signatures...) < 0 {
		return p, mismatch("the body's signature")
	}
	return p, nil
}

func (keys mailgunScheme) sign(r *Request, now time.Time) error {
	stamp, token := strconv.FormatInt(now.Unix(), 10), (rand.Text() + rand.Text())[:50]
	signature := hexText.encode(keys[0].(*macKey).sum(text{head: []byte(stamp + token)}))
	values := []string{stamp, token, signature}
	switch doc, boundary := document(r.Body), content.Boundary(r.Body); {
	case isObject(doc):
		r.Body = []byte(setMember(doc, "signature", `{"timestamp":"`+stamp+`","token":"`+token+`","signature":"`+signature+`"}`))
	case boundary != "":
		// Of fields with one name, the first counts.
		for i, name := range mailgunSigned {
			doc = "--" + boundary + "\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + values[i] + "\r\n" + doc
		}
		r.Body = []byte(doc)
	case isForm(doc):
		// They come first, since a body's start decides whether it is read as a form.
		for i, name := range mailgunSigned {
			_, rest := takeParameter(doc, name)
			doc = strings.TrimSuffix(name+"="+values[i]+"&"+rest, "&")
		}
		r.Body = []byte(doc)
	default:
		return errors.New("the body must be a JSON object or a form, to hold the signature")
	}
	return nil
}
