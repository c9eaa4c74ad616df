package recorder

import (
	"cmp"
	"encoding/json"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/events"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/storage/journal"
)

// Call is a call to a tool. The Recorder copies what it keeps.
type Call struct {
	call.Actor
	RequestID, ParentID       string
	Server, Tool, Environment string
	// Method is the MCP request, when it is not tools/call.
	Method string
	// Variant is the call_tool_* that the call came through, if any. It gets a row of its own.
	Variant   string
	Risk      activity.Operation
	Intent    activity.Intent
	Arguments json.RawMessage
	// Masked says that the caller has taken secrets out of Arguments.
	Masked bool
	// Started is the present moment when left zero.
	Started time.Time
	// Admission's zero Decision allows.
	journal.Admission

	// row is what every row of the call starts from: capped, and free of secrets.
	row                         activity.Record
	clientName, version, method string
	intentSeq, outcomeSeq       uint64
}

// IntentSeq is the call's intent in the journal, after Begin or Refuse.
func (c *Call) IntentSeq() uint64 { return c.intentSeq }

// OutcomeSeq is the call's outcome in the journal, after Finish.
func (c *Call) OutcomeSeq() uint64 { return c.outcomeSeq }

// Outcome is how a call ended.
type Outcome struct {
	Status activity.Status
	// Code labels anything but a plain success or error, as the reply's _meta.code does.
	Code string
	// Result and Error go to the activity log only.
	Result json.RawMessage
	Error  string
	journal.Effects
}

// Begin journals a call's intent, and waits for the disk unless the call only reads.
// After an error the call must not be sent, and needs no further recording.
func (r *Recorder) Begin(c *Call) error {
	r.prepare(c)
	c.Decision.Effect = cmp.Or(c.Decision.Effect, journal.Allow)
	intent := c.event(journal.KindIntent)
	err := r.digestArguments(c, &intent.record)
	if err == nil {
		c.intentSeq, err = r.writeCall(intent)
	}
	if err == nil && c.Risk != activity.OperationRead {
		err = r.sync(c.intentSeq)
	}
	if err != nil {
		r.abandon(c, err)
		return err
	}
	if r.hub.Wants(events.CallStarted) {
		started := c.row
		started.Type, started.Timestamp = activity.TypeToolCall, c.Started.UTC()
		r.hub.Publish(events.CallStarted, started)
	}
	return nil
}

// abandon leaves word of a call that could not be recorded, for when the disk has recovered.
func (r *Recorder) abandon(c *Call, cause error) {
	o := Outcome{Status: activity.StatusRejected, Code: journal.OutcomeAuditUnavailable, Error: "The call was not sent: " + cause.Error()}
	if c.intentSeq != 0 {
		_ = r.Finish(c, o)
	} else {
		_ = r.Refuse(c, o)
	}
}

// Finish records the outcome of a call that Begin let through.
// After an error the outcome is kept, and written when the disk has recovered.
func (r *Recorder) Finish(c *Call, o Outcome) (err error) {
	e := r.conclude(c, o, journal.KindOutcome, activity.TypeToolCall)
	e.record.IntentSeq = c.intentSeq
	c.outcomeSeq, err = r.writeCall(e)
	return err
}

// Refuse records a call that is denied or held, in place of Begin and Finish.
func (r *Recorder) Refuse(c *Call, o Outcome) (err error) {
	r.prepare(c)
	if c.Decision.Effect == "" || c.Decision.Effect == journal.Allow {
		c.Decision = journal.Decision{Effect: journal.Deny, PolicyVersion: c.Decision.PolicyVersion, Reason: o.Code}
		if o.Status == activity.StatusHeld {
			c.Decision.Effect = journal.RequireApproval
		}
	}
	o.Status = cmp.Or(o.Status, activity.StatusBlocked)
	e := r.conclude(c, o, journal.KindIntent, activity.TypePolicyDecision)
	digestErr := r.digestArguments(c, &e.record)
	c.intentSeq, err = r.writeCall(e)
	return cmp.Or(err, digestErr)
}

// Internal records a call to the built-in tool c.Tool. c.Server is its target, if it has one.
func (r *Recorder) Internal(c *Call, o Outcome) error {
	r.prepare(c)
	_, err := r.writeCall(r.conclude(c, o, journal.KindInternalCall, activity.TypeInternalToolCall))
	return err
}

// prepare cuts and redacts what the caller supplied.
func (r *Recorder) prepare(c *Call) {
	if c.Started.IsZero() {
		c.Started = time.Now()
	}
	if c.RequestID == "" {
		c.RequestID = NewRequestID()
	}
	s := r.newScrubber()
	actor := c.Actor
	actor.ClientName = s.name(c.ClientName)
	c.clientName, c.version, c.method = actor.ClientName, s.name(c.ClientVersion), s.name(c.Method)
	c.row = activity.Record{
		Source: c.Source, Client: actor.Client(), SessionID: texts.Cut(c.SessionID, texts.MaxName),
		ServerName: s.name(c.Server), ToolName: s.name(c.Tool), RequestID: c.RequestID, ParentID: c.ParentID,
		Intent: s.intent(c.Intent), RequestBytes: len(c.Arguments),
	}
	c.row.Arguments, c.row.ArgumentsTruncated = s.arguments(c.Arguments)
	c.row.Sensitive = s.found || c.Masked
}

// digestArguments salts with the request id, so that making a call is no way to test a guess at another.
func (r *Recorder) digestArguments(c *Call, intent *journal.Record) (err error) {
	intent.ArgumentsDigest, err = r.Digest([]byte(c.RequestID), c.row.Arguments)
	return err
}

func (c *Call) event(kind journal.Kind) *event {
	e := callEvents.Get().(*event)
	record := &e.record
	*record = journal.Record{
		Kind: kind, RequestID: c.RequestID, ParentID: c.ParentID, SessionID: c.row.SessionID,
		Principal: c.Principal, Via: c.Source, ClientName: c.clientName, Admission: c.Admission,
		Action: journal.Action{
			Tool: c.row.ToolName, Server: c.row.ServerName, Environment: c.Environment, Risk: c.Risk, Variant: c.Variant,
		},
	}
	record.Action.Method = cmp.Or(c.method, mcp.MethodCallTool)
	switch {
	case kind == journal.KindInternalCall:
		record.Action.ResourceType, record.Action.ResourceScope = "built_in_tool", c.row.ToolName
	case record.Action.Method == mcp.MethodCallTool:
		record.Action.ResourceType, record.Action.ResourceScope = "tool", c.row.ServerName+":"+c.row.ToolName
	default:
		record.Action.ResourceType, record.Action.ResourceScope = "server", c.row.ServerName
	}
	record.Model = texts.Cut(c.Model, texts.MaxName)
	return e
}

// conclude builds the record and the rows that end a call.
func (r *Recorder) conclude(c *Call, o Outcome, kind journal.Kind, rowType activity.Type) *event {
	now, s := time.Now(), r.newScrubber()
	e := c.event(kind)
	e.happened, e.rows = true, e.rowRoom[:1]
	e.record.Status, e.record.Outcome, e.record.Effects = o.Status, cmp.Or(o.Code, string(o.Status)), o.Effects
	if rowType != activity.TypePolicyDecision {
		e.record.DurationMs = new(now.Sub(c.Started).Milliseconds())
	}

	row := &e.rows[0]
	*row = c.row
	row.ID, row.Type, row.Timestamp, row.Status = NewRequestID(), rowType, now.UTC(), o.Status
	row.DurationMs, row.ErrorMessage = e.record.DurationMs, s.text(o.Error, maxError)
	row.ResponseBytes = len(o.Result)
	row.Response, row.ResponseTruncated = s.response(o.Result)
	row.Sensitive = row.Sensitive || s.found
	describe(row, &e.record, c.version)

	if c.Variant != "" && rowType != activity.TypeInternalToolCall {
		e.rows = append(e.rows, *row)
		wrapper := &e.rows[1]
		wrapper.ID, wrapper.Type, wrapper.Arguments = NewRequestID(), activity.TypeInternalToolCall, wrapArguments(row)
		wrapper.Response, wrapper.ResponseTruncated = "", false
		describe(wrapper, &e.record, c.version)
	}
	return e
}

// describe fills the parts of a call's row that depend on the row's type.
func describe(row *activity.Record, record *journal.Record, clientVersion string) {
	action := &record.Action
	metadata := activity.Call{
		ToolVariant: action.Variant, Intent: row.Intent, ClientName: record.ClientName, ClientVersion: clientVersion,
		RuleID: record.Decision.RuleID,
	}
	if record.Outcome != string(record.Status) {
		metadata.Code = record.Outcome
	}
	row.ToolName, row.Access = action.Tool, activity.Access{}
	if row.Type == activity.TypeInternalToolCall {
		if record.Kind != journal.KindInternalCall {
			row.ToolName, metadata.TargetTool = action.Variant, action.Tool
		}
		metadata.InternalToolName, metadata.TargetServer = row.ToolName, action.Server
	} else {
		row.Access = activity.Access{Environment: action.Environment, Model: record.Model, Classes: record.Labels}
		if p := record.Principal; p != nil {
			row.Access.Tenant, row.Access.Subject = p.Tenant, p.Subject
		}
	}
	row.Metadata = encodeMetadata(&metadata)
}

// wrapArguments returns the input of the call_tool_* that made the row's call.
func wrapArguments(row *activity.Record) json.RawMessage {
	if row.ArgumentsTruncated {
		return row.Arguments
	}
	input := make([]byte, 0, len(row.ServerName)+len(row.ToolName)+len(row.Arguments)+24)
	input = rawjson.AppendString(append(input, `{"name":`...), row.ServerName+":"+row.ToolName)
	if len(row.Arguments) > 0 {
		input = append(append(input, `,"args":`...), row.Arguments...)
	}
	return append(input, '}')
}
