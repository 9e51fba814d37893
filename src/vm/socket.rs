//! The listening socket, which is for its owner alone: whoever connects controls the device.

use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error("a server is already listening there")]
    InUse,
    #[error("something that is not a socket is already there")]
    NotASocket,
    #[error("a socket's path can have at most 107 bytes")]
    TooLong,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A socket in the file system, which goes when this is dropped.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// Listens at a path, replacing a socket that a dead server has left. Call it before starting
    /// threads, since it changes the process's umask for a moment.
    pub fn bind(path: &Path) -> Result<Self, SocketError> {
        if let Ok(found) = fs::symlink_metadata(path) {
            if !found.file_type().is_socket() {
                return Err(SocketError::NotASocket);
            }
            match UnixStream::connect(path) {
                Ok(_) => return Err(SocketError::InUse),
                Err(error) if error.kind() != io::ErrorKind::ConnectionRefused => Err(error)?,
                Err(_) => fs::remove_file(path)?,
            }
        }
        // Changing the mode after binding would leave a moment in which anyone could connect.
        let usual = set_umask(0o177);
        let listener = UnixListener::bind(path);
        set_umask(usual);
        match listener {
            Ok(listener) => Ok(Self { listener, path: path.to_owned() }),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(SocketError::TooLong),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn listener(&self) -> io::Result<UnixListener> {
        self.listener.try_clone()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // A socket that stays is harmless: the next server replaces it.
        let _ = fs::remove_file(&self.path);
    }
}

#[allow(unsafe_code)]
fn set_umask(mask: libc::mode_t) -> libc::mode_t {
    // SAFETY: umask takes any value, touches no memory and cannot fail.
    unsafe { libc::umask(mask) }
}
