package config

import (
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const sourcesPerPiece = 200

// parseInPieces spares the parser, whose work grows with the square of a mapping's
// length: a long list of sources is parsed a piece at a time. It returns nil if
// there is no such list or anything is amiss, and a parse of the whole then decides.
func parseInPieces(tokens token.Tokens) *ast.File {
	starts := sourceStarts(tokens)
	if len(starts) <= sourcesPerPiece {
		return nil
	}
	var earlier []*ast.MappingValueNode
	first := starts[0]
	for ; len(starts) > sourcesPerPiece; starts = starts[sourcesPerPiece:] {
		// A piece also has the next one's first key and colon, to show that the cut is between two sources.
		cut := starts[sourcesPerPiece]
		piece, err := parser.Parse(slices.Clone(tokens[starts[0]:cut+2]), 0)
		if err != nil || len(piece.Docs) != 1 {
			return nil
		}
		sources := pairs(piece.Docs[0].Body)
		if len(sources) == 0 || sources[len(sources)-1].Key.GetToken() != tokens[cut] {
			return nil
		}
		earlier = append(earlier, sources[:len(sources)-1]...)
	}
	// The last piece stays in the file, and the others are put back before it.
	file, err := parser.Parse(slices.Concat(tokens[:first], tokens[starts[0]:]), 0)
	if err != nil {
		return nil
	}
	for _, document := range file.Docs {
		for _, pair := range pairs(document.Body) {
			if sources, ok := pair.Value.(*ast.MappingNode); ok && pair.Key.GetToken().Value == "sources" {
				if sources.Values = append(earlier, sources.Values...); hasDistinctKeys(sources) {
					return file
				}
				return nil
			}
		}
	}
	return nil
}

// sourceStarts returns the index of each key directly under an unindented `sources:`.
func sourceStarts(tokens token.Tokens) (starts []int) {
	isKey := func(i int) bool {
		return i+1 < len(tokens) && tokens[i+1].Type == token.MappingValueType && (i == 0 || tokens[i-1].Position.Line < tokens[i].Position.Line)
	}
	i := 0
	for i < len(tokens) && (!isKey(i) || tokens[i].Value != "sources" || tokens[i].Position.Column != 1) {
		i++
	}
	for i += 2; i < len(tokens) && tokens[i].Type == token.CommentType; {
		i++
	}
	if !isKey(i) || tokens[i].Position.Column == 1 {
		return nil
	}
	for column := tokens[i].Position.Column; i < len(tokens); i++ {
		switch at := tokens[i].Position.Column; {
		case tokens[i].Type == token.DocumentHeaderType || tokens[i].Type == token.DocumentEndType:
			return starts
		case !isKey(i) || at > column:
		case at < column:
			return starts
		default:
			starts = append(starts, i)
		}
	}
	return starts
}

func pairs(n ast.Node) []*ast.MappingValueNode {
	if mapping, ok := n.(*ast.MappingNode); ok {
		return mapping.Values
	}
	return nil
}

func hasDistinctKeys(mapping *ast.MappingNode) bool {
	seen := make(map[string]bool, len(mapping.Values))
	for _, pair := range mapping.Values {
		seen[pair.Key.GetToken().Value] = true
	}
	return len(seen) == len(mapping.Values)
}
