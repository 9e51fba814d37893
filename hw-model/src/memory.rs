//! The card's view of the host.

/// A bus address at which the host has no memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("no host memory at that bus address")]
pub struct BadAddress;

/// Memory that the card reaches by DMA. A transfer that fails must move no bytes.
pub trait HostMemory {
    /// Fills `bytes` from a bus address.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress>;

    /// Stores `bytes` at a bus address.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress>;
}

/// Plain memory that starts at bus address 0.
impl HostMemory for Vec<u8> {
    #[inline]
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        bytes.copy_from_slice(self.get(span(address, bytes.len())?).ok_or(BadAddress)?);
        Ok(())
    }

    #[inline]
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.get_mut(span(address, bytes.len())?).ok_or(BadAddress)?.copy_from_slice(bytes);
        Ok(())
    }
}

#[inline]
fn span(address: u64, length: usize) -> Result<std::ops::Range<usize>, BadAddress> {
    let start = usize::try_from(address).map_err(|_| BadAddress)?;
    Ok(start..start.checked_add(length).ok_or(BadAddress)?)
}
