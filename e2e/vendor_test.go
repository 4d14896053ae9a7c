package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const vendoredTemplates = `package main

import (
	"encoding/json"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

_metadata: metav1.#ObjectMeta & {name: "db", annotations: order: json.Marshal(corev1.#Toleration & {key: "k", effect: "e"})}
_limits:   corev1.#ResourceList & {cpu: 1, memory: "1Gi"}

timoni: apply: db: [
	corev1.#Secret & {apiVersion: "v1", kind: "Secret", metadata: _metadata, type: corev1.#SecretTypeOpaque, data: key: 'a2V5'},
	appsv1.#StatefulSet & {
		apiVersion: "apps/v1"
		kind:       "StatefulSet"
		metadata:   _metadata
		spec: {
			replicas: 0
			selector: matchLabels: app: "db"
			template: metadata: labels: app: "db"
			template: spec: tolerations: [{operator: "Exists", effect: ""}]
			template: spec: containers: [{
				name:            "db"
				image:           "db:1"
				imagePullPolicy: corev1.#PullPolicy & corev1.#PullAlways
				resources: limits: _limits
				readinessProbe: tcpSocket: port: *5432 | int
				livenessProbe: tcpSocket: port:  "db"
			}]
			volumeClaimTemplates: [{metadata: name: "data", spec: {accessModes: ["ReadWriteOnce"], resources: requests: storage: "1Gi"}}]
		}
	},
]
`

func TestAModuleIsWrittenOnTheClustersSchemas(t *testing.T) {
	e := setup(t)
	e.Berth("mod", "init", "shop").Exits(0)
	e.Write("shop/db.cue", vendoredTemplates)
	e.Berth("mod", "vet", "shop").Exits(1).Says(`db.cue:\d+: .*run 'berth mod vendor k8s'`)
	e.Berth("mod", "vendor", "k8s", "shop", "-v", "1.2").Exits(1).Says(`has version v1\.\d+\S*, not 1\.2`)
	e.Berth("mod", "vendor", "k8s").Exits(1).Says(`not a module`)

	// Another tool's schemas would conflict with the new ones; the author's own file does not.
	const core = "shop/cue.mod/gen/k8s.io/api/core/v1/"
	e.Write(core+"types_go_gen.cue", "package v1\n#Secret: string\n")
	own := e.Write(core+"own.cue", "package v1\n")
	e.Berth("mod", "vendor", "k8s", "shop").Exits(0).Says(`^vendored k8s.io/api/apps/v1$`, `^vendored k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1$`)
	if _, err := os.Stat(own); err != nil {
		t.Error(err)
	}
	e.Berth("build", "shop", "./shop").Exits(0).Says(`imagePullPolicy: Always`, `type: Opaque`, `"key":"k","effect":"e"`).NeverSays(`kind: PersistentVolumeClaim`, `status:`)
	e.Berth("apply", "shop", "./shop").Exits(0)

	for mistake, want := range map[[2]string]string{
		{"replicas: 0", "replcas: 0"}:                       `replcas: field not allowed`,
		{"replicas: 0", `replicas: "0"`}:                    `replicas: conflicting values`,
		{`name:            "db"`, ""}:                       `containers\[0\].name: field is required`,
		{`kind:       "StatefulSet"`, `kind: "Deployment"`}: `kind: conflicting values`,
	} {
		e.Write("shop/db.cue", strings.Replace(vendoredTemplates, mistake[0], mistake[1], 1))
		e.Berth("mod", "vet", "shop").Exits(1).Says(want)
	}

	// Every package compiles, and comes out the same each time.
	e.Berth("mod", "init", "again").Exits(0)
	vendored := strings.TrimSpace(e.Berth("mod", "vendor", "k8s", "again").Exits(0).Stdout)
	var imports, uses string
	for i, line := range strings.Split(vendored, "\n") {
		path := strings.TrimPrefix(line, "vendored ")
		alias := "p" + strings.Repeat("x", i)
		imports, uses = imports+"import "+alias+` "`+path+"\"\n", uses+"_"+alias+": "+alias+"\n"
		first, _ := os.ReadFile(filepath.Join(e.Dir, "shop/cue.mod/gen", path, "types_gen.cue"))
		second, err := os.ReadFile(filepath.Join(e.Dir, "again/cue.mod/gen", path, "types_gen.cue"))
		if err != nil || string(first) != string(second) {
			t.Errorf("%s differs between two runs (%v)", path, err)
		}
	}
	e.Write("shop/db.cue", "package main\n"+imports+uses)
	e.Berth("mod", "vet", "shop").Exits(0)
}
