// Package socket is a local connection that only the current user can open:
// a Unix socket with mode 0600, or on Windows a named pipe. A socket's name is a file path.
// It also tells which network addresses stay on this machine.
package socket
