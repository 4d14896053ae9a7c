package annotations

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sigs.k8s.io/cli-utils/pkg/object/dependson"

	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// oneOf maps the words that an annotation may hold, in lower case, to their
// effects. An effect gets the annotation as it may be quoted.
type oneOf map[string]func(p *parser, quoted string)

func (o oneOf) leniently(p *parser, key, value string) error {
	for word := range strings.SplitSeq(value, ",") {
		if effect := o[strings.ToLower(strings.TrimSpace(word))]; effect != nil {
			effect(p, key+": "+word)
		}
	}
	return nil
}

func (o oneOf) strictly(p *parser, key, value string) error {
	for word := range strings.SplitSeq(value, ",") {
		if _, ok := o[strings.ToLower(strings.TrimSpace(word))]; !ok {
			return fmt.Errorf("berth cannot honour %q; it knows %q", word, slices.Sorted(maps.Keys(o)))
		}
	}
	return o.leniently(p, key, value)
}

func noWait(p *parser, _ string)            { p.NoWait = true }
func recreate(p *parser, _ string)          { p.Recreate = true }
func replace(p *parser, _ string)           { p.Replace, p.Recreate = true, true }
func createOnly(p *parser, _ string)        { p.CreateOnly = true }
func skip(p *parser, _ string)              { p.Skip = true }
func unprotected(p *parser, _ string)       { p.Unprotected = true }
func restartAlways(p *parser, _ string)     { p.Restart = RestartAlways }
func restartNever(p *parser, _ string)      { p.Restart = RestartNever }
func keep(p *parser, quoted string)         { p.KeepOnPrune, p.KeepOnDelete = quoted, quoted }
func keepOnPrune(p *parser, quoted string)  { p.KeepOnPrune = quoted }
func keepOnDelete(p *parser, quoted string) { p.KeepOnDelete = quoted }

func unsupported(*parser, string, string) error {
	return errors.New("berth cannot honour this annotation, and ignoring it would change what is deployed; remove it")
}

func readLocalConfig(p *parser, _, value string) error {
	p.Skip = p.Skip || value != "false"
	return nil
}

func readWave(p *parser, _, value string) error {
	wave, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil {
		return fmt.Errorf("%q is not an integer", value)
	}
	p.Wave, p.hasWave = wave, true
	return nil
}

// readSyncWave passes over a value that is no integer, as Argo CD does.
func readSyncWave(p *parser, key, value string) error {
	_ = readWave(p, key, value)
	return nil
}

func readTimeout(p *parser, _, value string) (err error) {
	if p.Timeout, err = time.ParseDuration(value); err != nil || p.Timeout <= 0 {
		return fmt.Errorf("%q is not a duration such as 90s or 10m", value)
	}
	return nil
}

func readIgnored(p *parser, _, value string) error {
	for _, pointer := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		path, err := fieldset.ParsePointer(pointer)
		if err != nil {
			return err
		}
		if path[0] == "stringData" {
			// A Secret's stringData is sent as data.
			path[0] = "data"
		}
		p.Ignored = append(p.Ignored, path)
	}
	return nil
}

func readDependsOn(p *parser, _, value string) error {
	dependencies, err := dependson.ParseDependencySet(value)
	if err != nil {
		return fmt.Errorf("%q names no object; write GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME", value)
	}
	for _, id := range dependencies {
		p.DependsOn = append(p.DependsOn, object.Ref{Group: id.GroupKind.Group, Kind: id.GroupKind.Kind, Namespace: id.Namespace, Name: id.Name})
	}
	return nil
}
