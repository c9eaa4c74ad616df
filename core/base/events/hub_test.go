package events

import "testing"

func TestAStalledReaderKeepsABoundedQueueAndHearsOfEveryName(t *testing.T) {
	var hub Hub
	reader := hub.Subscribe()
	for i := range 10 * backlog {
		hub.Publish(CallStarted, i)
	}
	hub.Publish(ApprovalsChanged, nil)

	<-reader.Ready()
	got := reader.Take()
	if len(got) != backlog+1 || got[0].Payload != 0 || got[backlog].Name != ApprovalsChanged {
		t.Errorf("got %d events, from %v to %v", len(got), got[0], got[len(got)-1])
	}
}

func TestIgnoredEventsAndClosedReadersAreNotWanted(t *testing.T) {
	var hub Hub
	reader := hub.Subscribe(CallStarted)
	hub.Publish(CallStarted, nil)
	if hub.Wants(CallStarted) || !hub.Wants(ConfigSaved) || len(reader.Take()) > 0 {
		t.Error("the ignored name was not the only one left out")
	}
	reader.Close()
	if hub.Wants(ConfigSaved) {
		t.Error("a closed reader still listens")
	}
}
