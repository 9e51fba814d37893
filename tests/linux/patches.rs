//! The patches that people write, each in a wrong form that must fail and a right one that must pass.

use crate::common::mgm;
use crate::defects::{Edit, each, edited, nth};
use crate::{Patched, TREE, finding, run, stock};

const LOCK: &str = "mutex_lock(&dev->mcg_table.mutex);";
const UNLOCK: &str = "mutex_unlock(&dev->mcg_table.mutex);";
const NEW_MAILBOX: &str = "mthca_alloc_mailbox(dev, GFP_KERNEL)";
const INIT_LOCK: &str = "mutex_init(&dev->mcg_table.mutex);";
const CLEANUP: &str = "mthca_alloc_cleanup(";
const MTHCA_FREE: &str = "mthca_free(&dev->mcg_table.alloc, index);";

/// Puts definitions in front of the file's functions.
macro_rules! define {
    ($code:literal) => {
        nth(0, "static int find_mgm(", concat!($code, "\nstatic int find_mgm("))
    };
}

/// Mends all four of Linux's defects under faults.
const REPAIR: &[Edit] = &[
    each("err = mthca_WRITE_MGM(", "err = commit("),
    nth(2, "err = commit(", "err = i == 1 ? 0 : commit("),
    each("if (err && link", "if (err && err != -ETIMEDOUT && link"),
    define!(
        "static int commit(struct mthca_dev *card, int at, struct mthca_mailbox *box) {
            int result = mthca_WRITE_MGM(card, at, box), tries = 0;
            struct mthca_mailbox *copy;

            if (result != -EBUSY) return result;
            copy = mthca_alloc_mailbox(card, GFP_KERNEL);
            if (IS_ERR(copy)) return -ETIMEDOUT;
            while (mthca_READ_MGM(card, at, copy))
                if (++tries == 3) { result = -ETIMEDOUT; goto done; }
            result = memcmp(copy->buf, box->buf, MTHCA_MGM_ENTRY_SIZE) ? -EIO : 0;
        done:
            mthca_free_mailbox(card, copy);
            return result;
        }"
    ),
];

const BUCKET_LOCKS: &[Edit] = &[
    each(LOCK, "struct mutex *own = lock_of(dev, gid); mutex_lock(own);"),
    each(UNLOCK, "mutex_unlock(own);"),
    each(INIT_LOCK, "for (int i = 0; i < 16; i++) mutex_init(&locks[i]);"),
    define!(
        "static struct mutex locks[16];
        static struct mutex *lock_of(struct mthca_dev *card, union ib_gid *gid) {
            struct mthca_mailbox *box = mthca_alloc_mailbox(card, GFP_KERNEL);
            u16 bucket;

            memcpy(box->buf, gid, 16);
            mthca_MGID_HASH(card, box, &bucket);
            mthca_free_mailbox(card, box);
            return &locks[bucket % 16];
        }"
    ),
];

const SHARED_MAILBOX: &[Edit] = &[
    nth(1, NEW_MAILBOX, "shared"),
    nth(1, NEW_MAILBOX, "shared"),
    each(
        "mthca_free_mailbox(dev, mailbox);",
        "if (mailbox != shared) mthca_free_mailbox(dev, mailbox);",
    ),
    each("\treturn 0;\n}", "shared = mthca_alloc_mailbox(dev, GFP_KERNEL); return 0; }"),
    each(CLEANUP, "mthca_free_mailbox(dev, shared); mthca_alloc_cleanup("),
    define!(
        "static struct mthca_mailbox *boxes[2];\n#define shared boxes[dev->ib_dev.name[5] - '0']"
    ),
];

const HASH_CACHE: &[Edit] = &[
    each(
        "err = mthca_MGID_HASH(dev, mailbox, hash);",
        "*hash = last_hash;
        err = memcmp(last_gid, gid, 16) ? mthca_MGID_HASH(dev, mailbox, hash) : 0;
        if (!err) { memcpy(last_gid, gid, 16); last_hash = *hash; }",
    ),
    define!(
        "static u8 gids[2][16]; static u16 hashes[2];\n#define last_gid gids[dev->ib_dev.name[5] - '0']\n#define last_hash hashes[dev->ib_dev.name[5] - '0']"
    ),
];

const OUTER_LOCK: &[Edit] = &[
    each(UNLOCK, "mutex_unlock(&dev->mcg_table.mutex); mutex_unlock(&outer);"),
    nth(0, LOCK, "mutex_lock(&outer); mutex_lock(&(dev)->mcg_table.mutex);"),
    define!("static DEFINE_MUTEX(outer);"),
];

type Patch<'a> = &'a [&'a [Edit]];

fn patched(patch: Patch<'_>) -> Patched {
    let source = patch.iter().fold(stock("mthca_mcg.c"), |source, edits| edited(&source, edits));
    Patched::alone(&source)
}

#[track_caller]
fn passes(driver: &Patched, flags: &[&str]) {
    mgm(&[&["check", driver.path()], flags].concat()).exits(0);
}

/// Gives the finding's message, once its scenario has repeated it.
#[track_caller]
fn breaks(driver: &Patched, flags: &[&str], rule: &str) -> String {
    let report = mgm(&[&["check", driver.path(), "--json"], flags].concat()).exits(1).json();
    let found = finding(&report, rule);
    let scenario = found["scenario"].as_str().unwrap();
    assert!(run(scenario, driver.path()).exits(1).rules().contains(&rule.to_owned()), "{scenario}");
    found["message"].as_str().unwrap().to_owned()
}

const FAULTS: &[&str] = &["--faults"];
const AGAINST_STOCK: &[&str] = &["--faults", "--baseline", TREE];

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn recovery_code_is_faulted_too() {
    const GIVE_UP: &str = "if (++tries == 3)";
    for right in [
        each(GIVE_UP, GIVE_UP),
        each(GIVE_UP, "if (++tries == 5000)"),
        each(
            GIVE_UP,
            "if (!tries++) deadline = jiffies + 5 * HZ; else if (time_after(jiffies, deadline))",
        ),
    ] {
        passes(
            &patched(&[REPAIR, &[right, each("tries = 0;", "tries = 0; unsigned long deadline;")]]),
            FAULTS,
        );
    }
    for (rule, wrong) in [
        (
            "attach-ineffective",
            each("if (result != -EBUSY) return result;", "return result == -EBUSY ? 0 : result;"),
        ),
        ("memory-leak", each("{ result = -ETIMEDOUT; goto done; }", "return -ETIMEDOUT;")),
        ("memory-misuse", each("if (IS_ERR(copy)) return -ETIMEDOUT;", "")),
        ("runaway-walk", each(GIVE_UP, "if (0)")),
    ] {
        let wrong = patched(&[REPAIR, &[wrong]]);
        passes(&wrong, &["--depth", "3"]);
        breaks(&wrong, AGAINST_STOCK, rule);
    }
    breaks(&patched(&[REPAIR, &[each(" && err != -ETIMEDOUT", "")]]), FAULTS, "chain-cycle");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn init_and_waits_for_a_lock_are_faulted() {
    let with_statistics = |on_failure| {
        let allocate = "counts = kcalloc(4, sizeof *counts, GFP_KERNEL); if (!counts) FAIL;";
        let free = each(CLEANUP, "kfree(counts); mthca_alloc_cleanup(");
        let edits = [free, each(INIT_LOCK, "ALLOCATE mutex_init(&dev->mcg_table.mutex);")];
        let count = [
            each("link = 1;", "link = 1; counts[0]++;"),
            define!("static int *all[2];\n#define counts all[dev->ib_dev.name[5] - '0']"),
        ];
        patched(&[&edits, &count, &[each("ALLOCATE", allocate), each("FAIL;", on_failure)]])
    };
    passes(
        &with_statistics("{ mthca_alloc_cleanup(&dev->mcg_table.alloc); return -ENOMEM; }"),
        AGAINST_STOCK,
    );
    breaks(&with_statistics("return -ENOMEM;"), AGAINST_STOCK, "memory-leak");
    breaks(&with_statistics("pr_warn(\"no statistics\\n\");"), AGAINST_STOCK, "driver-crash");

    let waiting = |on_signal| {
        let wait = each(LOCK, "if (mutex_lock_interruptible(&dev->mcg_table.mutex)) ON_SIGNAL");
        patched(&[&[wait, each("ON_SIGNAL", on_signal)]])
    };
    passes(&waiting("{ mthca_free_mailbox(dev, mailbox); return -EINTR; }"), AGAINST_STOCK);
    breaks(&waiting("return -EINTR;"), AGAINST_STOCK, "memory-leak");
    breaks(&waiting("{ err = -EINTR; goto out; }"), AGAINST_STOCK, "lock-misuse");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn locking_is_judged_by_what_it_achieves() {
    const TRY: &str = "mutex_trylock(&dev->mcg_table.mutex)";
    let locking = |code: &'static str| patched(&[&[each(LOCK, code), each("TRY", TRY)]]);
    passes(&locking("if (!TRY) mutex_lock(&dev->mcg_table.mutex);"), &[]);
    passes(&locking("while (!TRY) msleep(1);"), &[]);
    let refusal = "if (!TRY) { mthca_free_mailbox(dev, mailbox); return -EAGAIN; }";
    breaks(&locking(refusal), &[], "no-valid-order");
    breaks(&locking("(void)TRY;"), &[], "lock-misuse");

    let in_order = each(LOCK, "mutex_lock(&outer); mutex_lock(&dev->mcg_table.mutex);");
    passes(&patched(&[OUTER_LOCK, &[in_order]]), &[]);
    let reversed = each(LOCK, "mutex_lock(&dev->mcg_table.mutex); mutex_lock(&outer);");
    breaks(&patched(&[OUTER_LOCK, &[reversed]]), &[], "deadlock");

    let semaphore = |lock, unlock| {
        let edits =
            [each(LOCK, lock), each(UNLOCK, unlock), define!("static DECLARE_RWSEM(table);")];
        patched(&[&edits])
    };
    passes(&semaphore("down_write(&table);", "up_write(&table);"), &[]);
    breaks(&semaphore("down_read(&table);", "up_read(&table);"), &[], "command-without-lock");

    let clearing = |prepare| {
        let clear = "struct mthca_mailbox *box = mthca_alloc_mailbox(dev, GFP_KERNEL); PREPARE;
            for (int at = 0; at < table_size; at++) mthca_WRITE_MGM(dev, at, box);
            mthca_free_mailbox(dev, box); mutex_init(&dev->mcg_table.mutex);";
        patched(&[&[each(INIT_LOCK, clear), each("PREPARE", prepare)]])
    };
    passes(&clearing("memset(box->buf, 0, MTHCA_MGM_ENTRY_SIZE)"), &[]);
    mgm(&["check", clearing("memset(box->buf, 0, 32)").path()]).exits(1);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_data_race_names_both_lines() {
    let races = |driver: &Patched| {
        let message = breaks(driver, &[], "data-race");
        assert_eq!(message.matches(".c:").count(), 2, "{message}");
    };
    passes(&patched(&[BUCKET_LOCKS]), &[]);
    passes(&patched(&[SHARED_MAILBOX]), &[]);
    races(&patched(&[BUCKET_LOCKS, SHARED_MAILBOX]));
    races(&patched(&[
        SHARED_MAILBOX,
        &[each("mgm = mailbox->buf;", "mgm = memset(mailbox->buf, 0, 64);")],
    ]));

    let counting = |code| {
        let counters = define!("unsigned long calls; static atomic_t atomic_calls;");
        patched(&[&[each(UNLOCK, code), each("UNLOCK", UNLOCK), counters]])
    };
    passes(&counting("calls++; UNLOCK atomic_inc(&atomic_calls);"), &[]);
    races(&counting("UNLOCK calls++;"));

    let allocator = stock("mthca_allocator.c");
    let unlocked =
        [each("spin_lock_irqsave(", "(void)("), each("spin_unlock_irqrestore(", "(void)(")];
    let with_allocator = |patch, source: &str| patched(patch).with("mthca_allocator.c", source);
    passes(&with_allocator(&[BUCKET_LOCKS], &allocator), &[]);
    passes(&with_allocator(&[], &edited(&allocator, &unlocked)), &[]);
    races(&with_allocator(&[BUCKET_LOCKS], &edited(&allocator, &unlocked)));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn memory_free_cards_are_run() {
    let guarded = |code| patched(&[&[each("link = 1;", code)]]);
    passes(&guarded("link = mthca_is_memfree(dev) ? 2 : 1;"), &[]);
    breaks(&guarded("link = !mthca_is_memfree(dev);"), &[], "attach-ineffective");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_baseline_hides_no_new_defect_and_blames_no_repair() {
    let free_first = [
        nth(1, MTHCA_FREE, ""),
        each(
            "int curr_next_index",
            "mthca_free(&dev->mcg_table.alloc, index); int curr_next_index",
        ),
    ];
    passes(&patched(&[HASH_CACHE]), AGAINST_STOCK);
    for patch in [&[&free_first[..]][..], &[&free_first, HASH_CACHE]] {
        mgm(&[&["check", patched(patch).path()], AGAINST_STOCK].concat()).exits(1);
    }

    let retry = [
        each("err = mthca_WRITE_MGM(", "err = write_twice("),
        define!(
            "#define write_twice(...) (mthca_WRITE_MGM(__VA_ARGS__) ? mthca_WRITE_MGM(__VA_ARGS__) : 0)"
        ),
    ];
    let one_write = [nth(2, "err = mthca_WRITE_MGM(", "err = i == 1 ? 0 : mthca_WRITE_MGM(")];
    let read_back_only = [&REPAIR[..1], &REPAIR[2..]];
    for partial_repair in [&[&retry[..]][..], &[&one_write], &read_back_only] {
        passes(&patched(partial_repair), AGAINST_STOCK);
    }

    let rules_of = |driver: &str, flags: &[&str]| {
        let mut rules = mgm(&[&["check", driver, "--json"], flags].concat()).rules();
        rules.sort();
        rules
    };
    let repaired = patched(&[REPAIR]);
    assert_eq!(rules_of(repaired.path(), AGAINST_STOCK), rules_of(TREE, FAULTS));
    let report =
        mgm(&[&["check", repaired.path(), "--json"], AGAINST_STOCK].concat()).exits(0).json();
    assert!(report["findings"].as_array().unwrap().iter().all(|it| it["standing"] == "fixed"));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn stock_linux_s_report_has_one_scenario_for_each_of_four_causes() {
    let report = mgm(&["check", TREE, "--faults"]).exits(1).says("4 causes").stdout;
    assert!(report.lines().count() < 200, "{report}");
    assert!(report.lines().last().unwrap().contains(env!("CARGO_PKG_VERSION")));
}
