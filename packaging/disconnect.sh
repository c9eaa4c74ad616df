#!/bin/sh
# Gives AI clients their servers back before MCPProxy is removed, since their entries start it.
# As root it does so for every user who has a data folder, and as that user.
# Usage: disconnect.sh remove [PROGRAM]. For a removal dpkg passes "remove" and rpm 0; all else is an upgrade.
case ${1:-} in remove | 0) ;; *) exit 0 ;; esac
[ -z "${MCPPROXY_KEEP_CLIENTS:-}" ] || exit 0
program=/usr/bin/mcpproxy
# dpkg's second argument is not a path.
case ${2:-} in /*) program=$2 ;; esac
[ -x "$program" ] || exit 0

# disconnect USER HOME [COMMAND...] runs the program through COMMAND. A failure must not stop the removal.
disconnect() {
	user=$1 home=$2
	shift 2
	[ -d "$home/.mcpproxy" ] || return 0
	(cd / && "$@" "$program" disconnect --all --uninstalling --yes </dev/null >/dev/null) ||
		echo "A client of $user may still start $program. Edit its file, or put back the backup beside it." >&2
}

if [ "$(id -u)" != 0 ]; then
	disconnect "$(id -un)" "$HOME"
elif command -v runuser >/dev/null; then
	# Users of a directory service are often not listed, but the one who asked is known.
	{ getent passwd && getent passwd "${SUDO_USER:-root}"; } | sort -u | while IFS=: read -r name _ _ _ _ folder _; do
		disconnect "$name" "$folder" runuser -u "$name" -- env -i HOME="$folder" PATH=/usr/local/bin:/usr/bin:/bin
	done
elif [ -n "${SUDO_USER:-}" ]; then
	# shellcheck disable=SC2016 # It is that user's variable.
	disconnect "$SUDO_USER" "$(sudo -H -u "$SUDO_USER" sh -c 'echo "$HOME"')" sudo -H -u "$SUDO_USER"
else
	disconnect root "$HOME"
fi
exit 0
