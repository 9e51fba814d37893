//! Real OpenSM on a subnet that ibsim simulates, in a folder and on sockets of its own.

use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const HOSTS: u16 = 4;
/// The one host behind the link that [`Simulator::set_cut`] cuts.
pub const FAR_HOST: u16 = 3;

const NETWORK: &str = r#"Hca 1 "sm"
[1] "near"[1] w=4

Hca 1 "h0"
[1] "near"[3] w=4

Hca 1 "h1"
[1] "near"[4] w=4

Hca 1 "h2"
[1] "near"[5] w=4

Hca 1 "h3"
[1] "far"[1] w=4

Switch 8 "near"
[1] "sm"[1] w=4
[2] "far"[2] w=4
[3] "h0"[1] w=4
[4] "h1"[1] w=4
[5] "h2"[1] w=4

Switch 8 "far"
[1] "h3"[1] w=4
[2] "near"[2] w=4
"#;

pub type Mad = [u8; 256];

/// A child that ends with the test, even if that panics.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Simulator {
    clients: Vec<Process>,
    _opensm: Process,
    ibsim: Process,
    _folder: TempDir,
}

impl Simulator {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        fs::write(path.join("network"), NETWORK).unwrap();
        fs::write(path.join("client.c"), include_str!("sa_client.c")).unwrap();
        let command = |words: &str, host: &str| {
            let mut words = words.split(' ');
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(path).stdin(Stdio::piped());
            command.envs([("OSM_CACHE_DIR", path), ("OSM_TMP_DIR", path)]).env("SIM_HOST", host);
            command.env("IBSIM_SOCKNAME", format!("mgm-test-{}", std::process::id()));
            command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
            command
        };
        let daemon = |words: &str, output: &str| {
            let output = fs::File::create(path.join(output)).unwrap();
            let mut command = command(words, "sm");
            command.stdout(output.try_clone().unwrap()).stderr(output);
            Process(command.spawn().expect(words))
        };
        let has_said = |file: &str, text: &str| {
            fs::read_to_string(path.join(file)).is_ok_and(|said| said.contains(text))
        };
        assert!(command("cc client.c -o client -libumad", "").status().unwrap().success());

        let ibsim = daemon("stdbuf -oL ibsim -s network", "ibsim.out");
        wait_until("ibsim is ready", || has_said("ibsim.out", "Network simulator ready"));
        let opensm = daemon("ibsim-run opensm -F /dev/null -f opensm.log -d2 -s 1", "opensm.out");
        wait_until("the subnet is up", || has_said("opensm.log", "SUBNET UP"));
        let client = |host| {
            let mut command = command("ibsim-run ./client", &format!("h{host}"));
            Process(command.stdout(Stdio::piped()).spawn().unwrap())
        };
        Self { clients: (0..HOSTS).map(client).collect(), _opensm: opensm, ibsim, _folder: folder }
    }

    /// The SA's reply to a host's request, if one comes.
    pub fn ask(&mut self, host: u16, mut mad: Mad) -> Option<Mad> {
        let Process(client) = &mut self.clients[usize::from(host)];
        client.stdin.as_mut().unwrap().write_all(&mad).unwrap();
        client.stdout.as_mut().unwrap().read_exact(&mut mad).expect("the client is running");
        (mad != [0; 256]).then_some(mad)
    }

    pub fn set_cut(&mut self, is_cut: bool) {
        let verb = if is_cut { "Unlink" } else { "ReLink" };
        writeln!(self.ibsim.0.stdin.as_mut().unwrap(), "{verb} \"far\"[2]").unwrap();
    }
}

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        sleep(Duration::from_millis(100));
    }
}
