#!/usr/bin/env bash
# The tests that need git or clang, and no kernel.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

need_packages git clang
cargo test --test check -- --ignored
