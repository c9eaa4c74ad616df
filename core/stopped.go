package core

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/gofrs/flock"

	"mcpproxy/core/admin"
	apiserver "mcpproxy/core/api/server"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/config"
	"mcpproxy/core/redact"
)

// Stopped answers the REST routes from the files of a core that is not running.
// It starts no server and opens no port.
type Stopped struct {
	parts  *parts
	lock   *flock.Flock
	server *http.Server
	pipes  pipeListener
	cancel context.CancelFunc
}

// OpenStopped opens the files in dir. It returns ErrRunning when a core serves them.
// With readOnly it makes and changes no file, whatever state they are in, and refuses every change.
func OpenStopped(ctx context.Context, dir datadir.Dir, configPath string, readOnly bool) (*Stopped, error) {
	take := lockFiles
	if readOnly {
		take = lockToRead
	}
	lock, err := take(ctx, dir)
	if err != nil {
		return nil, err
	}
	p := &parts{Core: apiserver.Core{Dir: dir, ReadOnly: readOnly}, configPath: configPath}
	p.startup, p.startupFault = config.LoadStartup(configPath)
	p.startupFault = cmp.Or(p.startupFault, admin.CheckConfigKept(dir, configPath))
	if err := p.open(nil, redact.New()); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// Before the first start there is no config, and nothing wrong with that.
	if !config.IsMissing(configPath) {
		p.Admin.Preview()
	}
	s := &Stopped{parts: p, lock: lock, pipes: pipeListener{make(chan net.Conn), make(chan struct{})}}
	ctx, s.cancel = context.WithCancel(ctx)
	p.Shutdown = s.cancel
	s.server = newHTTPServer(apiserver.LocalContext(ctx), apiserver.New(p.Core))
	go func() { _ = s.server.Serve(s.pipes) }()
	return s, nil
}

// Dial is an api.Dialer.
func (s *Stopped) Dial(context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case s.pipes.dialed <- theirs:
		return ours, nil
	case <-s.pipes.closed:
		return nil, net.ErrClosed
	}
}

func (s *Stopped) Close() error {
	s.cancel()
	shutDown(time.Second, s.server)
	return errors.Join(s.parts.close(), s.lock.Close())
}

type pipeListener struct {
	dialed chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.dialed:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
