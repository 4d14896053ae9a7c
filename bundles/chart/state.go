package chart

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"berth.dev/berth/bundles/chart/internal/draw"
	"berth.dev/berth/object"
)

// Previous is what the instance ran before: its last revision, or a release of Helm's.
type Previous struct {
	// Values is the revision's [object.Instance.Values], or the JSON of the
	// release's user-supplied values.
	Values string
	// State is the revision's [object.Instance.ChartState].
	State []byte
	// Undone holds the states of revisions that a rollback has undone, newest first.
	Undone [][]byte
	// Helm is the release to take over. It is ignored if there is a State.
	Helm *HelmRelease
}

type (
	// HelmRelease is what Helm stores of a release.
	HelmRelease = object.HelmRelease
	// HelmHook is a hook of such a release.
	HelmHook = object.HelmHook
)

const stateVersion = 1

// state is what it takes to repeat a render. Revisions store it, so later
// versions must read it.
type state struct {
	Version int `json:"version"`
	// Input is a digest of the chart and the values, and Output of what they gave.
	Input  string `json:"input"`
	Output string `json:"output"`
	// Revision and IsInstall are what .Release said.
	Revision  int  `json:"revision"`
	IsInstall bool `json:"isInstall,omitempty"`
	// AbsentAPIs are those that the chart's templates define and the cluster lacked.
	AbsentAPIs []string `json:"absentAPIs,omitempty"`
	Lookups    []lookup `json:"lookups,omitempty"`
	// Members holds the instance's objects of the kinds that were looked up.
	Members []member `json:"members,omitempty"`
	// Integers holds the paths of the values that are integers.
	Integers [][]string `json:"integers,omitempty"`
	draw.Memory
}

// state returns the zero state if there is none.
func (p *Previous) state() (state, error) {
	var s state
	if p == nil || len(p.State) == 0 {
		return s, nil
	}
	if json.Unmarshal(p.State, &s) != nil || !s.Valid() {
		return state{}, errors.New("the last revision's record of the chart's generated values is damaged; pass --regenerate to draw them anew")
	}
	if s.Version > stateVersion {
		return state{}, errors.New("a newer berth rendered the last revision; upgrade berth")
	}
	return s, nil
}

// withUndone adds to memory what the undone revisions drew. A state that cannot be
// read is left out, since a rollback is a way to get past one.
func (p *Previous) withUndone(memory draw.Memory) draw.Memory {
	if p == nil {
		return memory
	}
	for _, text := range p.Undone {
		if undone, err := (&Previous{State: text}).state(); err == nil {
			memory = memory.WithUndone(undone.Memory)
		}
	}
	return memory
}

func (p *Previous) values() (map[string]any, error) {
	// A damaged state is reported by the render, unless that can do without it.
	s, _ := p.state()
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(p.Values, "{}")))
	decoder.UseNumber()
	var values map[string]any
	if decoder.Decode(&values) != nil {
		return nil, errors.New("the last revision's values are not those of a chart; give the values without --reuse-values")
	}
	return withIntegers(nil, values, func(path []string) bool {
		return slices.ContainsFunc(s.Integers, func(other []string) bool { return slices.Equal(other, path) })
	}).(map[string]any), nil
}

// documentsOf returns a release's objects with the names of their templates.
func documentsOf(h *HelmRelease) []document {
	documents := splitDocuments("", h.Manifest)
	for i, doc := range documents {
		first, _, _ := strings.Cut(doc.text, "\n")
		if file, ok := strings.CutPrefix(first, "# Source: "); ok {
			documents[i].file = strings.TrimSpace(file)
		}
	}
	for _, hook := range h.Hooks {
		documents = append(documents, document{file: hook.Path, text: hook.Manifest})
	}
	return documents
}
