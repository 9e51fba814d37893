#!/usr/bin/env bash
# Unpacks the mthca and mlx4 drivers from Debian's kernel source packages, for the tests and the benchmark
# that need it, into target/linux/VERSION. It installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

for version in 6.1 6.12; do
    folder=target/linux/$version
    [[ -d $folder/include/linux/mlx4 ]] && continue
    rm -rf "$folder" "$folder.part"
    mkdir -p "$folder.part"
    (
        cd "$folder.part"
        apt-get download -qq "linux-source-$version"
        dpkg-deb --fsys-tarfile ./*.deb |
            tar -xO "./usr/src/linux-source-$version.tar.xz" |
            tar -xJ --strip-components=1 --wildcards '*/drivers/infiniband/hw/mthca/*' \
                '*/drivers/net/ethernet/mellanox/mlx4/*' '*/include/linux/mlx4/*'
        rm ./*.deb
    )
    mv "$folder.part" "$folder"
    echo "unpacked $folder"
done
