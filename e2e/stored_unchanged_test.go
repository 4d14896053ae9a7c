package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"berth.dev/berth/e2e/rig"
)

// Each archive is the instance "shop" as a released berth left it, in the
// namespace that the archive is named for. None is ever changed or removed.
//
//	input.yaml    what was applied last
//	objects.yaml  the objects that were live, with the fields that berth owned
//	uids.txt      the UID that each of them had
//	secrets.yaml  what berth stored
func TestUnchangedApplyOverAStoredInstanceStaysUnchanged(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/stored/unchanged/*.txtar")
	if err != nil || len(archives) == 0 {
		t.Fatalf("found %v, %v", archives, err)
	}
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			e, input := restoreInstance(t, setup(t), path)
			jobs, history := openJobLedger(t, e), shopHistory(e)
			e.Berth("status", "shop", "--wait").Exits(0).NeverSays("^drift")
			e.Pipe(input, "diff", "shop", "-n", e.Namespace, "-f", "-", "--exit-code").Exits(0)

			applyShop(e, input).Exits(0)
			expectNoWrite(t, e)
			jobs.expectCreated()
			expectEqual(t, "history", shopHistory(e), history)

			// A change runs the upgrade hooks. It restarts nothing, and repeats no Job or install hook.
			applyShop(e, input+holdingOf("1", "added").yaml()).Exits(0)
			completions := jobs.completions()
			expectEqual(t, "runs of the upgrade hook", completions["pre-upgrade"], 1)
			for _, image := range []string{"pre-install", "job", "expired-job"} {
				expectEqual(t, "runs of "+image, completions[image], 0)
			}
			for _, workload := range append(e.List("deployments", ""), e.List("statefulsets", "")...) {
				expectEqual(t, "generation of "+workload.GetName(), workload.GetGeneration(), 1)
			}
			e.Berth("delete", "shop").Exits(0)
			expectEqual(t, "Secrets", len(e.List("secrets", "")), 0)
		})
	}
}

// restoreInstance puts an archive into its namespace, and returns an Env for that and the input.
func restoreInstance(t *testing.T, e *rig.Env, path string) (*rig.Env, string) {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	e.User.Namespace = strings.TrimSuffix(filepath.Base(path), ".txtar")
	if err := e.User.WriteKubeconfig(e.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	e = e.In(e.User.Namespace)
	// A cluster that is kept running has the namespace from an earlier run.
	if e.Exists("namespace/$NS") {
		e.Delete("namespace/$NS")
		e.AwaitGone("namespace/$NS")
	}
	e.Apply("restore", "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n"+files["secrets.yaml"])
	e.Apply("berth", files["objects.yaml"])
	for _, name := range namesOf(e, "jobs", "") {
		e.AwaitField("job/"+name, `.status.conditions[?(@.type=="Complete")].status`, "True")
	}

	// The server chooses UIDs, so they are the one thing in the inventory that must be replaced.
	var oldNew []string
	for line := range strings.Lines(files["uids.txt"]) {
		ref, uid, _ := strings.Cut(strings.TrimSpace(line), " ")
		oldNew = append(oldNew, uid, e.Field(ref, ".metadata.uid"))
	}
	contents, err := replaceInPacked(e.Field("secret/berth.shop", ".data.contents"), strings.NewReplacer(oldNew...))
	if err != nil {
		t.Fatal(err)
	}
	e.Patch("restore", "secret/berth.shop", fmt.Sprintf("{data: {contents: %q}}", contents))
	return e, files["input.yaml"]
}

// replaceInPacked edits text that is stored as base64 of gzip.
func replaceInPacked(packed string, replacer *strings.Replacer) (string, error) {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		return "", err
	}
	var edited bytes.Buffer
	writer := gzip.NewWriter(&edited)
	_, err = replacer.WriteString(writer, string(text))
	err = errors.Join(err, writer.Close())
	return base64.StdEncoding.EncodeToString(edited.Bytes()), err
}
