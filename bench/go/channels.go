package main

import "sync"

// The size of Busway's default queue.
const queueEvents = 16384

// runChannels is a bus with a buffered channel for each subscriber. Its routes never change, so
// publishing takes no lock of its own.
func runChannels[T any](l load, publish func(routes map[string][]chan T, publisher int64),
	consume func(queue chan T, c *checker)) {
	var queues []chan T
	var subscribers, publishers sync.WaitGroup
	for i := 0; i < l.subscribers; i++ {
		queue := make(chan T, queueEvents)
		queues = append(queues, queue)
		subscribers.Add(1)
		go func() {
			defer subscribers.Done()
			c := newChecker(l.publishers)
			consume(queue, c)
			c.requireAll(l.total())
		}()
	}
	routes := map[string][]chan T{"cost.sampled": queues}
	if l.mixed {
		for _, channel := range liveChannels {
			routes[channel] = queues
		}
	}
	timed(l, func() {
		for i := 0; i < l.publishers; i++ {
			publishers.Add(1)
			go func(publisher int64) {
				defer publishers.Done()
				publish(routes, publisher)
			}(int64(i))
		}
		publishers.Wait()
		for _, queue := range queues {
			close(queue)
		}
		subscribers.Wait()
	})
}

func byValue(l load) {
	runChannels(l, func(routes map[string][]chan Event, publisher int64) {
		var ids idSequence
		var event Event
		for i := int64(0); i < l.events; i++ {
			event.build(&ids, publisher, i)
			for _, queue := range routes[event.Type] {
				queue <- event
			}
		}
	}, func(queue chan Event, c *checker) {
		for event := range queue {
			c.take(&event)
		}
	})
}

func byPointer(l load) {
	runChannels(l, func(routes map[string][]chan *Event, publisher int64) {
		var ids idSequence
		var events slab[Event]
		for i := int64(0); i < l.events; i++ {
			event := events.next()
			event.build(&ids, publisher, i)
			for _, queue := range routes[event.Type] {
				queue <- event
			}
		}
	}, func(queue chan *Event, c *checker) {
		for event := range queue {
			c.take(event)
		}
	})
}

func mixedByValue(l load) {
	runChannels(l, func(routes map[string][]chan MixedEvent, _ int64) {
		var maker mixer
		var event MixedEvent
		for i := int64(0); i < l.events; i++ {
			maker.build(&event, i)
			for _, queue := range routes[event.Type] {
				queue <- event
			}
		}
	}, func(queue chan MixedEvent, c *checker) {
		for event := range queue {
			c.takeMixed(&event)
		}
	})
}

func mixedByPointer(l load) {
	runChannels(l, func(routes map[string][]chan *MixedEvent, _ int64) {
		var maker mixer
		var events slab[MixedEvent]
		for i := int64(0); i < l.events; i++ {
			event := events.next()
			maker.build(event, i)
			for _, queue := range routes[event.Type] {
				queue <- event
			}
		}
	}, func(queue chan *MixedEvent, c *checker) {
		for event := range queue {
			c.takeMixed(event)
		}
	})
}
