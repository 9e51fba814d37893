//! The server's side of vfio-user. Source: QEMU's `docs/interop/vfio-user.rst`.
//!
//! Each message is read whole, and within a limit, before anything looks at it. So one that is
//! refused leaves the stream at the start of the next.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// The most data, and the most files, that one message may carry.
pub const MAX_DATA: usize = 1 << 20;
const MAX_FILES: usize = 16;
const MAX_MESSAGE: usize = size_of::<Header>() + size_of::<Access>() + MAX_DATA;

const REPLY: u32 = 1;
const WANTS_NO_REPLY: u32 = 1 << 4;
const ERROR: u32 = 1 << 5;

/// Defines parts of messages. They are in the host's byte order.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub struct $name { $(pub $field: $kind),* }
    )*};
}

parts! {
    Header { id: u16, command: u16, size: u32, flags: u32, errno: u32 }
    Version { major: u16, minor: u16 }
    Map { size_of_this: u32, flags: u32, offset: u64, address: u64, size: u64 }
    Unmap { size_of_this: u32, flags: u32, address: u64, size: u64 }
    DeviceInfo { size_of_this: u32, flags: u32, regions: u32, interrupts: u32 }
    RegionInfo { size_of_this: u32, flags: u32, index: u32, more: u32, size: u64, offset: u64 }
    InterruptInfo { size_of_this: u32, flags: u32, index: u32, count: u32 }
    SetInterrupts { size_of_this: u32, flags: u32, index: u32, start: u32, count: u32 }
    /// A read or a write.
    Access { offset: u64, region: u32, count: u32 }
}

pub enum Request<'a> {
    Version(Version),
    Map(Map),
    Unmap(Unmap),
    DeviceInfo,
    RegionInfo(RegionInfo),
    InterruptInfo(InterruptInfo),
    SetInterrupts(SetInterrupts),
    Read(Access),
    Write(Access, &'a [u8]),
    Reset,
}

/// The answer to VERSION. Nothing that the client says of itself matters to this server.
pub fn greeting() -> Vec<u8> {
    let limits = format!(r#""max_msg_fds":{MAX_FILES},"max_data_xfer_size":{MAX_DATA}"#);
    let text = format!("{{\"capabilities\":{{{limits}}}}}\0");
    [Version { major: 0, minor: 0 }.as_bytes(), text.as_bytes()].concat()
}

/// Gives `answer` each request with its files, and sends back what that returns, until the client
/// goes. An error of the kind `InvalidData` is a message whose end cannot be found.
pub fn converse(
    mut stream: &UnixStream,
    mut answer: impl FnMut(Request<'_>, Vec<File>) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    let mut body = Vec::new();
    let mut exchange = || {
        let (mut header, mut files) = (Header::new_zeroed(), Vec::new());
        receive(stream, header.as_mut_bytes(), &mut files)?;
        let (size, least) = (header.size as usize, size_of::<Header>());
        if !(least..=MAX_MESSAGE).contains(&size) {
            let cause = format!("it gives its size as {size}, outside {least} to {MAX_MESSAGE}");
            return Err(io::Error::new(ErrorKind::InvalidData, cause));
        }
        body.resize(size - least, 0);
        receive(stream, &mut body, &mut files)?;
        let result = decode(header.command, &body).and_then(|request| answer(request, files));
        if header.flags & WANTS_NO_REPLY != 0 {
            return Ok(());
        }
        let (flags, errno, data) = match result {
            Ok(data) => (REPLY, 0, data),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                (REPLY | ERROR, libc::ENOTSUP as u32, Vec::new())
            }
            Err(_) => (REPLY | ERROR, libc::EINVAL as u32, Vec::new()),
        };
        let header = Header { size: (least + data.len()) as u32, flags, errno, ..header };
        stream.write_all(&[header.as_bytes(), &data].concat())
    };
    loop {
        let Err(error) = exchange() else { continue };
        // A client that is killed leaves in the middle of a message.
        return match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Ok(()),
            _ => Err(error),
        };
    }
}

fn receive(stream: &UnixStream, mut bytes: &mut [u8], files: &mut Vec<File>) -> io::Result<()> {
    while !bytes.is_empty() {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
        let mut extras = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            net::recvmsg(
                stream,
                &mut [IoSliceMut::new(bytes)],
                &mut extras,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        for extra in extras.drain() {
            if let RecvAncillaryMessage::ScmRights(passed) = extra {
                files.extend(passed.map(File::from));
            }
        }
        files.truncate(MAX_FILES);
        if received.bytes == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        bytes = &mut bytes[received.bytes..];
    }
    Ok(())
}

fn decode(command: u16, body: &[u8]) -> io::Result<Request<'_>> {
    fn first<T: FromBytes>(body: &[u8]) -> io::Result<T> {
        T::read_from_prefix(body).map(|(part, _)| part).or(Err(ErrorKind::InvalidInput.into()))
    }
    Ok(match command {
        1 => Request::Version(first(body)?),
        2 => Request::Map(first(body)?),
        3 => Request::Unmap(first(body)?),
        4 => Request::DeviceInfo,
        5 => Request::RegionInfo(first(body)?),
        7 => Request::InterruptInfo(first(body)?),
        8 => Request::SetInterrupts(first(body)?),
        9 => Request::Read(first(body)?),
        10 => Request::Write(first(body)?, &body[size_of::<Access>()..]),
        13 => Request::Reset,
        _ => return Err(ErrorKind::Unsupported.into()),
    })
}
