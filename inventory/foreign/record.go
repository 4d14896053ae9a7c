// Package foreign reads what other deploy tools leave in a cluster: their
// records of an app, and their marks on its objects. It sends no request; the
// caller fetches the objects, with their real kind and API version.
package foreign

import (
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// Record is what every tool's record tells.
type Record struct {
	App App
	// Time is when the tool last ran, by its own clock; zero if it does not say.
	Time time.Time
	// Unfinished says which run the tool began and did not end, or is empty. The
	// run may be going on or may have died: none of these tools holds a lock.
	Unfinished string
	// Storage lists the objects that hold the record. The tool forgets the app
	// once they are all deleted.
	Storage []object.Ref
}

// Member is an object that a record lists. A record may give a namespace to a
// kind that has none, and may list an object that has since changed hands: ask
// discovery for the scope, and [App.Owns] about the live object.
type Member struct {
	object.Ref

	// Version is the API version without the group.
	Version string
}

// distinct sorts members and keeps the first mention of each.
func distinct(members []Member) []Member {
	slices.SortStableFunc(members, func(a, b Member) int { return a.Compare(b.Ref) })
	return slices.CompactFunc(members, func(a, b Member) bool { return a.Ref == b.Ref })
}

// dataOf returns a key of a Secret or ConfigMap, empty if it is absent.
func dataOf(holder *unstructured.Unstructured, key string) ([]byte, error) {
	text, _, err := unstructured.NestedString(holder.Object, "data", key)
	if err != nil {
		// The library's message would quote the value.
		return nil, fmt.Errorf("the key %s does not hold text", key)
	}
	if holder.GetKind() == "ConfigMap" {
		return []byte(text), nil
	}
	return base64.StdEncoding.DecodeString(text)
}

func unreadable(tool Tool, holder *unstructured.Unstructured, err error) error {
	return fmt.Errorf("%s is not a record of %s that berth can read: %w; repair it with that tool, or delete it", object.RefOf(holder), tool, err)
}
