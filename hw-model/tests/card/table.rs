//! The table's limits and storage.

use mgm_hw_model::{Entries, Family, Geometry, GeometryError, Index, Table};

use crate::bench::small;

#[test]
fn the_entry_size_decides_how_many_qps_fit() {
    let sizes = [64, 128, 256, 512, 1024, 2048, 4096];
    let slots = sizes.map(|size| Geometry::new(2, 1, size).unwrap().slots());
    assert_eq!(slots, [8, 24, 56, 120, 248, 504, 1016]);
}

#[test]
fn the_default_is_linuxs_table() {
    assert_eq!(
        Geometry::for_family(Family::InfiniHost, None, None, None),
        Geometry::new(8192, 4096, 256)
    );
    assert_eq!(
        Geometry::for_family(Family::InfiniHost, Some(16), None, None),
        Geometry::new(16, 8, 256)
    );
    assert_eq!([4095, 4096].map(|at| Geometry::LINUX.is_head(Index::new(at))), [true, false]);
}

#[test]
fn each_dimension_has_its_limits() {
    assert!(Geometry::new(1 << 20, 32768, 4096).is_ok());
    for entries in [0, 24, 1 << 21] {
        assert_eq!(Geometry::new(entries, 1, 64), Err(GeometryError::Entries(entries)));
    }
    for heads in [0, 3, 65536] {
        assert_eq!(Geometry::new(1 << 20, heads, 64), Err(GeometryError::Heads(heads)));
    }
    for size in [0, 32, 96, 8192] {
        assert_eq!(Geometry::new(8, 4, size), Err(GeometryError::EntrySize(size)));
    }
    assert_eq!(Geometry::new(8, 16, 64), Err(GeometryError::HeadsExceedEntries(16)));
}

#[test]
fn entries_keep_their_own_bytes_in_any_order_of_writing() {
    let mut table = Table::new(small());
    for index in [9, 2, 15, 9, 0] {
        table.bytes_mut(Index::new(index)).unwrap().fill(index as u8 + 1);
    }
    assert_eq!(table.bytes_mut(Index::new(16)), None);
    assert_eq!(table.entry(Index::new(16)), None);
    assert_eq!(table.written(), [9, 2, 15, 0].map(Index::new));
    for index in (0..16).map(Index::new) {
        let byte = if table.written().contains(&index) { index.get() as u8 + 1 } else { 0 };
        assert_eq!(table.entry(index).unwrap().bytes(), [byte; 64]);
    }
}

#[test]
fn nothing_shows_through_a_reset() {
    let mut table = Table::new(small());
    for index in [1, 15] {
        table.bytes_mut(Index::new(index)).unwrap().fill(0xff);
    }
    table.reset(Geometry::new(4, 2, 128).unwrap());
    assert_eq!(table.written(), []);
    assert_eq!(table.entry(Index::new(15)), None);
    assert_eq!(table.entry(Index::new(1)).unwrap().bytes(), [0; 128]);
    assert_eq!(table.entry_mut(Index::new(2)).unwrap().view().bytes(), [0; 128]);
}
