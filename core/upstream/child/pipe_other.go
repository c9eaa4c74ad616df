//go:build !linux

package child

// WidenOutput does nothing: only Linux can resize a pipe.
func (*Process) WidenOutput() {}
