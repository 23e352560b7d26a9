// The baselines that are written in Go. A run prints its events a second.
package main

import (
	"flag"
	"fmt"
	"runtime/debug"
	"time"
)

type load struct {
	// For each publisher.
	events                  int64
	publishers, subscribers int
	mixed                   bool
	server                  string
}

func (l load) total() int64 { return l.events * int64(l.publishers) }

func timed(l load, run func()) {
	start := time.Now()
	run()
	fmt.Println(float64(l.total()) / time.Since(start).Seconds())
}

func main() {
	var l load
	run := flag.String("run", "value", "channels by value or by pointer, json, or nats")
	flag.BoolVar(&l.mixed, "mixed", false, "the nine live channels at random")
	flag.StringVar(&l.server, "server", "", "for nats")
	flag.Int64Var(&l.events, "events", 1000000, "for each publisher")
	flag.IntVar(&l.publishers, "publishers", 1, "")
	flag.IntVar(&l.subscribers, "subscribers", 1, "")
	flag.Parse()
	debug.SetGCPercent(400)
	runs := map[string]func(load){"value": byValue, "pointer": byPointer, "json": throughJSON, "nats": throughNats}
	if l.mixed {
		runs["value"], runs["pointer"] = mixedByValue, mixedByPointer
	}
	runs[*run](l)
}
