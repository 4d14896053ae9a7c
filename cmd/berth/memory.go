package main

import (
	"runtime/debug"

	"berth.dev/berth/object"
)

// manyObjects is the size of input from which memory matters more than CPU: such
// a run spends its time waiting for the server.
const manyObjects = 4000

// collectOftenIfLarge lets the heap of a large run grow by 40% between
// collections, where Go's default lets it double.
func collectOftenIfLarge(instance object.Instance) {
	if len(instance.Objects) >= manyObjects {
		debug.SetGCPercent(40)
	}
}
