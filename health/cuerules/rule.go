package cuerules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cuelimit"
)

// rule is one check. An empty kind covers the whole group.
type rule struct {
	name      string
	file      string
	kind      schema.GroupKind
	check     cue.Value
	context   *cue.Context
	evaluator *evaluator
}

// question is a field of a check, and what it means for it to be true.
type question struct {
	field  string
	state  health.State
	reason string
}

// questions returns the fields of a check in the order in which they decide.
func questions() []question {
	return []question{
		{"paused", health.Paused, "Paused"},
		{"inProgress", health.Pending, "InProgress"},
		{"failed", health.Failed, "Failed"},
		{"current", health.Ready, "Current"},
	}
}

func (r *rule) Covers(kind schema.GroupKind) bool {
	return kind.Group == r.kind.Group && (r.kind.Kind == "" || kind.Kind == r.kind.Kind)
}

func (r *rule) Judge(obj *unstructured.Unstructured) health.Verdict {
	verdict, err := r.evaluator.run(r.name, func() health.Verdict { return r.evaluate(obj) })
	if err != nil {
		// The evaluation runs on and grows, so the run must not wait any longer.
		return r.verdict(health.Failed, "RuleError", r.file+": "+err.Error())
	}
	return verdict
}

func (r *rule) evaluate(obj *unstructured.Unstructured) health.Verdict {
	check := r.check.FillPath(cue.MakePath(cue.Def("#object")), openSyntax(r.context.Encode(obj.Object)))
	for _, q := range questions() {
		yes, err := holds(field(check, q.field))
		if err != nil {
			// A later status may suit the rule, so this is not final.
			message := fmt.Sprintf("health check %q cannot be evaluated; correct it: %v", r.name, located(r.file, err))
			return r.verdict(health.Pending, "RuleError", message)
		}
		if yes {
			return r.verdict(q.state, q.reason, r.message(check, obj, q.field+" is true"))
		}
	}
	return r.verdict(health.Pending, "NotCurrent", r.message(check, obj, "current is not true yet"))
}

func (r *rule) verdict(state health.State, reason, message string) health.Verdict {
	return health.Verdict{State: state, Reason: reason, Message: strings.Join(strings.Fields(message), " "), Rule: "user/" + r.name}
}

// openSyntax marks every struct of v as open. Inside a definition they would
// be closed, and a field that is not there yet would be an error.
func openSyntax(v cue.Value) ast.Node {
	syntax := v.Syntax(cue.Final())
	ast.Walk(syntax, nil, func(node ast.Node) {
		if fields, ok := node.(*ast.StructLit); ok {
			fields.Elts = append(fields.Elts, &ast.Ellipsis{})
		}
	})
	return syntax
}

// holds takes an expression on a field that is not there yet as false.
func holds(v cue.Value) (bool, error) {
	if !v.Exists() {
		return false, nil
	}
	if err := v.Validate(); err != nil {
		return false, err
	}
	v, _ = v.Default()
	if complete := v.Validate(cue.Concrete(true)) == nil; !complete {
		return false, nil
	}
	return v.Bool()
}

// message prefers the check's own message, then that of the condition it names.
func (r *rule) message(check cue.Value, obj *unstructured.Unstructured, outcome string) string {
	own, _ := field(check, "message").String() // One that cannot be made yet is left out.
	return cmp.Or(own,
		conditionMessage(obj, field(check, "failedConditionType"), "True"),
		conditionMessage(obj, field(check, "conditionType"), ""),
		fmt.Sprintf("health check %q: %s", r.name, outcome))
}

// conditionMessage returns the message of the last condition of a type, if it
// has the given status or none is given.
func conditionMessage(obj *unstructured.Unstructured, conditionType cue.Value, status string) (message string) {
	wanted, err := conditionType.String()
	if err != nil {
		return ""
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	conditions, _ := value.([]any)
	for _, entry := range conditions {
		if c, _ := entry.(map[string]any); c["type"] == wanted && (status == "" || c["status"] == status) {
			message, _ = c["message"].(string)
		}
	}
	return message
}

// timeLimit bounds one evaluation, where a sound rule takes milliseconds. The
// gate cannot leave a verdict half made, so this is also how long a runaway
// rule can hold up a timeout or an interrupt.
const timeLimit = 5 * time.Second

var errRunaway = errors.New("look for a comprehension or a recursion that grows without bound")

// bounded returns the result of evaluate, or an error that is a [cuelimit.ErrLimit]
// if it takes too much time or memory.
func bounded[T any](evaluate func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeLimit, errRunaway)
	defer cancel()
	return cuelimit.Within(ctx, evaluate)
}

// evaluator runs the checks of one set in turn, as they share a CUE context,
// which is not safe for concurrent use.
type evaluator struct {
	mu sync.Mutex
	// broken is why an evaluation was abandoned. It may still be using the
	// context, so none can follow it.
	broken error
}

func (e *evaluator) run(name string, judge func() health.Verdict) (health.Verdict, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.broken != nil {
		return health.Verdict{}, e.broken
	}
	verdict, err := bounded(func() (health.Verdict, error) { return judge(), nil })
	if err != nil {
		e.broken = fmt.Errorf("health check %q: %w", name, err)
	}
	return verdict, e.broken
}
