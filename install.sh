#!/bin/sh
# Installs rollcheck from a release, after checking the archive's checksum. See release/README.md.
set -eu

# release/index writes the address here, in the copy that goes out with each release.
RELEASE_URL=''

USAGE='usage: install.sh [--from URL] [--prefix FOLDER]
  --from URL        the folder that holds the release [default: the one that this script came with]
  --prefix FOLDER   install to FOLDER/bin and FOLDER/share [default: ~/.local; /usr/local for root]
  --print-target    print the target that this machine needs, and install nothing'

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

print_target() {
  case "$(uname -s) $(uname -m)" in
    'Linux x86_64') echo x86_64-unknown-linux-gnu ;;
    'Linux aarch64' | 'Linux arm64') echo aarch64-unknown-linux-gnu ;;
    'Darwin x86_64') echo x86_64-apple-darwin ;;
    'Darwin arm64') echo aarch64-apple-darwin ;;
    *) die "releases are for Linux and macOS on x86-64 and Arm, not $(uname -sm): build with cargo install" ;;
  esac
}

# download NAME
download() {
  curl --fail --silent --show-error --location --proto-redir =https --connect-timeout 30 --speed-time 60 \
    --output "$work/$1" --url "$url/$1" || die "$1 could not be downloaded from $url"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum --algorithm 256; fi | cut -d ' ' -f 1
}

# verify NAME
verify() {
  expected=$(awk -v name="$1" '$2 == name { print $1 }' "$work/SHA256SUMS")
  [ -n "$expected" ] || die "$url/SHA256SUMS has no checksum for $1; nothing was installed"
  actual=$(sha256 <"$work/$1")
  [ "$actual" = "$expected" ] || die "$1 is damaged: its checksum is $actual, not $expected; nothing was installed"
}

# install_from FOLDER. The binary is tried first and then renamed, so a failure leaves the old one working.
install_from() {
  mkdir -p "$prefix/bin" "$prefix/share" || die "$prefix is not writable: name another with --prefix"
  staged=$prefix/bin/.rollcheck-$$
  cp "$1/bin/rollcheck" "$staged" || die "$prefix/bin is not writable: name another with --prefix"
  version=$("$staged" --version) || die "the binary does not run on this machine; nothing was installed"
  cp -R "$1/share/." "$prefix/share"
  mv -f "$staged" "$prefix/bin/rollcheck"
  ln -sf rollcheck "$prefix/bin/kubectl-rollcheck"
}

main() {
  url=$RELEASE_URL prefix='' staged=''
  while [ $# -gt 0 ]; do
    case $1 in
      --from) url=${2:?$USAGE} ;;
      --prefix) prefix=${2:?$USAGE} ;;
      --print-target) print_target && exit ;;
      -h | --help) echo "$USAGE" && exit ;;
      *) die "unknown argument $1: see --help" ;;
    esac
    shift 2
  done
  [ -n "$url" ] || die "this copy of the script belongs to no release: name one with --from URL"
  url=${url%/}
  if [ -z "$prefix" ]; then
    if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=$HOME/.local; fi
  fi
  command -v curl >/dev/null || die "curl is not installed"
  archive=rollcheck-$(print_target).tar.gz

  umask 022
  work=$(mktemp -d)
  trap 'rm -rf "$work" ${staged:+"$staged"}' EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
  download SHA256SUMS
  download "$archive"
  verify "$archive"
  tar -xzf "$work/$archive" -C "$work"
  install_from "$work/rollcheck"

  printf 'Installed %s in %s/bin\n' "$version" "$prefix"
  case :$PATH: in
    *:"$prefix/bin":*) ;;
    *) echo "That folder is not on your PATH yet." ;;
  esac
}

# Last, so that a download that was cut short runs nothing.
main "$@"
