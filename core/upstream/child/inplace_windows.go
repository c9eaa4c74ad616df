package child

import "os/exec"

// StartInPlace starts a command that ends with this process, however that ends.
func StartInPlace(prepare func(program string, args ...string) *exec.Cmd, command []string) (*exec.Cmd, error) {
	cmd := prepare(command[0], command[1:]...)
	_, err := new(Launcher).startTree(cmd)
	return cmd, err
}
