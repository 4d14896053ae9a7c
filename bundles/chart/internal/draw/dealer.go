package draw

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	enterFunc = "berthEnter"
	leaveFunc = "berthLeave"
)

// Mark returns the text of a template file with actions around it that tell
// which file is being executed. They print nothing and move no line.
func Mark(name string, text []byte) []byte {
	leave := "{{" + leaveFunc + "}}"
	if bytes.HasSuffix(text, []byte("{")) {
		leave = " {{- " + leaveFunc + "}}"
	}
	return fmt.Appendf(nil, "{{%s %q .}}%s%s", enterFunc, name, text, leave)
}

// dealer answers the calls of random functions in one execution of the templates.
type dealer struct {
	// offered holds the values to hand out, by key. Other calls draw anew.
	offered map[string]Draw
	// frozen hands out offered values whatever the arguments are.
	frozen bool
	// replaced holds the keys of draws that objects show, but that Helm's
	// objects had no usable value for.
	replaced map[string]bool

	chart  *Chart
	frames []*frame
	// calls holds the functions that each file called when it was first executed.
	calls map[string][]string
	draws []Draw
	index map[string]int
	// again is set when the execution has shown that it must be repeated.
	again bool
}

// frame is one execution of a template file.
type frame struct {
	file   string
	dot    any
	calls  []string
	counts map[string]int
}

// pass is a finished execution.
type pass struct {
	Output
	draws []Draw
}

func (c *Chart) run(d *dealer) (pass, error) {
	if c.unshared == nil {
		c.unshared = map[string]bool{}
	}
	d.chart, d.offered = c, maps.Clone(d.offered)
	for {
		d.frames, d.draws, d.again = nil, nil, false
		d.calls, d.index = map[string][]string{}, map[string]int{}
		output, err := c.Render(d.funcs())
		if !d.again {
			return pass{Output: output, draws: d.draws}, err
		}
	}
}

// enter starts a file. One that another file includes with the chart's own
// context, as for a checksum, gets the draws that it gets by itself, so that
// the checksum is that of the real object.
func (d *dealer) enter(file string, dot any) string {
	if len(d.frames) > 0 && (d.chart.unshared[file] || !sameMap(dot, d.frames[0].dot)) {
		d.frames = append(d.frames, d.top())
	} else {
		d.frames = append(d.frames, &frame{file: file, dot: dot, counts: map[string]int{}})
	}
	return ""
}

func (d *dealer) leave() string {
	left := d.top()
	d.frames = d.frames[:len(d.frames)-1]
	if slices.Contains(d.frames, left) {
		return ""
	}
	if first, seen := d.calls[left.file]; !seen {
		d.calls[left.file] = left.calls
	} else if !slices.Equal(first, left.calls) {
		d.unshare(left.file)
	}
	return ""
}

// unshare stops a file's executions from sharing draws. Their calls do not
// correspond, so sharing would put one value into two different fields.
func (d *dealer) unshare(file string) {
	if !d.chart.unshared[file] && !d.frozen {
		d.chart.unshared[file], d.again = true, true
	}
}

func (d *dealer) top() *frame {
	if len(d.frames) == 0 {
		// A chart can replace a marked file by a definition of the same name.
		d.frames = []*frame{{counts: map[string]int{}}}
	}
	return d.frames[len(d.frames)-1]
}

func sameMap(a, b any) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	return x.Kind() == reflect.Map && y.Kind() == reflect.Map && x.UnsafePointer() == y.UnsafePointer()
}

func (d *dealer) call(name string, original reflect.Value, in []reflect.Value) []reflect.Value {
	args := make([]any, len(in))
	for i, arg := range in {
		args[i] = arg.Interface()
	}
	at := d.top()
	wanted := Draw{Key: fmt.Sprintf("%s %s %d", at.file, name, at.counts[name]), Func: name}
	if !isText(name) {
		wanted.Args = Digest(args)
	}
	at.counts[name]++
	at.calls = append(at.calls, name+Digest(args))

	if i, made := d.index[wanted.Key]; made {
		return results(original.Type(), d.draws[i].Parts)
	}
	signer := d.signer(name, in)
	if offer, ok := d.offered[wanted.Key]; ok && d.accepts(offer, wanted, args, signer) {
		wanted.Parts, wanted.Places, wanted.KeyLost = offer.Parts, offer.Places, offer.KeyLost
	} else if signer != nil && signer.KeyLost {
		// Nothing can be signed without the key, so the authority is made anew.
		d.discard(signer.Key)
		panic("the key of the certificate authority is lost")
	} else {
		out := original.Call(in)
		if len(out) > 1 && !out[1].IsNil() {
			return out
		}
		wanted.Parts = toParts(out[0])
	}
	if name != now {
		d.chart.Drawn(wanted.Parts...)
	}
	d.index[wanted.Key] = len(d.draws)
	d.draws = append(d.draws, wanted)
	return results(original.Type(), wanted.Parts)
}

func (d *dealer) discard(key string) {
	delete(d.offered, key)
	if d.replaced != nil {
		d.replaced[key] = true
	}
	d.again = true
}

// signer returns the draw that made the authority among a call's arguments.
func (d *dealer) signer(name string, in []reflect.Value) *Draw {
	if !strings.HasPrefix(name, "genSignedCert") {
		return nil
	}
	return d.drawOf(toParts(in[4])[0])
}

func (d *dealer) drawOf(value string) *Draw {
	if i := slices.IndexFunc(d.draws, func(made Draw) bool { return made.Parts[0] == value }); i >= 0 {
		return &d.draws[i]
	}
	return nil
}

func (d *dealer) accepts(offer, wanted Draw, args []any, signer *Draw) bool {
	switch {
	case d.frozen:
		return true
	case offer.recovered:
		return (signer == nil || !d.replaced[signer.Key]) && d.fits(offer, args)
	default:
		return offer.Args == wanted.Args
	}
}
