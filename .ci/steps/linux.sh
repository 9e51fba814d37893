#!/usr/bin/env bash
# The tests that need Linux's own driver.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
need_packages git perl xz-utils make linux-headers-amd64

scripts/fetch-linux.sh
# Only mgm itself needs to be fast, and this saves optimising what the tests depend on.
tests=$(cargo test --test linux --no-run 2>&1 | sed -n 's/.*Executable .*(\(.*\))$/\1/p')
cargo build --release
MGM_UNDER_TEST=$PWD/target/release/mgm "$tests" --ignored

# The trace header compiles in both drivers against Debian's real kernel headers, with no warning.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
headers=(/usr/src/linux-headers-6.1.*[0-9]-amd64)
for file in infiniband/hw/mthca/mthca_mcg.c net/ethernet/mellanox/mlx4/mcg.c; do
    name=${file##*/} folder=$scratch/${file##*/}.d
    cp -r "target/linux/6.1/drivers/${file%/*}" "$folder"
    cp include/mgm_trace.h "$folder"
    sed -i '/^#include "\(mthca_cmd\|mlx4\).h"/a #include "mgm_trace.h"' "$folder/$name"
    make -s -C "${headers[-1]}" M="$folder" KCFLAGS=-Werror "${name%.c}.o"
    grep -q mgm-trace/1 "$folder/${name%.c}.o"
done
