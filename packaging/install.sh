#!/bin/sh
# Copies the programs in bin/ and their desktop files under PREFIX, or removes them again.
# Usage: install.sh install|uninstall PREFIX [DESTDIR]
set -eu
action=$1 prefix=$2 destdir=${3:-}

# shellcheck disable=SC2088 # Some shells pass PREFIX=~/x on as it was typed.
case $prefix in
/*) ;;
'~/'*) prefix=$HOME/${prefix#??} ;;
*) prefix=$PWD/$prefix ;;
esac
case $prefix in *[\"\\\`\$%\&\|]*)
	echo "A desktop entry cannot name $prefix; choose a PREFIX without \" \\ \` \$ % & or |." >&2
	exit 1
	;;
esac
root=$destdir$prefix
umask 022

# put MODE PATH COMMAND... installs what COMMAND prints. The rename lets it replace a running program.
put() {
	mode=$1 target=$root/$2
	shift 2
	if [ "$action" = uninstall ]; then
		rm -f "$target"
		return
	fi
	mkdir -p "$(dirname "$target")"
	"$@" >"$target.new"
	chmod "$mode" "$target.new"
	mv -f "$target.new" "$target"
}

located() { sed "s|@BINDIR@|$prefix/bin|" "$1"; }

units=share
[ "$prefix" != /usr ] || units=lib

if [ "$action" = uninstall ] && [ -z "$destdir" ]; then
	sh packaging/disconnect.sh remove "$root/bin/mcpproxy"
fi

put 755 bin/mcpproxy cat bin/mcpproxy
put 755 bin/mcpproxy-tray cat bin/mcpproxy-tray
put 644 share/doc/mcpproxy/copyright cat LICENSE
put 644 share/bash-completion/completions/mcpproxy bin/mcpproxy completion bash
put 644 share/zsh/site-functions/_mcpproxy bin/mcpproxy completion zsh
put 644 share/fish/vendor_completions.d/mcpproxy.fish bin/mcpproxy completion fish

if [ "$(uname -s)" != Darwin ]; then
	put 644 share/applications/mcpproxy.desktop located packaging/linux/mcpproxy.desktop
	put 644 share/mime/packages/mcpproxy.xml cat packaging/linux/mcpproxy.xml
	put 644 $units/systemd/user/mcpproxy.service located packaging/linux/mcpproxy.service
	put 644 share/icons/hicolor/scalable/apps/mcpproxy.svg cat assets/icon.svg
	put 644 share/icons/hicolor/256x256/apps/mcpproxy.png cat assets/icon.png
	for icon in assets/sizes/*.png; do
		size=$(basename "$icon" .png)
		put 644 "share/icons/hicolor/${size}x$size/apps/mcpproxy.png" cat "$icon"
	done
fi

# A package manager refreshes the desktop's caches itself, and a server has none.
[ -z "$destdir" ] || exit 0
refresh() { if command -v "$1" >/dev/null && [ -d "$2" ]; then "$1" "$2" 2>/dev/null; fi; }
refresh update-mime-database "$root/share/mime"
refresh update-desktop-database "$root/share/applications"

if [ "$action" = uninstall ]; then
	echo "Removed MCPProxy from $prefix and from your AI clients. Your data in ~/.mcpproxy is untouched."
else
	echo "Installed mcpproxy and mcpproxy-tray in $prefix/bin."
	case :$PATH: in *":$prefix/bin:"*) ;; *) echo "That folder is not on your PATH yet." ;; esac
fi
