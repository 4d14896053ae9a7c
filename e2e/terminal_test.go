package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/proxy"
)

func TestLiveViewSurvivesAResizeAndCtrlC(t *testing.T) {
	e := setup(t)
	e.Write("apps.yaml", apps.Set{Count: 2, FirstImage: "registry.example/missing:1"}.YAML())
	terminal := e.Terminal(160, 24, "apply", "shop", "-f", "apps.yaml", endlessGrace)
	screen := terminal.Shows(`(?s)^shop +█+░+ +9/10 +waiting \w+ +1 pending, 9 ready\npending +Deployment/app-0.*└ Pod/app-0.*missing:1`)
	if strings.Contains(screen, "app-1") {
		t.Errorf("ready objects are not folded away:\n%s", screen)
	}

	if err := terminal.Resize(60, 12); err != nil {
		t.Fatal(err)
	}
	terminal.Shows(`^(.{0,59}\n){1,3}pending .{0,51}\n(.{0,59}\n){1,9}$`)

	if err := terminal.Interrupt(); err != nil {
		t.Fatal(err)
	}
	if code := terminal.Wait(); code != 130 {
		t.Errorf("exit code %d, want 130", code)
	}
	if left := terminal.Shows(`(?s)^shop .*1 pending, 9 ready \(revision 1, recorded\).*Deployment/app-0`); strings.Contains(left, "█") {
		t.Errorf("the live view is in the scrollback:\n%s", left)
	}
	if written := terminal.Written(); strings.Count(written, ansi.SetModeAltScreenSaveCursor) != strings.Count(written, ansi.ResetModeAltScreenSaveCursor) {
		t.Error("the terminal is left on its alternate screen")
	}
}

func TestWatchFollowsChangesAndNewRevisions(t *testing.T) {
	e := setup(t)
	e.Pipe(apps.Set{Count: 1}.YAML(), "apply", "shop", "-f", "-").Exits(0)
	terminal := e.Terminal(120, 24, "status", "shop", "--watch")
	terminal.Shows(`(?s)revision 1 ready.*5/5 +watching`)

	e.Delete("service/app-0")
	terminal.Shows(`failed +Service/app-0`)
	e.Pipe(apps.Set{Count: 2}.YAML(), "apply", "shop", "-f", "-").Exits(0)
	terminal.Shows(`(?s)revision 2 ready.*10/10 +watching \w+ +10 ready`)

	if err := terminal.Interrupt(); err != nil {
		t.Fatal(err)
	}
	if code := terminal.Wait(); code != 130 {
		t.Errorf("exit code %d, want 130", code)
	}
	if left := terminal.Shows(`^shop ready.*: 10 ready \(revision 2\)`); strings.Contains(left, "error") {
		t.Errorf("Ctrl-C is how a watch ends, and no error:\n%s", left)
	}
}

func TestWatchEndsAtAGivenTimeoutOrWithTheInstance(t *testing.T) {
	e := setup(t)
	e.Berth("status", "shop", "--watch").Exits(1).Says(`no instance "shop"`)
	e.Pipe(plainSettings, "apply", "shop", "-f", "-").Exits(0)
	untilItsTimeout(e, []string{"status", "shop", "--watch"}, "revision 1 ready").Exits(0).Says(`^shop ready`)

	watch := e.Start("status", "shop", "--watch")
	watch.AwaitOutput(`revision 1 ready`)
	e.Berth("delete", "shop").Exits(0)
	watch.Wait().Exits(1).Says(`no instance "shop"`)
}

func TestCompletionAndSuggestionsComeFromTheCluster(t *testing.T) {
	e := setup(t)
	e.Pipe(plainSettings, "apply", "shop", "-f", "-").Exits(0)
	for line, want := range map[string]string{
		"status ": `\Ashop\n:4`, "status sh": `^shop`, "rollback shop ": `\A1\n:4`, "list -n ": `^` + e.Namespace + `$`,
		"list --context ": `\Aberth-e2e\n:4`, "list -o ": `\Atext\njson\nyaml\n:4`, "status -n default ": `\A:4`,
	} {
		// Completion gives up on a slow cluster, and offers nothing.
		e.Eventually(func() error {
			if result := e.Berth(strings.Split("__complete "+line, " ")...).Exits(0); !regexp.MustCompile("(?m)" + want).MatchString(result.Stdout) {
				return fmt.Errorf("no match for %#q from %s", want, result)
			}
			return nil
		})
	}
	e.Shell(`berth __complete status ""`, "BERTH_NAMESPACE=default").Exits(0).NeverSays(`shop`)
	e.Berth("status", "shpo").Exits(1).Says(`no instance "shpo".*did you mean "?shop`)
}

func TestWatchOutlastsAnOutage(t *testing.T) {
	e := setup(t)
	e.Pipe(plainSettings, "apply", "shop", "-f", "-").Exits(0)
	var down atomic.Bool
	refused := make(chan struct{}, 1)
	e.Faults(func(r proxy.Request) proxy.Fault {
		if !down.Load() || !strings.HasSuffix(r.URL.Path, "/berth.shop") {
			return nil
		}
		select {
		case refused <- struct{}{}:
		default:
		}
		return proxy.Status(http.StatusServiceUnavailable, 0)
	})
	watch := e.Start("status", "shop", "--watch")
	watch.AwaitOutput(`revision 1 ready`)
	down.Store(true)
	select {
	case <-refused:
	case <-watch.Done():
	}
	down.Store(false)
	e.Pipe(strings.Replace(plainSettings, "a: b", "a: c", 1), "apply", "shop", "-f", "-").Exits(0)
	watch.AwaitOutput(`revision 2 ready`)
	watch.Signal(syscall.SIGTERM)
	watch.Wait().Exits(143).Says(`^shop ready.*revision 2`)
}

func TestWatchAgreesWithStatusOnAFailure(t *testing.T) {
	e := setup(t)
	e.Pipe(apps.Set{Count: 1, FirstImage: "registry.example/missing:1"}.YAML(), "apply", "shop", "-f", "-", "--grace", "2s").Exits(3)
	watch := e.Start("status", "shop", "--watch", "--grace", "1s")
	watch.AwaitOutput(`shop: Deployment/app-0 (failed|pending)`)
	if first := regexp.MustCompile(`shop: Deployment/app-0 \w+`).FindString(watch.Output()); !strings.HasSuffix(first, "failed") {
		t.Errorf("the watch began with %q", first)
	}
}
