#!/bin/sh
# Runs the installer under Wine: install, upgrade over running programs, uninstall.
# Wine 8 cannot start a Go program, so the installers under test carry testdata/program.c in place of ours.
set -eu
work=$(mktemp -d)
export WINEPREFIX="$work/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=d'
trap 'wineserver --kill || true; wineserver --wait; rm -rf "$work"' EXIT

fail() {
	echo "FAIL: $*" >&2
	exit 1
}
# value KEY [NAME] prints a value under HKCU, or "absent".
value() {
	if [ $# = 1 ]; then set -- "$1" /ve; else set -- "$1" /v "$2"; fi
	key=$1
	shift
	text=$(wine reg query "HKCU\\$key" "$@" 2>/dev/null) || text='REG_SZ absent'
	printf '%s\n' "$text" | tr -d '\r' | sed -n 's/.*REG_\(EXPAND_\)\{0,1\}SZ *//p'
}
expect() { [ "$2" = "$3" ] || fail "$1 is '$2', not '$3'"; }
set_path() { wine reg add 'HKCU\Environment' /v Path /t REG_EXPAND_SZ /d "$1" /f >/dev/null; }
await_run() { timeout 60 sh -c "until grep -qsxF -e '$1' '$WINEPREFIX/drive_c/runs.log'; do sleep 0.1; done" || fail "'$1' was never run"; }
uninstall() {
	wine "$folder/uninstall.exe" /S
	# The uninstaller hands over to a copy of itself, and returns at once.
	timeout 60 sh -c "while [ -e '$folder' ]; do sleep 0.1; done" || fail "uninstalling left $(ls -R "$folder")"
}

for version in 1.0.0 2.0.0; do
	mkdir "$work/$version"
	x86_64-w64-mingw32-gcc -s "-DVERSION=\"$version\"" -o "$work/$version/mcpproxy.exe" packaging/windows/testdata/program.c
	cp "$work/$version/mcpproxy.exe" "$work/$version/mcpproxy-tray.exe"
	makensis -V2 -WX "-DVERSION=$version" "-DPROGRAMS=$work/$version" "-DOUTPUT=$work/$version.exe" packaging/windows/installer.nsi
done

wine wineboot --init 2>/dev/null
user=$(id -un)
profile=$WINEPREFIX/drive_c/users/$user
folder=$profile/AppData/Local/Programs/MCPProxy
shortcut="$profile/AppData/Roaming/Microsoft/Windows/Start Menu/Programs/MCPProxy.lnk"
installed="C:\\users\\$user\\AppData\\Local\\Programs\\MCPProxy"
run='Software\Microsoft\Windows\CurrentVersion\Run'
entry='Software\Microsoft\Windows\CurrentVersion\Uninstall\MCPProxy'
path='%USERPROFILE%\bin;C:\My Tools'
mkdir "$profile/.mcpproxy"
echo kept >"$profile/.mcpproxy/mcp_config.json"
set_path "$path"
wine reg add 'HKCU\Software\Classes\.json' /ve /d Editor.json /f >/dev/null

echo "Installing"
wine "$work/1.0.0.exe" /S
cmp "$folder/mcpproxy.exe" "$work/1.0.0/mcpproxy.exe"
[ -f "$shortcut" ] || fail "there is no Start menu entry"
expect PATH "$(value Environment Path)" "$path;$installed"
expect "start at login" "$(value "$run" MCPProxy)" "\"$installed\\mcpproxy-tray.exe\" --background"
expect .mcpproxy "$(value 'Software\Classes\.mcpproxy')" MCPProxy.Config
expect "the open command" "$(value 'Software\Classes\MCPProxy.Config\shell\open\command')" "\"$installed\\mcpproxy-tray.exe\" \"%1\""
expect "Open With for .json" "$(value 'Software\Classes\.json\OpenWithProgids' MCPProxy.Config)" ""
expect "the default for .json" "$(value 'Software\Classes\.json')" Editor.json

echo "Upgrading while the tray and a stdio bridge run"
wine reg delete "HKCU\\$run" /v MCPProxy /f >/dev/null
wine "$folder/mcpproxy-tray.exe" --background &
await_run '1.0.0 --background'
wine "$folder/mcpproxy.exe" stdio &
await_run '1.0.0 stdio'
wine "$work/2.0.0.exe" /S
for expected in '1.0.0 --quit' '1.0.0 stop' '2.0.0 --background'; do await_run "$expected"; done
if grep -q disconnect "$WINEPREFIX/drive_c/runs.log"; then fail "the upgrade disconnected the clients"; fi
cmp "$folder/mcpproxy.exe" "$work/2.0.0/mcpproxy.exe"
cmp "$folder/mcpproxy-tray.exe" "$work/2.0.0/mcpproxy-tray.exe"
expect "the version" "$(value "$entry" DisplayVersion)" 2.0.0
expect PATH "$(value Environment Path)" "$path;$installed"
expect "a start at login that was turned off" "$(value "$run" MCPProxy)" absent

echo "Uninstalling while the tray runs"
wineserver --kill
wineserver --wait
rm "$WINEPREFIX/drive_c/runs.log"
wine "$folder/mcpproxy-tray.exe" --background &
await_run '2.0.0 --background'
uninstall
await_run '2.0.0 disconnect'
await_run '2.0.0 --quit'
[ ! -e "$shortcut" ] || fail "the Start menu entry is left"
expect PATH "$(value Environment Path)" "$path"
expect "the uninstall entry" "$(value "$entry" DisplayVersion)" absent
expect .mcpproxy "$(value 'Software\Classes\.mcpproxy')" absent
expect "Open With for .json" "$(value 'Software\Classes\.json\OpenWithProgids' MCPProxy.Config)" absent
expect "the default for .json" "$(value 'Software\Classes\.json')" Editor.json
expect "the user's config" "$(cat "$profile/.mcpproxy/mcp_config.json")" kept

echo "Installing with /NOLOGIN and a very long PATH"
long=$(seq -f 'C:\tools\%g' -s ';' 700)
set_path "$long"
wine "$work/2.0.0.exe" /S /NOLOGIN
expect "start at login" "$(value "$run" MCPProxy)" absent
[ "$(value Environment Path)" = "$long;$installed" ] || fail "a long PATH was not added to"
set_path "$long;$installed;$path"
uninstall
[ "$(value Environment Path)" = "$long;$path" ] || fail "a long PATH was damaged"

echo "Installing with no PATH"
wine reg delete 'HKCU\Environment' /v Path /f >/dev/null
wine "$work/2.0.0.exe" /S
expect PATH "$(value Environment Path)" "$installed"
uninstall
expect PATH "$(value Environment Path)" ""
echo "ok: the Windows installer installs, upgrades and uninstalls"
