//! The `mgm` command.

fn main() -> std::process::ExitCode {
    mgm_emu::unstable::main()
}
