package webhook_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/semel/semel/webhook"
)

// No header makes a body pass that its secret never signed.
func FuzzSignatureHeader(f *testing.F) {
	all := vectors()
	verifiers := make([]*webhook.Verifier, len(all))
	for i, v := range all {
		verifiers[i] = must(webhook.New(v.config(f)))
		for name, value := range v.Headers {
			if strings.Contains(strings.ToLower(name), "sig") {
				f.Add(uint8(i), name, value)
			}
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, name, value string) {
		i := int(index) % len(all)
		if v := all[i]; v.Provider == "mailgun" || v.Provider == "adyen" || v.Name == "gitlab/token-valid" || v.Name == "gitlab/token-wrong" {
			return // these do not sign the whole body
		}
		r := all[i].request()
		r.Header.Set(name, value)
		r.Body = append(r.Body, "changed"...)
		if result, err := verifiers[i].Verify(t.Context(), r, signedAt); result.Events != nil || result.Handshake == nil && !errors.Is(err, webhook.ErrSignature) {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}

// A part reads what encoding/json reads, and its raw form is always JSON.
func FuzzPart(f *testing.F) {
	for _, body := range []string{`{"id":"a\u00e9\ud83c\udf89"}`, `{"id":1e3,"a":[{"id":null}]}`, `{"id":"\ud800`, "id=a%22&payload=%7B%7D"} {
		for _, part := range []string{"body.id", "body.a.0.id", "body.@this", `body.\|#`, "body.a[0].id", `body["id"]`, `body.a['b.c'][1]`} {
			f.Add(part, body)
		}
	}
	f.Add("body.\xc9", "\x88") // two halves of one character
	f.Fuzz(func(t *testing.T, text, body string) {
		p, err := webhook.ParsePart(text)
		if err != nil {
			return
		}
		value, _ := p.Text(nil, []byte(body))
		var decoded string
		if raw, ok := p.Raw(nil, []byte(body)); ok && !json.Valid([]byte(raw)) {
			t.Errorf("%q is not JSON", raw)
		} else if json.Unmarshal([]byte(raw), &decoded) == nil && utf8.ValidString(raw+value) && decoded != value && !strings.Contains(decoded, "\uFFFD") && !strings.Contains(body, "charset") {
			t.Errorf("%s reads as %q, not %q", raw, value, decoded)
		}
		if key, ok := strings.CutPrefix(text, "body."); ok && !strings.Contains(key, ".") && utf8.ValidString(key) && utf8.ValidString(body) {
			doc := must(json.Marshal(map[string]string{key: body, key + "x": "other"}))
			if got, _ := p.Text(nil, doc); got != body {
				t.Errorf("%s of %s is %q", text, doc, got)
			}
		}
	})
}

// Any template that is taken signs the body, and verifies what it signs.
func FuzzSignedText(f *testing.F) {
	for _, text := range []string{"{timestamp}.{body}", "{method}{url}{header.A}{body}!", "{body}{header.X-Timestamp}{timestamp}", "{{body}}", "}{", "{header.}"} {
		f.Add(text, "a")
	}
	f.Fuzz(func(t *testing.T, text, body string) {
		v, err := webhook.New(config{Provider: "hmac", Secrets: secrets, SignedText: text})
		if err != nil {
			return
		}
		r := signed(v, post(body))
		verified(t, v, r)
		r.Body = append(r.Body, '!')
		refused(t, v, r, "matches no secret")
	})
}

// Whatever a provider signs gives events, and those of a batch are JSON.
func FuzzBatch(f *testing.F) {
	for _, v := range vectors() {
		if v.Valid && (v.Provider == "meta" || v.Provider == "hubspot" || v.Provider == "adyen") {
			f.Add(v.Body)
		}
	}
	all := []*webhook.Verifier{verifier(config{Provider: "meta"}), verifier(config{Provider: "hubspot"}), verifier(config{Provider: "adyen"})}
	f.Fuzz(func(t *testing.T, body string) {
		for _, v := range all {
			r := post(body)
			if v.Sign(&r, "", signedAt) != nil {
				continue
			}
			events := verified(t, v, r).Events
			for _, e := range events {
				if e.ID == "" || len(events) > 1 && !json.Valid(e.Body) {
					t.Errorf("%s gave %s with the ID %q", v.Provider(), e.Body, e.ID)
				}
			}
		}
	})
}

// A timestamp that is taken is renewed as one that is taken too.
func FuzzTimestamp(f *testing.F) {
	for _, stamp := range []string{"1760000000", "1760000000123", "2025-10-09T08:53:20Z", "2025-10-09T03:53:20.50-05:00", "0001-01-01T00:00:00Z", "T."} {
		f.Add(stamp)
	}
	v := verifier(config{Provider: "hmac"})
	f.Fuzz(func(t *testing.T, stamp string) {
		r := stamped(stamp, "{}")
		if _, err := v.Verify(t.Context(), r, signedAt); errors.Is(err, webhook.ErrSignature) {
			return
		}
		later := signedAt.Add(1000 * time.Hour)
		v.Resign(&r, later)
		if at, ok := v.SignedAt(r); !ok || !at.Equal(later) {
			t.Errorf("%q became %q", stamp, r.Header.Get("X-Timestamp"))
		}
	})
}
