#!/bin/sh
# Packs the programs in bin/ as a .deb and an .rpm, and the core alone as an archive for servers.
set -eu
GOARCH=$(go env GOARCH)
export GOARCH

rm -rf dist/work/linux
sh packaging/install.sh install /usr dist/work/linux
for format in deb rpm; do
	"$NFPM" package --config packaging/linux/nfpm.yaml --packager $format --target dist/
done
tar -czf "dist/mcpproxy-core_${VERSION}_linux_$GOARCH.tar.gz" --owner 0 --group 0 LICENSE -C bin mcpproxy
