//! Two coroutines: a stack for each caller, and the switch between them.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;

use super::heap::Pages;
use crate::driver::CallerId;

/// Far more than a kernel gives, since the host's own code runs on it too.
const STACK_SIZE: usize = 512 << 10;

/// A place where the thread can go on: in one of the callers, or in the host that started them.
pub type Continuation = Option<CallerId>;

pub struct Stacks {
    memory: [Pages; 2],
    /// The two callers', then the host's. They point into themselves, and so never move.
    contexts: Box<[MaybeUninit<libc::ucontext_t>; 3]>,
}

impl Stacks {
    pub fn new() -> io::Result<Self> {
        let stack = || Pages::map(STACK_SIZE).ok_or_else(io::Error::last_os_error);
        let mut contexts = Box::new([MaybeUninit::<libc::ucontext_t>::zeroed(); 3]);
        for context in &mut *contexts {
            // SAFETY: it only fills the context in, which is never resumed as it is now.
            unsafe { libc::getcontext(context.as_mut_ptr()) };
        }
        Ok(Self { memory: [stack()?, stack()?], contexts })
    }

    pub fn context(&mut self, whose: Continuation) -> *mut libc::ucontext_t {
        self.contexts[whose.map_or(2, |caller| caller as usize)].as_mut_ptr()
    }

    /// Makes each caller start at `entry` when it is first switched to.
    ///
    /// # Safety
    /// No caller may be running, and `entry` must never return.
    pub unsafe fn rewind(&mut self, entry: extern "C" fn()) {
        for caller in CallerId::BOTH {
            let (context, stack) = (self.context(Some(caller)), self.memory[caller].bytes());
            // SAFETY: the context was filled in by `new`, and the stack is not in use.
            unsafe {
                (*context).uc_stack.ss_sp = stack.as_mut_ptr().cast::<c_void>();
                (*context).uc_stack.ss_size = stack.len();
                libc::makecontext(context, entry, 0);
            }
        }
    }
}
