#!/usr/bin/env bash
# The tests that need Linux's own driver, and one pass through the benchmark that has it.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need_packages xz-utils

# A fresh machine has no package lists to download by.
scripts/fetch-linux.sh || { update_package_lists && scripts/fetch-linux.sh; }
cargo test --release --test linux -- --ignored
cargo test --bench attach_detach
