package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"berth.dev/berth/e2e/rig"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// A command starts a line, or follows a pipe or a bracket; its variables come with it.
	berthCommand = regexp.MustCompile(`(?:^|[|(\[])\s*((?:[A-Z_]+=\S+ )*berth [^|#)\]]+)`)
	statedExit   = regexp.MustCompile(`# exits (\d+)`)
	planInJSON   = regexp.MustCompile(`"plan": ?"([^"]+)"`)
	madeUpHost   = regexp.MustCompile(`registry\.example\.com`)
)

// manualPages are the Markdown files, as paths from the checkout's root.
func manualPages(t *testing.T) []string {
	t.Helper()
	var pages []string
	for _, pattern := range []string{"../*.md", "../docs/*.md"} {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("no pages match %s: %v", pattern, err)
		}
		for _, path := range paths {
			pages = append(pages, strings.TrimPrefix(path, "../"))
		}
	}
	return pages
}

type shownCommand struct {
	line string
	exit int
}

// shownCommands are the calls of berth in a page's fenced blocks, in order.
func shownCommands(t *testing.T, page string) []shownCommand {
	t.Helper()
	var commands []shownCommand
	for _, block := range fencedBlock.FindAllStringSubmatch(string(readRecipe(t, page)), -1) {
		for line := range strings.Lines(block[2]) {
			// In the command reference, examples are indented and synopses are not.
			if block[1] == "text" && !strings.HasPrefix(line, " ") {
				continue
			}
			exit := 0
			if stated := statedExit.FindStringSubmatch(line); stated != nil {
				exit, _ = strconv.Atoi(stated[1])
			}
			for _, call := range berthCommand.FindAllStringSubmatch(line, -1) {
				commands = append(commands, shownCommand{strings.TrimSpace(call[1]), exit})
			}
		}
	}
	return commands
}

// localizer points the manual's registry and namespaces at the test's own.
func localizer(t *testing.T, e *rig.Env) func(string) string {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	names := strings.NewReplacer("-n prod", "-n "+e.Namespace, `"store"`, strconv.Quote(e.Namespace),
		"--password-stdin", "--password-stdin <<<token")
	return func(text string) string {
		text = names.Replace(madeUpHost.ReplaceAllString(text, host))
		if strings.Count(text, "://") != strings.Count(text, "://"+host) {
			t.Fatalf("%s\nnames a host that the test does not serve; use registry.example.com", text)
		}
		return text
	}
}

func copyExamples(t *testing.T, e *rig.Env) {
	t.Helper()
	if err := os.CopyFS(filepath.Join(e.Dir, "examples"), os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
}

func TestTheReadmesFirstDeployWorksAsWritten(t *testing.T) {
	e := setup(t, rig.WithPrivateCluster()) // Its names are fixed, and some are cluster-wide.
	copyExamples(t, e)
	var output strings.Builder
	for _, command := range shownCommands(t, "README.md") {
		output.WriteString(e.Shell(command.line).Exits(command.exit).Stdout)
	}
	for _, want := range []string{"shop ready", "wiki ready", "blog ready", `cannot pull image "nginx:missing"`, "Ingress/web"} {
		if !strings.Contains(output.String(), want) {
			t.Errorf("no %q in:\n%s", want, output.String())
		}
	}
	if !e.In("shop").Exists("secret/berth.shop") || e.In("blog").Exists("deployment/blog") {
		t.Error("want shop deployed and blog deleted")
	}
}

// pageSetups are scripts that make what a page takes for granted. The commands of
// these pages must succeed.
func pageSetups() map[string]string {
	const (
		deployed = "berth apply shop -f deploy/"
		push     = " oci://registry.example.com/modules/shop -v 1.4.0"
	)
	return map[string]string{
		"docs/bundles.md":    "cp deploy/settings.yaml db.yaml; berth mod push examples/module" + push,
		"docs/charts.md":     "",
		"docs/deploying.md":  "",
		"docs/install.md":    "",
		"docs/modules.md":    "echo 'values: {replicas: 2}' >prod.yaml; berth mod init shop; berth mod push shop" + push,
		"docs/output.md":     deployed,
		"docs/pipelines.md":  "",
		"docs/registries.md": "",
		"docs/safety.md":     deployed + "; sed s/settings/other/ deploy/settings.yaml | berth apply shop -f -",
	}
}

func TestTheManualsCommandsSucceed(t *testing.T) {
	t.Parallel()
	for page, script := range pageSetups() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			e := setup(t)
			local := localizer(t, e)
			copyExamples(t, e)
			e.Write("deploy/settings.yaml", plainSettings)
			if page == "docs/bundles.md" {
				e.Write("store.cue", local(fencedBlock.FindStringSubmatch(string(readRecipe(t, page)))[2]))
			}
			e.Shell(local(script)).Exits(0)
			commands := shownCommands(t, page)
			if len(commands) == 0 {
				t.Fatal("the page shows no command")
			}
			for _, command := range commands {
				shown := e.Shell(local(command.line)).Exits(command.exit)
				// The manual takes $plan from a diff with jq, which the tests do without.
				if digest := planInJSON.FindStringSubmatch(shown.Stdout); digest != nil {
					e.Vars = append(e.Vars, "plan="+digest[1])
				}
			}
		})
	}
}

// The other pages name files that only the reader has, or commands that never end.
// With no files and no rights those stop early, but past the check of their usage.
func TestTheManualsOtherCommandsAreNoUsageErrors(t *testing.T) {
	e := setup(t, rig.WithRole())
	local := localizer(t, e)
	e.Shell("berth apply shop --no-such-flag").Exits(2)
	checked := 0
	for _, page := range manualPages(t) {
		if _, run := pageSetups()[page]; run || page == "README.md" {
			continue
		}
		for _, command := range shownCommands(t, page) {
			if result := e.Shell(local(command.line)); result.Code != 0 && result.Code != 1 {
				t.Errorf("%s: %s", page, result)
			}
			checked++
		}
	}
	if checked < 40 {
		t.Errorf("found only %d commands; the command reference alone has more", checked)
	}
}

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`\]\(([^):]+)\)`)
	for _, page := range manualPages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			path, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat("../" + target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, which is no heading", page, match[1])
			}
		}
	}
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return fencedBlock.ReplaceAllString(string(readRecipe(t, page)), "")
}

// anchors are the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	punctuation := regexp.MustCompile(`[^\w -]`)
	var names []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}
