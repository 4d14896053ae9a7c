package schemas

import (
	"flag"
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cuelang.org/go/cue/literal"
)

var update = flag.Bool("update", false, "rewrite go_names.txt from the Kubernetes modules in go.mod")

func TestGoNamesAreThoseOfTheKubernetesModules(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "k8s.io/client-go/kubernetes/scheme").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	stable := regexp.MustCompile(`^k8s\.io/(api/\w+|apimachinery/pkg/apis/meta)/v\d+$`)
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(exports)) {
		if !stable.MatchString(path) {
			continue
		}
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		text.WriteString("-- " + path + "\n")
		for _, name := range pkg.Scope().Names() {
			if value := asCUE(pkg.Scope().Lookup(name)); value != "" && token.IsExported(name) {
				fmt.Fprintf(&text, "#%s: %s\n", name, value)
			}
		}
	}
	if *update {
		if err := os.WriteFile("go_names.txt", []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if text.String() != goNames {
		t.Error("go_names.txt is out of date; run: go test ./bundles/schemas -run GoNames -update")
	}
}

// asCUE returns the value of a constant or the type behind a named string, or "".
func asCUE(declared types.Object) string {
	switch declared := declared.(type) {
	case *types.Const:
		if declared.Val().Kind() == constant.String {
			return literal.String.Quote(constant.StringVal(declared.Val()))
		}
		return declared.Val().String()
	case *types.TypeName:
		if basic, ok := declared.Type().Underlying().(*types.Basic); ok && basic.Kind() == types.String {
			return "string"
		}
	}
	return ""
}
