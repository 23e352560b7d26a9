package main

import (
	"fmt"
	"math/rand"
	"time"
	"unicode/utf8"
)

// CostSample has the fields of the catalog's. Those that the benchmark leaves empty sit behind one
// pointer, which keeps the struct cheap to copy.
type CostSample struct {
	ProviderRef, ModelRef                   string
	InputTokens, OutputTokens, CostMicroUSD int64
	OccurredAt                              int64
	Optional                                *[12]string
}

// Event holds its ID inline, so that making one allocates nothing.
type Event struct {
	ID                   [36]byte
	Type, Tenant, Source string
	Time                 int64
	Cost                 CostSample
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

// build fills in event `number` of a publisher, and checks it by the rules that apply to it.
func (e *Event) build(ids *idSequence, publisher, number int64) {
	now := time.Now().UnixNano()
	*e = Event{ID: ids.next(now), Type: "cost.sampled", Tenant: "acme", Source: "gateway", Time: now,
		Cost: CostSample{ProviderRef: "north", ModelRef: "large-4", InputTokens: number,
			OutputTokens: publisher, CostMicroUSD: number * 3, OccurredAt: 1780000000123456789}}
	if !(len(e.Tenant) <= 64 && utf8.ValidString(e.Tenant) && utf8.ValidString(e.Source) &&
		isRequiredText(e.Cost.ProviderRef) && isRequiredText(e.Cost.ModelRef) &&
		e.Cost.OccurredAt != 0) {
		panic("an event is invalid")
	}
}

func isRequiredText(text string) bool { return text != "" && utf8.ValidString(text) }

// checker is what each subscriber does with each event.
type checker struct {
	next        []int64
	seen, wrong int64
}

// newChecker pads the counts, to keep two subscribers' off one cache line.
func newChecker(publishers int) *checker { return &checker{next: make([]int64, publishers+8)} }

func (c *checker) take(e *Event) {
	if e.Cost.InputTokens != c.next[e.Cost.OutputTokens] ||
		e.Cost.CostMicroUSD != e.Cost.InputTokens*3 || e.ID[14] != '7' {
		c.wrong++
	}
	c.next[e.Cost.OutputTokens]++
	c.seen++
}

func (c *checker) requireAll(events int64) {
	if c.seen != events || c.wrong > 0 {
		panic(fmt.Sprintf("%d of %d events arrived, %d of them wrong", c.seen, events, c.wrong))
	}
}
