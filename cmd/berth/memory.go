package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// spareHeap is enough for most runs to end before they need a collection.
	spareHeap = 32 << 20
	// leastHeap is the size that the runtime takes a smaller heap to have.
	leastHeap = 4 << 20
)

// paceCollections lets the heap grow by spareHeap before each collection, or
// double as is Go's default if that is more.
func paceCollections() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(100, int(100*spareHeap/max(live[0].Value.Uint64(), leastHeap))))
	// The cleanup of an object that nothing holds runs after the next collection.
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollections() }, struct{}{})
}
