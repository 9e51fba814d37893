//! The newest Linux that Debian offers, and what is taken from a tree's own headers.

use std::fs;

use crate::common::{mgm, mgm_with_input};
use crate::mlx4::FOLDER;
use crate::twins::Twins;
use crate::{Patched, TREE};

const NEWEST: &str = "target/linux/newest";
const HEADERS: &str = "target/linux/newest/include";

fn attach(driver: &str, flags: &[&str]) -> crate::common::Ran {
    mgm_with_input(&[&["run", "-", "--driver", driver], flags].concat(), "attach 0x406 ff12::1")
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn both_of_its_drivers_compile_and_are_no_worse_than_6_12() {
    let mthca = format!("{NEWEST}/drivers/infiniband/hw/mthca");
    let ran = mgm(&["check", &mthca]).exits(0).says("no findings").says("minmax.h");
    assert!(!ran.stdout.contains("do not compile"), "{}", ran.stdout);
    let mlx4 = FOLDER.replace(TREE, NEWEST);
    let ran = mgm(&["check", &mlx4, "--baseline", FOLDER]).exits(0).says("bits.h");
    assert!(!ran.stdout.contains("do not compile"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn what_the_shim_lacks_is_taken_from_the_tree() {
    let file = "#include <linux/circ_buf.h>\n#include <linux/etherdevice.h>\n#include <linux/version.h>\n\
        static struct circ_buf ring = { .head = 5, .tail = 2 };";
    let unlocked = "u8 mac[ETH_ALEN]; u64_to_ether_addr(0x0102, mac);
        BUG_ON(CIRC_CNT(ring.head, ring.tail, 8) != {{4 => 3}} || mac[5] != 2);
        BUG_ON(GENMASK_U32(7, 4) != 0xf0 || LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0));";
    let [wrong, right] = Twins { file, unlocked, ..Twins::default() }.drivers();
    attach(wrong.path(), &["-I", HEADERS]).exits(1).says("driver-bug");
    attach(right.path(), &["-I", HEADERS]).exits(0);

    let ran = attach(right.path(), &[]).exits(2).says("`CIRC_CNT`").says("-I TREE/include");
    assert!(ran.stderr.lines().count() <= 4, "{}", ran.stderr);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn what_needs_the_rest_of_the_kernel_is_one_short_error() {
    let file = "#include <linux/rhashtable.h>\n#include <linux/kmemleak.h>";
    // Without a `.config`, the second could be taken as the empty function that it has for that.
    let unlocked = "{{rhashtable_destroy(NULL) => kmemleak_not_leak(dev)}};";
    let drivers = Twins { file, unlocked, ..Twins::default() }.drivers();
    for (driver, name) in drivers.iter().zip(["`rhashtable_destroy`", "`kmemleak_not_leak`"]) {
        let ran =
            attach(driver.path(), &["-I", HEADERS]).exits(2).says(name).says("--include FILE");
        assert!(ran.stderr.lines().count() <= 4, "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_plain_header_of_the_tree_replaces_ours_unless_it_does_not_compile() {
    let file =
        "#include <linux/mine.h>\n#ifdef IS_MINE\n#define LEAST 1\n#else\n#define LEAST 2\n#endif";
    let [driver, _] = Twins { file, ..Twins::in_attach("BUG_ON(min(1, 2) != LEAST);") }.drivers();
    let tree = Patched::empty().with("Kbuild", "");
    fs::create_dir_all(tree.file("include/linux")).unwrap();
    let tree =
        tree.with("include/linux/kernel.h", "").with("include/linux/mine.h", "#define IS_MINE\n");
    let headers = tree.file("include").display().to_string();
    let with_min = |body: &str| {
        let header = format!("#ifndef GUARD\n#define min(a, b) {body}\n#endif\n");
        fs::write(tree.file("include/linux/minmax.h"), header).unwrap();
        mgm(&["check", driver.path(), "-I", &headers, "--depth", "1"])
    };
    with_min("(b)").exits(1).says("driver-bug");
    with_min("(a)").exits(0).says("the tree's mine.h minmax.h");
    with_min("unheard_of(a, b)").exits(0).says("the tree's do not compile");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn our_macros_give_what_the_trees_give() {
    let code = r#"u32 w = lid, zero = 0, key[4] = { 1, 2, 3 }; int n = -7; unsigned long out;
        struct { int n, rest[]; } *flexible;
        #define SHOW(...) for (int i = 0; i < sizeof (s64[]){ __VA_ARGS__ } / 8; i++) \
            printk("%lld\n", (s64[]){ __VA_ARGS__ }[i]);
        SHOW(min(n, 3), max_t(u8, w + 300, 5), clamp(n, 0, 4), min_not_zero(zero, w), abs(zero - w),
            abs_diff(w, zero), in_range(w, 5, 1 << 16), GENMASK(63, 4), FIELD_GET(0xf000, w),
            FIELD_PREP(GENMASK(9, 4), w >> 14), ilog2(w), ilog2(zero), order_base_2(w),
            roundup_pow_of_two(w), is_power_of_2(zero), roundup(w, 7), rounddown(w, 7),
            DIV_ROUND_CLOSEST(n, 2), ALIGN(w + 1, 8), IS_ALIGNED(w, 8), jhash(key, 15, 3),
            jhash2(key, 4, 1), jhash_2words(1, 2, 3), hash_32(w, 7), hash_64(w, 9),
            struct_size(flexible, rest, w), check_shl_overflow(w, 60, &out))"#;
    let [driver, _] = Twins::in_attach(code).drivers();
    let log = driver.file("dmesg").display().to_string();
    let [ours, trees] = [&[][..], &["-I", HEADERS]].map(|flags| {
        attach(driver.path(), &[&["--dmesg", &log], flags].concat()).exits(0);
        fs::read_to_string(&log).unwrap()
    });
    assert_eq!((ours.lines().count(), &ours), (27, &trees));
    mgm(&["check", driver.path(), "-I", HEADERS, "--depth", "1"]).exits(0).says("jhash.h log2.h");
}
