package httpdest

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/semel/semel/internal/destination/env"
)

// Keys are the settings beside url.
var Keys = []string{"request", "headers", "sign_secret", "sign_with_first_secret", "tls", "oauth2"}

// shortestSignSecret is the length in base64 of 24 bytes, the least that Standard Webhooks asks for.
const shortestSignSecret = 32

// Read makes a destination from its settings.
func Read(s env.Settings) *HTTP {
	h := &HTTP{URL: s.Main.URL(), Header: http.Header{}, Verifier: s.Verifier}
	for _, header := range s.Get("headers").Entries() {
		// A flag's header comes last, and replaces the file's.
		if value := strings.TrimSpace(header.Secret()); env.Check(header, checkHeader(header.Key(), value)) {
			h.Header.Set(header.Key(), value)
		}
	}
	h.request = readRequest(s)
	h.readAccess(s)
	before := s.Failures()
	var secrets []string
	for _, item := range s.Get("sign_secret").Each() {
		secret := item.Secret()
		if n := len(strings.TrimPrefix(secret, "whsec_")); n > 0 && n < shortestSignSecret {
			item.Warn("this is read as base64, and gives a key of under 24 bytes: make one with echo whsec_$(openssl rand -base64 32)")
		}
		secrets = append(secrets, secret)
	}
	if secrets != nil && s.Failures() == before {
		err := h.signWith(secrets)
		env.Check(s.Get("sign_secret"), cmp.Or(errors.Unwrap(err), err)) // the wrapper names another key
	}
	h.readFirstSecret(s.Get("sign_with_first_secret"))
	if s.Routing.AllowReplay = true; !s.Get("allow_replay").Bool(true) {
		s.Get("allow_replay").Fail("a destination with a URL can always be replayed to: remove this key")
	}
	return h
}

// readAccess reads tls and oauth2, and refuses what would be ignored beside them.
func (h *HTTP) readAccess(s env.Settings) {
	h.tls, h.tokens = readTLS(s.Get("tls")), readOAuth(s.Get("oauth2"))
	if h.URL == nil {
		return
	}
	if h.tls != nil && h.URL.Scheme != "https" && (h.tokens == nil || !strings.HasPrefix(h.tokens.config.TokenURL, "https:")) {
		s.Get("tls").Fail("this has no effect on an http:// URL: write https://, or remove it")
	}
	if h.tokens != nil && (h.URL.User != nil || h.Header["Authorization"] != nil) {
		s.Get("oauth2").Fail("this sets Authorization, and so does a header or the URL's password: keep one of them")
	}
}
