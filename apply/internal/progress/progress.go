// Package progress passes the events and notes of one instance's operation on.
package progress

import (
	"slices"
	"strings"
	"sync"
	"time"

	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/result"
)

// Reporter is safe for concurrent use.
type Reporter struct {
	owner   ownership.Instance
	onEvent func(result.Event)

	mu    sync.Mutex
	notes []string
	told  map[string]bool
}

// New returns a reporter. onEvent may be nil.
func New(owner ownership.Instance, onEvent func(result.Event)) *Reporter {
	return &Reporter{owner: owner, onEvent: onEvent, told: map[string]bool{}}
}

func (r *Reporter) emit(event result.Event) {
	if r.onEvent != nil {
		event.Time, event.Instance, event.Namespace = time.Now(), r.owner.Name, r.owner.Namespace
		r.onEvent(event)
	}
}

// Phase says that a step begins, for so many objects.
func (r *Reporter) Phase(phase result.Phase, total int) {
	r.emit(result.Event{Phase: phase, Total: total})
}

// Object says that an object's action, state or cause has changed.
func (r *Reporter) Object(row *outcome.Row) {
	if r.onEvent != nil {
		r.emit(result.Event{Object: new(row.Result(time.Now()))})
	}
}

// Say says something as an event only.
func (r *Reporter) Say(text string) { r.emit(result.Event{Note: text}) }

// SayOnce is Say for something that is not to be repeated.
func (r *Reporter) SayOnce(text string) {
	r.mu.Lock()
	known := r.told[text]
	r.told[text] = true
	r.mu.Unlock()
	if !known {
		r.Say(text)
	}
}

// Note says things once, as events and again in the result.
func (r *Reporter) Note(texts ...string) {
	for _, text := range texts {
		r.mu.Lock()
		if !slices.Contains(r.notes, text) {
			r.notes = append(r.notes, text)
		}
		r.mu.Unlock()
		r.SayOnce(text)
	}
}

// Retract keeps the notes with a prefix out of the result.
func (r *Reporter) Retract(prefix string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = slices.DeleteFunc(r.notes, func(note string) bool { return strings.HasPrefix(note, prefix) })
}

// Notes returns the notes for the result.
func (r *Reporter) Notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.notes)
}
