package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

var mercadopagoProvider = builtIn{
	about: Description{
		Name:     "mercadopago",
		Secret:   "the application's secret signature",
		ID:       "`body.id`",
		IDSigned: "no",
		Retries:  "every 15 minutes, then less often",
		body:     `{"id":$NUMBER,"live_mode":false,"type":"payment","action":$TYPE,"api_version":"v1","date_created":"2025-10-09T08:53:20Z","data":{"id":"1001"}}`,
		kind:     "payment.updated",
	},
	build:     newMercadoPago,
	otherKeys: `(APP_USR|TEST)-`,
}

func newMercadoPago(c *Config) (*provider, error) {
	s := stampedList(c.Secrets, "X-Signature")
	s.stampPrefix = "ts="
	return &provider{
		scheme: mercadoPagoScheme{s}, id: parts("body.id"), kind: parts("body.action", "body.type"), unsure: true,
		// The body is not signed, so the guard binds each signature to its first event.
		timed: true, guard: true, retrySpan: 7 * 24 * time.Hour,
	}, nil
}

// mercadoPagoScheme signs the query's data.id, the request's ID and a time.
type mercadoPagoScheme struct{ header *signer }

func mercadoPagoResource(query string) (string, error) {
	resource, _ := formField(query, "data.id")
	if strings.Contains(resource, ";") {
		return "", errors.New(`data.id has a ";", which ends a part of the signed text`)
	}
	return resource, nil
}

func mercadoPagoText(resource string, h http.Header, stamp string) (t text) {
	for _, pair := range [][2]string{{"id", resource}, {"request-id", h.Get("X-Request-Id")}, {"ts", stamp}} {
		if pair[1] != "" {
			t.head = fmt.Appendf(t.head, "%s:%s;", pair[0], pair[1])
		}
	}
	return t
}

func (s mercadoPagoScheme) check(_ context.Context, r *Request, _ time.Time) (p proof, err error) {
	stamp, signatures, err := s.header.read(r.Header)
	if err != nil {
		return p, err
	}
	if p.at, err = parseStamp(stamp, inMilliseconds(stamp)); err != nil {
		return p, err
	}
	resource, err := mercadoPagoResource(r.Query)
	if err != nil {
		return p, refusef("%v", err)
	}
	// An application may read the body's copy, which is not signed.
	if named := textAt(document(r.Body), "data.id"); named != "" && resource != "" && !strings.EqualFold(named, resource) {
		return p, refusef("data.id in the body is not the query's, which alone is signed")
	}
	// The documentation puts the ID in lower case, and the library does not.
	for _, spelling := range []string{resource, strings.ToLower(resource)} {
		if p.text = mercadoPagoText(spelling, r.Header, stamp); keyThatMade(s.header.keys, p.text, signatures...) >= 0 {
			return p, nil
		}
	}
	return proof{}, fmt.Errorf("%w; X-Request-Id is signed too, so no proxy may replace it", mismatch(s.header.header))
}

func (s mercadoPagoScheme) sign(r *Request, now time.Time) error {
	if named := textAt(document(r.Body), "data.id"); named != "" {
		r.Query = setParameter(r.Query, "data.id", "data.id="+url.QueryEscape(named))
	}
	resource, err := mercadoPagoResource(r.Query)
	if err != nil {
		return err
	}
	r.Header.Set("X-Request-Id", cmp.Or(r.Header.Get("X-Request-Id"), rand.Text()))
	stamp := strconv.FormatInt(now.Unix(), 10)
	signature := s.header.keys[0].(*macKey).sum(mercadoPagoText(resource, r.Header, stamp))
	r.Header.Set(s.header.header, "ts="+stamp+",v1="+hexText.encode(signature))
	return nil
}
