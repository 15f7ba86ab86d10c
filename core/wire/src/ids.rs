//! The numbers that name ports and partitions.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

/// A globally unique identifier of a node or a port.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

/// A local identifier: an address within one subnet. 0 is "none".
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lid(pub u16);

/// A partition key. The top bit marks a full member.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PKey(pub u16);

/// A global identifier: a subnet prefix and a GUID, or a multicast group.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gid(pub u128);

newtype_value!(Guid, Lid, PKey, Gid);
debug_as_display!(Guid, Lid, PKey, Gid);

impl Lid {
    /// The highest unicast LID.
    pub const LAST_UNICAST: Self = Self(0xBFFF);
    /// The lowest multicast LID.
    pub const FIRST_MULTICAST: Self = Self(0xC000);
    /// The LID that every port accepts, used by directed routes.
    pub const PERMISSIVE: Self = Self(0xFFFF);

    /// Whether one port can hold it.
    pub const fn is_unicast(self) -> bool {
        self.0 != 0 && self.0 <= Self::LAST_UNICAST.0
    }

    /// Whether it can name a multicast group.
    pub const fn is_multicast(self) -> bool {
        self.0 >= Self::FIRST_MULTICAST.0 && self.0 != Self::PERMISSIVE.0
    }
}

impl PKey {
    /// Full membership of the default partition.
    pub const DEFAULT: Self = Self(0xFFFF);

    /// The partition's number, which is also the key of a limited member.
    #[must_use]
    pub const fn base(self) -> Self {
        Self(self.0 & 0x7FFF)
    }

    /// The key of a full member.
    #[must_use]
    pub const fn full(self) -> Self {
        Self(self.0 | 0x8000)
    }

    /// Whether the holder is a full member.
    pub const fn is_full(self) -> bool {
        self.0 & 0x8000 != 0
    }

    /// Whether it names a partition; partition 0 marks an empty table entry.
    pub const fn is_valid(self) -> bool {
        self.base().0 != 0
    }

    /// Whether holders of the two keys may talk: one partition, and at least one full member.
    pub const fn admits(self, other: Self) -> bool {
        self.is_valid() && self.base().0 == other.base().0 && (self.is_full() || other.is_full())
    }
}

impl Gid {
    /// The link-local subnet prefix.
    pub const DEFAULT_PREFIX: u64 = 0xFE80 << 48;

    /// A port's GID.
    pub const fn new(prefix: u64, guid: Guid) -> Self {
        Self((prefix as u128) << 64 | guid.0 as u128)
    }

    /// The upper half.
    pub const fn prefix(self) -> u64 {
        (self.0 >> 64) as u64
    }

    /// The lower half.
    pub const fn guid(self) -> Guid {
        Guid(self.0 as u64)
    }

    /// Whether it names a multicast group.
    pub const fn is_multicast(self) -> bool {
        self.0 >> 120 == 0xFF
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl fmt::Display for Lid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for PKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06x}", self.0)
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from_bits(self.0).fmt(f)
    }
}

/// Text that is no GUID.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a GUID: expected up to 16 hex digits, such as 0x0002c90300001234")]
pub struct ParseGuidError(String);

impl FromStr for Guid {
    type Err = ParseGuidError;

    /// Reads hex digits, with or without `0x`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text
            .strip_prefix("0x")
            .or(text.strip_prefix("0X"))
            .unwrap_or(text);
        u64::from_str_radix(digits, 16)
            .map(Self)
            .map_err(|_| ParseGuidError(text.to_owned()))
    }
}
