package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// spareHeap is enough for most runs to end before they need a collection.
	spareHeap = 32 << 20
	// leastHeap is the size that the runtime takes a smaller heap to have.
	leastHeap = 4 << 20
	// manyObjects is the size of a rollout from which memory matters more than
	// CPU: it spends its time waiting for the server.
	manyObjects = 4000
)

// largeRun belongs to the process, as the collector does.
var largeRun atomic.Bool

// paceCollections lets the heap grow by at least spareHeap before each collection.
// Past that it may double, as is Go's default, or in a large run grow by 40%.
func paceCollections() {
	percent := 100
	if largeRun.Load() {
		percent = 40
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(percent, int(100*spareHeap/max(live[0].Value.Uint64(), leastHeap))))
	// The cleanup of an object that nothing holds runs after the next collection.
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollections() }, struct{}{})
}
