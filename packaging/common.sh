# shellcheck shell=sh
# What the scripts in this folder share.
set -eu
umask 022

packaging=$(cd "$(dirname "$0")" && pwd)
checkout=$(dirname "$packaging")
target=${CARGO_TARGET_DIR:-$checkout/target}
built=

fail() {
    echo "$(basename "$0"): $1" >&2
    exit "${2-1}"
}

# Makes a release build, unless `built` names one. It sets `built` and `version`.
# shellcheck disable=SC2034 # The callers use them.
build() {
    if [ -z "$built" ]; then
        built=$target/release
        cargo build --release --locked --workspace --manifest-path "$checkout/Cargo.toml" --target-dir "$target"
    fi
    for file in rsm librsm.so librsm_umad.so; do
        [ -f "$built/$file" ] || fail "$built has no $file; run 'cargo build --release --workspace'"
    done
    built=$(realpath "$built")
    version=$("$built/rsm" --version | cut -d ' ' -f 2)
}

# Reads `[--from FOLDER] [OUTPUT-FOLDER]` and builds. It sets `output`, the scratch folder `work`, and `packager`.
# shellcheck disable=SC2034 # The callers use them.
begin_package() {
    if [ "${1-}" = --from ] && [ $# -ge 2 ]; then
        built=$2
        shift 2
    fi
    case $#:${1-} in
    0: | 1:[!-]*) output=${1-$target/packages} ;;
    *) fail "usage: packaging/$(basename "$0") [--from FOLDER] [OUTPUT-FOLDER]" 2 ;;
    esac
    build
    mkdir -p "$output"
    output=$(realpath "$output")
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    packager=${PACKAGER:-"Unofficial build of rsm <nobody@example.org>"}
}
