//! Patches that are wrong on only one shape of machine, each with its right twin.

use crate::common::{Ran, mgm, mgm_with_input};
use crate::defects::{Edit, each, edited, nth};
use crate::mlx4::{FOLDER, check, patched};
use crate::repairs::{MOVED_ENTRY, as_edit};
use crate::trees::{MLX4, tree_with};
use crate::{Patched, TREE, finding, stock};

const AGAINST_STOCK: [&str; 3] = ["--baseline", TREE, "--json"];

/// Asserts that the finding's reproducer has this text in it, and repeats the finding.
#[track_caller]
fn shows(ran: Ran, driver: &Patched, rule: &str, text: &str) {
    let report = ran.exits(1).json();
    let scenario = finding(&report, rule)["scenario"].as_str().unwrap();
    assert!(scenario.contains(text), "{scenario}");
    let again =
        mgm_with_input(&["run", "-", "--json", "--driver", driver.path(), "-I", FOLDER], scenario);
    assert!(again.exits(1).rules().contains(&rule.to_owned()), "{scenario}");
}

#[track_caller]
fn are_told_apart(wrong: &[&[Edit]], right: &[&[Edit]], depth: &str, (rule, text): (&str, &str)) {
    let (wrong, flags) =
        (patched(wrong.iter().copied()), [&AGAINST_STOCK[..], &["--depth", depth]].concat());
    shows(check(&wrong, &flags), &wrong, rule, text);
    check(&patched(right.iter().copied()), &flags).exits(0);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_rollback_from_a_full_entry_must_spare_a_real_member() {
    const ROLLBACK: &[Edit] = &[nth(
        0,
        "/* entry is full */\n\t\t\t\t\terr = -ENOMEM;",
        "list_for_each_entry_continue_reverse(entry, &s_steer->steer_entries[steer], list) {
            bool was_member = false;
            list_for_each_entry(dqp, &entry->duplicates, list)
                if (dqp->qpn == qpn) { list_del(&dqp->list); kfree(dqp); was_member = true; break; }
            if (SPARED || mlx4_READ_ENTRY(dev, entry->index, mailbox)) continue;
            members_count = be32_to_cpu(mgm->members_count) & 0xffffff;
            for (i = 0; i < members_count; i++)
                if ((be32_to_cpu(mgm->qp[i]) & MGM_QPN_MASK) == qpn) {
                    mgm->qp[i] = mgm->qp[--members_count];
                    mgm->qp[members_count] = 0;
                }
            mgm->members_count = cpu_to_be32(members_count | prot << 30);
            mlx4_WRITE_ENTRY(dev, entry->index, mailbox);
        }
        err = -ENOMEM;",
    )];
    let (wrong, right) = ([each("SPARED", "(was_member && 0)")], [each("SPARED", "was_member")]);
    are_told_apart(&[ROLLBACK, &wrong], &[ROLLBACK, &right], "4", ("member-lost", "promisc"));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn the_largest_entry_outgrows_a_byte() {
    const COUNT: &str = "u32 members_count;\n\tint index = -1, prev;";
    let (wrong, right) = (
        each(COUNT, "u8 members_count; int index = -1, prev;"),
        each(COUNT, "u16 members_count; int index = -1, prev;"),
    );
    are_told_apart(&[&[wrong]], &[&[right]], "3", ("member-lost", "entry-size=4096"));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_card_with_one_port_has_one_port_s_lists() {
    let (repair, both_ports) =
        (&as_edit(&[MOVED_ENTRY]), [each("port < dev->caps.num_ports", "port < MLX4_MAX_PORTS")]);
    are_told_apart(&[repair, &both_ports], &[repair], "3", ("driver-crash", "ports=1"));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn an_sriov_host_s_calls_go_through_the_wrapped_commands() {
    let (wrong, right) = (
        each("qpn |= (1 << 31);", "qpn |= BIT(27);"),
        each("qpn |= (1 << 31);", "qpn |= BIT(31);"),
    );
    are_told_apart(&[&[wrong]], &[&[right]], "3", ("wrong-loopback", "sriov=on"));
    let swapped = each("if (vhcr->op_modifier)", "if (!vhcr->op_modifier)");
    let kept = each("if (vhcr->op_modifier)", "if (vhcr->op_modifier != 0)");
    are_told_apart(&[&[swapped]], &[&[kept]], "3", ("promisc-ineffective", "sriov=on"));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn after_a_timeout_the_card_is_reset_and_a_detach_must_succeed() {
    const FORGIVES: &str = "if (err && dev->persist->state & MLX4_DEVICE_STATE_INTERNAL_ERROR)";
    let on_ebusy = each(FORGIVES, "if (err == -EBUSY)");
    let on_eio = each(
        FORGIVES,
        "if (err == -EIO && dev->persist->state & MLX4_DEVICE_STATE_INTERNAL_ERROR)",
    );
    let against_stock = |edit| {
        let driver = patched([&[edit][..]]);
        (check(&driver, &["--baseline", TREE, "--json", "--faults", "--depth", "3"]), driver)
    };
    let (ran, wrong) = against_stock(on_ebusy);
    shows(ran, &wrong, "detach-refused", " late");
    against_stock(on_eio).0.exits(0);

    let scenario = "device connectx\nattach 1 ff12::1\nfail 3 lost\nattach 2 ff12::1\nexpect EIO\n\
                    attach 3 ff12::2\nexpect EIO\ndetach 1 ff12::1\nexpect ok\n";
    assert_eq!(crate::run(scenario, TREE).exits(0).rules(), [""; 0]);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn what_main_c_sets_up_is_run() {
    const LIST: &str = "struct list_head promisc_qps[MLX4_NUM_STEERS];";
    const SET_UP: &str = "INIT_LIST_HEAD(&priv->steer[i].promisc_qps[j]);";
    let field =
        [each(LIST, "struct list_head promisc_qps[MLX4_NUM_STEERS], spare[MLX4_NUM_STEERS];")];
    let used = [each(
        "pqp->qpn = qpn;\n",
        "pqp->qpn = qpn; list_add(&pqp->list, &s_steer->spare[steer]); list_del(&pqp->list);\n",
    )];
    let set_up = [each(
        SET_UP,
        "INIT_LIST_HEAD(&priv->steer[i].promisc_qps[j]); INIT_LIST_HEAD(&priv->steer[i].spare[j]);",
    )];
    let changes = [(MLX4, "mlx4.h", &field[..]), (MLX4, "mcg.c", &used), (MLX4, "main.c", &set_up)];
    let check =
        |changes| mgm(&["check", tree_with(changes).path(), "--baseline", TREE, "--depth", "3"]);
    check(&changes).exits(0).says("mlx4_init_steering");
    check(&changes[..2]).exits(1);
}

/// mthca with code at file level, and with edits.
fn mthca(definitions: &str, edits: &[Edit]) -> Patched {
    let source = edited(&stock("mthca_mcg.c"), edits);
    Patched::alone(&source.replacen(
        "static int find_mgm(",
        &format!("{definitions}\nstatic int find_mgm("),
        1,
    ))
}

const OWN: &str = "#define OWN (dev->ib_dev.name[5] - '0')";

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn two_cards_must_not_share_what_is_one_card_s() {
    let counting = [
        each(
            "index = mthca_alloc(&dev->mcg_table.alloc);",
            "index = used[OWN] == dev->limits.num_amgms ? -1 : mthca_alloc(&dev->mcg_table.alloc); used[OWN] += index != -1;",
        ),
        each("mthca_free(&", "used[OWN]--, mthca_free(&"),
    ];
    let wrong = mthca("static int used[1];\n#define OWN 0", &counting);
    let ran = mgm(&["check", wrong.path(), "--json"]);
    shows(ran, &wrong, "attach-refused", "cards=2");
    mgm(&["check", mthca(&format!("static int used[2];\n{OWN}"), &counting).path()])
        .exits(0)
        .says("no findings");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_card_s_lock_does_not_guard_a_static_from_the_other_card() {
    let copying = [
        each(
            "err = mthca_MGID_HASH(dev, mailbox, hash);",
            "memcpy(wanted[OWN], gid, 16); err = mthca_MGID_HASH(dev, mailbox, hash);",
        ),
        each("memcmp(mgm->gid, gid, 16)", "memcmp(mgm->gid, wanted[OWN], 16)"),
    ];
    let wrong = mthca("static u8 wanted[1][16];\n#define OWN 0", &copying);
    shows(mgm(&["check", wrong.path(), "--json"]), &wrong, "detach-refused", "card 1 2");
    mgm(&["check", mthca(&format!("static u8 wanted[2][16];\n{OWN}"), &copying).path()])
        .exits(0)
        .says("no findings");

    let counter =
        mthca("static int calls;", &[each("\terr = find_mgm(", "\tcalls++; err = find_mgm(")]);
    mgm(&["check", counter.path()]).exits(0).says("warning[data-race]").says("two cards");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_promiscuous_qp_enters_more_entries_than_a_batch_holds() {
    const BATCH: &[Edit] = &[
        nth(0, "\tbool found;\n", "\tbool found;\n\tint left = MOST;\n"),
        nth(
            0,
            "\t\t\terr = mlx4_READ_ENTRY(dev, entry->index, mailbox);",
            "if (!left--) break; err = mlx4_READ_ENTRY(dev, entry->index, mailbox);",
        ),
    ];
    let (wrong, right) = ([each("MOST", "32")], [each("MOST", "INT_MAX")]);
    are_told_apart(&[BATCH, &wrong], &[BATCH, &right], "1", ("promisc-ineffective", "promisc"));
}
