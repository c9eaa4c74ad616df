package macos

/*
#cgo LDFLAGS: -framework Cocoa
void mcpproxyExtendDelegate(void);
void mcpproxyLeaveDock(void);
*/
import "C"

// Handlers receive the app's Apple events, on the main thread.
type Handlers struct {
	// Open gets a file that was double-clicked, dropped on the app or sent by Open With.
	Open func(path string)
	// Reopen is a launch of the app while it runs, which starts no second process.
	Reopen func()
	// Quit comes from Command-Q and from logging out. The process ends when it returns.
	Quit func()
}

var handlers Handlers

// Handle must be called before the first window is made, which is when GLFW hands its delegate to AppKit.
func Handle(h Handlers) {
	handlers = h
	C.mcpproxyExtendDelegate()
}

// LeaveDock removes the Dock icon that GLFW asks for, in spite of LSUIElement, when launching finishes.
func LeaveDock() { C.mcpproxyLeaveDock() }

//export mcpproxyOpen
func mcpproxyOpen(path *C.char) { handlers.Open(C.GoString(path)) }

//export mcpproxyReopen
func mcpproxyReopen() { handlers.Reopen() }

//export mcpproxyQuit
func mcpproxyQuit() { handlers.Quit() }
