package handover

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// The layout of the notes. Each text ends at a zero byte, which JSON does not have.
const (
	flagsAt   = 0
	lastIDAt  = 8
	stateAt   = 16
	slotsAt   = 256 << 10
	slotSize  = 128
	slotCount = 4096
	inboxAt   = slotsAt + slotCount*slotSize
	// notesSize leaves the inbox 4 MB. Only the pages that are used take memory.
	notesSize = inboxAt + 4<<20
)

// Flag is one byte of the notes.
type Flag int

const (
	// WritingToClient and WritingToServer are set while a line is on its way that a pipe may take in parts.
	WritingToClient Flag = iota
	WritingToServer
	// Strays says that the server may yet answer a request which the client has been told is lost.
	Strays
)

// Notes is memory that `wrap` shares with the core, so that it outlasts even a core that is killed. The core keeps in it
// all that it has taken from the client and not answered. So no request is left waiting, and none is sent twice.
type Notes struct {
	memory []byte
	unmap  func()

	mu sync.Mutex
	// free has the slots below used that are empty again.
	free []int
	used int
}

// NewNotes returns empty notes, and the file by which they are lent.
func NewNotes() (*Notes, *os.File, error) {
	file, err := newMemory()
	if err != nil {
		return nil, nil, err
	}
	notes, err := OpenNotes(file)
	return notes, file, err
}

func OpenNotes(file *os.File) (*Notes, error) {
	memory, unmap, err := mapMemory(file)
	return &Notes{memory: memory, unmap: unmap}, err
}

// Close must come after every other use.
func (n *Notes) Close() { n.unmap() }

func (n *Notes) Is(flag Flag) bool { return n.memory[flagsAt+flag] != 0 }

func (n *Notes) Set(flag Flag, on bool) {
	if n.memory[flagsAt+flag] = 0; on {
		n.memory[flagsAt+flag] = 1
	}
}

// NewID returns a request id that no core has used with this server. It is a number, since some servers
// take nothing else, far above those that clients count up to and within 32 bits.
func (n *Notes) NewID() json.RawMessage {
	const first = 1_500_000_000
	n.mu.Lock()
	defer n.mu.Unlock()
	next := binary.LittleEndian.Uint64(n.memory[lastIDAt:]) + 1
	binary.LittleEndian.PutUint64(n.memory[lastIDAt:], next)
	return strconv.AppendUint(nil, first+next, 10)
}

func text(room []byte) []byte {
	found, _, _ := bytes.Cut(room, []byte{0})
	return found
}

// State returns what the last core saved for the next, or nothing.
func (n *Notes) State() []byte { return text(n.memory[stateAt:slotsAt]) }

// MostState is how many bytes SaveState keeps.
const MostState = slotsAt - stateAt - 1

func (n *Notes) SaveState(state []byte) {
	n.memory[stateAt+copy(n.memory[stateAt:][:MostState], state)] = 0
}

// Pending is a request that the client waits for.
type Pending struct {
	ID                    json.RawMessage
	IsToolCall, Stateless bool
}

// The first byte of a slot. It is written last, and the id follows it.
const (
	slotInUse = 1 << iota
	slotToolCall
	slotStateless
)

// PendingOf describes a client's request.
func PendingOf(m mcp.Message) Pending {
	return Pending{m.ID, m.Method == mcp.MethodCallTool, mcp.Stateless(rawjson.GetString(m.Params, "_meta", mcp.MetaProtocolVersion))}
}

// Request returns as much of the request as its answer depends on.
func (p Pending) Request() mcp.Message {
	request := mcp.Message{ID: p.ID}
	if p.IsToolCall {
		request.Method = mcp.MethodCallTool
	}
	if p.Stateless {
		request.Params = mcp.EditMeta(nil, rawjson.Member{Name: mcp.MetaProtocolVersion, Value: rawjson.Marshal(mcp.StatelessVersion)})
	}
	return request
}

// Begin notes a request until end is called. One that there is no room for is served all the same.
func (n *Notes) Begin(request Pending) (end func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.free) == 0 && n.used < slotCount {
		n.free, n.used = append(n.free, n.used), n.used+1
	}
	if len(n.free) == 0 || len(request.ID) >= slotSize {
		return func() {}
	}
	i := n.free[len(n.free)-1]
	n.free = n.free[:len(n.free)-1]
	slot, kind := n.slot(i), byte(slotInUse)
	if request.IsToolCall {
		kind |= slotToolCall
	}
	if request.Stateless {
		kind |= slotStateless
	}
	clear(slot[1+copy(slot[1:], request.ID):])
	slot[0] = kind
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		slot[0], n.free = 0, append(n.free, i)
	}
}

func (n *Notes) slot(i int) []byte { return n.memory[slotsAt+i*slotSize:][:slotSize] }

// Recover empties the notes after a core has gone. It returns the requests that were left
// without an answer, and the start of a line that had not arrived whole.
func (n *Notes) Recover() (lost []Pending, unread []byte) {
	// Slots are taken in order, and an id stays in one that is given back.
	for i := 0; i < slotCount && n.slot(i)[1] != 0; i++ {
		if slot := n.slot(i); slot[0] != 0 {
			lost = append(lost, Pending{bytes.Clone(text(slot[1:])), slot[0]&slotToolCall != 0, slot[0]&slotStateless != 0})
			slot[0] = 0
		}
	}
	inbox := text(n.memory[inboxAt:])
	defer clear(inbox)
	for line := range bytes.Lines(bytes.Clone(inbox)) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			return lost, line
		}
		messages, _ := mcp.Split(line)
		for _, message := range messages {
			if m, _ := mcp.ParseFromClient(message); m.IsRequest() && !slices.ContainsFunc(lost, func(p Pending) bool { return bytes.Equal(p.ID, m.ID) }) {
				lost = append(lost, PendingOf(m))
			}
		}
	}
	return lost, nil
}

// Inbox reads the client's pipe straight into the notes, so that each byte is in one or the other whenever the core dies.
// A Read drops the whole lines that earlier ones gave: by then the caller must have noted their requests with Begin.
func (n *Notes) Inbox(client io.Reader) io.Reader {
	return &inbox{client: client, room: n.memory[inboxAt : notesSize-1]}
}

type inbox struct {
	client io.Reader
	room   []byte
	// held bytes are in room, of which the first whole are whole lines.
	held, whole int
}

func (i *inbox) Read(p []byte) (int, error) {
	// A line that fills the room is not kept. Its request is lost only if the core stops before the rest has come.
	if i.held == len(i.room) && i.whole == 0 {
		i.whole = i.held
	}
	if i.whole > 0 {
		rest := copy(i.room, i.room[i.whole:i.held])
		clear(i.room[rest:i.held])
		i.held, i.whole = rest, 0
	}
	fresh := i.room[i.held:min(i.held+len(p), len(i.room))]
	n, err := i.client.Read(fresh)
	if end := bytes.LastIndexByte(fresh[:n], '\n'); end >= 0 {
		i.whole = i.held + end + 1
	}
	i.held += n
	return copy(p, fresh[:n]), err
}
