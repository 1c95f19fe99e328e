package volley

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An Expectation bounds how many answers of one kind a round may have.
type Expectation struct {
	subject, operator string
	limit             int
}

var expectation = regexp.MustCompile(`^\s*((?i:[1-5](?:xx|\dx|\d\d)|err|bodies)|body:.+?)\s*(<=|>=|==|!=|=|<|>)\s*(\d{1,9})\s*$`)

// ParseExpectations reads expectations such as "2xx<=1". One text may hold
// several, between commas. Unless one is about "err", "err=0" is added: a request
// with no answer may well have had its effect.
func ParseExpectations(texts []string) ([]Expectation, error) {
	var all []Expectation
	for _, text := range texts {
		parts := strings.Split(text, ",")
		if strings.HasPrefix(text, "body:") && slices.ContainsFunc(parts, func(p string) bool { return !expectation.MatchString(p) }) {
			parts = []string{text} // the commas are part of the body
		}
		for _, part := range parts {
			m := expectation.FindStringSubmatch(part)
			if m == nil {
				return nil, fmt.Errorf("cannot read the expectation %q: write, in quotes, one like '2xx<=1', '409=49', 'body:accepted=1', 'bodies=1' or 'err=0'", part)
			}
			e := Expectation{subject: m[1], operator: m[2]}
			e.limit, _ = strconv.Atoi(m[3])
			if !strings.HasPrefix(e.subject, "body:") {
				e.subject = strings.ToLower(e.subject)
			}
			all = append(all, e)
		}
	}
	if len(all) > 0 && !slices.ContainsFunc(all, func(e Expectation) bool { return e.subject == "err" }) {
		all = append(all, Expectation{"err", "=", 0})
	}
	return all, nil
}

// A Verdict is how an expectation fared in one round.
type Verdict struct {
	Expect string `json:"expect"`
	Got    int    `json:"got"`
	OK     bool   `json:"ok"`
}

// Check holds answers against e.
func (e Expectation) Check(answers []Answer) Verdict {
	got := e.count(answers)
	ok := got < e.limit && strings.Contains(e.operator, "<") ||
		got > e.limit && strings.Contains(e.operator, ">") ||
		got == e.limit && strings.Contains(e.operator, "=")
	if e.operator == "!=" {
		ok = got != e.limit
	}
	return Verdict{Expect: e.text(), Got: got, OK: ok}
}

func (e Expectation) text() string {
	subject := e.subject
	if e.operator == "=" && strings.ContainsAny(subject[len(subject)-1:], "<>=!") {
		subject += " " // or its end would read as part of the operator
	}
	return subject + e.operator + strconv.Itoa(e.limit)
}

func (e Expectation) count(answers []Answer) int {
	text, inBody := strings.CutPrefix(e.subject, "body:")
	n, bodies := 0, map[[sha256.Size]byte]bool{}
	for _, a := range answers {
		var counts bool
		switch {
		case a.Err != nil:
			counts = e.subject == "err"
		case inBody:
			counts = bytes.Contains(a.Body, []byte(text))
		case e.subject == "bodies":
			if a.Status/100 == 2 {
				counts, bodies[a.Digest] = !bodies[a.Digest], true
			}
		default:
			counts = strings.HasPrefix(strconv.Itoa(a.Status), strings.TrimRight(e.subject, "x"))
		}
		if counts {
			n++
		}
	}
	return n
}
