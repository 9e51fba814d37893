//! Harmless rewrites of Linux's driver. A false alarm is as bad as a miss.

use crate::common::mgm;
use crate::defects::{Edit, each, edited, nth};
use crate::{Patched, TREE, stock};

/// The same logic with the calling convention, locks and annotations of 2006.
pub fn as_in_2006(source: &str) -> String {
    let commands =
        regex::Regex::new(r"(mthca_(?:READ_MGM|WRITE_MGM|MGID_HASH)\([^;]*)\);").unwrap();
    let source =
        commands.replace_all(source, "$1, &status);\n\terr = err ?: status ? -EINVAL : 0;");
    let edits = [
        each("#include <linux/gfp.h>", "#include <linux/init.h>"),
        each("\tint err;", "\tint err;\n\tu8 status;"),
        each(
            "mutex_lock(&dev->mcg_table.mutex);",
            "if (down_interruptible(&dev->mcg_table.sem))\n\t\treturn -EINTR;",
        ),
        each("mutex_unlock(&dev->mcg_table.mutex)", "up(&dev->mcg_table.sem)"),
        each("mutex_init(&dev->mcg_table.mutex)", "init_MUTEX(&dev->mcg_table.sem)"),
        each("int mthca_init", "int __devinit mthca_init"),
    ];
    edited(&source, &edits)
}

const REWRITES: [(&str, &[Edit]); 8] = [
    (
        "a second walk after the lock was dropped",
        &[nth(
            0,
            "\tif (index != -1) {",
            "mutex_unlock(&dev->mcg_table.mutex); mutex_lock(&dev->mcg_table.mutex);
            if ((err = find_mgm(dev, gid->raw, mailbox, &hash, &prev, &index))) goto out;
            if (index != -1) {",
        )],
    ),
    ("no read of a new entry", &[each("err = mthca_READ_MGM(dev, index, mailbox);", "")]),
    (
        "a spare read",
        &[each(
            "\tif (index != -1) {",
            "\tif (index != -1) {\n\t\tif ((err = mthca_READ_MGM(dev, index, mailbox))) goto out;",
        )],
    ),
    (
        "no write of an empty entry",
        &[nth(
            1,
            "err = mthca_WRITE_MGM(dev, index,",
            "err = i == 1 ? 0 : mthca_WRITE_MGM(dev, index,",
        )],
    ),
    (
        "members shift down",
        &[each(
            "mgm->qp[loc]   = mgm->qp[i - 1];",
            "memmove(mgm->qp + loc, mgm->qp + loc + 1, 4 * (i - 1 - loc));",
        )],
    ),
    ("other errnos", &[each("-EINVAL", "-ENOENT"), each("err = -ENOMEM", "err = -ENOSPC")]),
    (
        "highest index first",
        &[
            each("\t\tif (index == -1) {", "\t\tindex = FLIP(index);\n\t\tif (index == -1) {"),
            each("alloc, index)", "alloc, FLIP(index))"),
            each("alloc, amgm_index_to_free)", "alloc, FLIP(amgm_index_to_free))"),
            each(
                "struct mthca_mgm {",
                "#define FLIP(i) ((i) < 0 ? -1 : (i) ^ (dev->limits.num_amgms - 1))\nstruct mthca_mgm {",
            ),
        ],
    ),
    (
        "a mailbox kept for each card",
        &[
            nth(
                0,
                "mailbox = mthca_alloc_mailbox(dev, GFP_KERNEL);",
                "mailbox = kept ?: mthca_alloc_mailbox(dev, GFP_KERNEL);",
            ),
            nth(0, "mthca_free_mailbox(dev, mailbox);", "kept = mailbox;"),
            each("mthca_alloc_cleanup(", "mthca_free_mailbox(dev, kept);\n\tmthca_alloc_cleanup("),
            each(
                "struct mthca_mgm {",
                "static struct mthca_mailbox *boxes[2];\n#define kept boxes[dev->ib_dev.name[5] - '0']\nstruct mthca_mgm {",
            ),
        ],
    ),
];

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn harmless_rewrites_pass_and_are_no_worse_under_faults() {
    let source = stock("mthca_mcg.c");
    let rewritten = REWRITES.iter().map(|(name, edits)| (*name, edited(&source, edits)));
    for (name, source) in rewritten.chain([("2006", as_in_2006(&source))]) {
        println!("{name}");
        let driver = Patched::alone(&source);
        mgm(&["check", driver.path()]).exits(0).says("no findings");
        let ran = mgm(&["check", driver.path(), "--faults", "--depth", "4", "--baseline", TREE]);
        // That driver did leak its mailbox when a signal interrupted its wait.
        if name == "2006" {
            ran.exits(1).says("memory-leak").says("is interrupted").says("1 error");
        } else {
            ran.exits(0);
        }
    }
}
