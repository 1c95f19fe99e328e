package condition

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/content"
)

func build(compile func(string) (Builder, error), expression, body string) string {
	builder, err := compile(expression)
	if err != nil {
		return "refused: " + err.Error()
	}
	d := inbox.Delivery{Key: "k1", Event: inbox.Event{ID: "evt_1", Type: "paid", Header: http.Header{"X-Shop": {"acme"}}, Body: []byte(body)}}
	built, err := builder(d, content.Of(d.Header, d.Body))
	if err != nil {
		return "failed: " + err.Error()
	}
	return string(built)
}

const priced = `{"big": 123456789012345678901234567890, "price": 10.10, "same": 10.1, "n": 3, "one": 1.0, "zero": -0, "tiny": 1E-400,
	"items": [{"p": 0.50}, {"p": 2.00}], "ps": [1.50, 2.0], "none": null}`

func TestUntouchedNumberKeepsItsText(t *testing.T) {
	for expression, want := range map[string]string{
		`[body.big, body.price, body.same, body.zero, body.tiny]`:      `[123456789012345678901234567890,10.10,10.1,-0,1E-400]`,
		`{"a": body["items"][0].p, "b": body.items}`:                   `{"a":0.50,"b":[{"p":0.50},{"p":2.00}]}`,
		`body.price > 10 ? body.price : 0`:                             `10.10`,
		`[body.?big.orValue(0), body.?no.orValue(body.price)]`:         `[123456789012345678901234567890,10.10]`,
		`{?"a": body.?price, ?"b": body.?no, "c": body.?no}`:           `{"a":10.10,"c":null}`,
		`body.items.map(i, {"p": i.p, "twice": i.p * 2.0})`:            `[{"p":0.50,"twice":1},{"p":2.00,"twice":4}]`,
		`body.ps.filter(p, p < 2) + [body.price] + body.ps`:            `[1.50,10.10,1.50,2.0]`,
		`[body.ps.first(), body.?price.optMap(p, [p]), dyn(body.one)]`: `[1.50,[10.10],1.0]`,
		`"paid " + string(body.price) + " as " + string(body.big)`:     `"paid 10.10 as 123456789012345678901234567890"`,
	} {
		if got := build(CompileJSON, expression, priced); got != want {
			t.Errorf("%s\ngave %s\nwant %s", expression, got, want)
		}
	}
}

func TestNumbersComputeAsTheyDoInACondition(t *testing.T) {
	for _, expression := range []string{
		`body.price == body.same`, `10.1 == body.price`, `body.price != 10.1`, `1 == body.one`, `-body.price < 0`, `body.zero == 0`,
		`2 in body.ps`, `3 in body.ps`, `body.one in [1, 2]`, `"price" in body`, `"x-shop" in header`, `[1.5, 2.0] == body.ps`, `body.ps == [1.5]`,
		`body.items[0] == {"p": 0.5}`, `{"p": 0.6} == body.items[0]`, `[body.one] == [1.0]`, `body.?one == optional.of(1.0)`, `body.items == null`,
		`body.ps[body.one] == 2`, `int(body.price) == 10`, `double(body.n) * body.price > 30.0`, `body.items.all(i, i.p > 0)`,
		`body.ps.exists_one(p, p == 1.5)`, `size(body.ps) == 2 && !has(body.no)`, `id.matches("^evt") || body.no`,
		`optional.ofNonZeroValue(body.tiny).hasValue()`,
	} {
		test, err := Compile(expression)
		if err != nil {
			t.Fatal(expression, err)
		}
		want, err := test(inbox.Event{ID: "evt_1", Header: http.Header{"X-Shop": {"acme"}}, Body: []byte(priced)})
		if got := build(CompileJSON, expression, priced); err != nil || got != map[bool]string{true: "true", false: "false"}[want] {
			t.Errorf("%s gave %s, and as a condition %t, %v", expression, got, want, err)
		}
	}
}

func TestMacroOverAMapGivesTheSameBodyOnEveryAttempt(t *testing.T) {
	const expression = `[body.map(k, k), body.filter(k, body[k] > 1.5), {"y": 1, "x": 2, "z": 3}.map(k, k + id), [2, 1].map(n, n)]`
	for range 20 {
		if got := build(CompileJSON, expression, `{"c": 1, "a": 2.5, "d": 3, "b": 4}`); got != `[["a","b","c","d"],["a","b","d"],["xevt_1","yevt_1","zevt_1"],[2,1]]` {
			t.Fatalf("got %s", got)
		}
	}
}

func TestFormNestsAsAPIsExpect(t *testing.T) {
	got := build(CompileForm, `{"to": ["a", "b"], "m": {"k": key, "t": [true]}, "items": body.items, "big": body.big, "no": body.none, "x": b"\xff"}`, priced)
	if got, _ = url.QueryUnescape(got); got != "big=123456789012345678901234567890&items[0][p]=0.50&items[1][p]=2.00&m[k]=k1&m[t]=true&to=a&to=b&x=/w==" {
		t.Errorf("got %s", got)
	}
}

func TestEventsTextStaysInsideItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("\"\\&=+%;\r\n{}[],:a\x00\u2028")))).Draw(t, "text")
		body, _ := json.Marshal(map[string]string{"v": text})
		const expression = `{"a": body.v, "b": "<" + body.v + type}`
		var fields map[string]string
		err := json.Unmarshal([]byte(build(CompileJSON, expression, string(body))), &fields)
		if err != nil || len(fields) != 2 || fields["a"] != text || fields["b"] != "<"+text+"paid" {
			t.Fatalf("JSON has %q, %v", fields, err)
		}
		form, err := url.ParseQuery(build(CompileForm, expression, string(body)))
		if err != nil || len(form) != 2 || form.Get("a") != text || form.Get("b") != "<"+text+"paid" {
			t.Fatalf("the form has %q, %v", form, err)
		}
	})
}

func TestBuilderSaysWhatIsWrongAndWhere(t *testing.T) {
	wide := `{"l": [` + strings.Repeat(`0,`, 999) + `0], "s": "` + strings.Repeat("s", 1<<16) + `"}`
	for _, c := range []struct {
		compile                func(string) (Builder, error)
		expression, body, want string
	}{
		{CompileJSON, `{amount: body.a}`, `{}`, "refused: at character 2: undeclared reference to 'amount': the variables are body, header, type, id and key"},
		{CompileJSON, "{\"a\": 1,\n \"b\": body.amount}", `{}`, "failed: at character 11 of its line 2: no such key: amount"},
		{CompileJSON, `body.amount * 100`, `{"amount": "2.50"}`, "failed: at character 13: a value has the wrong type"},
		{CompileJSON, `body.big + 1`, priced, "does not fit in 64 bits"},
		{CompileJSON, `body.price / 0.0`, priced, "+Inf is no number"},
		{CompileJSON, `{1: 2}`, `{}`, "a key of type int"},
		{CompileJSON, `body`, `{"a": `, "neither valid JSON nor a form"},
		{CompileJSON, `body`, strings.Repeat("[", 200) + strings.Repeat("]", 200), "more than 100 levels"},
		{CompileJSON, `body.l.map(n, body.s)`, wide, "over 32 MiB"},
		{CompileForm, `{"a": body.l.map(n, body.s)}`, wide, "over 32 MiB"},
		{CompileForm, `"a=" + id`, `{}`, "refused: the expression gives a string"},
		{CompileForm, `body.ps`, priced, "failed: the expression gives a list"},
		{CompileForm, `{"metadata": body}`, `{"a][b": 1}`, "would name another field"},
	} {
		if got := build(c.compile, c.expression, c.body); !strings.Contains(got, c.want) {
			t.Errorf("%s\ngave %.200s\nwant %s", c.expression, got, c.want)
		}
	}
}
