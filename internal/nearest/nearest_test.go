package nearest

import "testing"

func TestName(t *testing.T) {
	candidates := []string{"replicas", "selector", "Deployment", "web-b", "web-a", "db"}
	for name, want := range map[string]string{
		"replica":    "replicas",
		"deployment": "Deployment",
		"web-c":      "web-a",
		"strategy":   "",
		"xy":         "",
		"":           "",
	} {
		if got := Name(name, candidates); got != want {
			t.Errorf("Name(%q) = %q, want %q", name, got, want)
		}
	}
}
