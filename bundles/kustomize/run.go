package kustomize

import (
	"fmt"
	"io"
	"log"
	"regexp"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"berth.dev/berth/bundles/internal/secrets"
)

// library guards the OpenAPI schema that kustomize keeps for the whole process,
// and reads without a lock: https://github.com/kubernetes-sigs/kustomize/issues/3659
var library sync.Mutex

// run builds a kustomization, one at a time for the whole process.
func run(disk *disk, dir string) (built resmap.ResMap, err error) {
	library.Lock()
	defer library.Unlock()
	openapi.ResetOpenAPI()
	// kustomize logs the value of a variable that it cannot substitute.
	output := log.Writer()
	log.SetOutput(redactedLog{output, disk.secrets})
	defer log.SetOutput(output)
	// kustomize panics on some malformed patches.
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("kustomize crashed: %v; check the patches and replacements", recovered)
		}
	}()
	options := krusty.MakeDefaultOptions()
	// This is kubectl's default: the legacy order, unless sortOptions says otherwise.
	options.Reorder = krusty.ReorderOptionUnspecified
	return krusty.MakeKustomizer(options).Run(disk, dir)
}

// redactedLog passes the standard logger's entries on without secret values.
type redactedLog struct {
	out     io.Writer
	secrets secrets.Known
}

func (l redactedLog) Write(entry []byte) (int, error) {
	text := regexp.MustCompile(`(?s)(bad replacement type=.*?) val=.*`).ReplaceAllString(string(entry), "$1\n")
	_, err := io.WriteString(l.out, l.secrets.String(text))
	return len(entry), err
}
