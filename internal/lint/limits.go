package lint

import (
	"strings"
	"unicode"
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
