package child

import (
	"path/filepath"

	"golang.org/x/sys/windows/registry"
)

// loginFolders reads the PATH that a new terminal would get, which has what was installed since we
// were started, and adds the folders that installers like.
func loginFolders() []string {
	folders, _ := registry.ExpandString(storedPath(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Control\Session Manager\Environment`) +
		storedPath(registry.CURRENT_USER, "Environment") + `%ProgramFiles%\nodejs;%APPDATA%\npm;%USERPROFILE%\.local\bin`)
	return filepath.SplitList(folders)
}

func storedPath(root registry.Key, name string) string {
	key, err := registry.OpenKey(root, name, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	value, _, err := key.GetStringValue("Path")
	if err != nil {
		return ""
	}
	return value + ";"
}
