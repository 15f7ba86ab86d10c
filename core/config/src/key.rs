//! A key that stays out of logs.

use std::fmt;

/// An M_Key, SM_Key or SA_Key. It has no `Display`, and `Debug` shows nothing of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    /// No key.
    pub const NONE: Self = Self(0);
    /// OpenSM's default for the SM_Key and the SA_Key.
    pub const WELL_KNOWN: Self = Self(1);

    /// The key with these bits.
    pub const fn new(bits: u64) -> Self {
        Self(bits)
    }

    /// Its bits, for the wire or for a file that only its owner reads.
    pub const fn expose(self) -> u64 {
        self.0
    }

    /// Whether everyone knows it, so that to hold it proves nothing. Old releases of OpenSM had the
    /// default with its bytes swapped.
    pub const fn is_public(self) -> bool {
        self.0 <= Self::WELL_KNOWN.0 || self.0 == Self::WELL_KNOWN.0.swap_bytes()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(hidden)")
    }
}
