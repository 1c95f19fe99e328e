package config

import (
	"fmt"
	"math"
	"net"
	"strings"
	"testing"
	"unicode"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/google/go-cmp/cmp"
)

// These targets never call Load, which would read any file that an input names.

// A file gives a tree or an error that names it, and a quoted value keeps its text.
func FuzzFile(f *testing.F) {
	for _, text := range []string{"a: [${A}, {b: &c d}]\ne: *c\n<<: {f: !!str 1}", "a: |\n  ${file:b}\n---\n", "- ? a\n  : ~", "${A}", "\ue000"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse("semel.yaml", text); err != nil && !strings.HasPrefix(err.Error(), "semel.yaml") {
			t.Errorf("the error %q does not name the file", err)
		}
		if strings.ToValidUTF8(text, "") != text || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.Is(unicode.Co, r) }) {
			return
		}
		root, err := parse("semel.yaml", "secret: '"+strings.ReplaceAll(text, "'", "''")+"'")
		if err != nil || root.get("secret").text != text {
			t.Errorf("%q reads as %+v, %v", text, root.get("secret"), err)
		}
	})
}

// Whatever stands where a long list of sources is cut, the pieces give the tree of the whole.
func FuzzPieces(f *testing.F) {
	for _, text := range []string{"  a: &a {b: c}\n  d: *a", "  a:\n    b: |\n      c: d\n  # e\n  f: g", "  s0: {}\n  b: c", "  a: b\n  c: d\nlisten: 1\nx-a:", "  0: |\n  :"} {
		f.Add(text)
	}
	head := "sources:\n"
	for i := range sourcesPerPiece - 1 {
		head += fmt.Sprintf("  s%d: a\n", i)
	}
	trees := func(file *ast.File) (all []*node) {
		builder := treeBuilder{anchors: map[string]*node{}}
		for _, document := range file.Docs {
			if document.Body != nil {
				tree, _ := builder.build(document.Body) // after an error it is nil, or as far as it got
				all = append(all, tree)
			}
		}
		return all
	}
	f.Fuzz(func(t *testing.T, middle string) {
		text := head + middle + "\n  y: a\n  z: a\n"
		if len(middle) > 200 { // aliases could make the trees huge
			return
		}
		if pieces := parseInPieces(lexer.Tokenize(text)); pieces != nil {
			whole, err := parser.Parse(lexer.Tokenize(text), 0)
			if err != nil {
				t.Fatalf("only the whole is refused: %v", err)
			}
			if diff := cmp.Diff(trees(whole), trees(pieces), cmp.AllowUnexported(node{})); diff != "" {
				t.Error(diff)
			}
		}
	})
}

// Any text can be escaped, and a variable's value is never expanded again.
func FuzzReferences(f *testing.F) {
	f.Add("a${B}$${C}${ file:d }${1}$", "${SEMEL_FUZZED}")
	f.Fuzz(func(t *testing.T, text, value string) {
		if strings.TrimSpace(value) == "" || strings.Contains(value, "\x00") {
			return
		}
		t.Setenv("SEMEL_FUZZED", value)
		var r reader
		escaped := reference.ReplaceAllString(text, "$$$0")
		if got := r.text(&node{kind: scalar, text: "${SEMEL_FUZZED}" + escaped}); got != value+text {
			t.Errorf("%q with %q reads as %q, %v", escaped, value, got, r.err())
		}
	})
}

// A value is refused or usable. Zero would pass for the default, or for no limit.
func FuzzValues(f *testing.F) {
	for _, text := range []string{"25MiB", "1.5 kb", "5/10m", "1e-320/d", "1e308/ns", "8420", "[::1]:80", "::ffff:10.0.0.0/104", "fe80::1%eth0", "1d12h"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n := &node{kind: scalar, given: true, text: text}
		for kind, usable := range map[string]func(r *reader) bool{
			"size": func(r *reader) bool { return r.size(n) > 0 },
			"time": func(r *reader) bool { return r.duration(n) > 0 },
			"rate": func(r *reader) bool {
				rate := r.rate(n)
				return rate > 0 && rate <= math.MaxFloat64
			},
			"address": func(r *reader) bool {
				_, _, err := net.SplitHostPort(r.address(n))
				return err == nil
			},
			"networks": func(r *reader) bool {
				networks := r.networks(n)
				for _, network := range networks {
					if !network.Contains(network.Addr().Unmap()) {
						return false
					}
				}
				return networks != nil
			},
		} {
			if r := new(reader); !usable(r) && r.err() == nil {
				t.Errorf("%q is taken, and is no usable %s", text, kind)
			}
		}
	})
}
