package bulk

import (
	"bytes"
	"runtime"
	"testing"
	"time"
)

func TestABufferKeepsItsPlaceUntilItIsGarbageOrOld(t *testing.T) {
	Limit()
	var held [len(places)][]byte
	for i := range held {
		held[i] = Grow(Grow([]byte("start"), Threshold+1), 2*Threshold)
	}
	if runtime.GC(); freePlace() != nil || string(held[0]) != "start" {
		t.Fatal("a buffer lost its place or its bytes by growing")
	}
	Grow(nil, Threshold)
	held[1] = nil
	if held[1] = Grow(nil, Threshold+1); places[1].buffer.Value() != &held[1][:1][0] {
		t.Error("the next reader did not get the place of the buffer that was dropped")
	}
	if places[2].taken = time.Now().Add(-2 * lease); freePlace() != &places[2] {
		t.Error("an old buffer still has its place")
	}
	runtime.KeepAlive(&held)
}

func TestReadAllStopsOneBytePastItsLimit(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789"), 1000)
	for _, length := range []int64{-1, 10, int64(len(text))} {
		for limit, want := range map[int]int{100: 101, len(text): len(text), 1 << 20: len(text)} {
			if got, err := ReadAll(bytes.NewReader(text), length, limit); err != nil || !bytes.Equal(got, text[:want]) {
				t.Errorf("length %d, limit %d: got %d bytes, %v", length, limit, len(got), err)
			}
		}
	}
}
