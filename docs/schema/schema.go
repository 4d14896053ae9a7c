// Package schema lets tests hold berth's output to the published JSON Schema.
// The berth program does not import it.
package schema

import (
	"bytes"
	_ "embed" // For the schema.
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

//go:embed output.json
var published []byte

// Document names one of the outputs that the schema defines.
type Document string

// The outputs. LogLine and Event are single lines of a stream.
const (
	Result  Document = "result"
	Bundle  Document = "bundle"
	List    Document = "list"
	History Document = "history"
	LogLine Document = "logLine"
	Event   Document = "event"

	Resources      Document = "resources"
	Values         Document = "values"
	Source         Document = "source"
	Version        Document = "version"
	VettedBundle   Document = "vettedBundle"
	VettedModule   Document = "vettedModule"
	PushedModule   Document = "pushedModule"
	ModuleVersions Document = "moduleVersions"
)

// Validate checks that output is exactly one JSON value of the given sort. It
// is stricter than the published schema: it refuses fields that are not in it.
func Validate(document Document, output []byte) error {
	definitions, err := jsonschema.UnmarshalJSON(bytes.NewReader(published))
	if err != nil {
		return fmt.Errorf("reading the schema: %w", err)
	}
	forbidUnknownFields(definitions)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("output.json", definitions); err != nil {
		return fmt.Errorf("loading the schema: %w", err)
	}
	schema, err := compiler.Compile("output.json#/$defs/" + string(document))
	if err != nil {
		return fmt.Errorf("compiling the schema: %w", err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(output))
	if err != nil {
		return fmt.Errorf("the output is not one JSON value: %w", err)
	}
	return schema.Validate(value)
}

func forbidUnknownFields(node any) {
	keywords, _ := node.(map[string]any)
	for _, child := range keywords {
		forbidUnknownFields(child)
	}
	if keywords["type"] == "object" {
		keywords["additionalProperties"] = false
	}
}
