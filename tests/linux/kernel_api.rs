//! The shim's functions, where a kernel's are stricter or kinder than their names suggest.

use crate::common::mgm;
use crate::run;
use crate::twins::Twins;

const ATTACH: &str = "attach 0x406 ff12::1";

fn with_buffer(init: &'static str, cleanup: &'static str) -> Twins {
    Twins { file: "#define buffer dev->mcg_table.table", init, cleanup, ..Twins::default() }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn memory_goes_back_to_where_it_came_from() {
    let freed = with_buffer("buffer = vmalloc(64);", "{{kfree => vfree}}(buffer);");
    assert!(freed.are_told_apart("memory-misuse").contains("from vmalloc()"));
    for code in [
        "{{vfree => kvfree}}(kmalloc(8, GFP_KERNEL));",
        "{{kfree => kvfree}}(kvmalloc(2 * PAGE_SIZE, GFP_KERNEL));",
        "free_pages(__get_free_pages(GFP_KERNEL, 1), {{0 => 1}});",
        "{{kfree => free_percpu}}(alloc_percpu(int));",
        "struct kmem_cache *a = KMEM_CACHE(mutex, 0), *b = KMEM_CACHE(mutex, SLAB_HWCACHE_ALIGN);
        kmem_cache_free({{b => a}}, kmem_cache_alloc(a, GFP_KERNEL));
        kmem_cache_destroy(a); kmem_cache_destroy(b);",
        "int *old = kzalloc_obj(int), *new = krealloc(old, 8, GFP_KERNEL); BUG_ON(*new);
        kfree({{old => new}});",
    ] {
        Twins::in_attach(code).differ_in(ATTACH, "memory-misuse");
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn what_may_sleep_is_kept_from_under_a_spinlock() {
    let file = "static DEFINE_SPINLOCK(lock); static DEFINE_XARRAY(map);";
    let unlocked = "void *it = kvmalloc(64, GFP_KERNEL); spin_lock(&lock);
        {{kvfree(it); spin_unlock(&lock); => spin_unlock(&lock); kvfree(it);}}";
    Twins { file, unlocked, ..Twins::default() }.are_told_apart("lock-misuse");
    for unlocked in [
        "void *it = vmalloc(64); {{spin_lock => spin_lock_bh}}(&lock); vfree(it);
        {{spin_unlock => spin_unlock_bh}}(&lock);",
        "guard(spinlock)(&lock); xa_lock(&map);
        __xa_store(&map, 1, dev, {{GFP_KERNEL => GFP_ATOMIC}}); __xa_erase(&map, 1); xa_unlock(&map);",
        "guard(spinlock_irqsave)(&lock); {{xa_erase_bh => xa_erase}}(&map, 1);",
        "spinlock_t *it = kmalloc_obj(*it); spin_lock_init(it); spin_lock(it);
        {{ => spin_unlock(it);}} kfree(it);",
    ] {
        Twins { file, unlocked, ..Twins::default() }.differ_in(ATTACH, "lock-misuse");
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn kmalloc_has_the_kernels_limit() {
    let init = "buffer = {{kmalloc => kvmalloc}}(16 << 20, GFP_KERNEL);
        if (!buffer) { mthca_alloc_cleanup(&dev->mcg_table.alloc); return -ENOMEM; }";
    with_buffer(init, "kvfree(buffer);").differ_in(ATTACH, "init-failed");
    let largest = "void *it = kmalloc((4 << 20) + {{1 => 0}}, GFP_KERNEL); kfree(it);";
    Twins::in_attach(largest).differ_in(ATTACH, "driver-warning");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn an_allocated_index_stays_reserved_until_it_is_erased() {
    let file = "static DEFINE_XARRAY_ALLOC(ids);";
    let locked = "u32 id; err = xa_alloc(&ids, &id, dev, XA_LIMIT(0, 1), GFP_KERNEL);
        if (err) goto out;
        {{xa_store(&ids, id, NULL, GFP_KERNEL) => xa_erase(&ids, id)}};";
    let cleanup = "xa_destroy(&ids);";
    Twins { file, locked, cleanup, ..Twins::default() }.are_told_apart("attach-refused");
    let locked = "BUG_ON(xa_reserve(&ids, 0, GFP_KERNEL) || xa_load(&ids, 0));
        {{xa_cmpxchg(&ids, 0, NULL, NULL, 0) => xa_release(&ids, 0)}}; BUG_ON(!xa_empty(&ids));";
    Twins { file, locked, ..Twins::default() }.differ_in(ATTACH, "driver-bug");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_constructor_runs_once_for_each_object() {
    Twins {
        file: "#define cache (*(struct kmem_cache **)&dev->mcg_table.table)
            static void construct(void *it) { *(int *)it = 7; }",
        init: r#"cache = kmem_cache_create("counts", sizeof(int), 0, 0, construct);"#,
        locked: "int *count = kmem_cache_alloc(cache, GFP_KERNEL); BUG_ON(*count != 7);
            ++*count; {{ => --*count;}} kmem_cache_free(cache, count);",
        cleanup: "kmem_cache_destroy(cache);",
        ..Twins::default()
    }
    .are_told_apart("driver-bug");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn arithmetic_and_sorting_give_the_kernels_results() {
    let file = "static int swaps;
        static int by_low_bit(const void *a, const void *b) { return (*(u8 *)a & 1) - (*(u8 *)b & 1); }
        static void counted(void *a, void *b, int size) { swap(*(u8 *)a, *(u8 *)b); swaps++; }";
    for unlocked in [
        "u32 a = 2, b = 5; BUG_ON(abs(a - b) != {{a - b => 3}} || abs((u8)255) != 1);",
        "int at = 0; u64 zero = 0; (void)roundup(5, 4 + at++); (void)order_base_2(4 + at++);
        BUG_ON(at != {{3 => 2}} || ilog2(zero) != -1 || DIV_ROUND_CLOSEST(7, -2) != -4);",
        "u8 equal[] = { 3, 1 }, items[] = { 3, 2, 1, 4 };
        sort(equal, 2, 1, by_low_bit, NULL); sort(items, 4, 1, by_low_bit, counted);
        BUG_ON({{equal[0] != 3 => !swaps || (items[0] | items[1]) & 1}});",
    ] {
        Twins { file, unlocked, ..Twins::default() }.differ_in(ATTACH, "driver-bug");
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_lock_of_another_type_does_not_compile() {
    let code = "static DEFINE_SPINLOCK(it); {{mutex_lock => spin_lock}}(&it); spin_unlock(&it);";
    let [wrong, right] = Twins::in_attach(code).drivers();
    run(ATTACH, wrong.path()).exits(2).says("incompatible pointer type");
    run(ATTACH, right.path()).exits(0);
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn what_the_shim_cannot_model_is_named_when_it_runs() {
    for (name, code) in [
        ("readl", "if ({{lid => !lid}}) readl(dev);"),
        (
            "this_cpu_ptr",
            "static DEFINE_PER_CPU(int, n); {{++*this_cpu_ptr(&n) => this_cpu_inc(n)}};",
        ),
        ("seq_puts", r#"if ({{lid => !lid}}) seq_puts(NULL, "");"#),
        ("schedule", "{{set_current_state(TASK_UNINTERRUPTIBLE); => }} schedule();"),
    ] {
        let [wrong, right] = Twins::in_attach(code).drivers().map(|it| run(ATTACH, it.path()));
        assert_eq!(wrong.exits(2).says(name).rules(), ["unmodelled"]);
        right.exits(0);
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn the_report_names_what_the_shim_chose_for_the_driver() {
    let file = "{{static int limit; module_param(limit, int, 0); => }}";
    let unlocked = r#"{{BUG_ON(!LINUX_VERSION_CODE); debugfs_create_dir("a", NULL); => }}"#;
    let drivers = Twins { file, unlocked, ..Twins::default() }.drivers();
    let [asking, plain] = drivers.map(|it| mgm(&["check", it.path(), "--depth", "1"]).exits(0));
    for words in ["the default of limit", "LINUX_VERSION_CODE as 6.12", "files that nobody reads"] {
        assert!(asking.stdout.contains(words) && !plain.stdout.contains(words), "{words}");
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn what_a_device_owns_is_released_after_cleanup() {
    let file =
        "static struct mutex lock; static void *block; static void undo(void *it) { kfree(it); }";
    for (init, cleanup, rule) in [
        (
            "block = {{kzalloc( => devm_kzalloc(&dev->pdev->dev, }}8, GFP_KERNEL);",
            "",
            "memory-leak",
        ),
        (
            "block = kmalloc(8, GFP_KERNEL); devm_add_action_or_reset(&dev->pdev->dev, undo, block);",
            "{{kfree(block); => }}",
            "memory-misuse",
        ),
        (
            "BUG_ON(devm_mutex_init(&dev->pdev->dev, &lock)); block = devm_kmalloc(&dev->pdev->dev, 8, GFP_KERNEL);",
            "{{kfree( => devm_kfree(&dev->pdev->dev, }}block);",
            "memory-misuse",
        ),
    ] {
        Twins { file, init, cleanup, ..Twins::default() }.differ_in(ATTACH, rule);
    }
}
