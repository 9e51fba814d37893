//! What the stages need to know of the driver that they make cases for.

use mgm_hw_model::{Description, Geometry, Model};

use super::executor::SizedDriver;
use crate::driver::{Limits, Machine};

#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Linux's table for its card, with the entry size that is checked.
    pub linux_table: Geometry,
    /// The entry size of most cases.
    quick_entry_size: u32,
    pub limits: Limits,
    pub has_two_callers: bool,
}

impl Target {
    pub fn of((driver, entry_size): &SizedDriver<'_>) -> Self {
        let family = driver.family();
        let linux_table = Geometry::for_family(family, None, None, *entry_size)
            .expect("the size was checked when the driver was chosen");
        // The smallest entries keep a full group's scenario short.
        let smallest = family.description().tunable_entry_sizes.map(|[smallest, _]| smallest);
        let quick_entry_size = entry_size.or(smallest).unwrap_or(linux_table.entry_size() as u32);
        let (limits, has_two_callers) = (driver.limits(), driver.takes_two_callers());
        Self { linux_table, quick_entry_size, limits, has_two_callers }
    }

    pub fn card(self) -> Description {
        self.linux_table.description()
    }

    /// The cards that the driver serves, the plainest first.
    pub fn models(self) -> &'static [Model] {
        self.linux_table.family().models()
    }

    /// The machines besides the plainest. Only a driver in the kernel's style can tell them apart.
    pub fn other_machines(self) -> Vec<Machine> {
        let all = [
            self.card().has_optional_port.then_some(Machine::ONE_PORT),
            self.card().has_sriov.then_some(Machine::SRIOV_HOST),
            Some(Machine::TWO_CARDS),
        ];
        all.into_iter().flatten().filter(|_| self.has_two_callers).collect()
    }

    /// A table of the largest entries, whose counts no longer fit in a byte, unless the driver or
    /// the user has fixed their size.
    pub fn table_of_largest(self, entries: u32) -> Option<Geometry> {
        let [_, largest] = self.card().tunable_entry_sizes?;
        (self.tables(entries).len() > 1).then(|| self.table_of(entries, largest))
    }

    /// A table split in half. Linux makes no other, so a driver may rely on that.
    pub fn table(self, entries: u32) -> Geometry {
        self.table_of(entries, self.quick_entry_size)
    }

    /// Such a table with each entry size that is checked.
    pub fn tables(self, entries: u32) -> Vec<Geometry> {
        let full_size = self.table_of(entries, self.linux_table.entry_size() as u32);
        let mut tables = vec![self.table(entries), full_size];
        tables.dedup();
        tables
    }

    fn table_of(self, entries: u32, entry_size: u32) -> Geometry {
        Geometry::for_family(self.linux_table.family(), Some(entries), None, Some(entry_size))
            .expect("the size was checked, and the counts are the checker's own")
    }
}
