package module

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/parser"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/userfile"
)

// maxSettingDepth ends the walk through a schema that refers to itself.
const maxSettingDepth = 12

// A Setting is a field of a module's values.
type Setting struct {
	// Path holds the labels below values as CUE writes them, with ? after one that
	// is optional and ! after one that is required.
	Path []string
	// Type is the constraint as the module writes it, on one line. It is empty for a
	// struct whose fields are the settings that follow.
	Type string
	// Default is CUE on one line, or empty if there is none.
	Default string
	Doc     string
}

// Settings describes the values that a module takes, in the order of its schema.
// It also works for a module that cannot be built without values.
func Settings(ctx context.Context, request Request) ([]Setting, error) {
	builder := NewBuilder()
	defer builder.Close()
	return evaluateModule(ctx, builder, request, (*evaluation).settings)
}

// Readme returns a module's README.md.
func Readme(ctx context.Context, request Request) (string, error) {
	builder := NewBuilder()
	defer builder.Close()
	dir, _, err := builder.fetch(ctx, request)
	if err != nil {
		return "", err
	}
	file, err := userfile.Read(filepath.Join(dir, "README.md"), nil)
	if err != nil {
		return "", fmt.Errorf("%s has no README.md that can be read: %w", request.URL, err)
	}
	return string(file.Data), nil
}

func (e *evaluation) settings() ([]Setting, error) {
	if err := e.mergeValues(); err != nil {
		return nil, err
	}
	root, err := e.evaluateWith("")
	if err == nil {
		err = root.Err()
	}
	if err != nil {
		return nil, e.explain(err)
	}
	return e.settingsIn(cueval.At(root, "values"), cueval.At(root, "timoni", "instance", "config"), nil), nil
}

// settingsIn lists the fields of values. config is the same place in the
// instance, where the module has filled in what is not for the user to set.
func (e *evaluation) settingsIn(values, config cue.Value, path []string) []Setting {
	var settings []Setting
	for fields, err := values.Fields(cue.Optional(true)); err == nil && fields.Next(); {
		selector, field := fields.Selector(), fields.Value()
		inConfig := cueval.At(config, selector.Unquoted())
		setting := Setting{Path: append(slices.Clip(path), selector.String()), Doc: e.docOf(field)}
		declared := e.declarations(field)
		isOptional := selector.ConstraintType() == cue.OptionalConstraint
		isStruct := field.Kind() == cue.StructKind
		if !isOptional && !isStruct {
			setting.Default = defaultOf(field)
		}
		// Kubernetes' schemas have thousands of fields, so only what the module mentions is listed.
		isInjected := setting.Default == "" && !isStruct && defaultOf(inConfig) != ""
		if isInjected || len(declared) == 0 && (isOptional || !isStruct && setting.Default == "") {
			continue
		}
		var children []Setting
		if isStruct && len(path) < maxSettingDepth {
			children = e.settingsIn(field, inConfig, setting.Path)
		}
		if len(children) == 0 {
			if isStruct && len(declared) == 0 {
				continue
			}
			if setting.Type = strings.Join(declared, " & "); setting.Type == "" {
				setting.Type = kindOf(field)
			}
		}
		settings = append(append(settings, setting), children...)
	}
	return settings
}

// declarations returns what the module's own schema says of a field.
func (e *evaluation) declarations(field cue.Value) []string {
	conjuncts := []cue.Value{field}
	if _, declaredOnce := field.Source().(*ast.Field); !declaredOnce {
		if op, operands := field.Expr(); op == cue.AndOp {
			conjuncts = operands
		}
	}
	var declared []string
	for _, conjunct := range conjuncts {
		source := conjunct.Source()
		if labelled, ok := source.(*ast.Field); ok {
			source = labelled.Value
		}
		if source != nil && e.isOwn(source) && source.Pos().Filename() != e.valuesFile() {
			if text := oneLine(source); !slices.Contains(declared, text) {
				declared = append(declared, text)
			}
		}
	}
	for i, text := range declared {
		if len(declared) > 1 && strings.Contains(text, " | ") {
			declared[i] = "(" + text + ")"
		}
	}
	return declared
}

// isOwn reports whether node is in the module, and not in what it has vendored.
func (e *evaluation) isOwn(node ast.Node) bool {
	file := node.Pos().Filename()
	return strings.HasPrefix(file, e.root) && !strings.HasPrefix(file, filepath.Join(e.root, "cue.mod"))
}

func kindOf(field cue.Value) string {
	switch kind := field.IncompleteKind(); kind {
	case cue.StructKind:
		return "{...}"
	case cue.ListKind:
		return "[...]"
	default:
		return kind.String()
	}
}

func defaultOf(field cue.Value) string {
	field, _ = field.Default()
	if !field.Exists() || field.Validate(cue.Concrete(true)) != nil {
		return ""
	}
	text, _ := field.MarshalJSON() // Concrete CUE is JSON, and JSON is CUE.
	return string(text)
}

func (e *evaluation) docOf(field cue.Value) string {
	var words []string
	for _, comment := range field.Doc() {
		for line := range strings.Lines(comment.Text()) {
			// A line such as +nodoc is a directive for another tool.
			if e.isOwn(comment) && !strings.HasPrefix(line, "+") {
				words = append(words, strings.Fields(line)...)
			}
		}
	}
	return strings.Join(words, " ")
}

// oneLine prints an expression without its comments and line breaks.
func oneLine(expr ast.Node) string {
	text, _ := format.Node(expr) // It was parsed, so it prints.
	if uncommented, err := parser.ParseExpr("", text); err == nil {
		text, _ = format.Node(uncommented)
	}
	var joined strings.Builder
	for line := range strings.Lines(string(text)) {
		line = strings.Join(strings.Fields(line), " ")
		switch before := joined.String(); {
		case line == "" || before == "" || strings.ContainsAny(before[len(before)-1:], "{[(") || strings.ContainsAny(line[:1], "}])"):
		case strings.ContainsAny(before[len(before)-1:], ",|&:"):
			joined.WriteString(" ")
		default:
			joined.WriteString(", ")
		}
		joined.WriteString(line)
	}
	return joined.String()
}
