//! Conversations with the command register.

use mgm_hw_model::layout::{Command, Opcode, Status};
use mgm_hw_model::{Completion, Entries, Fault, Geometry, Gid, Index, Observer, Table};
use proptest::prelude::*;

use crate::bench::*;

const OK: u8 = 0x00;
const INTERNAL_ERR: u8 = 0x01;
const BAD_OP: u8 = 0x02;
const BAD_PARAM: u8 = 0x03;
const BAD_SYS_STATE: u8 = 0x04;
const BAD_INDEX: u8 = 0x0a;

#[test]
fn the_table_is_there_only_between_init_and_close() {
    let mut bench = Bench::powered_on();
    for _ in 0..2 {
        for opcode in [MGID_HASH, READ_MGM, WRITE_MGM, CLOSE_HCA] {
            assert_eq!(bench.command(opcode, 0), BAD_SYS_STATE, "{opcode:#x}");
        }
        assert_eq!(bench.command(NOP, 0x1f), OK);
        assert_eq!(bench.init_hca(&init_hca(6, 4, 4)), OK);
        assert_eq!(bench.read(1), [0; 64]);

        bench.write(1, &[7; 64]);
        assert_eq!(bench.init_hca(&init_hca(6, 4, 4)), BAD_SYS_STATE);
        assert_eq!(bench.read(1), [7; 64]);
        assert_eq!(bench.command(CLOSE_HCA, 0), OK);
    }
}

#[test]
fn init_hca_shapes_the_table() {
    for (log_size, heads, log_entries) in [(6, 1, 0), (8, 4096, 13), (12, 32768, 20)] {
        let mut bench = Bench::powered_on();
        let at_an_aligned_base = patched(init_hca(log_size, heads, log_entries), 0xc6, &[0x10]);
        assert_eq!(bench.init_hca(&at_an_aligned_base), OK);
        let expected = Geometry::new(1 << log_entries, heads.into(), 1 << log_size);
        assert_eq!(Ok(bench.card.table().geometry()), expected);
    }
}

#[test]
fn init_hca_refuses_what_is_no_table() {
    for (what, parameters) in [
        ("32-byte entries", init_hca(5, 4, 4)),
        ("entries larger than a mailbox", init_hca(13, 4, 4)),
        ("entries of 2^255 bytes", init_hca(255, 4, 4)),
        ("no heads", init_hca(6, 0, 4)),
        ("three heads", init_hca(6, 3, 4)),
        ("more heads than entries", init_hca(6, 32, 4)),
        ("2^21 entries", init_hca(6, 4, 21)),
        ("2^31 entries", init_hca(6, 4, 31)),
        ("hash function 1", patched(init_hca(6, 4, 4), 0xd8, &[1])),
        ("an unaligned base", patched(init_hca(6, 4, 4), 0xc7, &[0x20])),
    ] {
        let mut bench = Bench::powered_on();
        assert_eq!(bench.init_hca(&parameters), BAD_PARAM, "{what}");
        assert_eq!(bench.command(READ_MGM, 0), BAD_SYS_STATE, "{what}");
    }
}

#[test]
fn unknown_opcodes_and_modifiers_are_bad_ops() {
    let mut bench = Bench::initialised();
    let known = [QUERY_DEV_LIM, INIT_HCA, READ_MGM, WRITE_MGM, MGID_HASH, NOP];
    for opcode in (0..0x1000).filter(|opcode| !known.contains(opcode) && *opcode != CLOSE_HCA) {
        assert_eq!(bench.command(opcode, 0), BAD_OP, "{opcode:#x}");
    }
    for opcode in known {
        assert_eq!(bench.command(1 << 12 | opcode, 0), BAD_OP, "{opcode:#x}");
    }
    assert_eq!(bench.command(2 << 12 | CLOSE_HCA, 0), BAD_OP);
    assert_eq!(bench.command(1 << 12 | CLOSE_HCA, 0), OK, "the panic flag");
}

#[test]
fn an_index_must_be_in_the_table() {
    let mut bench = Bench::initialised();
    for opcode in [READ_MGM, WRITE_MGM] {
        let statuses = [0, 15, 16, u32::MAX].map(|index| bench.command(opcode, index));
        assert_eq!(statuses, [OK, OK, BAD_INDEX, BAD_INDEX]);
    }
}

#[test]
fn a_mailbox_must_be_an_aligned_page_of_host_memory() {
    for address in [0x4, 0x800, 0x2000, 1 << 32, u64::MAX - 0xfff] {
        assert_eq!(Bench::powered_on().command_at(address, INIT_HCA, 0), BAD_PARAM);
        let mut bench = Bench::initialised();
        bench.write(1, &[7; 64]);
        let memory = bench.memory.clone();
        for opcode in [QUERY_DEV_LIM, MGID_HASH, READ_MGM, WRITE_MGM] {
            assert_eq!(bench.command_at(address, opcode, 1), BAD_PARAM, "{address:#x}");
        }
        assert_eq!(bench.memory, memory);
        assert_eq!(bench.read(1), [7; 64]);
    }
}

#[test]
fn an_entry_goes_from_the_input_mailbox_to_the_output_mailbox_unchecked() {
    let mut bench = Bench::initialised();
    bench.fill(&[0xff; 4096]);
    bench.post_watched([0, 0x1000, 5, 0, 0, 0, GO | WRITE_MGM], &mut ());
    bench.post_watched([0, 0x1000, 5, 0, 0, 0, GO | READ_MGM], &mut ());
    assert_eq!(bench.memory[..65], patched(vec![0xee; 65], 0, &[0xff; 64]));
    assert_eq!([bench.read(4), bench.read(6)], [[0; 64]; 2]);
}

#[test]
fn mgid_hash_reads_16_bytes_and_answers_in_word_0x10() {
    let mut bench = Bench::powered_on();
    bench.init_hca(&init_hca(6, 4096, 13));
    bench.card.hash_mut().pin(GROUP, Index::new(0xa20));
    bench.fill(&hex("ff124001 ffff0000 00000000 000a0a0a deadbeef"));
    assert_eq!(bench.command(MGID_HASH, 0), OK);
    assert_eq!([0x0c, 0x10, 0x18].map(|offset| bench.word(offset)), [0, 0xa20, MGID_HASH]);
}

#[test]
fn only_the_go_bit_of_the_last_word_starts_a_command() {
    let mut bench = Bench::initialised();
    bench.fill(&[7; 64]).post_watched([0, 0x1000, 1, 0, 0, GO, WRITE_MGM], &mut ());
    for offset in [0x17, 0x19, 0x1c, usize::MAX] {
        bench.card.write_register(offset, u32::MAX, &mut bench.memory, &mut ());
    }
    assert_eq!(bench.word(0x18), WRITE_MGM);
    assert_eq!(bench.read(1), [0; 64]);
}

#[test]
fn a_fault_strikes_one_table_command_which_has_no_effect() {
    let mut bench = Bench::initialised();
    bench.card.arm_fault(2, Fault::Fail);
    bench.card.arm_fault(9, Fault::Fail);
    bench.fill(&[7; 64]);
    let statuses = [MGID_HASH, NOP, WRITE_MGM].map(|opcode| bench.command(opcode, 1));
    assert_eq!(statuses, [OK, OK, INTERNAL_ERR]);
    assert_eq!(bench.read(1), [0; 64]);
    assert_eq!([bench.card.disarm_faults(), bench.card.disarm_faults()], [1, 0]);
}

#[test]
fn a_late_command_lands_and_keeps_the_register_until_time_passes() {
    let mut bench = Bench::initialised();
    bench.card.arm_fault(1, Fault::Late);
    bench.fill(&[7; 64]).command(WRITE_MGM, 1);
    bench.command(READ_MGM, 2);
    assert_eq!([bench.word(0x08), bench.word(0x18)], [1, GO | WRITE_MGM]);

    bench.card.complete_late_command();
    assert_eq!(bench.word(0x18), WRITE_MGM);
    assert_eq!(bench.read(1), [7; 64]);
}

#[test]
fn a_reset_forgets_the_table_the_faults_and_a_late_command() {
    let mut bench = Bench::initialised();
    bench.card.arm_fault(1, Fault::Late);
    bench.card.arm_fault(2, Fault::Fail);
    bench.command(WRITE_MGM, 1);
    bench.card.reset();
    assert_eq!((bench.word(0x18), bench.card.table().written()), (0, &[][..]));
    assert_eq!(bench.command(READ_MGM, 1), BAD_SYS_STATE);
}

#[test]
fn an_observer_sees_the_table_on_both_sides_of_a_command() {
    struct Gids(Vec<Gid>);
    impl Observer for Gids {
        fn before(&mut self, command: &Command, table: &Table) {
            self.0.push(table.entry(Index::new(command.in_modifier)).unwrap().gid());
        }
        fn after(&mut self, command: &Command, completion: &Completion, table: &Table) {
            assert_eq!((command.opcode, completion.status()), (Opcode::WRITE_MGM, Status::OK));
            self.before(command, table);
        }
    }
    let (mut bench, mut seen) = (Bench::initialised(), Gids(Vec::new()));
    bench.fill(&entry(0, GROUP, &[]));
    bench.post_watched([0, 0x1000, 1, 0, 0, 0, GO | WRITE_MGM], &mut seen);
    assert_eq!(seen.0, [Gid::ZERO, GROUP]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_command_completes_with_a_known_status(
        page in prop::collection::vec(0..16u8, 0x200),
        commands in prop::collection::vec((0..6u64, 0..0x32u32, 0..20u32), 50),
    ) {
        let mut bench = Bench::initialised();
        for (half_page, opcode, index) in commands {
            let status = bench.fill(&page).command_at(half_page * 0x800, opcode, index);
            prop_assert!([OK, BAD_OP, BAD_PARAM, BAD_SYS_STATE, BAD_INDEX].contains(&status));
            prop_assert_eq!(bench.word(0x18) & GO, 0);
        }
    }
}
