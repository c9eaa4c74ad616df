package enforce

import (
	"encoding/json"
	"errors"
	"slices"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// change is a change to one of the files that is still to get its row.
type change struct {
	activity.ConfigChange
	refusal error
}

// loadAs is load after an edit that an actor has made. The rows come last, so that nothing waits for them to be in force.
func (f *Files) loadAs(actor call.Actor, previous *InForce) {
	f.load(previous)
	for _, c := range f.changes {
		recorder.LogFailure(f.recorder.Event(actor, activity.TypeConfigChange, "", c.ConfigChange, c.refusal))
	}
	f.changes = nil
}

var fileEditor = call.Actor{Source: call.SourceFile}

// notePolicy compares with the last policy that was in force, so a start is no change unless the file has changed since the stop.
func (f *Files) notePolicy(before, after *policy.Policy, isStart bool) {
	if before.Version() == after.Version() {
		return
	}
	was, is, action := ruleIDs(before), ruleIDs(after), activity.PolicyChanged
	if isStart && before == policy.None {
		action = activity.PolicyLoaded
	}
	f.changes = append(f.changes, change{ConfigChange: activity.ConfigChange{
		Action: action, AffectedEntity: activity.PolicyEntity,
		ChangedFields:  slices.Concat(lacking(is, was), lacking(was, is)),
		PreviousValues: values(before.Version(), map[string]int{"rules": len(was)}), NewValues: values(after.Version(), map[string]int{"rules": len(is)}),
	}})
}

func (f *Files) noteRevocations(before, after *policy.Revocations) {
	if before.Version() != after.Version() {
		f.changes = append(f.changes, change{ConfigChange: activity.ConfigChange{
			Action: activity.RevocationsChanged, AffectedEntity: activity.PolicyEntity,
			PreviousValues: values(before.Version(), revocationCounts(before)), NewValues: values(after.Version(), revocationCounts(after)),
		}})
	}
}

// noteGeneration is for a signed generation that has not been in force before.
func (f *Files) noteGeneration(control *journal.Control) {
	now := values(control.Version, control.Counts)
	now["generation"] = rawjson.Marshal(control.Generation)
	f.changes = append(f.changes, change{ConfigChange: activity.ConfigChange{Action: activity.PolicyChanged, AffectedEntity: activity.PolicyEntity, NewValues: now}})
}

func (f *Files) noteRefusal(kind journal.Kind, reason string) {
	refused := activity.ConfigChange{Action: activity.PolicyChanged, AffectedEntity: activity.PolicyEntity}
	if kind == journal.KindRevocationRejected {
		refused.Action = activity.RevocationsChanged
	}
	f.changes = append(f.changes, change{refused, errors.New(reason)})
}

func values(version string, counts map[string]int) map[string]json.RawMessage {
	all := map[string]json.RawMessage{"version": rawjson.Marshal(version)}
	for name, count := range counts {
		all[name] = rawjson.Marshal(count)
	}
	return all
}

func ruleIDs(p *policy.Policy) (ids []string) {
	for _, entry := range p.Entries() {
		ids = append(ids, entry.ID)
	}
	return ids
}

// lacking returns the first few of some ids that are not among the others.
func lacking(some, others []string) (ids []string) {
	const most = 20
	for _, id := range some {
		if len(ids) < most && !slices.Contains(others, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
