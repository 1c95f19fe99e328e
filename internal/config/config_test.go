package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/destination/httpdest"
	"github.com/semel/semel/internal/destination/sqldest"
	"github.com/semel/semel/internal/proxy"
)

// inEmptyDir moves to a new directory with these files: names and texts in turn.
func inEmptyDir(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// flags reads arguments of the form name=value.
func flags(args ...string) Given {
	given := Given{Flags: map[string][]string{}}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		given.Flags[name] = append(given.Flags[name], value)
	}
	return given
}

func mustLoad(t *testing.T, given Given) *Config {
	t.Helper()
	c, err := Load(given)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

const day = 24 * time.Hour

func TestEverySettingArrives(t *testing.T) {
	t.Setenv("TOKEN", "a: b # ${NOT_EXPANDED}")
	inEmptyDir(t, "etc/secret", "from a file\r\n", "etc/semel.yaml", `
x-limits: &limits {concurrency: 4, rate: 30/m, timeout: 9s}
listen: 9000
admin: {listen: ":9001", token: ${TOKEN}, tokens: {ana: {token: t2, role: read-only}}}
store: postgres://db/app
auto_migrate: no
redis: redis://cache
redis_ttl: 1h
spool: spool.db
lease: 1m30s
retention: {payloads: 1d12h, ids: forever}
notify: https://chat.test/hook
log_level: WARN
proxies:
  api: {upstream: "http://api", store: keys.db, require_key: true, wait: 1s, caller: none, on_error: free, lease: 2s, ttl: 3d,
        header: X-Key, methods: [PUT], max_body: 1KiB, max_answer: 2 MB, free_on: [401, 429], timeout: 4s}
sources:
  shop:
    provider: hmac
    secret: [${file:secret}, 0123, 1e5, "$${PLAIN}", true]
    tolerance: off
    replay_guard: false
    id: [header.X-Id, body.a]
    type: body.kind
    max_body: 1MiB
    duplicate_status: 409
    dedupe_for: 2d
    forward: http://app/hook
    mode: inline
    headers: {host: app.test}
    destinations:
      db:
        <<: *limits
        timeout: 3s
        types: invoice.*
        once_by: body.p
        order_by: body.w
        on_dead: block
        retry: {first: 2s, max: 3m, for: 4h}
        sql:
          - {run: "UPDATE a SET b = :b", expect_rows: 0}
          - |
            DELETE FROM c
        params: {b: body.b, spare: id}
      local: {database: app.db, sql: DELETE FROM c, allow_replay: true}
`)
	c := mustLoad(t, Given{File: filepath.Join("etc", "semel.yaml")})
	s := c.Sources[0]
	c.Sources = nil
	same(t, c, &Config{
		File: filepath.Join("etc", "semel.yaml"), Listen: "127.0.0.1:9000",
		Admin: Admin{":9001", true, []Token{{"admin", "a: b # ${NOT_EXPANDED}", "operator"}, {"ana", "t2", "read-only"}}},
		Store: "postgres://db/app", Redis: "redis://cache", RedisTTL: time.Hour, Spool: filepath.Join("etc", "spool.db"),
		Lease: 90 * time.Second, Retention: inbox.Retention{Payloads: 36 * time.Hour, IDs: forever},
		Notify: "https://chat.test/hook", LogLevel: slog.LevelWarn,
		Proxies: []Proxy{{Store: filepath.Join("etc", "keys.db"), Options: proxy.Options{
			Name: "api", Listen: proxy.DefaultListen, Upstream: "http://api", RequireKey: true, Wait: time.Second, Caller: "none", OnError: "free",
			Lease: 2 * time.Second, TTL: 3 * day, Header: "X-Key", Methods: []string{"PUT"}, MaxBody: 1024, FreeOn: []string{"401", "429"}, MaxAnswer: 2e6, Timeout: 4 * time.Second,
		}}},
		Warnings: []string{c.File + ":44: spare: no statement uses :spare"},
	})
	same(t, s.Webhook.Secrets, []string{"from a file", "0123", "1e5", "${PLAIN}", "true"})
	same(t, fmt.Sprint(s.Webhook.Tolerance < 0, *s.Webhook.ReplayGuard, s.Webhook.ID, s.Webhook.Type, s.MaxBody, s.DuplicateStatus, s.DedupeFor),
		"true false [header.X-Id body.a] [body.kind] 1048576 409 48h0m0s")

	forward, db, local := s.Destinations[0], s.Destinations[1], s.Destinations[2]
	same(t, forward.Destination, inbox.Destination{Name: "forward", Inline: true, AllowReplay: true})
	same(t, forward.Target.(*httpdest.HTTP).Header.Get("Host"), "app.test")
	same(t, db.Destination, inbox.Destination{
		Name: "db", Types: []string{"invoice.*"}, OnceBy: "body.p", OrderBy: "body.w", DeadBlocks: true,
		Concurrency: 4, Rate: 0.5, Timeout: 3 * time.Second, Retry: inbox.Retry{First: 2 * time.Second, Max: 3 * time.Minute, For: 4 * time.Hour},
	})
	target := db.Target.(*sqldest.SQL)
	same(t, []any{target.Database, target.Statements[0].ExpectRows, target.Statements[1].ExpectRows == nil}, []any{"postgres://db/app", new(int64(0)), true})
	same(t, []any{local.Target.(*sqldest.SQL).Database, local.AllowReplay}, []any{filepath.Join("etc", "app.db"), true})
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	inEmptyDir(t, "etc/a.yaml", `
listen: 1
store: ${UNSET}
lease: 5s
admin: off
sources: {default: {provider: stripe, secret: "${UNSET}", forward: "http://file", headers: {X-A: file, X-B: file}}}`)
	for name, value := range map[string]string{"CONFIG": "etc/a.yaml", "LISTEN": "2", "STORE": "variable.db", "SECRET": "variable", "REDIS": ""} {
		t.Setenv("SEMEL_"+name, value)
	}
	c := mustLoad(t, flags("listen=3", "secret=${a}", "secret=b", "forward-header=x-a: flag: 1"))
	s := c.Sources[0]
	same(t, []any{c.Listen, c.Store, c.Lease, c.Admin.Listen, s.Webhook.Secrets, fmt.Sprint(s.Destinations[0].Target.(*httpdest.HTTP).Header)},
		[]any{"127.0.0.1:3", "variable.db", 5 * time.Second, "", []string{"${a}", "b"}, "map[X-A:[flag: 1] X-B:[file]]"})
}

func TestVariablesAddNoSourceToAFileThatHasOthers(t *testing.T) {
	inEmptyDir(t, DefaultFile, "sources: {shop: {provider: github, secret: ${SEMEL_SECRET}}}")
	t.Setenv("SEMEL_SECRET", "s")
	t.Setenv("SEMEL_FORWARD", "http://app")
	same(t, len(mustLoad(t, Given{}).Sources), 1)
	same(t, len(mustLoad(t, flags("provider=stripe")).Sources), 2)
}

func TestFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "# Zoë's\nsources:\n  shop:\n    provider: github\n    secret: é\n    destinations:\n      db:\n" +
		"        database: a.db\n        sql: |\n          DELETE -- why\n          FROM t WHERE a = :a\n        params:\n          a: id\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": utf16, "markers": "%YAML 1.2\n---\n" + clean + "...\n",
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"spaces": strings.ReplaceAll(clean, "\n", "  \n"), "no last line break": strings.TrimSpace(clean),
		"tab after colon": strings.ReplaceAll(clean, ": ", ":\t"), "comment first": "# a\n---\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			inEmptyDir(t, DefaultFile, text)
			s := mustLoad(t, Given{}).Sources[0]
			same(t, []any{s.Webhook.Secrets, s.Destinations[0].Target.(*sqldest.SQL).Statements[0].Params()}, []any{[]string{"é"}, []string{"a"}})
		})
	}
}

func TestMistakeIsNamedWithItsPlaceAndFix(t *testing.T) {
	const source = "sources:\n  s:\n    provider: stripe\n    secret: hunter2\n"
	const url = source + "    destinations:\n      d:\n        url: http://u:hunter2@app\n"
	const sql = source + "    destinations:\n      d:\n        database: mysql://u:hunter2@db/app\n"
	t.Setenv("EMPTY", "")
	t.Setenv("SECRET", "hunter2")
	for text, want := range map[string]string{
		"lisen: 1":                                                 ":1: lisen: unknown key: did you mean listen?",
		"provider: stripe":                                         ":1: provider: unknown key: check its indentation",
		"listen:8420":                                              ":1: expected lines of the form",
		"listen: http://localhost:1":                               ":1: listen: expected an address",
		"listen: :8420":                                            ":1: listen: other machines can reach :8420",
		"listen: 1\nlisten: 2":                                     ":2: this is not valid YAML",
		"listen: 1\n---\nlease: 1s":                                ":3: a second document",
		"listen: 1\nadmin: 1":                                      ":2: listen: 127.0.0.1:1 is already the address of listen",
		"\n# \xe9":                                                 ":2: this is not UTF-8",
		"lease: 30":                                                `:1: lease: expected a time above zero with its unit, such as 500ms, 30s, 5m, 12h or 30d, not "30"`,
		"lease: ${SECRET}":                                         `not "${SECRET}"`,
		"lease:\u00a01s":                                           ":1: this line has a non-breaking space",
		"lease: 1ms":                                               ":1: lease: give at least 100ms",
		"store:":                                                   ":1: store: the value is empty",
		"store: ${UNSET}":                                          ":1: store: the variable UNSET is not set: export it",
		"store: ${EMPTY}":                                          ":1: store: the variable EMPTY is empty",
		"store: ${A:-b}":                                           "with no default",
		"store: ${file:absent}":                                    ":1: store: open absent",
		"store: mysql://db/app":                                    "MySQL cannot keep events",
		"store: redis://cache":                                     "Redis cannot keep events",
		"store: host=a password=hunter2":                           ":1: store: expected a file's path or a URL",
		"redis: localhost:6379":                                    ":1: redis: expected a URL",
		"admin:\n  listen: 0.0.0.0:1":                              ":2: listen: other machines can reach 0.0.0.0:1, so it needs a token",
		"admin: {tokens: {a: {token: hunter2}}}":                   "a: give it both token and role",
		"retention: {payloads: forever}":                           "a payload cannot outlive its ID",
		"proxies:\n  a:\n    upstream: api":                        ":3: upstream: upstream is not an http",
		"a: " + strings.Repeat("[", 100_000):                       "nested more than 64 deep",
		"sources:\n  s: {secret: hunter2}":                         ":2: s: name the sender with provider",
		"sources:\n  s:\n    provider: strpe":                      ":3: provider: ",
		"sources:\n  s:\n    provider: stripe":                     ":2: s: add secret",
		"sources:\n  a b: {provider: none}":                        ":2: a b: a name has 1 to 64",
		"sources:\n  - provider: none":                             ":1: sources: expected lines of the form",
		"sources:\n  s:\n    secret: $STRIPE":                      ":3: secret: a variable needs braces",
		"sources:\n  s:\n    secret: !hunter2":                     "quotes",
		"sources:\n  s:\n    secret: *hunter2":                     "put the value in quotes",
		"sources:\n  s:\n    secret: \"hunter2\n":                  "not valid YAML",
		source + "\tforward: x":                                    ":5: this is not valid YAML",
		source + "    forward: u:hunter2@app/hook":                 ":5: forward: expected a URL",
		source + "    mode: inline":                                ":5: mode: this describes a destination: add forward",
		source + "    max_body: 1,5 MB":                            ":5: max_body: expected a size",
		source + "    id: [data.id]":                               ":5: id: ",
		source + "retention: {ids: 1m}":                            ":5: ids: the source s takes a signature for 5m",
		source + "    tolerance: 2h\nretention: {ids: 1h}":         "takes a signature for 2h",
		url + "        rate: 100":                                  ":8: rate: expected a rate",
		url + "        types: a, b":                                ":8: types: write several types as a list",
		url + "        when: amount > 0":                           ":8: when: at character 1: undeclared reference",
		url + "        on_dead: block":                             ":6: d: a dead event can block others only where there is an order",
		url + "        headers: {Idempotency-Key: a}":              ":8: Idempotency-Key: semel manages",
		url + "        headers: {A: \"hunter2\\nB\"}":              ":8: A: the value has a line break",
		url + "        sign_secret: hunter2!":                      ":8: sign_secret: ",
		url + "        params: {a: id}":                            ":8: params: this is for a destination with sql",
		sql:                                                        ":6: d: give this destination url or sql",
		sql + "        sql: UPDATE a SET b = :b":                   ":8: sql: :b has no value: add it under params",
		sql + "        sql:\n        - SELECT 1\n        - COMMIT": ":10: sql: leave out COMMIT",
		sql + "        sql: [SELECT 1, SELECT 2]\n        expect_rows: 1": ":9: expect_rows: with several statements",
		source + "    destinations: {d: {sql: SELECT 1}}":                 ":5: d: add database",
	} {
		inEmptyDir(t, DefaultFile, text)
		_, err := Load(Given{})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, DefaultFile) || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.200s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestMistakeInFlagsNamesTheFlag(t *testing.T) {
	inEmptyDir(t)
	for args, want := range map[string]string{
		"listen=0.0.0.0:1":        "--listen: other machines can reach 0.0.0.0:1, and nothing would check their signatures: add --provider NAME --secret SECRET, or --provider none",
		"secret=s":                "--secret: name the sender with --provider",
		"provider=stripe":         "--provider: add --secret",
		"provider=stripe secret=": "--secret: the value is empty",
		"forward-header=A:b":      "--forward-header: this describes a destination: add --forward",
		"id=body.a,body.b":        "--id: give several parts as a list",
	} {
		if _, err := Load(flags(strings.Fields(args)...)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s\n got: %v\nwant: %s", args, err, want)
		}
	}
	same(t, mustLoad(t, flags("listen=0.0.0.0:1", "provider=none")).Sources[0].Implicit, false)
	same(t, mustLoad(t, flags("forward=http://app")).Sources[0].Implicit, true)
}

func TestIDsKeptForLessThanTheRetriesGetAWarning(t *testing.T) {
	inEmptyDir(t, DefaultFile, "retention: {ids: 1d}\nsources: {a: {provider: stripe, secret: whsec_s}, b: {provider: none}}")
	c := mustLoad(t, Given{})
	same(t, c.Retention, inbox.Retention{Payloads: day, IDs: day})
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "semel.yaml:1: ids: stripe retries for 3d") {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestShortSignSecretGetsAWarning(t *testing.T) {
	for secret, want := range map[string]int{"hunter2": 1, "whsec_" + strings.Repeat("a", 28): 1, "whsec_" + strings.Repeat("a", 32): 0} {
		inEmptyDir(t, DefaultFile, "sources: {a: {provider: none, forward: 'https://a', sign_secret: "+secret+"}}")
		if got := strings.Join(mustLoad(t, Given{}).Warnings, "\n"); strings.Count(got, "under 24 bytes") != want || strings.Contains(got, secret) {
			t.Errorf("%s: got %q", secret, got)
		}
	}
}

func TestEachProvidersOwnToleranceBoundsRetention(t *testing.T) {
	for provider, want := range map[string]string{"linear": "for 1m,", "zoom": "for 2h,", "mailgun": "for 12h,", "github": "<nil>"} {
		inEmptyDir(t, DefaultFile, "retention: {ids: 1s}\nsources: {a: {secret: s, provider: "+provider+"}}")
		if _, err := Load(Given{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", provider, err, want)
		}
	}
}

func TestStoreNeedsNoOtherSetting(t *testing.T) {
	inEmptyDir(t, DefaultFile, "store: file.db\nauto_migrate: false\nsources: {s: {provider: stripe, secret: ${UNSET}}}",
		"etc/bare.yaml", "", "typo.yaml", "stor: a.db")
	find := func(file, flag string) string {
		location, migrate, err := Store(file, flag)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(filepath.ToSlash(location), " ", migrate)
	}
	same(t, find("", ""), "file.db false")
	same(t, find("etc/bare.yaml", ""), "etc/semel.db true")
	same(t, find("typo.yaml", ""), "typo.yaml:1: stor: unknown key: did you mean store?")
	t.Setenv("SEMEL_STORE", "variable.db")
	same(t, find("", ""), "variable.db false")
	same(t, find("etc/bare.yaml", "flag.db"), "flag.db true")
}
