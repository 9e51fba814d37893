//! Work, timers and waits, which run beside the calls.

use crate::defects::{Edit, each};
use crate::twins::Twins;
use crate::{TREE, run};

const ATTACH: &str = "attach 0x406 ff12::1";

/// What each card has. mthca's table leaves this pointer unused.
macro_rules! with_state {
    ($code:literal) => {
        concat!(
            "struct own { struct mthca_dev *dev; struct work_struct work; struct delayed_work later;
                struct timer_list timer; spinlock_t lock; struct completion done; int count; };
            #define OWN ((struct own *)dev->mcg_table.table)
            #define OWN_OF(it, field) struct own *own = container_of(it, struct own, field)
            static void on_work(struct work_struct *), on_timer(struct timer_list *);
            static void set_up(struct mthca_dev *dev) {
                dev->mcg_table.table = kzalloc(sizeof *OWN, GFP_KERNEL | __GFP_NOFAIL);
                OWN->dev = dev; spin_lock_init(&OWN->lock); init_completion(&OWN->done);
                INIT_WORK(&OWN->work, on_work); timer_setup(&OWN->timer, on_timer, 0);
            }\n",
            $code
        )
    };
}

macro_rules! work {
    ($body:literal) => {
        Twins {
            file: concat!(
                with_state!("static void on_timer(struct timer_list *it) {}\n"),
                "static void on_work(struct work_struct *it) {\nOWN_OF(it, work);\n",
                $body,
                "\n}"
            ),
            init: "set_up(dev);",
            unlocked: "",
            locked: "OWN->count++; schedule_work(&OWN->work);",
            cleanup: "cancel_work_sync(&OWN->work); kfree(OWN);",
            edits: &[],
        }
    };
}

macro_rules! timer {
    ($body:literal) => {
        Twins {
            file: concat!(
                with_state!("static void on_work(struct work_struct *it) {}\n"),
                "static void on_timer(struct timer_list *it) {\nOWN_OF(it, timer);\n",
                $body,
                "\n}"
            ),
            init: "set_up(dev);",
            unlocked: "",
            locked: "spin_lock_bh(&OWN->lock); OWN->count++; spin_unlock_bh(&OWN->lock);
                mod_timer(&OWN->timer, jiffies + 10 * HZ);",
            cleanup: "timer_delete_sync(&OWN->timer); kfree(OWN);",
            edits: &[],
        }
    };
}

const LOCKING_WORK: Twins = work!("LOCK(own->dev); own->count = 0; UNLOCK(own->dev);");
const LOCKING_TIMER: Twins =
    timer!("spin_lock(&own->lock); own->count = 0; spin_unlock(&own->lock);");

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn work_and_timers_race_with_calls() {
    let work = work!("{{ => LOCK(own->dev);}} own->count = 0; {{ => UNLOCK(own->dev);}}");
    assert!(work.are_told_apart("data-race").contains("a work item"));
    let timer = timer!("{{ => guard(spinlock)(&own->lock);}} own->count = 0;");
    assert!(timer.are_told_apart("data-race").contains("a timer"));
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn work_that_rewrites_an_entry_needs_the_lock() {
    let rewrite = work!(
        "struct mthca_mailbox *box = mthca_alloc_mailbox(own->dev, GFP_KERNEL);
        {{ => LOCK(own->dev);}}
        if (!mthca_READ_MGM(own->dev, 0, box)) mthca_WRITE_MGM(own->dev, 0, box);
        {{ => UNLOCK(own->dev);}} mthca_free_mailbox(own->dev, box);"
    );
    rewrite.are_told_apart("no-valid-order");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_call_cannot_count_on_earlier_work_having_run() {
    const EDITS: &[Edit] = &[
        each(
            "mthca_free(&dev->mcg_table.alloc, amgm_index_to_free);",
            "{ flush_work(&OWN->work); OWN->count = amgm_index_to_free; schedule_work(&OWN->work); }",
        ),
        each("index = mthca_alloc(", "{{ => flush_work(&OWN->work);}} index = mthca_alloc("),
    ];
    let freeing = work!("mthca_free(&own->dev->mcg_table.alloc, own->count);");
    Twins { locked: "", edits: EDITS, ..freeing }.are_told_apart("leaked-index");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn work_is_not_waited_for_under_a_lock_that_it_takes() {
    let cleanup =
        "{{LOCK(dev); => }} cancel_work_sync(&OWN->work); {{UNLOCK(dev); => }} kfree(OWN);";
    Twins { cleanup, ..LOCKING_WORK }.are_told_apart("deadlock");
    let locked = "{{cancel_work_sync => cancel_work}}(&OWN->work); schedule_work(&OWN->work);";
    Twins { locked, ..LOCKING_WORK }.are_told_apart("deadlock");
    let locked = "schedule_work(&OWN->work); {{flush_scheduled_work(); => }}";
    Twins { locked, ..LOCKING_WORK }.differ_in(ATTACH, "deadlock");
    let cleanup = "{{spin_lock_bh(&OWN->lock); => }} del_timer_sync(&OWN->timer);
        {{spin_unlock_bh(&OWN->lock); => }} kfree(OWN);";
    Twins { cleanup, ..LOCKING_TIMER }.differ_in(ATTACH, "deadlock");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_lock_that_a_timer_takes_needs_softirqs_off() {
    let locked = "{{spin_lock => spin_lock_bh}}(&OWN->lock); OWN->count++;
        {{spin_unlock => spin_unlock_bh}}(&OWN->lock); mod_timer(&OWN->timer, jiffies + 10 * HZ);";
    assert!(Twins { locked, ..LOCKING_TIMER }.are_told_apart("lock-misuse").contains("_bh"));
    let sleeping = timer!("kfree(kmalloc(8, {{GFP_KERNEL => GFP_ATOMIC}})); BUG_ON(in_task());");
    let others = "\ndetach 0x406 ff12::1\nexpect ok\nattach 0x406 ff12::1";
    let locked = "if (!timer_pending(&OWN->timer)) mod_timer(&OWN->timer, jiffies + HZ);";
    Twins { locked, ..sleeping }.differ_in(&[ATTACH, others, others].concat(), "lock-misuse");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_call_can_wait_for_its_work() {
    let locked =
        "schedule_work(&OWN->work); wait_for_completion(&OWN->done); BUG_ON(!OWN->count--);";
    let completing = work!("own->count++; {{ => complete(&own->done);}}");
    Twins { locked, ..completing }.are_told_apart("driver-hang");

    let locked = "for (int i = 0; i < 2000; i++) {
        {{if (i < 1999) => }} schedule_work(&OWN->work); wait_for_completion(&OWN->done); }";
    Twins { locked, ..work!("complete(&own->done);") }.differ_in(ATTACH, "driver-hang");

    let locked = "schedule_work(&OWN->work); wait_event(OWN->done.wait, OWN->count);";
    let waking = work!("own->count = 1; {{wake_up_interruptible => wake_up}}(&own->done.wait);");
    Twins { locked, ..waking }.differ_in(ATTACH, "driver-hang");

    let locked = "schedule_work(&OWN->work);
        if ({{wait_for_completion_interruptible(&OWN->done) && ({ return -EINTR; 1; })
            => wait_for_completion_interruptible(&OWN->done)}}) { err = -EINTR; goto out; }";
    let interrupted = Twins { locked, ..work!("complete(&own->done);") };
    interrupted.differ_in(&format!("fail wait 1\n{ATTACH}\nexpect EINTR"), "lock-held-on-return");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_watchdog_does_not_fire_in_a_call_that_is_quick() {
    let locked = "mod_timer(&OWN->timer, jiffies + 10 * HZ); {{ssleep(11) => msleep(1)}};
        timer_delete_sync(&OWN->timer);";
    Twins { locked, ..timer!("BUG();") }.are_told_apart("driver-bug");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn work_and_timers_end_before_their_memory_does() {
    for (twins, cleanup) in [
        (LOCKING_WORK, "{{ => flush_work(&OWN->work);}} kfree(OWN);"),
        (LOCKING_WORK, "{{cancel_work => cancel_work_sync}}(&OWN->work); kfree(OWN);"),
        (LOCKING_TIMER, "{{timer_delete => timer_shutdown_sync}}(&OWN->timer); kfree(OWN);"),
    ] {
        Twins { cleanup, ..twins }.differ_in(ATTACH, "memory-misuse");
    }
    let idle = "static void idle(struct work_struct *it) {}
        static void release(struct rcu_head *it) { kfree(it); }";
    for (unlocked, cleanup) in [
        ("struct work_struct it; INIT_WORK_ONSTACK(&it, idle); schedule_work(&it);
          {{ => flush_work(&it);}}", ""),
        ("struct work_struct *it = kzalloc_obj(*it); {{ => INIT_WORK(it, idle);}}
          schedule_work(it); flush_work(it); kfree(it);", ""),
        ("struct delayed_work *it = kzalloc_obj(*it); INIT_DELAYED_WORK(it, idle);
          schedule_delayed_work(it, HZ); {{flush_work(&it->work) => flush_delayed_work(it)}}; kfree(it);", ""),
        ("call_rcu(kmalloc_obj(struct rcu_head), release);", "{{ => rcu_barrier();}}"),
    ] {
        Twins { file: idle, unlocked, cleanup, ..Twins::default() }.differ_in(ATTACH, "memory-misuse");
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn work_that_waits_for_a_later_call_is_not_modelled() {
    let waiting = work!("{{wait_for_completion(&own->done); => }}");
    let locked = "schedule_work(&OWN->work); msleep(1);";
    Twins { locked, ..waiting }.differ_in(ATTACH, "unmodelled");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn only_an_ordered_queue_keeps_two_items_apart() {
    let file = "static int count; static void add(struct work_struct *it) { count++; }
        static DECLARE_WORK(one, add); static DECLARE_WORK(other, add);";
    let locked = r#"struct workqueue_struct *queue = {{alloc_workqueue("q", 0, 0) => alloc_ordered_workqueue("q", 0)}};
        queue_work(queue, &one); queue_work(queue, &other); destroy_workqueue(queue);"#;
    Twins { file, locked, ..Twins::default() }.differ_in(ATTACH, "data-race");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_qp_is_owed_no_frames_before_it_is_promiscuous() {
    let (attach, promisc) = ("attach 0x406 01:00:5e:00:00:01", "promisc 0x407 on");
    let rules = |calls: String| run(&format!("device connectx\n{calls}"), TREE).rules();
    assert_eq!(rules(format!("together {attach} and {promisc}")), [""; 0]);
    assert_eq!(rules(format!("{promisc}\n{attach}")), ["promisc-gap"]);
    assert_eq!(rules(format!("together {promisc} and {attach}")), ["promisc-gap"]);
}
