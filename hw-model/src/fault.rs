//! Faults as data: which command, and what happens to it.

/// What happens to a table command that is made to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// It completes with INTERNAL_ERR and has no effect.
    Fail,
    /// It takes effect, but does not complete in the time that the driver waits.
    Late,
    /// It does not complete in the time that the driver waits, and never takes effect.
    Lost,
}

/// The faults that are armed, each with the number of table commands still to pass it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults(Vec<(u32, Fault)>);

impl Faults {
    pub fn arm(&mut self, nth: u32, fault: Fault) {
        self.0.push((nth, fault));
    }

    #[inline]
    pub fn disarm(&mut self) -> usize {
        let unreached = self.0.len();
        self.0.clear();
        unreached
    }

    /// Counts one table command. Of two faults that aim at it, the later armed wins.
    #[inline]
    pub fn strike(&mut self) -> Option<Fault> {
        if self.0.is_empty() { None } else { self.count_down() }
    }

    #[cold]
    fn count_down(&mut self) -> Option<Fault> {
        let mut struck = None;
        self.0.retain_mut(|(remaining, fault)| {
            *remaining = remaining.saturating_sub(1);
            if *remaining == 0 {
                struck = Some(*fault);
            }
            *remaining > 0
        });
        struck
    }
}
