//! The walk along a chain, sound or not.

use mgm_hw_model::{ChainEnd, Entries, Geometry, Gid, Index, Table};

use crate::bench::{GROUP, entry, group};

/// Each `(index, next)` is an entry that holds `group(index)`.
fn linked(links: impl IntoIterator<Item = (u32, u32)>) -> Table {
    let mut table = Table::new(Geometry::new(128, 2, 64).unwrap());
    for (index, next) in links {
        let bytes = entry(next, group(index), &[]);
        table.bytes_mut(Index::new(index)).unwrap().copy_from_slice(&bytes);
    }
    table
}

fn find(table: &Table, head: u32, group: Gid) -> Result<u32, ChainEnd> {
    table.find(Index::new(head), group).map(|(index, _)| index.get())
}

#[test]
fn a_walk_follows_absolute_links_until_a_zero() {
    let table = linked([(0, 9), (9, 4), (4, 0), (5, 0)]);
    let walked: Vec<u32> = table.walk(Index::new(0)).map(|(index, _)| index.get()).collect();
    assert_eq!(walked, [0, 9, 4]);
    assert_eq!(find(&table, 0, group(4)), Ok(4));
    assert_eq!(find(&table, 0, group(5)), Err(ChainEnd::LastLink));
}

#[test]
fn a_walk_stops_at_a_zero_gid_and_at_the_tables_edge() {
    let mut table = linked([(1, 5), (5, 6), (6, 128)]);
    assert_eq!(find(&table, 1, GROUP), Err(ChainEnd::OutOfRange(Index::new(128))));
    table.entry_mut(Index::new(5)).unwrap().set_gid(Gid::ZERO);
    assert_eq!(find(&table, 1, group(6)), Err(ChainEnd::Unused(Index::new(5))));
    assert_eq!(find(&table, 0, Gid::ZERO), Err(ChainEnd::Unused(Index::new(0))));
}

#[test]
fn a_cycle_of_any_shape_is_walked_whole_and_left_soon() {
    for length in 1..70 {
        for target in 1..=length {
            let table = linked((1..length).map(|at| (at, at + 1)).chain([(length, target)]));
            let bound = 3 * length as usize;
            let steps = table.walk(Index::new(1)).take(bound + 1).count();
            assert!(steps <= bound, "{length} links back to {target}");
            assert_eq!(find(&table, 1, group(length)), Ok(length));
            assert_eq!(find(&table, 1, GROUP), Err(ChainEnd::Cycle));
        }
    }
}
