package gui

import "os"

// OpenFile brings the window to the front for a file that was double-clicked or dropped.
// The config in use opens the Servers page.
func (w *Window) OpenFile(path string) {
	w.Show(PageServers)
	w.onceRunning(func() {
		if !isSameFile(path, w.status.ConfigPath) {
			w.tell("Another file", path+" is not the config file in use.")
		}
	})
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
