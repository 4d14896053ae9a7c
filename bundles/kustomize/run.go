package kustomize

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/object"
)

// library guards the OpenAPI schema that kustomize keeps for the whole process,
// and reads without a lock: https://github.com/kubernetes-sigs/kustomize/issues/3659
var library sync.Mutex

// run builds a kustomization, one at a time for the whole process.
func run(disk *disk, dir string, asked Options) (built resmap.ResMap, err error) {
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
	options.PluginConfig.HelmConfig.Enabled, options.PluginConfig.HelmConfig.Command = asked.EnableHelm, "helm"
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

// explain returns the text of an error from kustomize without the parts that
// quote input: whole objects and patches, generators' literals, values, and URLs'
// credentials. The redactor alone would miss short values.
func explain(err error, inline []string) string {
	message := err.Error()
	if before, objects, ok := strings.Cut(message, "ID conflict: ["); ok {
		message = before + "ID conflict: " + conflicting(objects) + " would be defined twice; rename or remove one"
	}
	// The groups of a pattern stay.
	for _, quoting := range []string{
		"(?s) with config: `.*`",
		`(?s) \[patch: ".*"\]`,
		`(?is)[\s,:]*node contents:.*`,
		"(?s) `[^`]*`",
		`(?s): map\[(?:string|interface ?\{\})\]interface ?\{\}\{.*`,
		`(?s) in object \{.*`,
		`(?s)\s*\*+ Too many possible referral.*`,
		`(?s)(from generator )&?\{.*, Name:("[^"]*"), Namespace:"[^"]*"\}`,
		`(?s)(from generator|for generator) &?\{.*\}`,
		`(?s)(one of patch and path|set at the same time|out of bounds|a target for patch|patch appears to be empty|invalid map key|expected 1 resource).*`,
		`(?s)(decoding) [\[{].*[\]}]`,
		`(?s)(source) "[^"]*=.*"`,
		`(?s)(file sources): \[[^\]]*=[^\]]*=[^\]]*\]`,
	} {
		message = regexp.MustCompile(quoting).ReplaceAllString(message, "$1$2")
	}
	for _, text := range inline {
		message = strings.NewReplacer(text, "(inline YAML)", filepath.Clean(text), "(inline YAML)").Replace(message)
	}
	if before, _, ok := strings.Cut(message, "literal sources "); ok {
		message = before + "a generator has a literal that is not KEY=VALUE"
	}
	return withoutCredentials(strings.TrimSpace(message))
}

// conflicting names the first of the objects that kustomize has printed as JSON.
func conflicting(objects string) string {
	var first unstructured.Unstructured
	if json.NewDecoder(strings.NewReader(objects)).Decode(&first) != nil {
		return "an object"
	}
	return object.RefOf(&first).String()
}

// withoutCredentials removes the user and password of each URL in text, and any
// query but one that only picks a Git ref.
func withoutCredentials(text string) string {
	text = regexp.MustCompile(`(?i)(https?:/+)[^/\s]*@`).ReplaceAllString(text, "$1")
	return regexp.MustCompile(`(?i)https?:/[^\s?]*\?[^\s'"]*`).ReplaceAllStringFunc(text, func(url string) string {
		if base, query, _ := strings.Cut(url, "?"); !strings.HasPrefix(query, "ref=") || strings.Contains(query, "&") {
			return base
		}
		return url
	})
}
