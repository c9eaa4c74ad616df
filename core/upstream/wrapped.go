package upstream

// A wrapped server is started by its client and is not in the pool, but it has the same kind of log and of errors.

// Log adds a line to the log of a wrapped server.
func (p *Pool) Log(server, source string, line []byte) {
	p.mu.Lock()
	log := p.wrappedLogs[server]
	if log == nil {
		log = newLog(p.options, server)
		p.wrappedLogs[server] = log
	}
	p.mu.Unlock()
	log.write(source, line)
}

// NotSent returns the error of a request that a wrapped server has not seen. It matches ErrNotSent.
func (p *Pool) NotSent(server string, cause error) error { return p.Unanswered(server, unsent{cause}) }

// Unanswered returns the error of a request that a wrapped server may have acted on. It matches ErrOutcomeUnknown.
func (p *Pool) Unanswered(server string, cause error) error {
	return (&Server{name: server, pool: p}).explain(cause)
}
