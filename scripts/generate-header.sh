#!/usr/bin/env bash
# Writes include/mgm_driver.h from src/c_driver/abi.rs. With --verify, fails if it would change.
set -euo pipefail
cd "$(dirname "$0")/.."
cbindgen --quiet --config src/c_driver/cbindgen.toml --output include/mgm_driver.h "$@" src/c_driver/abi.rs
