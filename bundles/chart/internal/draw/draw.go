// Package draw makes a chart's random template functions repeatable.
//
// Each call of such a function is a draw. The same input is rendered again by
// handing the draws back in the order of the calls. Changed input may call in
// another order, so there a draw is known by its places instead: the fields of
// the objects that it ends up in. Places also say where to find the values that
// Helm drew, of which only the objects are left.
package draw

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"text/template"

	"berth.dev/berth/object"
)

// Draw is the result of one call of a random function.
type Draw struct {
	// Key names the call by its template file, function and count. It is empty
	// for a draw that the chart no longer makes.
	Key  string `json:"key,omitempty"`
	Func string `json:"func"`
	// Args is a digest of the arguments that the value must go with.
	Args string `json:"args,omitempty"`
	// Parts is the value as text: one part, or a certificate and its key.
	Parts  []string `json:"parts"`
	Places []string `json:"places,omitempty"`
	// KeyLost marks a certificate of Helm's whose private key is in no object.
	// The second part is then a stand-in that must not be used.
	KeyLost bool `json:"keyLost,omitempty"`

	// recovered marks a value from Helm's objects, whose arguments are unknown.
	recovered bool
}

// Memory is what one render leaves for the next.
type Memory struct {
	Draws []Draw `json:"draws,omitempty"`
	Pins  []Pin  `json:"pins,omitempty"`
	// Unnamed lists the objects whose names are random, by their positions.
	Unnamed []string `json:"unnamed,omitempty"`
}

// Output is what the templates gave.
type Output struct {
	// Objects may be shared between outputs, and are not changed in place.
	Objects []object.Object
	Notes   string
	// Digest stands for the text of the objects.
	Digest string
}

// Result is an output, and the memory that repeats it.
type Result struct {
	Output
	Memory Memory
}

// Chart is a chart with its values and all else that it reads.
type Chart struct {
	// Render executes the templates, marked by [Mark], with further functions.
	Render func(template.FuncMap) (Output, error)
	// Drawn hears of each value before a template does, so that errors can hide it.
	Drawn func(...string)

	// unshared holds the files that draw differently each time they are included.
	unshared map[string]bool
}

// Replay renders with the draws of memory, in the order of the calls.
func (c *Chart) Replay(memory Memory) (Result, error) {
	p, err := c.run(&dealer{offered: byKey(memory.Draws)})
	if err != nil {
		return Result{}, err
	}
	memory.Draws = p.draws
	p.Objects, _ = applyPins(p.Objects, memory)
	return Result{Output: p.Output, Memory: memory}, nil
}

// Secrets returns the drawn values that no output may show. A value that names
// an object is no secret, and hiding it would garble every report.
func (r Result) Secrets() []string {
	var values []string
	for _, d := range r.Memory.Draws {
		value := d.Parts[len(d.Parts)-1]
		names := func(obj object.Object) bool { return strings.Contains(obj.GetName(), strings.ToLower(value)) }
		if d.Func != now && len(value) >= distinctLength && !slices.ContainsFunc(r.Objects, names) {
			values = append(values, value)
		}
	}
	return values
}

func byKey(draws []Draw) map[string]Draw {
	keyed := map[string]Draw{}
	for _, d := range draws {
		if d.Key != "" {
			keyed[d.Key] = d
		}
	}
	return keyed
}

// Digest returns a short hash of a value that JSON can hold.
func Digest(value any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(value)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// Valid reports whether each draw has as many parts as its function gives.
func (m Memory) Valid() bool {
	return !slices.ContainsFunc(m.Draws, func(d Draw) bool {
		if strings.HasPrefix(d.Func, "gen") && d.Func != "genPrivateKey" {
			return len(d.Parts) != 2
		}
		return len(d.Parts) != 1
	})
}
