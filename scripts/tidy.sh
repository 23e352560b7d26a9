#!/usr/bin/env bash
# Runs clang-tidy on the .cc files among the arguments: tidy.sh BUILD_DIRECTORY FILE...
set -euo pipefail
build=$1
shift
printf '%s\n' "$@" | grep '\.cc$' |
  xargs -P "$(nproc)" -n 1 clang-tidy-19 -p "$build" --quiet \
    --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics
