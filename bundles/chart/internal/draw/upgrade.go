package draw

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxRetired bounds the draws that are remembered although the chart no longer
// makes them. A component that is switched off leaves its PVC, and needs the
// old password when it is switched on again.
const maxRetired = 100

// Upgrade renders input that may have changed. Each draw gets the value that
// memory has for the same places.
func (c *Chart) Upgrade(memory Memory, at time.Time) (Result, error) {
	old := slices.DeleteFunc(slices.Clone(memory.Draws), func(d Draw) bool { return d.namesJob() || d.expiring(at) != nil })
	s, err := c.survey(byKey(old))
	if err != nil {
		return Result{}, err
	}
	offered, retired := reassign(s.draws, old)
	p, err := c.finish(s, &dealer{offered: offered})
	if err != nil {
		return Result{}, err
	}
	next := Memory{Draws: p.draws, Pins: memory.Pins, Unnamed: s.unnamed}
	p.Objects, next.Pins = applyPins(c.withRandomFields(p, memory.Draws, s.unnamed), next)
	next.Draws = append(next.Draws, retired[:min(len(retired), maxRetired)]...)
	return Result{Output: p.Output, Memory: next}, nil
}

// WithUndone adds, as retired, the draws of a revision that was rolled back: the
// rollback switched its new components off, and left their PVCs. A draw that had
// replaced one of m's is left out, so that the values in use stay.
func (m Memory) WithUndone(undone Memory) Memory {
	taken := indexPlaces(m.Draws)
	draws := slices.Clone(m.Draws)
	for _, d := range undone.Draws {
		replaced := slices.ContainsFunc(d.Places, func(place string) bool {
			return slices.ContainsFunc(taken[place], func(i int) bool { return !undone.holds(m.Draws[i]) })
		})
		d.Key, d.Places = "", slices.DeleteFunc(slices.Clone(d.Places), func(place string) bool { return len(taken[place]) > 0 })
		if !replaced && !m.holds(d) && len(d.Places) > 0 {
			draws = append(draws, d)
		}
	}
	m.Draws = draws
	return m
}

func (m Memory) holds(d Draw) bool {
	return slices.ContainsFunc(m.Draws, func(other Draw) bool { return slices.Equal(other.Parts, d.Parts) })
}

// finish renders with the dealer's values in place of the survey's.
func (c *Chart) finish(s *survey, d *dealer) (pass, error) {
	p := s.pass
	surveyed := byKey(s.draws)
	var err error
	if !maps.EqualFunc(surveyed, d.offered, func(a, b Draw) bool { return slices.Equal(a.Parts, b.Parts) }) {
		p, err = c.run(d)
	}
	for err == nil && discardShownStandIn(p, d) {
		p, err = c.run(d)
	}
	for i, made := range p.draws {
		if p.draws[i].Places = surveyed[made.Key].Places; len(p.draws[i].Places) == 0 {
			p.draws[i].Places = d.offered[made.Key].Places
		}
	}
	return p, err
}

// discardShownStandIn gives up a certificate whose lost key the chart now prints.
func discardShownStandIn(p pass, d *dealer) bool {
	for _, made := range p.draws {
		if !made.KeyLost {
			continue
		}
		wanted := spellings(made.Parts[1])
		for _, f := range fieldsOf(p.Objects, nil) {
			if _, _, shown := f.find(wanted); shown {
				d.discard(made.Key)
				return true
			}
		}
	}
	return false
}

// reassign returns the value that each of draws should have, and the old draws
// that are left over. A draw that it leaves out is made anew.
func reassign(draws, old []Draw) (offered map[string]Draw, retired []Draw) {
	offered = map[string]Draw{}
	claimed := map[int]bool{}
	for _, m := range matches(draws, old) {
		if _, done := offered[draws[m.draw].Key]; !done && !claimed[m.old] {
			offered[draws[m.draw].Key], claimed[m.old] = old[m.old], true
		}
	}
	for _, d := range draws {
		if _, done := offered[d.Key]; done {
			continue
		}
		// The survey had the value from the same call, which is right only if
		// that takes it from no field and to no other.
		switch i := slices.IndexFunc(old, func(o Draw) bool { return o.Key == d.Key && slices.Equal(o.Parts, d.Parts) }); {
		case i < 0:
			offered[d.Key] = d
		case !claimed[i] && (len(d.Places) == 0 || len(old[i].Places) == 0):
			offered[d.Key], claimed[i] = old[i], true
		}
	}
	for i, o := range old {
		if !claimed[i] && len(o.Places) > 0 {
			o.Key = ""
			retired = append(retired, o)
		}
	}
	return offered, retired
}

type match struct{ draw, old, score int }

// matches pairs draws with old ones that share a place, the best pairs first.
func matches(draws, old []Draw) []match {
	newAt, oldAt := indexPlaces(draws), indexPlaces(old)
	var found []match
	for i, d := range draws {
		shared, alone := map[int]int{}, map[int]bool{}
		for _, place := range d.Places {
			for _, j := range oldAt[place] {
				shared[j]++
				alone[j] = alone[j] || len(newAt[place]) == 1 && len(oldAt[place]) == 1
			}
		}
		for j, count := range shared {
			sameCall := old[j].Key == d.Key
			if !interchangeable(d.Func, old[j].Func) || !alone[j] && !sameCall && !slices.Equal(d.Places, old[j].Places) {
				continue
			}
			m := match{draw: i, old: j, score: 2 * count}
			if sameCall {
				m.score++
			}
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Or(b.score-a.score, a.draw-b.draw, a.old-b.old) })
	return found
}

func indexPlaces(draws []Draw) map[string][]int {
	index := map[string][]int{}
	for i, d := range draws {
		for _, place := range d.Places {
			index[place] = append(index[place], i)
		}
	}
	return index
}

// namesJob reports whether d only serves to give a Job a new name. A Job cannot
// be changed, so charts name it at random to have each upgrade run its own.
func (d Draw) namesJob() bool {
	inSecret := func(place string) bool { return strings.HasPrefix(place, "Secret ") }
	return slices.ContainsFunc(d.Places, isJobName) && !slices.ContainsFunc(d.Places, inSecret)
}

func isJobName(place string) bool {
	return strings.HasPrefix(place, "Job ") && strings.HasSuffix(place, " .metadata.name")
}

// Checksums returns the places of the draws that end up in annotations alone.
func (m Memory) Checksums() []string {
	var places []string
	for _, d := range m.Draws {
		if d.Key != "" && !slices.ContainsFunc(d.Places, func(place string) bool { return !isAnnotation(place) }) {
			places = append(places, d.Places...)
		}
	}
	return places
}

// DiffersOnlyInChecksums reports whether other has the same objects, except in
// the places of [Memory.Checksums].
func (r Result) DiffersOnlyInChecksums(other Output) bool {
	a, b := fieldsOf(r.Objects, nil), fieldsOf(other.Objects, nil)
	checksums := r.Memory.Checksums()
	return !slices.ContainsFunc(append(a.differing(b), b.differing(a)...), func(place string) bool { return !slices.Contains(checksums, place) })
}
