package main

import "strconv"

// The other live channels' payloads, with the fields that the benchmark fills. A map is a short list
// of pairs, which is cheaper to make.
type (
	edgeObservation struct {
		OriginKind, OriginRef, ResourceKind, ResourceRef, Mode, Source, Confidence string
		ObservedAt                                                                 int64
	}
	findingReport struct {
		Kind, Severity, SubjectKind, SubjectRef, Title string
		OccurredAt                                     int64
		OWASPLLM                                       []string
	}
	metricSample struct {
		Name                          string
		Value                         int64
		Additive                      bool
		Unit, SubjectKind, SubjectRef string
		OccurredAt                    int64
		Dimensions                    [][2]string
	}
	observedText    struct{ Surface, Text, AgentRef string }
	approvalRequest struct {
		ApprovalID, Action, SubjectKind, RiskTier string
		RequiredApprovals                         int64
	}
	approvalResolution struct{ ApprovalID, Action, Outcome string }
	policyChange       struct {
		PolicyID, Kind, Op string
		Enabled            bool
	}
	workflowSignal struct{ WorkflowRef, RunRef, StepRef, Label string }
)

var liveChannels = [...]string{"cost.sampled", "edge.observed", "finding.reported",
	"metric.sampled", "guardrail.observed", "approval.requested", "approval.resolved",
	"policy.changed", "workflow.signal"}

// MixedEvent is an event on any live channel. Its payload is a pointer to that channel's struct.
type MixedEvent struct {
	Envelope
	Payload any
}

// channelOf gives the same sequence of channels as in Busway's run.
func channelOf(number int64) uint32 {
	mixed := uint64(number+1) * 0x9E3779B97F4A7C15
	mixed = (mixed ^ mixed>>31) * 0xBF58476D1CE4E5B9
	return uint32(mixed>>32) % uint32(len(liveChannels))
}

func areRequiredTexts(texts ...string) bool {
	for _, text := range texts {
		if !isRequiredText(text) {
			return false
		}
	}
	return true
}

func isOneOf(text string, allowed ...string) bool {
	for _, word := range allowed {
		if text == word {
			return true
		}
	}
	return false
}

// mixer makes one publisher's events.
type mixer struct {
	ids         idSequence
	costs       slab[CostSample]
	edges       slab[edgeObservation]
	findings    slab[findingReport]
	metrics     slab[metricSample]
	texts       slab[observedText]
	requests    slab[approvalRequest]
	resolutions slab[approvalResolution]
	policies    slab[policyChange]
	signals     slab[workflowSignal]
}

func (m *mixer) build(e *MixedEvent, number int64) {
	channel := channelOf(number)
	var valid bool
	e.Payload, valid = m.payload(channel, number)
	e.stamp(&m.ids, liveChannels[channel], valid)
}

// payload also reports whether the payload is valid.
func (m *mixer) payload(channel uint32, number int64) (any, bool) {
	text := func() string { return strconv.FormatInt(number, 10) }
	switch channel {
	case 0:
		p := m.costs.next()
		return p, p.build(0, number)
	case 1:
		p := m.edges.next()
		*p = edgeObservation{"agent", text(), "postgres.table", "public.orders", "read", "pg_audit",
			"attributed", sampleTime}
		return p, areRequiredTexts(p.OriginRef, p.ResourceKind, p.ResourceRef, p.Source) &&
			isOneOf(p.OriginKind, "agent", "identity", "session") &&
			isOneOf(p.Mode, "unknown", "read", "write", "readwrite") &&
			isOneOf(p.Confidence, "attributed", "approximate") && p.ObservedAt != 0
	case 2:
		p := m.findings.next()
		*p = findingReport{"guardrail", "high", "agent", text(), "Tool call outside its scope",
			sampleTime, []string{"LLM01:2025"}}
		return p, areRequiredTexts(p.Kind, p.SubjectKind, p.SubjectRef, p.Title, p.OWASPLLM[0]) &&
			isOneOf(p.Severity, "info", "low", "medium", "high", "critical") && p.OccurredAt != 0
	case 3:
		p := m.metrics.next()
		*p = metricSample{"editor.lines", number, true, "lines", "team", "team-12", sampleTime,
			[][2]string{{"change", "added"}}}
		return p, areRequiredTexts(p.Name, p.Unit, p.SubjectRef, p.Dimensions[0][0],
			p.Dimensions[0][1]) && p.OccurredAt != 0 &&
			isOneOf(p.SubjectKind, "developer", "team", "session", "account", "org", "agent")
	case 4:
		p := m.texts.next()
		*p = observedText{"input", `send [redacted] to "ops"`, text()}
		return p, areRequiredTexts(p.Text, p.AgentRef) && len(p.Text) <= 16384 &&
			isOneOf(p.Surface, "input", "output", "tool_args")
	case 5:
		p := m.requests.next()
		*p = approvalRequest{text(), "deploy", "service", "critical", 2}
		return p, areRequiredTexts(p.ApprovalID, p.Action, p.SubjectKind, p.RiskTier)
	case 6:
		p := m.resolutions.next()
		*p = approvalResolution{text(), "deploy", "approved"}
		return p, areRequiredTexts(p.ApprovalID, p.Action, p.Outcome)
	case 7:
		p := m.policies.next()
		*p = policyChange{text(), "abac", "updated", true}
		return p, areRequiredTexts(p.PolicyID, p.Op) && isOneOf(p.Kind, "abac", "approval")
	}
	p := m.signals.next()
	*p = workflowSignal{"flow-1", text(), "step-3", "built"}
	return p, areRequiredTexts(p.WorkflowRef, p.RunRef, p.StepRef, p.Label)
}

// number returns the event number that the payload carries, or -1.
func (e *MixedEvent) number() int64 {
	var text string
	switch p := e.Payload.(type) {
	case *CostSample:
		return p.InputTokens
	case *metricSample:
		return p.Value
	case *edgeObservation:
		text = p.OriginRef
	case *findingReport:
		text = p.SubjectRef
	case *observedText:
		text = p.AgentRef
	case *approvalRequest:
		text = p.ApprovalID
	case *approvalResolution:
		text = p.ApprovalID
	case *policyChange:
		text = p.PolicyID
	case *workflowSignal:
		text = p.RunRef
	}
	if number, err := strconv.Atoi(text); err == nil {
		return int64(number)
	}
	return -1
}
