#!/bin/sh
# Builds a universal MCPProxy.app with the core inside, and puts it in a disk image. It needs a Mac.
#   MACOS_SIGN_IDENTITY   a Developer ID Application identity in the keychain; without one the app is signed ad hoc
#   MACOS_NOTARY_PROFILE  a profile saved by `xcrun notarytool store-credentials`; with one the image is notarised
# shellcheck disable=SC2153 # make sets GO_LDFLAGS.
set -eu
if [ "$(uname -s)" != Darwin ]; then
	echo "The macOS app can only be built on a Mac. The release workflow builds it on one." >&2
	exit 1
fi
work=dist/work/macos
app=$work/image/MCPProxy.app
image=dist/MCPProxy-$VERSION-macos.dmg
rm -rf $work "$image"
mkdir -p $app/Contents/MacOS $app/Contents/Resources

# Go's build cache sees these flags, and would not see MACOSX_DEPLOYMENT_TARGET.
export CGO_CFLAGS='-O2 -mmacosx-version-min=12.0' CGO_LDFLAGS='-mmacosx-version-min=12.0'
for arch in arm64 amd64; do
	GOARCH=$arch CGO_ENABLED=0 go build -ldflags "$GO_LDFLAGS" -o $work/$arch/ ./cmd/mcpproxy
	GOARCH=$arch CGO_ENABLED=1 go build -tags "$TRAY_TAGS" -ldflags "$GO_LDFLAGS" -o $work/$arch/ ./cmd/mcpproxy-tray
done
for program in mcpproxy mcpproxy-tray; do
	lipo -create -output $app/Contents/MacOS/$program $work/arm64/$program $work/amd64/$program
done
sed "s/@VERSION@/$VERSION/" packaging/macos/Info.plist >$app/Contents/Info.plist
plutil -lint $app/Contents/Info.plist
cp assets/icon.icns LICENSE $app/Contents/Resources/

sign() {
	if [ -n "${MACOS_SIGN_IDENTITY:-}" ]; then
		codesign --force --timestamp --options runtime --sign "$MACOS_SIGN_IDENTITY" "$@"
	else
		codesign --force --sign - "$@"
	fi
}
# macOS holds the app answerable for its servers, so it needs the entitlement for one that scripts other apps.
sign --entitlements packaging/macos/entitlements.plist --identifier app.mcpproxy.core $app/Contents/MacOS/mcpproxy
sign --entitlements packaging/macos/entitlements.plist $app
codesign --verify --deep --strict $app

ln -s /Applications $work/image/Applications
hdiutil create -volname MCPProxy -srcfolder $work/image -fs HFS+ -format UDZO "$image"
sign "$image"
if [ -n "${MACOS_NOTARY_PROFILE:-}" ]; then
	xcrun notarytool submit "$image" --keychain-profile "$MACOS_NOTARY_PROFILE" --wait
	xcrun stapler staple "$image"
fi
