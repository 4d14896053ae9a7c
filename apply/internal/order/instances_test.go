package order

import (
	"strings"
	"testing"

	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

func TestADependencyAddedLaterIsDeletedLast(t *testing.T) {
	var records []inventory.Listed
	for _, name := range []string{"app", "former", "operator"} {
		records = append(records, inventory.Listed{Record: &inventory.Record{Name: name}})
	}
	declared := []object.Instance{{Name: "app", DependsOn: []string{"db"}}, {Name: "db", DependsOn: []string{"operator"}}, {Name: "operator"}}
	var names []string
	for _, listed := range DependenciesFirst(records, declared) {
		names = append(names, listed.Record.Name)
	}
	if got, want := strings.Join(names, " "), "operator app former"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
