package child

import (
	"os"
	"slices"
	"strings"
)

// inherited lists what a program needs to find its files, its language and the network.
// Anything else, our own keys above all, reaches a server only through its "env".
var inherited = strings.Fields(`
	HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE DISPLAY WAYLAND_DISPLAY XAUTHORITY
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
	APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) USERNAME USERPROFILE HOMEDRIVE HOMEPATH
	SYSTEMDRIVE SYSTEMROOT WINDIR COMSPEC PATHEXT TEMP TMP PROCESSOR_ARCHITECTURE`)

func environment(own map[string]string, searchPath string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !strings.HasPrefix(name, "LC_") && !slices.Contains(inherited, strings.ToUpper(name))
	})
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	// Of repeated names, exec.Cmd keeps the last.
	return append(env, "PATH="+searchPath)
}
