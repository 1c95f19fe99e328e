package volley

import (
	"slices"
	"strings"
	"testing"
)

// An expectation is reported in a form that reads as the same one.
func FuzzExpectations(f *testing.F) {
	for _, text := range []string{"2XX <= 1, 409=49", "body:a,b=1", "body:a=1,err!=0", "bodies>007", "body:<b> =1", "body:Thanks! =1", "body:0 ! =0", "body:YQ== =1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, err := ParseExpectations([]string{text})
		if err != nil {
			return
		}
		if !slices.ContainsFunc(all, func(e Expectation) bool { return e.subject == "err" }) {
			t.Errorf("%q says nothing of requests with no answer", text)
		}
		for _, e := range all {
			if strings.Contains(e.subject, ",") { // what follows a comma may read as another
				continue
			}
			reported := e.Check(nil).Expect
			if again, err := ParseExpectations([]string{reported}); err != nil || again[0] != e {
				t.Errorf("%q is reported as %q, which reads as %+v, %v", text, reported, again, err)
			}
		}
	})
}
