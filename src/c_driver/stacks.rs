//! Coroutines: a stack for each task, and the place where each goes on.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::heap::Pages;
use super::sync::{TASKS, TaskId};

/// Far more than a kernel gives, since the host's own code runs on it too.
const STACK_SIZE: usize = 512 << 10;

pub struct Stacks {
    /// Mapped when first needed. The first caller runs on the host's own stack.
    memory: [Option<Pages>; TASKS],
    /// They point into themselves, and so never move.
    contexts: Box<[MaybeUninit<libc::ucontext_t>; TASKS]>,
}

impl Default for Stacks {
    fn default() -> Self {
        Self { memory: Default::default(), contexts: Box::new([MaybeUninit::zeroed(); TASKS]) }
    }
}

impl Stacks {
    pub fn context(&mut self, task: TaskId) -> *mut libc::ucontext_t {
        self.contexts[task].as_mut_ptr()
    }

    /// Makes a task start at `entry` when it is next switched to.
    ///
    /// # Safety
    /// The task must not be running, and `entry` must never return.
    pub unsafe fn rewind(&mut self, task: TaskId, entry: extern "C" fn()) {
        let context = self.context(task);
        let stack = self.memory[task].get_or_insert_with(|| {
            // SAFETY: it only fills the context in, which is never resumed as it is now.
            unsafe { libc::getcontext(context) };
            Pages::map(STACK_SIZE).expect("there is memory for a stack")
        });
        let stack = stack.bytes();
        // SAFETY: the context has been filled in, and the stack is not in use.
        unsafe {
            (*context).uc_stack.ss_sp = stack.as_mut_ptr().cast::<c_void>();
            (*context).uc_stack.ss_size = stack.len();
            libc::makecontext(context, entry, 0);
        }
    }
}
