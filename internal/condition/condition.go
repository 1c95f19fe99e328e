// Package condition evaluates a destination's expressions in CEL: its `when`, and
// the body of its `request`.
package condition

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/content"
)

const (
	maxLength = 10_000    // characters of an expression
	maxDepth  = 100       // nesting, of an expression and of the part of a body that it reads
	maxCost   = 1_000_000 // CEL's units, about one per operation
	maxValues = 500_000   // values of a body that one evaluation reads
)

// typeVariable stands in for `type`, a name that CEL keeps for itself.
const typeVariable = "event_type"

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("body", cel.DynType),
		cel.Variable("header", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("id", cel.StringType),
		cel.Variable(typeVariable, cel.StringType),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ParserRecursionLimit(maxDepth),
	)
})

// Compile returns the test that an expression describes. The test is safe for
// concurrent use.
func Compile(expression string) (func(inbox.Event) (bool, error), error) {
	test, err := CompileShared(expression)
	if err != nil {
		return nil, err
	}
	return func(e inbox.Event) (bool, error) { return test(e, content.Of(e.Header, e.Body)) }, nil
}

// CompileShared is Compile for a caller that has a reader of the event's body.
func CompileShared(expression string) (func(inbox.Event, *content.Body) (bool, error), error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, err := check(env, expression, "body, header, type and id", renameType)
	if err != nil {
		return nil, err
	}
	if result := tree.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the expression gives a %s: compare it with something, so that it is true or false", result)
	}
	program, err := newProgram(env, tree)
	if err != nil {
		return nil, err
	}
	return func(e inbox.Event, body *content.Body) (bool, error) { return evaluate(program, e, body) }, nil
}

// check parses an expression, rewrites it and checks its types. Its errors list the variables.
func check(env *cel.Env, expression, variables string, rewrites ...func(*cel.Ast)) (*cel.Ast, error) {
	tree, issues := env.Parse(expression)
	if issues.Err() == nil {
		for _, rewrite := range rewrites {
			rewrite(tree)
		}
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		return nil, explain(issues.Errors(), variables)
	}
	return tree, nil
}

func newProgram(env *cel.Env, tree *cel.Ast) (cel.Program, error) {
	return env.Program(tree, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
}

func renameType(tree *cel.Ast) {
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.IdentKind && e.AsIdent() == "type" {
			e.SetKindCase(ast.NewExprFactory().NewIdent(e.ID(), typeVariable))
		}
	}))
}

// explain reports an unknown name before other issues, which often follow from it.
func explain(issues []*cel.Error, variables string) error {
	unknown := slices.IndexFunc(issues, func(issue *cel.Error) bool { return strings.HasPrefix(issue.Message, "undeclared reference") })
	issue := issues[max(unknown, 0)]
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	if unknown >= 0 {
		message += `: the variables are ` + variables + `; text goes in quotes, and so does a name with a dash, as in header["X-Name"]`
	}
	return at(issue.Location, errors.New(message))
}

// at adds to an error its place in the expression, if that is known.
func at(place common.Location, err error) error {
	switch {
	case place.Column() < 0:
		return err
	case place.Line() > 1:
		return fmt.Errorf("at character %d of its line %d: %w", place.Column()+1, place.Line(), err)
	}
	return fmt.Errorf("at character %d: %w", place.Column()+1, err)
}

func (d *document) variables(e inbox.Event, reader *content.Body) map[string]any {
	return map[string]any{
		"body":       func() ref.Val { return d.open(reader) },
		"header":     func() ref.Val { return newHeader(e.Header) },
		"id":         e.ID,
		typeVariable: e.Type,
	}
}

// eval explains the error by which CEL says that an operator does not take a value's type.
func eval(program cel.Program, variables map[string]any) (ref.Val, error) {
	result, _, err := program.Eval(variables)
	if err != nil && strings.HasPrefix(err.Error(), "no such overload") {
		err = fmt.Errorf("a value has the wrong type (%w): a number that is sent as a string needs double(…), and so does an integer in arithmetic with a double", err)
	}
	return result, err
}

func evaluate(program cel.Program, e inbox.Event, reader *content.Body) (bool, error) {
	var body document
	result, err := eval(program, body.variables(e, reader))
	if body.exceeded != nil {
		return false, body.exceeded
	}
	if err != nil {
		return false, err
	}
	matched, ok := result.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the expression gave a %s, and not true or false", result.Type().TypeName())
	}
	return bool(matched), nil
}

// header is a map whose keys may be written in any case.
type header struct{ traits.Mapper }

func newHeader(h http.Header) header {
	first := make(map[string]string, len(h))
	for name := range h {
		first[name] = h.Get(name)
	}
	return header{types.NewStringStringMap(types.DefaultTypeAdapter, first)}
}

func (h header) Contains(key ref.Val) ref.Val     { return h.Mapper.Contains(canonical(key)) }
func (h header) Get(key ref.Val) ref.Val          { return h.Mapper.Get(canonical(key)) }
func (h header) Find(key ref.Val) (ref.Val, bool) { return h.Mapper.Find(canonical(key)) }

func canonical(key ref.Val) ref.Val {
	if name, ok := key.(types.String); ok {
		return types.String(http.CanonicalHeaderKey(string(name)))
	}
	return key
}
