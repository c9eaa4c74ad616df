#!/bin/sh
# Cross-builds both programs with MinGW-w64 and packs them with NSIS.
set -eu
work=$PWD/dist/work/windows
mkdir -p "$work"
export GOOS=windows GOARCH=amd64

CGO_ENABLED=0 go build -ldflags "$GO_LDFLAGS" -o "$work/" ./cmd/mcpproxy
x86_64-w64-mingw32-windres -D "VERSION_NUMBERS=$(echo "$VERSION" | tr . ,),0" packaging/windows/resources.rc "$work/resources.o"
CGO_ENABLED=1 CC=x86_64-w64-mingw32-gcc go build -tags "$TRAY_TAGS" \
	-ldflags "$GO_LDFLAGS -H windowsgui -extldflags '$work/resources.o'" -o "$work/" ./cmd/mcpproxy-tray
makensis -V2 -WX "-DVERSION=$VERSION" "-DPROGRAMS=$work" "-DOUTPUT=$PWD/dist/MCPProxy-$VERSION-windows-x64.exe" packaging/windows/installer.nsi
