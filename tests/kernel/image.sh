# shellcheck shell=bash
# Builds the guest in $work from Debian's packages, which are unpacked and not installed. It needs no root.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(realpath -m "${RSM_KERNEL_DIR:-${CARGO_TARGET_DIR:-$here/../../target}/kernel}")
root=$work/root
libs=$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu

# These are fetched even if the machine has them. What they depend on is fetched only if it has not.
packages=(qemu-system-x86 qemu-system-common qemu-system-data seabios cpio busybox-static
    opensm infiniband-diags iproute2 iputils-ping strace)
programs=(opensm osmtest ibstat ibnetdiscover sminfo saquery smpquery ibroute ibtracert ip ping strace)
modules=(ib_core ib_umad ib_cm iw_cm ib_uverbs configfs rdma_cm rdma_ucm ib_ipoib)
# Package lists of its own, since the system's may be stale.
apt=(-o "Dir::State::lists=$work/apt/lists" -o "Dir::Cache=$work/apt" -o "APT::Sandbox::User=$(id -un)")

# depends PACKAGE PATTERN
depends() { apt-cache "${apt[@]}" depends "$1" | awk -v name="$2" '$1 == "Depends:" && $2 ~ name { print $2 }'; }

fetch() {
    local image headers wanted deb
    rm -rf "$work/apt" "$root"
    mkdir -p "$work"/apt/{lists,archives}/partial "$root"
    apt-get "${apt[@]}" -qq update
    image=$(depends linux-image-amd64 ^linux-image)
    headers=${image/image/headers}
    mapfile -t wanted < <(
        apt-get "${apt[@]}" install -s --no-install-recommends "${packages[@]}" | awk '$1 == "Inst" { print $2 }'
        depends "$headers" '-common$|^linux-kbuild'
    )
    (cd "$work/apt" && apt-get "${apt[@]}" -qq download "${packages[@]}" "${wanted[@]}" "$image" "$headers")
    for deb in "$work"/apt/*.deb; do dpkg -x "$deb" "$root"; done
    rm -r "$work/apt"
    sed -i "s| /usr/src| $root/usr/src|" "$root"/usr/src/linux-headers-*-amd64/Makefile
    unpack_kernel "$root"/boot/vmlinuz-*
}

# Unpacking the kernel under emulation takes seconds, so QEMU gets the ELF file. The boot header says where it is.
unpack_kernel() {
    local sectors offset size
    sectors=$(od -An -tu1 -j497 -N1 "$1")
    read -r offset size < <(od -An -tu4 -j584 -N8 "$1")
    dd if="$1" iflag=skip_bytes,count_bytes skip=$((512 * (sectors + 1) + offset)) count=$((size - 4)) bs=1M status=none |
        xz -dc >"$work/vmlinux.new"
    mv "$work/vmlinux.new" "$work/vmlinux"
}

# add PROGRAM TREE NAME: copies a program and its libraries into a tree.
add() {
    local lib
    install -D -s "$1" "$2/usr/bin/$3"
    LD_LIBRARY_PATH=$libs ldd "$1" | grep -o '/[^ ]*' | while read -r lib; do
        case $lib in */ld-linux*) install -D "$lib" "$2$lib" ;; *) install -D -t "$2/usr/lib" "$lib" ;; esac
    done
}

pack() { (cd "$1" && find . | "$root/bin/cpio" -o -H newc -R 0:0 --quiet); }

build_base() {
    local tree=$work/tree name
    rm -rf "$tree" "$work/vhca"
    mkdir -p "$tree"/{bin,modules}
    cp -r --no-preserve=mode "$here/vhca" "$work/vhca"
    make -s -C "$root"/usr/src/linux-headers-*-amd64 M="$work/vhca" CONFIG_DEBUG_INFO_BTF_MODULES= modules
    strip -g -o "$tree/modules/vhca.ko" "$work/vhca/vhca.ko"
    for name in "${modules[@]}"; do find "$root" -name "$name.ko" -exec cp -t "$tree/modules" {} +; done
    gcc -O2 -Wall -Wextra -Werror -o "$work/wire" "$here"/wire/*.c
    gcc -O2 -Wall -Wextra -Werror -o "$work/cm" "$here/guest/cm.c"
    for name in wire cm "${programs[@]}"; do
        add "$(PATH=$work:$root/usr/sbin:$root/usr/bin:$root/bin command -v "$name")" "$tree" "$name"
    done
    install -t "$tree/usr/lib" "$(gcc -print-file-name=libgcc_s.so.1)" # pthread_cancel loads it, unseen by ldd
    cp "$root/bin/busybox" "$tree/bin/"
    pack "$tree" >"$work/base.cpio"
}

# Brings $work/vmlinux and $work/base.cpio up to date.
prepare() {
    local sources
    sources=$(cat "$here"/{image.sh,vhca/*,wire/*,guest/*.c} | sha256sum)
    mkdir -p "$work"
    {
        flock 9
        [[ -f $work/vmlinux ]] || fetch
        grep -qsxF "$sources" "$work/built" || build_base
        echo "$sources" >"$work/built"
    } 9>"$work/lock"
}
