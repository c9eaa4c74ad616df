package child

// Offer writes as much of data to Stdin as it takes without waiting. On Windows any write may wait.
func (*Process) Offer([]byte) (written int, err error) { return 0, nil }
