package child

import (
	"os"

	"golang.org/x/sys/unix"
)

func children(parent int) (pids []int) {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	for i := range processes {
		if int(processes[i].Eproc.Ppid) == parent {
			pids = append(pids, int(processes[i].Proc.P_pid))
		}
	}
	return pids
}
