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
fn locks_are_judged() {
    for (rule, edit) in [
        ("command-without-lock", ("\tmutex_lock(", "\t(void)(")),
        ("lock-held-on-return", ("mutex_unlock(", "(void)(")),
        ("lock-misuse", ("mutex_init(", "spin_lock_init((spinlock_t *)")),
        ("lock-misuse", ("mutex_unlock(", "mutex_init(")),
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
    ] {
        driver(&[edit]).breaks(rule, &WITHIN_HEADS);
    }
}

#[test]
fn mailboxes_and_assertions_are_judged() {
    for (rule, edit) in [
        ("memory-leak", ("mthca_free_mailbox(", "(void)(")),
        ("memory-misuse", ("return error;", "mthca_free_mailbox(dev, box); return error;")),
        ("memory-misuse", (ATTACH, "static u8 few[15]; return memcmp(few, gid, 16);")),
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

/// What an attach prints, with these statements in front of it.
fn printed_by(code: &str, flags: &[&str]) -> String {
    dmesg_of(&driver(&[(ATTACH, &format!("{code} {ATTACH}"))]), flags)
}

/// The check values that each algorithm is published with.
#[test]
fn hashes_and_crcs_give_their_published_values() {
    let code = r#"const char *digits = "123456789", *text = "Four score and seven years ago";
        printk("%x %x %x ", ~crc32_le(~0, digits, 9), ~crc32c(~0, digits, 9), ~crc32_be(~0, digits, 9));
        pr_cont("%x %x %x ", crc16(0, digits, 9), crc_ccitt(0, digits, 9), crc_itu_t(0, digits, 9));
        pr_cont("%x %x %x %x\n", jhash(text, 30, 0), jhash(text, 30, 1), jhash(text, 0, 0), hash_32(1, 8));"#;
    let expected = "cbf43926 e3069283 fc891918 bb3d 2189 31c3 17770551 cd628161 deadbeef 61\n";
    assert_eq!(printed_by(code, &[]), expected);
}

#[test]
fn addresses_and_short_numbers_print_as_in_the_kernel() {
    let code = r#"printk("%pI6c %pI4 %pM %hx %hhx\n", gid, gid, gid, 0x12345, 0x1ff);"#;
    assert_eq!(printed_by(code, &[]), "ff12::1 255.18.0.0 ff:12:00:00:00:00 2345 ff\n");
}

#[test]
fn the_build_is_the_kernels() {
    let code = r#"char sign = -1; int count = 0; pr_debug("%d\n", ++count);
        for (int i = 0; i < 12; i++) pr_err_ratelimited("%.0d", 0 * ++count);
        pr_cont("%d %d %d%d\n", sign, count, IS_ENABLED(CONFIG_INFINIBAND_MTHCA_DEBUG), IS_ENABLED(CONFIG_MINE));"#;
    assert_eq!(printed_by(code, &[]), "255 10 10\n");
    assert_eq!(printed_by(code, &["-D", "DEBUG", "-D", "CONFIG_MINE=1"]), "1\n255 11 11\n");

    let in_tree = driver(&[(ATTACH, &format!("{code} {ATTACH}"))]);
    fs::create_dir(in_tree.beside("drivers")).unwrap();
    fs::write(in_tree.beside(".config"), "CONFIG_MINE=m\r\n# CONFIG_X is not set\r\n").unwrap();
    assert_eq!(dmesg_of(&in_tree, &[]), "255 10 01\n");
}

#[test]
fn trees_and_hash_tables_keep_their_items() {
    let code = r#"struct item { int key; struct rb_node node; struct hlist_node link; } items[7], *it;
        struct rb_root root = RB_ROOT; DEFINE_HASHTABLE(table, 2); int at, sum = 0;
        for (it = items; it < items + 7; it++) {
            struct rb_node **link = &root.rb_node, *parent = NULL;
            it->key = (3 + 5 * (it - items)) % 7;
            while (*link) parent = *link, link = it->key < rb_entry(parent, struct item, node)->key ? &parent->rb_left : &parent->rb_right;
            rb_link_node(&it->node, parent, link);
            hash_add(table, &it->link, it->key);
        }
        rb_erase(&items[0].node, &root); hash_del(&items[0].link);
        for (struct rb_node *node = rb_first(&root); node; node = rb_next(node)) pr_cont("%d", rb_entry(node, struct item, node)->key);
        hash_for_each(table, at, it, link) sum += it->key;
        pr_cont(" %d\n", sum);"#;
    assert_eq!(printed_by(code, &[]), "012456 18\n");
}

#[test]
fn deferred_work_must_end_before_the_driver_does() {
    let queueing = |at_end: &str| {
        let work = "void idle(struct work_struct *it) {} DECLARE_WORK(work, idle); struct entry {";
        driver(&[
            ("struct entry {", work),
            (ATTACH, &format!("schedule_work(&work); {ATTACH}")),
            ("mutex_destroy(", &format!("{at_end}; mutex_destroy(")),
        ])
    };
    queueing("cancel_work_sync(&work)").check(&WITHIN_HEADS).exits(0);
    queueing("").breaks("memory-misuse", &WITHIN_HEADS);
}

#[test]
fn interrupts_must_be_turned_on_again_and_an_empty_ida_needs_no_destroy() {
    let locking = |unlock: &str| {
        let code = format!(
            "static DEFINE_SPINLOCK(it); static DEFINE_IDA(ids);
            ida_free(&ids, ida_alloc(&ids, GFP_KERNEL)); spin_lock_irq(&it); {unlock}(&it); {ATTACH}"
        );
        driver(&[(ATTACH, &code)])
    };
    locking("spin_unlock_irq").check(&WITHIN_HEADS).exits(0);
    locking("spin_unlock").breaks("lock-misuse", &WITHIN_HEADS);
}

#[test]
fn a_helper_in_another_file_is_found_or_can_be_named() {
    let calling =
        driver(&[(ATTACH, &format!("int answer(void); printk(\"%d\\n\", answer()); {ATTACH}"))]);
    calling.check(&[]).exits(2).says("answer");
    let helper = "#include <linux/unheard_of.h>\nstatic int half = 21;\nint answer(void)\n{\n\treturn 2 * half;\n}\n";
    fs::write(calling.beside("helper.c"), helper).unwrap();
    assert_eq!(dmesg_of(&calling, &[]), "42\n");
    // The rest of this file needs what the shim lacks.
    fs::write(
        calling.beside("helper.c"),
        format!("{helper}int probe(void) {{ return unheard_of(); }}\n"),
    )
    .unwrap();
    assert_eq!(dmesg_of(&calling, &[]), "42\n");

    fs::write(calling.beside("rival.c"), "int answer(void) { return 7; }\n").unwrap();
    calling.check(&[]).exits(2).says("define answer").says("--source");
    assert_eq!(dmesg_of(&calling, &["--source", &calling.beside("rival.c")]), "7\n");
}

#[test]
fn two_callers_find_a_race_and_its_schedule_repeats() {
    let counting = |code: &str| driver(&[(ATTACH, &format!("{code} {ATTACH}"))]);
    counting("static atomic_t calls; atomic_inc(&calls);").check(&WITHIN_HEADS).exits(0);
    let racing = counting("static int calls; calls++;");
    let report = racing.check(&[&WITHIN_HEADS[..], &["--json"]].concat()).exits(1).json();
    let finding = &report["findings"][0];
    assert_eq!(finding["rule"], "data-race");
    assert!(finding["location"]["line"].is_u64(), "{finding}");
    let scenario = finding["scenario"].as_str().unwrap();
    mgm_with_input(&["run", "-", "--driver", &racing.path], scenario).exits(1).says("data-race");
    mgm_with_input(&["run", "-"], scenario).exits(0);
}

#[test]
fn code_behind_the_debug_level_is_run() {
    let debugging =
        |code| driver(&[(ATTACH, &format!("if (mthca_debug_level) {{ {code} }} {ATTACH}"))]);
    debugging("printk(\"attach\\n\");").check(&WITHIN_HEADS).exits(0);
    assert!(
        debugging("return 0;").breaks("attach-ineffective", &WITHIN_HEADS).contains("\ndebug\n")
    );
}
