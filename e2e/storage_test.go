package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	applyText(e, "other", holdingOf("1", "b").yaml()).Exits(0)
	e.Patch("later", "secret/berth.shop", `{stringData: {format: "2", record: "not for this berth"}}`)
	e.Requests()
	next := e.Write("next.yaml", holdingOf("2", "c").yaml())
	for _, args := range [][]string{{"apply", "shop", "-f", next, "--overwrite-ownership"}, {"rollback", "shop"}, {"delete", "shop"}, {"status", "shop"}} {
		e.Berth(args...).Exits(1).Says("format 2 .* upgrade berth")
	}
	e.Berth("list").Says("upgrade berth", "other .*ready")
	expectEqual(t, "writes", len(e.Requests().Writes()), 0)
}

func TestDamagedRecordSaysHowToGoOn(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	e.Patch("someone", "secret/berth.shop", `{stringData: {contents: "damaged"}}`)
	applyText(e, "shop", holdingOf("2", "a").yaml()).Exits(1).Says("delete it and apply again")
	e.Delete("secret/berth.shop")
	applyText(e, "shop", holdingOf("2", "a").yaml()).Exits(0)
	expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"a"})
}

// Each file holds the Secrets that a berth wrote for the instance "shop", in the
// namespace that the file is named for: the ConfigMap a with the value 1, then a
// and b with the value 2, then a run that was killed. A new format adds a file.
// None is ever changed or removed.
func TestEveryStoredFormatOpens(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/stored/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v, %v", files, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			e := setup(t)
			stored, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			// The record names the namespace of each object, so it must go back where it was.
			e.User.Namespace = strings.TrimSuffix(filepath.Base(file), ".yaml")
			if err := e.User.WriteKubeconfig(e.Kubeconfig); err != nil {
				t.Fatal(err)
			}
			e = e.In(e.User.Namespace)
			// A cluster that is kept running may hold what a failed run left here.
			for _, name := range secretNames(t, e, "") {
				e.Delete("secret/" + name)
			}
			e.Apply("restore", "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n"+string(stored))
			expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 ready", "3 applying"})
			expectEqual(t, "recorded", recordedNames(t, e, "shop"), []string{"a", "b", "stuck"})
			e.Berth("rollback", "shop").Exits(0).Says("ci-runner .* holds the instance")
			expectSettled(t, e, "shop", holdingOf("2", "a", "b"))
			e.Berth("rollback", "shop", "1").Exits(0)
			expectSettled(t, e, "shop", holdingOf("1", "a"))
			e.Berth("delete", "shop").Exits(0)
			expectEqual(t, "Secrets", len(e.List("secrets", "")), 0)
		})
	}
}

// rollBackAndDelete applies two versions, returns to the first, and deletes all.
func rollBackAndDelete(t *testing.T, e *rig.Env, first, second holding, flags ...string) {
	t.Helper()
	for _, s := range []step{
		{append([]string{"apply", "shop", "-f", e.Write("first.yaml", first.yaml())}, flags...), first},
		{append([]string{"apply", "shop", "-f", e.Write("second.yaml", second.yaml())}, flags...), second},
		{[]string{"rollback", "shop"}, first},
		{[]string{"delete", "shop"}, nil},
	} {
		var report struct {
			Seconds float64 `json:"seconds"`
		}
		e.Berth(append(s.args, "-o", "json")...).Exits(0).Decode(&report)
		expectSettled(t, e, "shop", s.after)
		loose, _ := spareParts(t, e, "shop")
		expectEqual(t, "loose parts", loose, nil)
		t.Logf("%s: %.1f s, %d requests, %d Secrets", s.args[0], report.Seconds, len(e.Requests()), len(secretNames(t, e, "")))
	}
}

// bulk returns ConfigMaps of noise, numbered from first.
func bulk(seed uint64, first, count, size int) holding {
	all := holding{}
	for n := first; n < first+count; n++ {
		all[fmt.Sprint("bulk-", n)] = noise(seed+uint64(n), size)
	}
	return all
}

func TestRecordAndRevisionsAreSplitOverSecrets(t *testing.T) {
	e := setup(t)
	rollBackAndDelete(t, e, holdingOf("1", "a"), holdingOf("2", "b"), bulkyRules(e, 1400<<10)...)
}

func TestVerdictOfASplitRecordIsAmendedOnce(t *testing.T) {
	e := setup(t)
	const job = `---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: manual}]}}}
`
	flags := bulkyRules(e, 200<<10)
	applyText(e, "shop", job, append(flags, "--wait=false")...).Exits(0)
	e.SetStatus(e.AwaitPod("job-name=once"), `{phase: Succeeded}`)
	applyText(e, "shop", job, flags...).Exits(0)
	e.Delete("job/once")
	e.Requests()
	applyText(e, "shop", job, flags...).Exits(0)
	expectEqual(t, "writes", len(e.Requests().Writes()), 0)
	expectEqual(t, "history", shopHistory(e), []string{"1 ready"})
}

func TestObjectTooLargeToStoreIsNamed(t *testing.T) {
	e := setup(t)
	description := base64.StdEncoding.EncodeToString(make([]byte, 2<<20))
	huge := strings.Replace(hullDefinition("a", "v1"), "type: object", "type: object, description: "+description, 1)
	applyText(e, "shop", huge).Exits(1).Says(`hulls\.a\..*2\.67 MiB`)
}

func TestHugeInstance(t *testing.T) {
	t.Parallel()
	objects, mebibytes := 100, 3
	if *scaleFlag {
		objects, mebibytes = 10_000, 20
	}
	t.Run(fmt.Sprint(objects, " objects"), func(t *testing.T) {
		rollBackAndDelete(t, suite.New(t), bulk(0, 0, objects, 16), bulk(1, objects/10, objects, 16))
	})
	t.Run(fmt.Sprint(mebibytes, " MiB"), func(t *testing.T) {
		rollBackAndDelete(t, suite.New(t), bulk(0, 0, 2*mebibytes, 512<<10), bulk(1, 1, 2*mebibytes, 512<<10))
	})
}
