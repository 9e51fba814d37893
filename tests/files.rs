//! No command loses a file, or leaves one behind.

mod common;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use common::{Ran, run};
use tempfile::TempDir;

const SCENARIO: &str = include_str!("../examples/two-qps.mgm");
const DRIVER: &str = include_str!("../examples/driver.c");
/// How the kernel log of that scenario starts, and how its report ends.
const LOG: &str = "mthca_multicast_attach";
const REPORT: &str = "no findings\n";

/// A folder with `s.mgm`, and `drv.c` that includes `own.h`. Temporary files go to its `tmp`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::create_dir(folder.path("tmp")).unwrap();
        folder.write("s.mgm", SCENARIO);
        folder.write("drv.c", &format!("#include \"own.h\"\n{DRIVER}"));
        folder.write("own.h", "/* own */\n");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `mgm` with arguments and redirections, after some words for the shell.
    fn shell(&self, before: &str, arguments: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{before} \"$0\" {arguments}"), env!("CARGO_BIN_EXE_mgm")]);
        shell.current_dir(&self.0).env("TMPDIR", self.path("tmp"));
        shell
    }

    fn mgm(&self, arguments: &str) -> Ran {
        run(&mut self.shell("exec", arguments))
    }
}

#[test]
fn no_output_lands_on_an_input_by_any_path() {
    let folder = Folder::new();
    folder.write("front.h", "/* front */\n");
    symlink("drv.c", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("s.mgm"), folder.path("hard")).unwrap();
    let inputs = ["s.mgm", "drv.c", "own.h", "front.h"];
    let before = inputs.map(|name| folder.read(name));
    for arguments in [
        "run s.mgm --driver drv.c --dmesg drv.c",
        "run s.mgm --driver drv.c --image own.h",
        "run s.mgm --driver drv.c --include front.h --pcap tmp/../front.h",
        "run s.mgm --driver drv.c --dmesg soft",
        "run s.mgm --driver - -I . --dmesg drv.c <drv.c",
        "run s.mgm --dmesg hard",
        "run - --dmesg s.mgm <s.mgm",
        "run s.mgm --dmesg /dev/fd/3 3>>s.mgm",
        "run s.mgm >>s.mgm",
        "check drv.c --sarif own.h",
        "check reference --baseline drv.c --sarif drv.c",
        "check drv.c --lcov soft",
    ] {
        folder.mgm(arguments).exits(2).says("would spoil the input");
        assert_eq!(inputs.map(|name| folder.read(name)), before, "{arguments}");
    }
}

#[test]
fn no_output_lands_on_another() {
    let folder = Folder::new();
    symlink("new", folder.path("dangling")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    for arguments in [
        "run s.mgm --dmesg new --image here/new",
        "run s.mgm --dmesg new --image dangling",
        "run s.mgm --dmesg report >report",
        "check drv.c --lcov new --sarif ./new",
    ] {
        folder.mgm(arguments).exits(2).says("are one file");
        assert!(!folder.path("new").exists());
    }
    folder.mgm("run s.mgm --dmesg /dev/null --image /dev/null").exits(0);
}

#[test]
fn the_standard_streams_are_added_to() {
    let folder = Folder::new();
    for stream in ["/dev/stderr 2>>app.txt", "/dev/fd/3 3>>app.txt", "/dev/stdout >>app.txt"] {
        folder.write("app.txt", "earlier\n");
        folder.mgm(&format!("run s.mgm --dmesg {stream}")).exits(0);
        let text = folder.read("app.txt");
        assert!(text.starts_with("earlier\n") && text.contains(LOG), "{stream}: {text}");
    }
    // A worker's own standard output is not the command's.
    for driver in ["", "--driver drv.c"] {
        folder.mgm(&format!("run s.mgm {driver} --image image >report")).exits(0);
        folder.mgm(&format!("run s.mgm {driver} --image /dev/stdout >both")).exits(0);
        assert!(folder.read("report").ends_with(REPORT));
        let [report, image, both] =
            ["report", "image", "both"].map(|name| fs::read(folder.path(name)).unwrap());
        assert!(both == [report, image].concat(), "{driver}");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_link() {
    let folder = Folder::new();
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    folder.write("private", "old");
    fs::set_permissions(folder.path("private"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("private", folder.path("link")).unwrap();
    run(&mut folder.shell("umask 027; exec", "run s.mgm --dmesg link --image new")).exits(0);
    assert!(folder.read("private").contains(LOG) && folder.path("link").is_symlink());
    assert_eq!((mode("private"), mode("new")), (0o600, 0o640));
}

/// Starts a run of two hosts with these options of `env`, and waits until the second host's driver has gone to sleep.
fn start_sleeper(folder: &Folder, signals: &str) -> Child {
    let init = "static int init(const struct mgm_bus *bus)\n{";
    let sleep = "if (getenv(\"SEEN\")) { fputs(\"asleep\\n\", stderr); sleep(2); } setenv(\"SEEN\", \"\", 1);";
    let headers = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n";
    folder.write("drv.c", &format!("{headers}{}", DRIVER.replace(init, &format!("{init}{sleep}"))));
    folder.write("s.mgm", "switch sw\nhost a at sw\nhost b at sw\n");
    let mut shell = folder
        .shell(&format!("exec env {signals}"), "run s.mgm --driver drv.c --dmesg log >/dev/null");
    let mut child = shell.stderr(Stdio::piped()).spawn().unwrap();
    let mut said = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert_eq!(said, "asleep\n");
    child
}

fn send(signal: i32, child: &Child) {
    run(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())])).exits(0);
}

#[test]
fn a_signal_leaves_nothing_behind() {
    for signal in [1, 2, 15] {
        let folder = Folder::new();
        let mut child = start_sleeper(&folder, "--default-signal");
        let copies = run(Command::new("find").arg(folder.path("tmp")).args(["-name", "instance*"]));
        assert_eq!(
            copies.stdout.lines().count(),
            1,
            "one copy of the library, not one for each host"
        );
        send(signal, &child);

        let status = child.wait().unwrap();
        assert_eq!(status.signal(), Some(signal));
        assert_eq!(folder.names("tmp"), [""; 0]);
        assert_eq!(folder.names("."), ["drv.c", "own.h", "s.mgm", "tmp"]);
    }
}

#[test]
fn under_nohup_a_hangup_is_still_ignored() {
    let folder = Folder::new();
    let mut child = start_sleeper(&folder, "--ignore-signal=HUP");
    send(1, &child);
    assert!(child.wait().unwrap().success());
    assert!(folder.path("log").exists() && folder.names("tmp").is_empty());
}
