package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// minHeapGrowth is enough for most runs to end before they need a collection.
	minHeapGrowth = 32 << 20
	// minHeap is the smallest heap size that the runtime bases a collection on.
	minHeap = 4 << 20
	// manyObjects is the size of a rollout from which memory matters more than
	// CPU: it spends its time waiting for the server.
	manyObjects = 4000
)

// largeRun is global, like the garbage collector that it tunes.
var largeRun atomic.Bool

// tuneGC lets the heap grow by at least minHeapGrowth before each collection.
// Past that it may double, as is Go's default, or in a large run grow by 20%.
func tuneGC() {
	percent := 100
	if largeRun.Load() {
		percent = 20
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(percent, int(100*minHeapGrowth/max(live[0].Value.Uint64(), minHeap))))
	// The cleanup of an object that nothing holds runs after the next collection.
	runtime.AddCleanup(new(*int), func(struct{}) { tuneGC() }, struct{}{})
}
