package progress

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"berth.dev/berth/apply"
	"berth.dev/berth/docs/schema"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/report/plain"
	"berth.dev/berth/internal/report/render"
)

func change(instance, name string, action apply.Action, state health.State, message string) apply.Event {
	return apply.Event{Instance: instance, Object: &apply.ObjectResult{
		Kind: "Job", Name: name, Action: action, Verdict: health.Verdict{State: state, Message: message},
	}}
}

// shown returns what a view writes for a run on a simulated clock.
func shown(t *testing.T, view func(io.Writer) View, run func(*Display)) string {
	t.Helper()
	var out bytes.Buffer
	synctest.Test(t, func(*testing.T) {
		display := New(view(&out), plain.NewFilter(redact.New()), false)
		run(display)
		display.End()
	})
	return out.String()
}

func waitForBlocker(d *Display) {
	d.Event(apply.Event{Instance: "shop", Phase: apply.Waiting, Total: 2})
	d.Event(change("shop", "a", apply.Unchanged, health.Ready, ""))
	d.Event(change("shop", "b", apply.Created, health.Pending, "running"))
	d.Event(change("cache", "b", apply.Created, health.Ready, ""))
	d.Event(apply.Event{Instance: "cache", Phase: apply.Done})
	d.Event(change("shop", "b", apply.Created, health.Pending, "running"))
	time.Sleep(45 * time.Second)
	d.Event(change("shop", "b", apply.Created, health.Failed, "exit code 3"))
}

func TestALogGetsEachChangeOnceAndAHeartbeat(t *testing.T) {
	var got strings.Builder
	for line := range strings.Lines(shown(t, NewLines, waitForBlocker)) {
		got.WriteString(line[len("00:00:00 "):])
	}
	const want = `shop: waiting
shop: Job/b created, pending: running
cache: Job/b created, ready
shop: still waiting after 30s: 1 pending, 1 ready
shop: blocked by Job/b, pending: running
shop: Job/b created, failed: exit code 3
`
	if got.String() != want {
		t.Errorf("got:\n%s", got.String())
	}
}

func TestTheStreamHasAHeartbeat(t *testing.T) {
	stream := shown(t, NewStream, waitForBlocker)
	if strings.Count(stream, `"heartbeat"`) != 1 {
		t.Error(stream)
	}
	for line := range strings.Lines(stream) {
		if err := schema.Validate(schema.Event, []byte(line)); err != nil {
			t.Errorf("%v in %s", err, line)
		}
	}
}

func TestAFloodHidesNoFailure(t *testing.T) {
	log := shown(t, NewLines, func(d *Display) {
		for i := range 10_000 {
			d.Event(change("shop", "flapping", apply.Created, health.Pending, strconv.Itoa(i)))
			d.Event(change("shop", strconv.Itoa(i), apply.Created, health.Ready, ""))
		}
		d.Event(change("shop", "flapping", apply.Created, health.Failed, "exit code 3"))
	})
	if strings.Count(log, "\n") > 520 || !strings.Contains(log, "exit code 3") || !strings.Contains(log, "changes not shown") {
		t.Error(log)
	}
}

func TestNoCauseIsEverLeftOut(t *testing.T) {
	const objects = 2 * routineLines
	log := shown(t, NewLines, func(d *Display) {
		for i := range objects {
			for restarts := range 2 * repeatedLines {
				d.Event(change("shop", strconv.Itoa(i), apply.Created, health.Pending, "restarted "+strconv.Itoa(restarts)))
			}
			d.Event(change("shop", strconv.Itoa(i), apply.Created, health.Pending, "no such class"))
			d.Event(change("shop", strconv.Itoa(i), apply.Created, health.Ready, ""))
		}
	})
	if causes, ends := strings.Count(log, "no such class"), strings.Count(log, ", ready"); causes != objects || ends != objects {
		t.Errorf("%d causes and %d recoveries, want %d of each", causes, ends, objects)
	}
}

func TestADeletionIsNotCalledDoneBeforeItIs(t *testing.T) {
	log := shown(t, NewLines, func(d *Display) {
		d.Event(apply.Event{Instance: "shop", Phase: apply.Deleting})
		d.Event(change("shop", "a", apply.Pruned, health.Pending, "it is being deleted"))
		d.Event(change("shop", "a", apply.Pruned, "", ""))
	})
	if !strings.Contains(log, "Job/a pending: it is being deleted\n") || !strings.HasSuffix(log, "Job/a deleted\n") {
		t.Error(log)
	}
}

func TestEventsDoNotWaitForTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		display := New(NewStream(writer), plain.NewFilter(redact.New()), false)
		for i := range 100 {
			display.Event(change("shop", strconv.Itoa(i), apply.Created, health.Ready, ""))
			time.Sleep(tickInterval)
		}
		read := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(reader)
			read <- all
		}()
		synctest.Wait()
		display.End()
		_ = writer.Close()
		if got := bytes.Count(<-read, []byte("\n")); got != 100 {
			t.Errorf("got %d events, want 100", got)
		}
	})
}

func TestAFrameFitsAnyTerminalAndLeadsWithTheFailure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b tracker
		instances := rapid.IntRange(1, 30).Draw(t, "instances")
		message := strings.Repeat("宽 word ", rapid.IntRange(0, 20).Draw(t, "words"))
		for i := range rapid.IntRange(0, 60).Draw(t, "objects") {
			event := change(strconv.Itoa(i%instances), strconv.Itoa(i), apply.Created, health.Pending, message)
			b.record(event, event)
		}
		event := change("last", "broken", apply.Created, health.Failed, message)
		b.record(event, event)

		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(0, 50).Draw(t, "height")
		lines := frame(render.Style{Color: true, Width: width}, height, time.Time{}, b.operations, nil)
		text := strings.Join(lines, "\n")
		if len(lines) > height || width >= 40 && height >= 8 && !strings.Contains(text, "Job/broken") {
			t.Fatalf("got:\n%s", text)
		}
		for _, line := range lines {
			if ansi.StringWidth(line) > width || strings.Contains(line, "\n") {
				t.Fatalf("%q does not fit", line)
			}
		}
	})
}
