#!/usr/bin/env bash
# Formatting, lints and generated files, with warnings denied.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need_packages cbindgen shellcheck

cargo fmt --all --check
cargo clippy --workspace --all-targets -- -D warnings
cargo clippy --no-default-features -- -D warnings
RUSTDOCFLAGS="-D warnings" cargo doc --workspace --no-deps
git grep -lzE '^#!.*sh$|^# shellcheck shell' -- ':!*.md' ':!*.rs' | xargs -0 shellcheck --external-sources
scripts/generate-header.sh --verify

# One pass through the benchmark that has Linux's driver, so that it cannot rot. It builds mgm too.
scripts/fetch-linux.sh
cargo test --bench attach_detach

# The shim is compiled at run time, so its warnings show only by running it.
strict=(cc -Wall -Wextra -Werror)
"${strict[@]}" -fsyntax-only src/c_driver/guard.c
for driver in examples/driver.c tests/check/heads_only.c; do
    CC="${strict[*]}" target/debug/mgm run /dev/null --driver "$driver"
done
