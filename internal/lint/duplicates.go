package lint

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"berth.dev/berth/object"
)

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
