package child

// Check says why Start would not find a command. It does not run it.
func (l *Launcher) Check(command Command) error {
	_, _, err := l.find(command)
	return err
}
