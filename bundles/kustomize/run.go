package kustomize

import (
	"fmt"
	"io"
	"log"
	"regexp"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"berth.dev/berth/bundles/internal/secrets"
)

// library guards the OpenAPI schema that kustomize keeps for the whole process,
// and reads without a lock: https://github.com/kubernetes-sigs/kustomize/issues/3659
var library sync.Mutex

// rendered is a built object, in a fraction of the memory of its syntax tree.
type rendered struct {
	id   resid.ResId
	json []byte
}

// runAlone builds a kustomization as if the process built no other.
func runAlone(disk *disk, dir string) ([]rendered, error) {
	library.Lock()
	defer library.Unlock()
	openapi.ResetOpenAPI()
	// kustomize logs the value of a variable that it cannot substitute.
	output := log.Writer()
	log.SetOutput(redactedLog{output, disk.secrets})
	defer log.SetOutput(output)
	if built, err := runInBatches(disk, dir, batchSize); err == nil {
		return built, nil
	}
	return run(disk, dir)
}

type redactedLog struct {
	out     io.Writer
	secrets secrets.Known
}

func (l redactedLog) Write(entry []byte) (int, error) {
	text := regexp.MustCompile(`(?s)(bad replacement type=.*?) val=.*`).ReplaceAllString(string(entry), "$1\n")
	_, err := io.WriteString(l.out, l.secrets.String(text))
	return len(entry), err
}

func run(files filesys.FileSystem, dir string) (resources []rendered, err error) {
	// kustomize panics on some malformed patches.
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("kustomize crashed: %v; check the patches and replacements", recovered)
		}
	}()
	options := krusty.MakeDefaultOptions()
	// This is kubectl's default: the legacy order, unless sortOptions says otherwise.
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return nil, err
	}
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", resource.GetKind(), resource.GetName(), err)
		}
		resources = append(resources, rendered{resource.CurId(), text})
	}
	return resources, nil
}
