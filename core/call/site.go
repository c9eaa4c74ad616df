package call

// Site is a server that runs on this machine. It is asked only by a rule on paths.
type Site interface{ Folders() Folders }

// Folders are the absolute paths from which a server may start a path that is not absolute.
type Folders struct {
	Home string
	// Bases are its working folder, the folders on its command line, and its client's roots.
	Bases []string
}
