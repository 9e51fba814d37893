# shellcheck shell=bash disable=SC2154 # vm-host.sh sets the variables.
# Debian's headers, kbuild and compiler for the guest's kernel, which run without being installed.

# Sets `kernel_name`, as in 6.12.117+deb13-amd64, and `release`, its package's version, from the image itself.
identify_kernel() {
    local banner
    banner=$(LC_ALL=C grep -aoEm1 '[0-9][-+.a-z0-9]*-amd64 \([^)]*\) #[ -~]* Debian [!-~]+' "$kernel") ||
        die "$kernel does not say which of Debian's releases it is"
    kernel_name=${banner%% *} release=${banner##* }
}

# Has each program in FOLDER run on the C library that is there, which may be newer than this machine's.
wrap_programs() {
    local file libraries=usr/lib/x86_64-linux-gnu
    while read -r file; do
        cmp -sn4 "$1/$file" <(printf '\177ELF') || continue
        mv "$1/$file" "$1/$file.elf"
        cat >"$1/$file" <<END
#!/bin/sh
exec "\$TOOLCHAIN/$libraries/ld-linux-x86-64.so.2" --library-path "\$TOOLCHAIN/$libraries" \\
    --argv0 "\$0" "\$TOOLCHAIN/$file.elf" "\$@"
END
        chmod +x "$1/$file"
    done <<<"$(cd "$1" && find usr -type f -executable ! -name '*.so*')"
}

unpack_toolchain() {
    local conf=$scratch/apt/apt.conf headers=linux-headers-$kernel_name=$release parts
    (cd "$scratch" && apt-get -c "$conf" -qq download "$headers" >&2) ||
        die "Debian no longer offers $headers: remove ${kernel%/*}, to get its present kernel"
    dpkg-deb -x "$scratch/linux-headers-$kernel_name"_*.deb "$1"
    # The headers also depend on the kernel's image, which would bring half a system.
    mapfile -t parts < <(apt-cache -c "$conf" depends "$headers" |
        awk -v release="$release" '$1 != "Depends:" { next }
            $2 ~ /-common$|kbuild/ { print $2 "=" release } $2 ~ /gcc/ { print $2 }')
    unpack_packages "$1" "$suite" "${parts[@]}" binutils make
    # Debian 12 still has its C library in /lib.
    [[ ! -d $1/lib ]] || cp -a "$1/lib/." "$1/usr/lib"
    wrap_programs "$1"
}

# Sets `toolchain`, and `headers`, the folder that has the kernel's configuration.
fetch_toolchain() {
    toolchain=$cache/toolchain-$release headers=$cache/toolchain-$release/usr/src/linux-headers-$kernel_name
    [[ $cache$scratch != *[^[:alnum:]/._+~@-]* ]] ||
        die "the kernel's makefiles cannot take a space or the like in a path, as in $cache or $scratch"
    fetch "toolchain-$release" unpack_toolchain
}

# Runs the toolchain's make, with none of the user's settings, such as CC or ARCH.
own_make() {
    env -i "TOOLCHAIN=$toolchain" "PATH=$toolchain/usr/bin:$PATH" "TMPDIR=$scratch" make --silent "$@"
}

# kbuild FOLDER [VARIABLE=VALUE]...: builds the modules that the folder's Kbuild names.
kbuild() {
    # Debugging information takes time, and changes nothing that the kernel looks at.
    own_make -j "$(nproc)" -C "${headers%-amd64}-common" O="$headers" M="$1" \
        CONFIG_DEBUG_INFO= CONFIG_DEBUG_INFO_BTF_MODULES= "${@:2}" modules >&2
}
