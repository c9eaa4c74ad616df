package origin

import (
	"bytes"
	"fmt"
	"os"
)

// startOf says when a process started. The kernel counts from its own start, so the boot is named too.
func startOf(pid int) (string, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", err
	}
	// starttime is the 22nd field in proc_pid_stat(5). The second is the program's name, which may hold anything.
	const afterName = 22 - 3
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= afterName {
		return "", fmt.Errorf("process %d has no start time", pid)
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%s-%s", fields[afterName], bytes.TrimSpace(boot)), err
}
