//! A running server, and a client in the place of QEMU and its guest.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};

use tempfile::TempDir;
use vfio_user::Client;

use crate::common::Ran;

pub const INIT_HCA: u32 = 0x07;
pub const CLOSE_HCA: u32 = 0x08;
pub const READ_MGM: u32 = 0x25;
pub const WRITE_MGM: u32 = 0x26;
pub const MGID_HASH: u32 = 0x27;

pub const GROUP: [u32; 4] = [0xff12_0000, 0, 0, 1];

pub struct Server {
    pub folder: TempDir,
    pub process: Child,
    pub stderr: BufReader<ChildStderr>,
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), flags)
    }

    pub fn start_in(folder: TempDir, flags: &[&str]) -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_mgm"))
            .args(["serve", "--socket", "socket"])
            .args(flags)
            .current_dir(&folder)
            .stdout(File::create(folder.path().join("stdout")).unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stderr, mut line) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        assert_eq!(line, "waiting for a guest at socket\n");
        Self { folder, process, stderr }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A guest that has made a table of 16 entries of 64 bytes.
    pub fn guest(&self) -> Guest {
        self.guest_at("socket")
    }

    pub fn guest_at(&self, socket: &str) -> Guest {
        let (client, ram) =
            (Client::new(&self.path(socket)).unwrap(), tempfile::tempfile().unwrap());
        let mut guest = Guest { client, ram, toggle: 0 };
        guest.ram.set_len(0x1000).unwrap();
        guest.client.dma_map(0, 0, 0x1000, guest.ram.as_raw_fd()).unwrap();
        guest.initialise();
        guest
    }

    pub fn finish(&mut self) -> Ran {
        let mut stderr = String::new();
        self.stderr.read_to_string(&mut stderr).unwrap();
        let status = self.process.wait().unwrap().code().unwrap();
        assert!(!self.path("socket").exists());
        Ran { status, stdout: fs::read_to_string(self.path("stdout")).unwrap(), stderr }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub struct Guest {
    pub client: Client,
    pub ram: File,
    /// A ConnectX wants this bit flipped with each command, and an InfiniHost ignores it.
    toggle: u32,
}

impl Guest {
    /// Runs a command whose mailboxes are both at address 0, and gives its status.
    pub fn command(&mut self, opcode: u32, modifier: u32, mailbox: &[u32]) -> u8 {
        let bytes =
            |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
        self.ram.write_all_at(&[bytes(mailbox), vec![0; 0x200]].concat(), 0).unwrap();
        self.toggle ^= 1 << 21;
        let register = bytes(&[0, 0, modifier, 0, 0, 0, 1 << 23 | self.toggle | opcode]);
        self.client.region_write(0, 0x8_0680, &register).unwrap();
        let mut control = [0; 4];
        self.client.region_read(0, 0x8_0698, &mut control).unwrap();
        control[0]
    }

    pub fn initialise(&mut self) {
        let mut device = [0; 2];
        self.client.region_read(7, 2, &mut device).unwrap();
        let heads = if device == [0x03, 0x10] { 3 } else { 8 };
        assert_eq!(self.command(INIT_HCA, 0, &[[0; 0x34].as_slice(), &[6, heads, 4]].concat()), 0);
    }

    pub fn write_group(&mut self, slots: &[u32]) -> u8 {
        self.command(WRITE_MGM, 0, &[&[0; 4], &GROUP, slots].concat())
    }

    /// Linux's commands to attach a QP and detach it, but for the last write.
    pub fn attach_and_empty(&mut self) {
        for slots in [[0x8000_0404], [0]] {
            self.command(MGID_HASH, 0, &GROUP);
            self.command(READ_MGM, 0, &[]);
            self.write_group(&slots);
        }
    }
}
