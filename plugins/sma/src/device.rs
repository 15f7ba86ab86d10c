//! What the agent needs of the hardware.

use std::fmt;

use rsm_wire::{AttributeId, Status};

/// The 64 data bytes of an SMP.
pub type Attribute = [u8; 64];

/// The hardware behind an agent, as seen through the port that an SMP came in by.
///
/// The device holds every value, so the agent never answers from a stale copy.
pub trait Device {
    /// An attribute as it stands. PortInfo's modifier is a plain port number.
    fn read(&mut self, attribute: AttributeId, modifier: u32) -> Result<Attribute, Refusal>;

    /// Makes an attribute stand as in `data`, or changes nothing.
    ///
    /// The agent has checked PortInfo, GUIDInfo and P_KeyTable, and has replaced each "no change"
    /// and "all supported" by its value. Other attributes arrive as they were sent.
    fn write(
        &mut self,
        attribute: AttributeId,
        modifier: u32,
        data: &Attribute,
    ) -> Result<(), Refusal>;
}

/// Why a request fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What the reply says.
    pub status: Status,
    /// The cause, which the wire has no room for.
    pub reason: &'static str,
}

impl Refusal {
    /// The device lacks the attribute, or it cannot be written.
    pub const UNSUPPORTED: Self = Self {
        status: Status::BAD_ATTRIBUTE,
        reason: "the device does not offer this method on this attribute",
    };

    /// A field or the modifier has a value that the device cannot take.
    pub const fn invalid(reason: &'static str) -> Self {
        Self {
            status: Status::INVALID_VALUE,
            reason,
        }
    }

    /// Refuses as [`Self::invalid`] unless `holds`.
    pub const fn unless(holds: bool, reason: &'static str) -> Result<(), Self> {
        if holds {
            Ok(())
        } else {
            Err(Self::invalid(reason))
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason)
    }
}

/// A view as an SMP's data, padded with zeroes.
pub fn padded(view: impl AsRef<[u8]>) -> Attribute {
    let view = view.as_ref();
    let mut data = [0; 64];
    let shared = view.len().min(data.len());
    data[..shared].copy_from_slice(&view[..shared]);
    data
}
