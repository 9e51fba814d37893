//! The kernel shim, through a small driver in the kernel's style.

use std::fs;

use crate::Edited;
use crate::common::mgm_with_input;

const SOURCE: &str = include_str!("heads_only.c");
/// The driver has no AMGM.
const WITHIN_HEADS: [&str; 2] = ["--allow", "attach-refused"];
const ATTACH: &str = "return change(qp, gid, true);";

fn driver(edits: &[(&str, &str)]) -> Edited {
    Edited::new("mthca_mcg.c", SOURCE, edits)
}

fn dmesg_of(driver: &Edited, flags: &[&str]) -> String {
    let log = driver.beside("dmesg");
    let arguments = [&["run", "-", "--driver", &driver.path, "--dmesg", &log], flags].concat();
    mgm_with_input(&arguments, "attach 0x406 ff12::1").exits(0);
    fs::read_to_string(log).unwrap()
}

#[test]
fn the_report_says_whose_code_ran() {
    let driver = driver(&[]);
    driver.check(&WITHIN_HEADS).exits(0).says("our shim  the allocator, MTHCA_MGM_ENTRY_SIZE");

    let header = "#include <linux/nonesuch.h>\nenum { MTHCA_MGM_ENTRY_SIZE = 1 << 6 };\n";
    fs::write(driver.beside("mthca_dev.h"), header).unwrap();
    fs::write(driver.beside("mthca_cmd.h"), "#error in the way").unwrap();
    driver
        .check(&WITHIN_HEADS)
        .exits(0)
        .says("MTHCA_MGM_ENTRY_SIZE from mthca_dev.h")
        .says("8 QPs");
}

#[test]
fn printk_has_the_kernels_formats() {
    let prints = r#"pr_info("%pI6 %06x %-3s|%5lu %c%%", gid->raw, qp->qp_num, "a", 7UL, 'z');
        pr_cont(" %*phN\n", 3, gid->raw); mthca_warn(to_mdev(qp->device), "%d", -22);"#;
    let log = dmesg_of(&driver(&[(ATTACH, &format!("{prints} {ATTACH}"))]), &[]);
    let expected = "ff12:0000:0000:0000:0000:0000:0000:0001 000406 a  |    7 z% ff1200\n\
                    ib_mthca 0000:04:00.0: -22\n";
    assert_eq!(log, expected);
}

#[test]
fn a_header_of_the_users_supplies_what_the_shim_lacks() {
    let driver = driver(&[(ATTACH, &format!("greet(); {ATTACH}"))]);
    driver.check(&[]).exits(2).says("greet").says("--include FILE");
    fs::write(driver.beside("extra.h"), "#define greet() printk(\"hello\\n\")\n").unwrap();
    assert_eq!(dmesg_of(&driver, &["--include", &driver.beside("extra.h")]), "hello\n");
}

#[test]
fn the_kernels_helpers_give_the_kernels_values() {
    let prints = r#"static DEFINE_IDA(numbers); char text[4]; u8 bytes[5] = {};
        u8 *copy __free(kfree) = kmemdup(gid, 16, GFP_KERNEL);
        int first = ida_alloc_range(&numbers, 7, 8, GFP_KERNEL), second = ida_alloc_min(&numbers, 7, GFP_KERNEL);
        put_unaligned_be32(to_mqp(qp)->qpn, bytes + 1);
        printk("%5phN %x %x ", bytes, get_unaligned_be16(copy), be32_to_cpu(be32_encode_bits(3, GENMASK(31, 6))));
        pr_cont("%d %d %d ", first, second, ida_alloc_range(&numbers, 7, 8, GFP_KERNEL));
        ida_free(&numbers, 7);
        pr_cont("%d %zd ", ida_alloc_min(&numbers, 7, GFP_KERNEL), strscpy(text, "four", sizeof text));
        pr_cont("%s %d%d%d\n", text, rdma_is_zero_gid(gid), rdma_is_zero_gid(&zgid), rdma_is_multicast_addr((void *)gid));
        ida_destroy(&numbers);"#;
    let log = dmesg_of(&driver(&[(ATTACH, &format!("{prints} {ATTACH}"))]), &[]);
    assert_eq!(log, "0000000406 ff12 c0 7 8 -28 7 -7 fou 011\n");
}

#[test]
fn an_errno_without_its_sign_is_a_warning() {
    driver(&[("-ENOMEM", "ENOMEM")]).check(&WITHIN_HEADS).exits(0).says("warning[positive-errno]");
}

#[test]
fn an_awkward_name_or_a_windows_editor_changes_nothing() {
    let saved = format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"));
    Edited::new("-o \"$(x)\\ é@.c", &saved, &[]).check(&WITHIN_HEADS).exits(0);
}

#[test]
fn locks_mailboxes_and_assertions_are_judged() {
    for (rule, edit) in [
        ("command-without-lock", ("\tmutex_lock(", "\t(void)(")),
        ("lock-held-on-return", ("mutex_unlock(", "(void)(")),
        ("lock-misuse", ("mutex_init(", "spin_lock_init(")),
        ("lock-misuse", ("\tmutex_lock(", "mutex_init(&dev->mcg_table.mutex); mutex_lock(")),
        (
            "lock-misuse",
            (ATTACH, "static DEFINE_SPINLOCK(it); guard(spinlock)(&it); return !vmalloc(1);"),
        ),
        (
            "command-without-lock",
            ("\tu16 bucket;", "u16 bucket; struct mthca_dev copy = *dev; dev = &copy;"),
        ),
        ("driver-hang", ("mutex_unlock(", "mutex_lock(")),
        ("memory-leak", ("mthca_free_mailbox(", "(void)(")),
        ("memory-misuse", ("return error;", "mthca_free_mailbox(dev, box); return error;")),
        ("driver-bug", (ATTACH, "BUG_ON(lid); return 0;")),
        ("driver-crash", ("used == MTHCA_QP_PER_MGM", "false")),
        ("reserved-bits", ("mthca_READ_MGM(dev, bucket, box)", "!memset(box->buf + 16, 0, 240)")),
    ] {
        driver(&[edit]).breaks(rule, &WITHIN_HEADS);
    }
    let unchecked = driver(&[("IS_ERR(box)", "false")]);
    unchecked.check(&WITHIN_HEADS).exits(0);
    unchecked.breaks("driver-crash", &[&WITHIN_HEADS[..], &["--faults"]].concat());
}
