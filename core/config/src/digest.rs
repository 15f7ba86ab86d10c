//! Digests by which managers compare their policies. Every release must give the same ones.

use crate::text;

/// FNV-1a, of the words alone.
pub(crate) fn of(text: &str) -> u64 {
    let words = text::lines(text).flat_map(|(_, line)| line.split_whitespace());
    let mix = |sum: u64, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    words.flat_map(str::bytes).fold(0xCBF2_9CE4_8422_2325, mix)
}
