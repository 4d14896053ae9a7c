package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// world is a model of two instances that compete for a few ConfigMaps.
type world struct {
	t      *testing.T
	e      *rig.Env
	random *rand.Rand

	values holding
	owners map[string]string
	// inputs are each instance's revisions, and listed what its record holds.
	inputs map[string][]holding
	listed map[string]holding
}

func TestRandomHistoryMatchesTheModel(t *testing.T) {
	t.Parallel()
	t.Run("competing instances", func(t *testing.T) {
		random := rand.New(rand.NewPCG(*seedFlag, 0))
		w := &world{
			t: t, e: setup(t), random: random,
			values: holding{}, owners: map[string]string{}, inputs: map[string][]holding{}, listed: map[string]holding{},
		}
		var steps []func()
		for _, action := range []func(string){w.apply, w.apply, w.move, w.move, w.rollBack, w.rollBack, w.editByHand, w.deleteByHand, w.remove} {
			steps = append(steps, func() { action(oneOf(random, []string{"left", "right"})) })
		}
		playRounds(t, random, 5, steps, w.check)
	})
	t.Run("life of an application", func(t *testing.T) {
		random := rand.New(rand.NewPCG(*seedFlag, 1))
		m := newAppModel(t, setup(t), random)
		playRounds(t, random, 1, m.steps(), m.check)
	})
}

// playRounds takes every step once in each round, in a random order, so that
// even a short history has each kind. With -scale there are twelve times the rounds.
func playRounds(t *testing.T, random *rand.Rand, rounds int, steps []func(), check func()) {
	t.Helper()
	if *scaleFlag {
		rounds *= 12
	}
	for range rounds {
		for _, i := range random.Perm(len(steps)) {
			steps[i]()
			if check(); t.Failed() {
				t.Fatalf("the history of -seed %d ends here", *seedFlag)
			}
		}
	}
}

func oneOf[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

func (w *world) name() string { return oneOf(w.random, []string{"a", "b", "c", "d", "e", "f"}) }

func (w *world) input() holding {
	input := holding{}
	for range 1 + w.random.IntN(3) {
		input[w.name()] = fmt.Sprint(w.random.IntN(3))
	}
	return input
}

func (w *world) apply(instance string) {
	input := w.input()
	w.t.Log("apply", instance, input)
	applyText(w.e, instance, input.yaml()).Exits(w.deploy(instance, input, false))
}

func (w *world) move(instance string) {
	input := w.input()
	w.t.Log("move to", instance, input)
	applyText(w.e, instance, input.yaml(), "--overwrite-ownership").Exits(w.deploy(instance, input, true))
}

func (w *world) rollBack(instance string) {
	inputs := w.inputs[instance]
	if len(inputs) < 2 {
		w.e.Berth("rollback", instance).Exits(1)
		return
	}
	number := len(inputs) - w.random.IntN(min(len(inputs), 10))
	w.t.Log("roll back", instance, "to", number)
	w.e.Berth("rollback", instance, fmt.Sprint(number)).Exits(w.deploy(instance, inputs[number-1], false))
}

// deploy changes the model as a run should change the cluster, and returns its exit code.
func (w *world) deploy(instance string, input holding, adopt bool) int {
	if !adopt && slices.ContainsFunc(input.names(), func(name string) bool { return w.owners[name] != "" && w.owners[name] != instance }) {
		return 1
	}
	if !maps.Equal(input, w.listed[instance]) || !maps.Equal(input, w.holdingOf(instance)) {
		w.inputs[instance] = append(w.inputs[instance], input)
	}
	w.clear(instance)
	for name, value := range input {
		w.values[name], w.owners[name] = value, instance
	}
	w.listed[instance] = input
	return 0
}

func (w *world) remove(instance string) {
	w.t.Log("delete", instance)
	code := 0
	if w.listed[instance] == nil {
		code = 1
	}
	w.e.Berth("delete", instance).Exits(code)
	w.clear(instance)
	w.inputs[instance], w.listed[instance] = nil, nil
}

func (w *world) editByHand(string) {
	if name := w.name(); w.owners[name] != "" {
		w.t.Log("edit", name)
		w.e.Patch("kubectl-edit", "configmap/"+name, `{data: {value: edited}}`)
		w.values[name] = "edited"
	}
}

func (w *world) deleteByHand(string) {
	if name := w.name(); w.owners[name] != "" {
		w.t.Log("delete by hand", name)
		w.e.Delete("configmap/" + name)
		delete(w.owners, name)
	}
}

func (w *world) clear(instance string) {
	maps.DeleteFunc(w.owners, func(_, owner string) bool { return owner == instance })
}

func (w *world) holdingOf(instance string) holding {
	held := holding{}
	for name, owner := range w.owners {
		if owner == instance {
			held[name] = w.values[name]
		}
	}
	return held
}

func (w *world) check() {
	for _, instance := range []string{"left", "right"} {
		expectEqual(w.t, "live in "+instance, liveHolding(w.t, w.e, instance), w.holdingOf(instance))
		expectEqual(w.t, "recorded in "+instance, recordedNames(w.t, w.e, instance), w.listed[instance].names())
		loose, astray := spareParts(w.t, w.e, instance)
		expectEqual(w.t, "spare parts of "+instance, append(loose, astray...), nil)
		if record := recordOf(w.t, w.e, instance); record.Exists() {
			expectEqual(w.t, "revision of "+instance, record.Latest().Number, len(w.inputs[instance]))
			expectEqual(w.t, "lock of "+instance, record.Lock, nil)
		}
	}
}
