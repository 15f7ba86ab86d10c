//! The tables that a manager writes, one block an SMP. Indexes wrap, so none can panic.

use crate::{Guid, PKey};

/// The entry of a linear forwarding table that discards the packet.
pub const NO_ROUTE: u8 = 0xFF;

/// Declares a 64-byte block of equal entries.
macro_rules! block {
    ($(#[$meta:meta])* $name:ident: [$entry:ty; $count:literal]) => {
        layout! { $(#[$meta])* $name[64] {} }

        impl $name {
            /// The entries in one block.
            pub const ENTRIES: usize = $count;

            /// The entry at `index`.
            pub fn get(&self, index: usize) -> $entry {
                crate::layout::Value::load(&self.0, index % $count * (512 / $count), 512 / $count)
            }

            /// Replaces the entry at `index`.
            pub fn set(&mut self, index: usize, entry: $entry) {
                crate::layout::Value::store(entry, &mut self.0, index % $count * (512 / $count), 512 / $count);
            }

            /// Every entry, in order.
            pub fn entries(self) -> impl Iterator<Item = $entry> {
                (0..$count).map(move |index| self.get(index))
            }
        }

        impl FromIterator<$entry> for $name {
            /// Fills a block from its start; the rest is zero.
            fn from_iter<I: IntoIterator<Item = $entry>>(entries: I) -> Self {
                let mut block = Self::default();
                (0..$count).zip(entries).for_each(|(index, entry)| block.set(index, entry));
                block
            }
        }
    };
}

block! {
    /// A block of a P_Key table. The modifier is the block, with a switch's port in its upper half.
    PKeyBlock: [PKey; 32]
}

block! {
    /// A block of a port's GUIDs. Entry 0 of block 0 is the port's own; the rest are aliases.
    GuidInfo: [Guid; 8]
}

block! {
    /// Masks of 16 ports for 32 multicast LIDs.
    MulticastBlock: [u16; 32]
}

impl MulticastBlock {
    /// The modifier for `block`, counted from the first multicast LID, and ports from 16 x `position`.
    pub const fn modifier(block: u16, position: u8) -> u32 {
        (position as u32) << 28 | (block & 0x1FF) as u32
    }
}

block! {
    /// A block of a VL arbitration table: a lane in each entry's upper byte, a weight in its lower.
    /// The modifier is the block in its upper half (1, 2 low priority; 3, 4 high) and the port.
    VlArbitration: [u16; 32]
}

layout! {
    /// The lane for each service level. On a switch the modifier is input port x 256 + output port.
    SlToVl[8] {}
}

impl SlToVl {
    /// The lane that discards a data packet.
    pub const DROP: u8 = 15;

    /// The table that maps SL n to `lanes[n]`.
    pub fn new(lanes: [u8; 16]) -> Self {
        Self(std::array::from_fn(|pair| {
            lanes[2 * pair] << 4 | lanes[2 * pair + 1] & 0xF
        }))
    }

    /// The lane of `sl`.
    pub fn lane(&self, sl: u8) -> u8 {
        crate::layout::Value::load(&self.0, usize::from(sl % 16) * 4, 4)
    }
}
