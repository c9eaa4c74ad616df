package kit

import (
	"testing"
	"time"
)

func TestWorkEndsANapAndKeepsTheNextAway(t *testing.T) {
	mainThread.Lock()
	mainThread.lastBusy = time.Time{}
	mainThread.Unlock()
	woken, worked := make(chan struct{}), make(chan struct{})
	nap(func(time.Duration) {
		go Do(func() { close(worked) })
		<-woken
	}, func() { close(woken) })
	<-worked

	mainThread.Lock()
	defer mainThread.Unlock()
	if mainThread.lastBusy.IsZero() || mainThread.wake != nil {
		t.Errorf("after the work, last busy is %v and napping is %v", mainThread.lastBusy, mainThread.wake != nil)
	}
}
