package webhook_test

import (
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"

	"github.com/semel/semel/webhook"
)

// A provider gives each event of any body an ID, and verifies what it signs.
func FuzzProviderBody(f *testing.F) {
	var verifiers []*webhook.Verifier
	for _, name := range webhook.Providers() {
		for _, c := range []config{{Secrets: secrets}, {Secrets: secrets, Username: "shop"}, {Secrets: secrets, PublicKey: "key"}, {}} {
			c.Provider = name
			if v, err := webhook.New(c); err == nil && v.CanSign() {
				f.Add(uint8(len(verifiers)), sample(name, "1").Body)
				for _, odd := range []string{"[=", "token=old&{=1", `{"data":{"id":"1;2"}}`} {
					f.Add(uint8(len(verifiers)), []byte(odd))
				}
				verifiers = append(verifiers, v)
				break
			}
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, body []byte) {
		v := verifiers[int(index)%len(verifiers)]
		r := sample(v.Provider(), "1")
		r.Body = body
		events, _ := v.Identify(r) // a body may be refused
		for _, e := range events {
			if e.ID == "" {
				t.Errorf("%s gave an event of %q no ID", v.Provider(), body)
			}
		}
		if v.Sign(&r, "", signedAt) != nil {
			return
		}
		if _, err := v.Verify(t.Context(), r, signedAt); errors.Is(err, webhook.ErrSignature) {
			t.Errorf("%s signed %q, and then: %v", v.Provider(), body, err)
		}
	})
}

// Any key can be reached in brackets.
func FuzzKeyInBrackets(f *testing.F) {
	for _, key := range []string{"ci.build", `a"]['b`, "0", "@this", `\#|*`, "é\n"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if key == "" || !utf8.ValidString(key) {
			return
		}
		text := "body.list[1][" + string(must(json.Marshal(key))) + "].id"
		body := must(json.Marshal(map[string]any{"list": []any{0, map[string]any{key: map[string]string{"id": "found"}, key + "x": 1}}}))
		p, err := webhook.ParsePart(text)
		if err != nil && len(key) < 60 { // a longer one can have too many dots
			t.Fatal(err)
		}
		if got, _ := p.Text(nil, body); err == nil && got != "found" {
			t.Errorf("%s of %s is %q", text, body, got)
		}
	})
}
