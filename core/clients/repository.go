package clients

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// repositoryOf returns the working folder of the Git repository that a folder is in, if any.
func repositoryOf(folder string) string {
	for ; !exists(filepath.Join(folder, ".git")); folder = filepath.Dir(folder) {
		if folder == filepath.Dir(folder) {
			return ""
		}
	}
	return folder
}

// bareDotfiles are the usual places, in the home folder, of a repository that tracks that folder from outside.
var bareDotfiles = []string{".dotfiles", ".dotfiles.git", ".cfg", ".local/share/yadm/repo.git"}

// sharedThrough returns the repository through which others get a file, if any. That is one which tracks it or,
// for a project's file, does not ignore it. Where Git cannot say, the file counts as shared.
func sharedThrough(path string, isProjects bool) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else {
		return ""
	}
	if root := repositoryOf(filepath.Dir(path)); root != "" {
		if isProjects && git(root, "check-ignore", "--quiet", "--", path) != gitYes || git(root, "ls-files", "--error-unmatch", "--", path) != gitNo {
			return root
		}
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	for _, name := range bareDotfiles {
		bare := filepath.Join(home, filepath.FromSlash(name))
		if exists(filepath.Join(bare, "HEAD")) && git(home, "--git-dir", bare, "--work-tree", home, "ls-files", "--error-unmatch", "--", path) == gitYes {
			return bare
		}
	}
	return ""
}

// Git's exit codes.
const (
	gitYes = iota
	gitNo
	gitFailed
)

// git asks a question in a folder. The repository may be a stranger's, so the one program that its settings
// could have these commands run is turned off.
func git(folder string, args ...string) int {
	command := exec.Command("git", append([]string{"-C", folder, "-c", "core.fsmonitor=false"}, args...)...)
	hideConsole(command)
	err := command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return gitFailed
	}
	return gitYes
}
