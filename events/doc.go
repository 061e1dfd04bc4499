// Package events is Bunraku's contract on the bus: its subjects, its event
// types and their payloads, and a small client.
//
// Every message is a CloudEvent 1.0 in structured JSON, so a program in any
// language can do with a stock NATS client what [Client] does: watch runs as
// they happen ([Client.Subscribe]), ask for one ([Client.RequestRun]), and
// process every report ([Client.ConsumeReports]).
//
// Events travel in two ways. Progress is what an agent sends live during a run; it is best effort, and is kept for minutes.
// The record is the stream in which the server keeps events and reports for the retention period.
// A job is one request for runs, on any number of nodes.
//
// Within a version of an event type, fields are only added. A reader must
// ignore fields and event types that it does not know, and expect new values of
// a [Status], an [Outcome], a [ChangeStatus], a level or a rule. Text in an event
// may come from a managed node: escape it before showing it anywhere.
package events
