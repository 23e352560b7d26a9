package main

import (
	"fmt"
	"math/rand"
	"time"
	"unicode/utf8"
)

// CostSample has the catalog's fields. Those that the benchmark leaves empty sit behind one
// pointer, which keeps the struct cheap to copy.
type CostSample struct {
	ProviderRef, ModelRef                   string
	InputTokens, OutputTokens, CostMicroUSD int64
	OccurredAt                              int64
	Optional                                *[12]string
}

// Envelope holds its ID inline, so that making one allocates nothing.
type Envelope struct {
	ID                   [36]byte
	Type, Tenant, Source string
	Time                 int64
}

// Event is an event on cost.sampled.
type Event struct {
	Envelope
	Cost CostSample
}

const sampleTime = 1780000000123456789

// slab lets one allocation serve many values.
type slab[T any] []T

func (s *slab[T]) next() *T {
	if len(*s) == 0 {
		*s = make([]T, 128)
	}
	value := &(*s)[0]
	*s = (*s)[1:]
	return value
}

// idSequence makes UUIDv7s as Busway does: random once a millisecond, and then counted up.
type idSequence struct {
	millisecond int64
	text        [36]byte
}

func (s *idSequence) next(nanos int64) [36]byte {
	if millisecond := nanos / 1e6; millisecond != s.millisecond {
		s.millisecond = millisecond
		high := rand.Uint64()
		copy(s.text[:], fmt.Sprintf("%08x-%04x-7%03x-%04x-%012x", millisecond>>16,
			millisecond&0xffff, high&0xfff, 0x8000|high>>50, rand.Uint64()>>17))
		return s.text
	}
	place := len(s.text) - 1
	for ; s.text[place] == 'f'; place-- {
		s.text[place] = '0'
	}
	if s.text[place] == '9' {
		s.text[place] = 'a'
	} else {
		s.text[place]++
	}
	return s.text
}

// stamp fills in the envelope and checks it. It panics unless the payload is valid too.
func (e *Envelope) stamp(ids *idSequence, channel string, payloadIsValid bool) {
	e.Time = time.Now().UnixNano()
	e.ID, e.Type, e.Tenant, e.Source = ids.next(e.Time), channel, "acme", "gateway"
	if !(payloadIsValid && len(e.Tenant) <= 64 && utf8.ValidString(e.Tenant) &&
		utf8.ValidString(e.Source)) {
		panic("an event is invalid")
	}
}

// build fills in sample `number` of a publisher, and reports whether it is valid.
func (c *CostSample) build(publisher, number int64) bool {
	*c = CostSample{ProviderRef: "north", ModelRef: "large-4", InputTokens: number,
		OutputTokens: publisher, CostMicroUSD: number * 3, OccurredAt: sampleTime}
	return isRequiredText(c.ProviderRef) && isRequiredText(c.ModelRef) && c.OccurredAt != 0
}

func (e *Event) build(ids *idSequence, publisher, number int64) {
	e.stamp(ids, "cost.sampled", e.Cost.build(publisher, number))
}

func isRequiredText(text string) bool { return text != "" && utf8.ValidString(text) }

// checker is what each subscriber does with each event.
type checker struct {
	next        []int64
	seen, wrong int64
}

// newChecker pads the counts, so that two subscribers never share a cache line.
func newChecker(publishers int) *checker { return &checker{next: make([]int64, publishers+8)} }

func (c *checker) take(e *Event) {
	if e.Cost.InputTokens != c.next[e.Cost.OutputTokens] ||
		e.Cost.CostMicroUSD != e.Cost.InputTokens*3 || e.ID[14] != '7' {
		c.wrong++
	}
	c.next[e.Cost.OutputTokens]++
	c.seen++
}

func (c *checker) takeMixed(e *MixedEvent) {
	if e.number() != c.seen || e.ID[14] != '7' {
		c.wrong++
	}
	c.seen++
}

func (c *checker) requireAll(events int64) {
	if c.seen != events || c.wrong > 0 {
		panic(fmt.Sprintf("%d of %d events arrived, %d of them wrong", c.seen, events, c.wrong))
	}
}
