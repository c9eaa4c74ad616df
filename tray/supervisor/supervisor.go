// Package supervisor runs the core as a child process and restarts it when it crashes.
// A core that something else started is left alone until a person stops it.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/wait"
)

const (
	// maxCrashes in a row make a crash loop, which the supervisor gives up on.
	maxCrashes = 5
	// steadyAfter is the uptime after which earlier crashes are forgotten.
	steadyAfter = time.Minute
	// stopTimeout is how long a core may take over its calls and servers before it is killed.
	stopTimeout = 30 * time.Second
	// defaultDelay is the wait after a first crash. It doubles with each further one.
	defaultDelay = 250 * time.Millisecond
)

type Phase int

const (
	// Idle has no child: the core is stopped, or something else started it.
	Idle Phase = iota
	// Supervising has a child, which may not be ready yet.
	Supervising
	// Stopping waits for a core to finish.
	Stopping
	// Recovering waits to restart a core that crashed.
	Recovering
	// Failed has given up until the next Start.
	Failed
)

// State is a phase, with the cause of Recovering and Failed.
type State struct {
	Phase Phase
	// Error is the core's own last word.
	Error string
	// ExitCode is one of api's, or -1 for a core that was killed or never ran.
	ExitCode int
	// Crashes counts the crashes in a row.
	Crashes int
}

type Options struct {
	// Program is the path of the mcpproxy command.
	Program    string
	ConfigPath string
	Dir        datadir.Dir
	Client     *api.Client
	// Keep chooses the variables that Launch gives the core. Without it, all are kept but the caller's token and folder.
	Keep func(variable string) bool
	// ByPerson makes Launch start a core that the person had stopped.
	ByPerson bool
	// OnChange gets every new state, in order, on the supervisor's goroutine.
	OnChange func(State)
	// Delay replaces the wait after a first crash.
	Delay time.Duration
}

// Supervisor owns at most one core. Its methods queue their work and return at once.
type Supervisor struct {
	options   Options
	requests  chan func()
	closing   chan struct{}
	closeOnce sync.Once
	done      chan struct{}

	// The rest belongs to the goroutine that runs loop.
	child   *child
	retry   <-chan time.Time
	crashes int
	locks   locks
}

// New returns an idle supervisor.
func New(options Options) *Supervisor {
	if options.Delay == 0 {
		options.Delay = defaultDelay
	}
	s := &Supervisor{options: options, requests: make(chan func(), 64), closing: make(chan struct{}), done: make(chan struct{})}
	s.locks = locksOf(options.Dir)
	go s.loop()
	return s
}

// Start starts a core, unless one already serves the data folder.
func (s *Supervisor) Start() {
	s.request(func() {
		s.crashes = 0
		s.start()
	})
}

// Stop stops the core with reason "manual", whoever started it. Until a core runs again, or Close, no client starts one.
func (s *Supervisor) Stop() {
	s.request(func() {
		s.hold(s.locks.stopped)
		s.stop()
	})
}

// Restart replaces the core with one of our own.
func (s *Supervisor) Restart() {
	s.request(func() {
		s.hold(s.locks.starter)
		s.stop()
	})
	s.Start()
}

// CoreAppeared forgets a failure or a Stop once a core that something else started has taken over.
func (s *Supervisor) CoreAppeared() {
	s.request(func() {
		if s.child == nil && s.coreAnswers() {
			s.retry = nil
			s.hold(nil)
			s.options.OnChange(State{Phase: Idle})
		}
	})
}

// UseConfig names the config file of every later start.
func (s *Supervisor) UseConfig(path string) {
	s.request(func() { s.options.ConfigPath = path })
}

// Close stops the core if we started it, and waits for it.
func (s *Supervisor) Close() {
	s.closeOnce.Do(func() { close(s.closing) })
	<-s.done
}

func (s *Supervisor) request(work func()) {
	select {
	case s.requests <- work:
	case <-s.closing:
	}
}

func (s *Supervisor) loop() {
	defer close(s.done)
	defer s.hold(nil)
	for {
		var exited <-chan exit
		if s.child != nil {
			exited = s.child.exited
		}
		select {
		case work := <-s.requests:
			work()
		case exit := <-exited:
			s.afterExit(exit)
		case <-s.retry:
			s.start()
		case <-s.closing:
			if s.child != nil {
				s.child.stop()
			}
			return
		}
	}
}

func (s *Supervisor) start() {
	s.retry = nil
	if s.child != nil {
		return
	}
	s.hold(s.locks.starter)
	if s.coreAnswers() {
		s.hold(nil)
		s.options.OnChange(State{Phase: Idle})
		return
	}
	child, err := startChild(s.options)
	if err != nil {
		s.hold(nil)
		s.options.OnChange(State{Phase: Failed, Error: err.Error(), ExitCode: -1})
		return
	}
	s.child = child
	s.options.OnChange(State{Phase: Supervising})
}

func (s *Supervisor) stop() {
	s.retry = nil
	s.options.OnChange(State{Phase: Stopping})
	if s.child != nil {
		s.child.stop()
		s.child = nil
	} else if err := s.stopForeignCore(); err != nil {
		s.hold(nil)
		s.options.OnChange(State{Phase: Failed, Error: fmt.Sprintf("The core did not stop: %v", err), ExitCode: -1})
		return
	}
	s.options.OnChange(State{Phase: Idle})
}

// stopForeignCore has no process to wait for, so it watches the socket fall silent.
func (s *Supervisor) stopForeignCore() error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := s.options.Client.Shutdown(ctx); err != nil && !errors.Is(err, api.ErrNotRunning) {
		return err
	}
	for s.coreAnswers() {
		if !wait.For(ctx, 50*time.Millisecond) {
			return errors.New("it still answers; end it where it was started")
		}
	}
	return nil
}

func (s *Supervisor) coreAnswers() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return ask(ctx, s.options.Client) == nil
}

// afterExit decides what follows an exit that we did not ask for.
func (s *Supervisor) afterExit(exit exit) {
	s.child = nil
	// A clean exit is a stop that the person asked for elsewhere.
	if exit.code == 0 {
		s.hold(s.locks.stopped)
		s.options.OnChange(State{Phase: Idle})
		return
	}
	// A locked data folder that answers is a core that won a race with ours.
	if exit.code == api.ExitDataLocked && s.coreAnswers() {
		s.hold(nil)
		s.options.OnChange(State{Phase: Idle})
		return
	}
	if exit.uptime >= steadyAfter {
		s.crashes = 0
	}
	s.crashes++
	state := State{Phase: Failed, Error: exit.message, ExitCode: exit.code, Crashes: s.crashes}
	if !exit.needsPerson() && s.crashes < maxCrashes {
		state.Phase = Recovering
		s.retry = time.After(s.options.Delay << (s.crashes - 1))
	} else {
		s.hold(nil)
	}
	s.options.OnChange(state)
}
