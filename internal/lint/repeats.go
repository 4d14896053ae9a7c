package lint

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"berth.dev/berth/object"
)

// checkListKeys refuses the repeats that client-side apply lets through and
// server-side apply cannot merge.
func (d *draft) checkListKeys() {
	if d.kind == "Service" {
		d.checkUnique([]string{"spec", "ports"}, "the Service", portKey("port"))
	}
	specPath := object.PodSpecPath(d.GroupVersionKind().GroupKind())
	if specPath == "" {
		return
	}
	spec := strings.Split(specPath, ".")
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := d.get(extend(spec, list)...).([]any)
		for i, container := range containers {
			name, _ := valueAt(container, "name").(string)
			path, owner := extend(spec, list, strconv.Itoa(i)), "container "+strconv.Quote(name)
			d.checkUnique(extend(path, "env"), owner, envKey)
			d.checkUnique(extend(path, "ports"), owner, portKey("containerPort"))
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
