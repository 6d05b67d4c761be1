# Publishes the version that a tag names. Started by hand on a branch, it only builds. See release/README.md.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # Linux and macOS, on x86-64 and Arm. Each builds for itself, so each binary is run before it ships.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Compare the tag and the address with Cargo.toml
        if: github.ref_type == 'tag'
        run: |
          source release/settings.sh
          here=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          [[ $GITHUB_REF_NAME == "v$VERSION" ]] || die "the tag is $GITHUB_REF_NAME, but the version is $VERSION"
          [[ $REPOSITORY_URL == "$here" ]] || die "set repository in Cargo.toml to $here"

      - name: Install Rust
        run: |
          source release/settings.sh
          toolchain=$(package_field rust-version)
          rustup toolchain install "$toolchain" --profile minimal
          rustup default "$toolchain"

      - name: Install the parts of the image
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes busybox-static ca-certificates umoci

      - run: release/build

      - name: Install the archive and run a demo
        run: |
          sh install.sh --from "file://$PWD/dist" --prefix "$RUNNER_TEMP/try"
          "$RUNNER_TEMP/try/bin/rollcheck" demo recreate

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.runner }}
          path: dist/rollcheck-*
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true

      - run: release/index dist

      - name: Push the image
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          release/push-image dist "ghcr.io/${GITHUB_REPOSITORY,,}"

      - name: Publish the files
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
