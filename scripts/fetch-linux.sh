#!/usr/bin/env bash
# Unpacks the mthca driver from Debian's kernel source packages, for the tests and the benchmark
# that need it, into target/linux/VERSION. It installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

for version in 6.1 6.12; do
    folder=target/linux/$version
    [[ -d $folder ]] && continue
    rm -rf "$folder.part"
    mkdir -p "$folder.part"
    (
        cd "$folder.part"
        apt-get download -qq "linux-source-$version"
        dpkg-deb --fsys-tarfile ./*.deb |
            tar -xO "./usr/src/linux-source-$version.tar.xz" |
            tar -xJ --strip-components=1 --wildcards '*/drivers/infiniband/hw/mthca/*'
        rm ./*.deb
    )
    mv "$folder.part" "$folder"
    echo "unpacked $folder"
done
