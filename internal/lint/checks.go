package lint

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"berth.dev/berth/object"
)

const (
	// maxObjectBytes is etcd's default limit on a request. A dry run does not
	// reach etcd, so the server would refuse only once other objects are written.
	maxObjectBytes = 1536 << 10
	// maxDataBytes is the API server's limit on the values of a Secret or ConfigMap.
	maxDataBytes = 1 << 20
)

// checkNames refuses what cannot be a segment of a URL path. The rest of what
// makes a name valid depends on the kind, and is left to the server.
func (d *draft) checkNames() {
	for _, field := range []string{"name", "generateName", "namespace"} {
		name, _ := d.get("metadata", field).(string)
		if name == "." || name == ".." || strings.ContainsAny(name, "/%") || strings.ContainsFunc(name, unicode.IsControl) {
			d.fail([]string{"metadata", field}, `metadata.%s may not be "." or "..", nor hold "/", "%%" or a control character; rename it`, field)
		}
	}
}

// cleanData checks the values of a Secret or ConfigMap, never showing one.
func (d *draft) cleanData() {
	var size int
	switch d.kind {
	case "ConfigMap":
		size = decodedSize(d.textMap("data", false), false) + decodedSize(d.textMap("binaryData", true), true)
	case "Secret":
		// The server moves stringData to data, where no later apply could remove a key.
		data, plain := d.textMap("data", true), d.textMap("stringData", false)
		delete(d.fields, "stringData")
		if data == nil && len(plain) > 0 {
			data = map[string]any{}
			d.fields["data"] = data
		}
		for key, value := range plain {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		size = decodedSize(data, true)
	}
	if size > maxDataBytes {
		d.fail(nil, "its data is %d bytes, over Kubernetes' limit of %d; split it, or use a volume", size, maxDataBytes)
	}
}

// textMap checks the top-level map called field and returns the draft's own
// copy. As on the server, a null value is empty text.
func (d *draft) textMap(field string, encoded bool) map[string]any {
	shared, ok := d.fields[field].(map[string]any)
	if !ok {
		if value := d.fields[field]; value != nil {
			d.fail([]string{field}, "%s is %s; write it as a map of key: value", field, typeName(value))
		}
		return nil
	}
	own := maps.Clone(shared)
	d.fields[field] = own
	for _, key := range slices.Sorted(maps.Keys(own)) {
		switch value := own[key].(type) {
		case nil:
			own[key] = ""
		case string:
			if !encoded {
				continue
			}
			decoded, err := base64.StdEncoding.DecodeString(value)
			if err != nil {
				d.fail([]string{field, key}, "the value of %q in %s is not base64; encode it, or move it to %s",
					key, field, map[string]string{"data": "stringData", "binaryData": "data"}[field])
			}
			// The server returns it without the line breaks that base64(1) adds.
			own[key] = base64.StdEncoding.EncodeToString(decoded)
		default:
			d.fail([]string{field, key}, "the value of %q in %s is %s, not text; put it in quotes", key, field, typeName(value))
		}
	}
	return own
}

func decodedSize(values map[string]any, encoded bool) int {
	size := 0
	for _, value := range values {
		if text, _ := value.(string); encoded {
			size += base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(text, "=")))
		} else {
			size += len(text)
		}
	}
	return size
}

// podSpecPath returns where a built-in kind keeps its pod spec, or nil.
func podSpecPath(kind string) []string {
	switch kind {
	case "Pod":
		return []string{"spec"}
	case "PodTemplate":
		return []string{"template", "spec"}
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch", "ReplicationController":
		return []string{"spec", "template", "spec"}
	case "CronJob.batch":
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return nil
	}
}

// checkListKeys refuses the repeats that client-side apply lets through and
// server-side apply cannot merge.
func (d *draft) checkListKeys() {
	if d.kind == "Service" {
		d.checkUnique([]string{"spec", "ports"}, "the Service", portKey("port"))
	}
	spec := podSpecPath(d.kind)
	if spec == nil {
		return
	}
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := d.get(extend(spec, list)...).([]any)
		for i, container := range containers {
			name, _ := ValueAt(container, "name").(string)
			path, owner := extend(spec, list, strconv.Itoa(i)), "container "+strconv.Quote(name)
			d.checkUnique(extend(path, "env"), owner, envKey)
			d.checkUnique(extend(path, "ports"), owner, portKey("containerPort"))
		}
	}
}

func envKey(item any) string {
	if name, ok := ValueAt(item, "name").(string); ok {
		return "env " + strconv.Quote(name)
	}
	return ""
}

func portKey(field string) func(item any) string {
	return func(item any) string {
		port, ok := ValueAt(item, field).(int64)
		if !ok {
			return ""
		}
		protocol, _ := ValueAt(item, "protocol").(string)
		return fmt.Sprintf("port %d/%s", port, cmp.Or(protocol, "TCP"))
	}
}

// checkUnique checks the list at path. Items whose key is "" are left to the server.
func (d *draft) checkUnique(path []string, owner string, keyOf func(item any) string) {
	items, _ := d.get(path...).([]any)
	first := map[string]int{}
	for i, item := range items {
		key := keyOf(item)
		if j, seen := first[key]; seen {
			d.fail(extend(path, strconv.Itoa(i)), "%s has %s twice (first at %s); remove one",
				owner, key, d.OriginOf(extend(path, strconv.Itoa(j))...))
		} else if key != "" {
			first[key] = i
		}
	}
}

func (d *draft) checkSize() {
	if size := leastJSONSize(d.fields); size > maxObjectBytes && len(d.errs) == 0 {
		d.fail(nil, "it is %.2f MiB, and the API server stores at most 1.5 MiB; split it, or move its bulk elsewhere", float64(size)/(1<<20))
	}
}

// leastJSONSize is the size of value as JSON, short of escapes and long numbers.
func leastJSONSize(value any) int {
	size := 1
	switch value := value.(type) {
	case string:
		size = len(value) + len(`""`)
	case map[string]any:
		for key, field := range value {
			size += len(key) + len(`"":,`) + leastJSONSize(field)
		}
	case []any:
		for _, item := range value {
			size += len(",") + leastJSONSize(item)
		}
	}
	return size
}

// sortByPlace orders errors that were found in the random order of a map.
func sortByPlace(errs []error) {
	line := func(err error) int {
		if input, ok := errors.AsType[*object.InputError](err); ok {
			return input.Origin.Line
		}
		return 0
	}
	slices.SortFunc(errs, func(a, b error) int {
		return cmp.Or(cmp.Compare(line(a), line(b)), cmp.Compare(a.Error(), b.Error()))
	})
}
