package layout

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// clientsInReach lists the ways by which a package could talk to a cluster.
func clientsInReach(files map[string][]*ast.File, pure string) (found []string) {
	for _, file := range files[pure] {
		for _, spec := range file.Imports {
			// The scheme holds only types.
			if imported := strings.Trim(spec.Path.Value, `"`); within(imported, "net/http", "k8s.io/client-go") && imported != "k8s.io/client-go/kubernetes/scheme" {
				found = append(found, pure+" → "+imported)
			}
		}
	}
	return append(found, trailsTo(files, pure, []string{"internal/cluster", "internal/poller", "internal/gate"})...)
}

func TestNoClientIsWithinReachOfADecision(t *testing.T) {
	files, pure := sources(t), []string{"health", "internal/discovery", "internal/apierr"}
	for name := range strings.FieldsSeq("kinds ownership annotations desired order snapshot plan prune adopt restart review outcome compare") {
		pure = append(pure, "apply/internal/"+name)
	}
	for _, dir := range pure {
		if len(files[dir]) == 0 {
			t.Errorf("there is no package %s", dir)
		}
		for _, trail := range clientsInReach(files, dir) {
			t.Errorf("a client is within reach: %s", trail)
		}
	}
}

func TestAClientWithinReachIsFound(t *testing.T) {
	importing := func(path string) []*ast.File {
		file, err := parser.ParseFile(token.NewFileSet(), "", `package p; import "`+path+`"`, 0)
		if err != nil {
			t.Fatal(err)
		}
		return []*ast.File{file}
	}
	for imported, want := range map[string][]string{
		"net/http":                           {"pure → net/http"},
		"k8s.io/client-go/dynamic":           {"pure → k8s.io/client-go/dynamic"},
		"k8s.io/client-go/kubernetes":        {"pure → k8s.io/client-go/kubernetes"},
		module + "internal/gate":             {"pure → internal/gate"},
		module + "internal/poller":           {"pure → internal/poller"},
		module + "between":                   {"pure → between → internal/cluster"},
		"k8s.io/client-go/kubernetes/scheme": nil,
	} {
		files := map[string][]*ast.File{"pure": importing(imported), "between": importing(module + "internal/cluster")}
		if got := clientsInReach(files, "pure"); !slices.Equal(got, want) {
			t.Errorf("importing %s: found %q, want %q", imported, got, want)
		}
	}
}

func TestApplyIsAFacade(t *testing.T) {
	names, _ := filepath.Glob("../../apply/*.go")
	lines := 0
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(name, "_test.go") {
			lines += bytes.Count(data, []byte("\n"))
		}
	}
	if lines == 0 || lines >= 2000 {
		t.Errorf("package apply has %d lines without its tests, want some but under 2,000", lines)
	}
}
