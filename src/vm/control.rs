//! The statements that a user can give while the guests run: `cut A B` and `restore A B`.

use std::io::Read;

use crate::fabric::Link;
use crate::simulation::Declarations;
use crate::subnet::Topology;
use crate::text::{InputError, Located, Words, for_each_line};

/// Gives `obey` each statement, as a link and whether to cut it, or else the line's mistake.
pub fn read_statements(
    input: impl Read,
    topology: &Topology,
    mut obey: impl FnMut(Result<(Link, bool), Located>),
) -> Result<(), InputError> {
    let names = Declarations::of(topology);
    let statement = |mut words: Words<'_>| {
        let keyword = words.require("a statement")?;
        let is_cut = keyword.one_of("statement", &[("cut", true), ("restore", false)])?;
        let (link, _) = names.link_named(&mut words)?;
        words.finish().map(|()| (link, is_cut))
    };
    for_each_line(input, |words| {
        obey(statement(words));
        Ok(())
    })
}
