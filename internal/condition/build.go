package condition

import (
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/semel/semel/inbox"
	"github.com/semel/semel/internal/content"
)

var buildingEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(append(exactFunctions(), sortingFunction(), cel.Variable("key", cel.StringType))...)
})

// A Builder makes a request's body from a delivery: the same bytes on every
// attempt. It is safe for concurrent use.
type Builder func(inbox.Delivery, *content.Body) ([]byte, error)

// CompileJSON returns a Builder that writes an expression's value as JSON.
func CompileJSON(expression string) (Builder, error) { return compileBuilder(expression, false) }

// CompileForm returns a Builder that writes an expression's map as a URL-encoded form.
func CompileForm(expression string) (Builder, error) { return compileBuilder(expression, true) }

func compileBuilder(expression string, form bool) (Builder, error) {
	const variables = "body, header, type, id and key"
	env, err := buildingEnvironment()
	if err != nil {
		return nil, err
	}
	// Mistakes are reported from the expression as it was written.
	tree, err := check(env, expression, variables, renameType)
	if err != nil {
		return nil, err
	}
	if kind := tree.OutputType().Kind(); form && kind != types.MapKind && kind != types.DynKind {
		return nil, notFields(tree.OutputType().String())
	}
	if tree, err = check(env, expression, variables, renameType, unwrapArguments, sortRanges); err != nil {
		return nil, err
	}
	program, err := newProgram(env, tree)
	if err != nil {
		return nil, err
	}
	return func(d inbox.Delivery, reader *content.Body) ([]byte, error) {
		body := document{exact: true}
		variables := body.variables(d.Event, reader)
		variables["key"] = d.Key
		var w writer
		result, err := eval(program, variables)
		if failed, ok := errors.AsType[*types.Err](err); ok {
			err = at(tree.NativeRep().SourceInfo().GetStartLocation(failed.NodeID()), err)
		} else if err == nil && form {
			err = w.form(result)
		} else if err == nil {
			err = w.json(result)
		}
		if body.exceeded != nil {
			return nil, body.exceeded
		} else if err != nil {
			return nil, err
		}
		return w.Bytes(), nil
	}, nil
}

func notFields(kind string) error {
	return fmt.Errorf(`the expression gives a %s, and a form needs a map of its fields, as in {"amount": body.amount}`, kind)
}
