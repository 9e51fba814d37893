//! The wordings of the kernel's reports of its own trouble, and of crash(8)'s backtraces.

use std::sync::LazyLock;

use crate::log::input::{Fields, Pattern, is_in_name, unbroken};
use crate::log::parse::message::{Crash, Frame, Message};
use crate::log::parse::row::{Printer, Row, Rows};

/// How the functions and modules of the InfiniBand stack start.
const OURS: [&str; 10] =
    ["mthca_", "mlx4_", "mlx5_", "mlx5i_", "ipoib_", "ib_", "rdma_", "cma_", "ucma_", "mcast_work"];
/// A frame's own wording is too short to look for. One of ours has one of these, or names the stack.
pub const IN_FRAMES: [&str; 6] =
    ["[mlx4_", "[mlx5_", "_ipoib", "mcast_work", "schedule at", "cma_work"];

pub fn crashes(all: &mut Vec<Row>) {
    let mut rows = Rows(all, Printer::Anyone, |(crash, task)| Message::Crash(crash, task));
    rows.add("INFO: task %s blocked for more than", |f| {
        Some((Crash::HungTask, Some(f.word(0).into())))
    });
    rows.add("task:%s state:D", |f| Some((Crash::HungTask, Some(f.word(0).into()))));
    rows.add("PID: %d TASK: %x", |f| Some((Crash::Task, Some(format!("PID {}", f.word(0))))));
    for (crash, wordings) in [
        (Crash::HungTask, &["blocked for more than %d", "soft lockup", "detected stall"][..]),
        (
            Crash::Warning,
            &[
                "WARNING: CPU: %d",
                "WARNING: at %s",
                "WARNING: %s:%d at",
                "Badness in",
                "Badness at",
            ],
        ),
        (
            Crash::Oops,
            &["Oops:", "Oops[", "Oops %d", "BUG:", "kernel BUG at", "Unable to handle kernel"],
        ),
        (Crash::Oops, &["general protection fault", "Kernel panic"]),
        (Crash::Trace, &["Call Trace:"]),
    ] {
        wordings.iter().for_each(|wording| rows.fixed(wording, (crash, None)));
    }

    let mut rows = Rows(all, Printer::Anyone, Message::Frame);
    rows.add("+0x%x/0x%x", kernel_frame);
    for frame in ["[%x] %w at %x", "[%x] %w+%w at %x"] {
        rows.add(format!("#%d {frame}"), |f| Some(crash_frame(f, 2, f.number(0) == Some(0))));
        // `bt -t` does not number its frames.
        rows.add(frame, |f| Some(crash_frame(f, 1, false)).filter(|it| it.ours.is_some()));
    }
    rows.add("[exception RIP: %w+", |f| {
        Some(Frame { ours: ours(&f.word(0), None), shows: Some(Crash::Oops), is_first: false })
    });
}

fn ours(function: &str, module: Option<&str>) -> Option<String> {
    let name = module.unwrap_or(function.trim_start_matches('_'));
    let module = module.map(|name| format!(" [{name}]")).unwrap_or_default();
    OURS.iter().any(|start| name.starts_with(start)).then(|| format!("{function}{module}"))
}

/// The `[ib_ipoib]` after a frame.
fn module_after(f: &Fields<'_>) -> Option<String> {
    static MODULE: LazyLock<Pattern> = LazyLock::new(|| Pattern::new("[%w%*]"));
    let name = MODULE.matches(f.text, f.whole.end)?.word(0);
    name.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| name.into())
}

/// `function+0x1c/0x200 [module]`, or in old kernels `:module:function+0x1c/0x200`.
fn kernel_frame(f: &Fields<'_>) -> Option<Frame> {
    let before = &f.text[..f.whole.start];
    let is_in_frame = |&it: &u8| is_in_name(it) || it == b':';
    let mut length = before.bytes().rev().take(200).take_while(is_in_frame).count();
    // A wrap may have cut the name.
    if let Some(first) = before[..before.len() - length].strip_suffix('\n') {
        let start = first.len() - first.bytes().rev().take(200).take_while(is_in_frame).count();
        let is_ours = ours(&unbroken(&before[start..]), None).is_some();
        length = if is_ours { before.len() - start } else { length };
    }
    let (before, name) = before.split_at(before.len() - length);
    let name = unbroken(name);
    let (module, function) = match *name.split(':').collect::<Vec<_>>() {
        ["", module, function] => (Some(module.to_owned()), function),
        [.., function] => (module_after(f), function),
        [] => return None,
    };
    // The kernel marks with `?` an address that may be left over from an earlier call.
    let ours = ours(function, module.as_deref()).filter(|_| !before.trim_end().ends_with('?'))?;
    Some(Frame { ours: Some(ours), ..Frame::default() })
}

/// `#2 [ffffc90000abcdd0] function at ffffffffc0900000 [module]`
fn crash_frame(f: &Fields<'_>, field: usize, is_first: bool) -> Frame {
    let function = f.word(field);
    let sleeps = function.trim_start_matches('_').starts_with("schedule");
    Frame {
        ours: ours(&function, module_after(f).as_deref()),
        shows: Some(if sleeps { Crash::HungTask } else { Crash::Task }),
        is_first,
    }
}
