package lint

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"berth.dev/berth/object"
)

// maxObjectBytes is etcd's default limit on a request. A dry run does not
// reach etcd, so the server would refuse only once other objects are written.
const maxObjectBytes = 1536 << 10

// checkNames refuses what cannot be a segment of a URL path. The rest of what
// makes a name valid depends on the kind, and is left to the server.
func (c *cleaner) checkNames() {
	for _, field := range []string{"name", "generateName", "namespace"} {
		name, _ := c.get("metadata", field).(string)
		if name == "." || name == ".." || strings.ContainsAny(name, "/%") || strings.ContainsFunc(name, unicode.IsControl) {
			c.fail([]string{"metadata", field}, `metadata.%s may not be "." or "..", nor hold "/", "%%" or a control character; rename it`, field)
		}
	}
}

func (c *cleaner) checkSize() {
	if size := leastJSONSize(c.fields); size > maxObjectBytes && len(c.errs) == 0 {
		c.fail(nil, "it is %.2f MiB, and the API server stores at most 1.5 MiB; split it, or move its bulk elsewhere", float64(size)/(1<<20))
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

// checkListKeys refuses the duplicate list entries that client-side apply lets through and
// server-side apply cannot merge.
func (c *cleaner) checkListKeys() {
	if c.kind == "Service" {
		c.checkUnique([]string{"spec", "ports"}, "the Service", portKey("port"))
	}
	specPath := object.PodSpecPath(c.GroupVersionKind().GroupKind())
	if specPath == "" {
		return
	}
	spec := strings.Split(specPath, ".")
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := c.get(extend(spec, list)...).([]any)
		for i, container := range containers {
			name, _ := valueAt(container, "name").(string)
			path, owner := extend(spec, list, strconv.Itoa(i)), "container "+strconv.Quote(name)
			c.checkUnique(extend(path, "env"), owner, envKey)
			c.checkUnique(extend(path, "ports"), owner, portKey("containerPort"))
		}
	}
}

func envKey(item any) string {
	if name, ok := valueAt(item, "name").(string); ok {
		return "env " + strconv.Quote(name)
	}
	return ""
}

func portKey(field string) func(item any) string {
	return func(item any) string {
		port, ok := valueAt(item, field).(int64)
		if !ok {
			return ""
		}
		protocol, _ := valueAt(item, "protocol").(string)
		return fmt.Sprintf("port %d/%s", port, cmp.Or(protocol, "TCP"))
	}
}

// checkUnique checks the list at path. Items whose key is "" are left to the server.
func (c *cleaner) checkUnique(path []string, owner string, keyOf func(item any) string) {
	items, _ := c.get(path...).([]any)
	first := map[string]int{}
	for i, item := range items {
		key := keyOf(item)
		if j, seen := first[key]; seen {
			c.fail(extend(path, strconv.Itoa(i)), "%s has %s twice (first at %s); remove one",
				owner, key, c.OriginOf(extend(path, strconv.Itoa(j))...))
		} else if key != "" {
			first[key] = i
		}
	}
}
