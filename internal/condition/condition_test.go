package condition

import (
	"net/http"
	"strings"
	"testing"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/testenv"
)

const sample = `{"id": 9007199254740993, "big": 18446744073709551615, "huge": 100000000000000000001, "none": null,
	"data": {"amount": 12, "rate": 0.5, "type": "card", "name": "Zo\u00eb", "items": [{"n": 1}, {"n": 2}]}, "twice": 1, "twice": 2}`

func event(body string) inbox.Event {
	return inbox.Event{ID: "evt_1", Type: "invoice.paid", Body: []byte(body),
		Header: http.Header{"X-Github-Event": {"push"}, "Tenant": {"acme"}}}
}

func run(t *testing.T, expression, body string) (bool, error) {
	t.Helper()
	test, err := Compile(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return test(event(body))
}

func TestExpressionsSeeTheEvent(t *testing.T) {
	for expression, want := range map[string]bool{
		`body.data.amount > 0`:                            true,
		`body.data.amount > 12.5`:                         false,
		`body.data.rate < 1 && body.data.amount == 12.0`:  true,
		`body.id == 9007199254740993`:                     true,
		`body.id == 9007199254740992`:                     false,
		`body.id > 9007199254740992`:                      true,
		`body.big == 18446744073709551615u`:               true,
		`body.none == null && body.data.name == "Zoë"`:    true,
		`body.twice == 1`:                                 true,
		`has(body.data.refund)`:                           false,
		`body.?refund.amount.orValue(0) == 0`:             true,
		`body.data.items.exists(i, i.n == 2)`:             true,
		`body.data.items[0] == {"n": 1}`:                  true,
		`type == "invoice.paid" && id.startsWith("evt_")`: true,
		`body.data.type == "card"`:                        true,
		`type(body.data.amount) == int`:                   true,
		`header["X-GitHub-Event"] == "push"`:              true,
		`header.tenant == "acme" && has(header.TENANT)`:   true,
		`"x-github-event" in header`:                      true,
		`"X-Other" in header`:                             false,
	} {
		if got, err := run(t, expression, sample); got != want || err != nil {
			t.Errorf("%s = %v, %v; want %v", expression, got, err, want)
		}
	}
	if got, err := run(t, `body.From == "+1 5"`, "From=%2B1+5"); !got || err != nil {
		t.Errorf("a form's field: %v, %v", got, err)
	}
	if got, err := run(t, `body.user.n == 1`, "payload=%7B%22user%22%3A%7B%22n%22%3A1%7D%7D"); !got || err != nil {
		t.Errorf("JSON in a form's payload: %v, %v", got, err)
	}
	if got, err := run(t, `type != ""`, "\xff%"); !got || err != nil {
		t.Errorf("an expression that needs no body failed on one: %v, %v", got, err)
	}
}

func TestFailureIsAnErrorAndNotFalse(t *testing.T) {
	deep := strings.Repeat("[", 200) + strings.Repeat("]", 200)
	list := func(n int) string { return "[" + strings.Repeat("1,", n) + "1]" }
	for _, c := range []struct{ expression, body, want string }{
		{`body.data.refund > 0`, sample, "no such key"},
		{`body.data.amount`, sample, "not true or false"},
		{`body.amount >= 100`, `{"amount": "200"}`, "sent as a string needs double"},
		{`body.huge == 0`, sample, "64 bits"},
		{`body.a == 1`, "%zz", "nor a form"},
		{`has(body.a)`, `{"a": 1`, "nor a form"},
		{`body[0] == body[1] || true`, "[" + deep + "," + deep + "]", "levels"},
		{`size(body) > 0`, list(maxValues), "values"},
		{`body.l.all(x, !body.s.contains("b"))`, `{"l":` + list(200) + `,"s":"` + strings.Repeat("a", 1<<20) + `"}`, "cost limit"},
	} {
		if _, err := run(t, c.expression, c.body); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.expression, err, c.want)
		}
	}
}

func TestMistakesAreFoundAtTheStart(t *testing.T) {
	for expression, want := range map[string]string{
		`amount > 0`:                  "the variables are body, header, type and id",
		`header.X-Name == "a"`:        `header["X-Name"]`,
		`body.a = 1`:                  "at character 8",
		`type`:                        "true or false",
		`type > 1`:                    "no matching overload",
		`type.matches("(")`:           "missing closing",
		strings.Repeat("(", 500):      "",
		strings.Repeat("1 + ", 5_000): "size",
	} {
		if _, err := Compile(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", expression, err, want)
		}
	}
}

func TestOneConditionServesManyRequests(t *testing.T) {
	test, err := Compile(`body.n == 1`)
	if err != nil {
		t.Fatal(err)
	}
	testenv.Together(32, func(i int) {
		if got, err := test(event([]string{`{"n":0}`, `{"n":1}`}[i%2])); got != (i%2 == 1) || err != nil {
			t.Errorf("call %d: %v, %v", i, got, err)
		}
	})
}

func TestConditionReadsABodyAsAPartDoes(t *testing.T) {
	for _, c := range []struct{ header, value, body, want, fault string }{
		{"Content-Encoding", "gzip", testenv.Gzip(`{"a":"packed"}`, ""), "packed", ""},
		{"Content-Type", "", testenv.Multipart("b", "a", "first", "a", "second"), "first", ""},
		{"Content-Type", "", testenv.Multipart("b", "payload", `{"a":"within"}`), "within", ""},
		{"Content-Type", "text/plain; charset=windows-1252", "a=J%FCrgen", "Jürgen", ""},
		{"Content-Type", "text/plain; charset=windows-1252", "{\"a\":\"J\xFCrgen\"}", "Jürgen", ""},
		{"Content-Type", "", `{"a":"\ud83d\u0041"}`, "\uFFFDA", ""},
		{"Content-Type", "", "a=x;y&b=100%\n", "x;y", ""},
		{"Content-Type", "", "a=100%", "", "starts no escape"},
		{"Content-Type", "text/plain; charset=klingon", "{\"a\":\"\xFC\"}", "", "klingon"},
		{"Content-Encoding", "br", "\x0b\x02\x80a=1\x03", "", `"br"`},
	} {
		test, err := Compile(`body.?a.orValue("missing") == "` + c.want + `"`)
		if err != nil {
			t.Fatal(err)
		}
		got, err := test(inbox.Event{Header: http.Header{c.header: {c.value}}, Body: []byte(c.body)})
		if got != (c.fault == "") || !got && (err == nil || !strings.Contains(err.Error(), c.fault)) {
			t.Errorf("%q: got %v, %v", c.body, got, err)
		}
	}
}
