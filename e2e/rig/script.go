package rig

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/harness"
)

// RunScripts runs each .txtar file of dir in an Env of its own.
// docs/testing.md lists the commands.
func (s *Suite) RunScripts(t *testing.T, dir string, update bool) {
	testscript.Run(t, testscript.Params{
		Dir: dir, UpdateScripts: update, RequireUniqueNames: true,
		Setup: s.setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"berth":    scripted((*script).berthCommand),
			"exits":    scripted((*script).exitsCommand),
			"setenv":   scripted((*script).setenvCommand),
			"pipe":     scripted((*script).pipeCommand),
			"kube":     scripted((*script).kubeCommand),
			"requests": scripted((*script).requestsCommand),
			"apps":     scripted((*script).appsCommand),
		},
	})
}

// script is the state of one running script.
type script struct {
	*Env
	ts       *testscript.TestScript
	stdin    string
	requests harness.Requests // of the last run of berth
}

type scriptKey struct{}

// scriptTB has a helper's failure reported at the script's line.
type scriptTB struct {
	testing.TB
	script *script
}

func (t scriptTB) Fatalf(format string, args ...any) {
	if t.script.ts == nil {
		t.TB.Fatalf(format, args...)
	}
	t.script.ts.Fatalf(format, args...)
}

func (s *Suite) setUpScript(env *testscript.Env) error {
	root, err := harness.Root()
	if err != nil {
		return err
	}
	sc := &script{}
	sc.Env = s.New(scriptTB{env.T().(testing.TB), sc})
	env.Values[scriptKey{}] = sc
	env.Vars = append(append(env.Vars, sc.Vars...), "NS="+sc.Namespace, "EXAMPLES="+filepath.Join(root, "examples"),
		"PATH="+filepath.Dir(s.berth)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(sc.expand(string(data))), 0o600)
	})
}

func scripted(command func(*script, bool, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		s := ts.Value(scriptKey{}).(*script)
		s.ts = ts
		defer func() { s.ts = nil }()
		command(s, negated, args)
	}
}

func (s *script) usage(ok bool, usage string) {
	if !ok {
		s.ts.Fatalf("usage: %s", usage)
	}
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.must(err)
	return n
}

func (s *script) berthCommand(negated bool, args []string) {
	s.usage(!negated, "exits CODE berth ARG... (a failure has an exit code)")
	s.run(args).Exits(0)
}

func (s *script) exitsCommand(negated bool, args []string) {
	s.usage(!negated && len(args) >= 2 && args[1] == "berth", "exits CODE berth ARG...")
	s.run(args[2:]).Exits(s.number(args[0]))
}

func (s *script) pipeCommand(negated bool, args []string) {
	s.usage(!negated && len(args) == 1, "pipe FILE")
	s.stdin = s.ts.ReadFile(args[0])
}

// setenvCommand exists because testscript does not tell what its own env has set.
func (s *script) setenvCommand(negated bool, args []string) {
	s.usage(!negated && len(args) == 2, "setenv NAME VALUE")
	s.ts.Setenv(args[0], args[1])
	s.Vars = append(s.Vars, args[0]+"="+args[1])
}

func (s *script) run(args []string) Result {
	s.Dir = s.ts.MkAbs(".")
	s.Requests()
	result := s.start(s.stdin, args).Wait()
	s.stdin, s.requests = "", s.Requests()
	_, _ = io.WriteString(s.ts.Stdout(), result.Stdout)
	_, _ = io.WriteString(s.ts.Stderr(), result.Stderr)
	return result
}

func (s *script) appsCommand(negated bool, args []string) {
	s.usage(!negated && (len(args) == 2 || len(args) == 3), "apps COUNT FILE [FIRST-IMAGE]")
	set := apps.Set{Count: s.number(args[0]), FirstImage: strings.Join(args[2:], "")}
	s.must(os.WriteFile(s.ts.MkAbs(args[1]), []byte(set.YAML()), 0o600))
}

func (s *script) requestsCommand(negated bool, args []string) {
	const usage = "requests [writes|dry-runs|VERB|RESOURCE]... ==|<=|>= COUNT"
	s.usage(!negated && len(args) >= 2, usage)
	filters, operator, want := args[:len(args)-2], args[len(args)-2], s.number(args[len(args)-1])
	requests := s.requests
	for _, filter := range filters {
		switch {
		case filter == "writes":
			requests = requests.Writes()
		case filter == "dry-runs":
			requests = requests.DryRuns()
		case slices.Contains([]string{"get", "list", "watch", "create", "update", "patch", "delete"}, filter):
			requests = requests.Verb(filter)
		default:
			requests = requests.Resource(s.plural(filter))
		}
	}
	got := len(requests)
	holds, known := map[string]bool{"==": got == want, "<=": got <= want, ">=": got >= want}[operator]
	s.usage(known, usage)
	if !holds {
		s.ts.Fatalf("berth sent %d such requests, want %s %d:\n%s", got, operator, want, requests)
	}
}

// plural also refuses a misspelt filter, which would match nothing and pass.
func (s *script) plural(kind string) string { return s.mapping(parseKind(kind)).Resource.Resource }

const kubeUsage = `[!] kube [-n NAMESPACE] exists REF
	kube get REF [JSONPATH] | list KIND [SELECTOR] | delete REF
	kube apply MANAGER FILE | patch MANAGER REF PATCH | status REF STATUS
	kube await REF [JSONPATH VALUE] | gone REF | pod VARIABLE SELECTOR`

func (s *script) kubeCommand(negated bool, args []string) {
	e := s.Env
	if len(args) > 2 && args[0] == "-n" {
		e, args = e.In(args[1]), args[2:]
	}
	s.usage(len(args) > 0 && (!negated || args[0] == "exists"), kubeUsage)
	verb, args := args[0], args[1:]
	switch fmt.Sprint(verb, "/", len(args)) {
	case "exists/1":
		if e.Exists(args[0]) == negated {
			s.ts.Fatalf("%s: exists is %t", args[0], negated)
		}
	case "get/1":
		data, err := e.Get(args[0]).MarshalJSON()
		s.must(err)
		s.print(string(data))
	case "get/2":
		s.print(e.Field(args[0], args[1]) + "\n")
	case "list/1", "list/2":
		s.print("")
		for _, object := range e.List(args[0], strings.Join(args[1:], "")) {
			s.print(object.GetName() + "\n")
		}
	case "delete/1":
		e.Delete(args[0])
	case "apply/2":
		e.Apply(args[0], s.ts.ReadFile(args[1]))
	case "patch/3":
		e.Patch(args[0], args[1], args[2])
	case "status/2":
		e.SetStatus(args[0], args[1])
	case "await/1":
		e.Await(args[0])
	case "await/3":
		e.AwaitField(args[0], args[1], args[2])
	case "gone/1":
		e.AwaitGone(args[0])
	case "pod/2":
		s.ts.Setenv(args[0], e.AwaitPod(args[1]))
	default:
		s.usage(false, kubeUsage)
	}
}

func (s *script) print(text string) { _, _ = io.WriteString(s.ts.Stdout(), text) }
