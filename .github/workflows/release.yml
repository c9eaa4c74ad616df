name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Debian 12 sets the oldest C library that the packages need, and has NSIS's 64-bit stubs.
  linux:
    runs-on: ubuntu-24.04
    container:
      image: golang:1.26-bookworm
      options: --init
    env:
      GOFLAGS: -buildvcs=false
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Check that the tag is the version in FyneApp.toml
        if: github.ref_type == 'tag'
        run: grep -qxF "Version = \"${GITHUB_REF_NAME#v}\"" FyneApp.toml
      - run: .ci/run
      - run: make dist test-packages
      - uses: actions/upload-artifact@v4
        with:
          name: linux-and-windows
          path: dist/*.*
          if-no-files-found: error

  windows:
    needs: linux
    runs-on: windows-2025
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/download-artifact@v4
        with:
          name: linux-and-windows
          path: dist
      - name: Install, start and stop the core, and uninstall
        shell: pwsh
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          Start-Process -Wait (Get-Item dist\MCPProxy-*-windows-x64.exe).FullName /S
          $folder = "$env:LOCALAPPDATA\Programs\MCPProxy"
          Start-Process "$folder\mcpproxy.exe" serve
          curl.exe --fail --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:8080/readyz
          Start-Process -Wait "$folder\uninstall.exe" /S
          if (Test-Path "$folder\mcpproxy.exe") { throw "the uninstaller left the program" }
          $stops = go run ./cmd/mcpproxy activity list --type system_stop -o json
          if (-not ($stops -match '"manual"')) { throw "the core did not stop cleanly, or its data was removed" }
      - run: go test ./storage/... ./core/config/... ./core/base/textfile/... ./tray/instance/... ./tray/supervisor/...

  macos:
    runs-on: macos-15
    env:
      CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE_P12_BASE64 }}
      APPLE_ID: ${{ secrets.APPLE_ID }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: make test
      - name: Import the signing certificate
        if: env.CERTIFICATE != ''
        env:
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          keychain=$RUNNER_TEMP/signing.keychain-db secret=$(uuidgen)
          echo "$CERTIFICATE" | base64 --decode > "$RUNNER_TEMP/signing.p12"
          security create-keychain -p "$secret" "$keychain"
          security set-keychain-settings "$keychain"
          security unlock-keychain -p "$secret" "$keychain"
          security import "$RUNNER_TEMP/signing.p12" -k "$keychain" -P "$PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -k "$secret" "$keychain"
          security list-keychains -d user -s "$keychain" login.keychain
          echo "MACOS_SIGN_IDENTITY=Developer ID Application" >> "$GITHUB_ENV"
      - name: Save the notary credentials
        if: env.CERTIFICATE != '' && env.APPLE_ID != ''
        env:
          TEAM: ${{ secrets.APPLE_TEAM_ID }}
          PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: |
          xcrun notarytool store-credentials release --apple-id "$APPLE_ID" --team-id "$TEAM" --password "$PASSWORD"
          echo "MACOS_NOTARY_PROFILE=release" >> "$GITHUB_ENV"
      - run: make dist
      - name: Open a config file with the app in the image, and quit
        run: |
          hdiutil attach dist/*.dmg -mountpoint "$RUNNER_TEMP/image"
          programs=$RUNNER_TEMP/image/MCPProxy.app/Contents/MacOS
          lipo "$programs/mcpproxy-tray" -verify_arch arm64 x86_64
          echo '{"mcpServers": {}}' > "$RUNNER_TEMP/team.mcpproxy"
          open -a "$RUNNER_TEMP/image/MCPProxy.app" "$RUNNER_TEMP/team.mcpproxy"
          curl --fail --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:8080/readyz
          "$programs/mcpproxy-tray" --quit
          "$programs/mcpproxy" activity list --type system_stop -o json | grep '"manual"'
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: dist/*.dmg
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: [linux, windows, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- * > "$RUNNER_TEMP/SHA256SUMS"
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./* "$RUNNER_TEMP/SHA256SUMS"
