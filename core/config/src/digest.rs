//! Digests by which managers compare their policies. Every release must give the same ones.

use std::collections::BTreeMap;

use crate::policy::Texts;
use crate::text;

/// FNV-1a, of the words alone.
pub(crate) fn of(text: &str) -> u64 {
    let words = text::lines(text).flat_map(|(_, line)| line.split_whitespace());
    let mix = |sum: u64, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    words.flat_map(str::bytes).fold(0xCBF2_9CE4_8422_2325, mix)
}

/// Of the files that decide what is written to the fabric, and are not empty.
pub(crate) fn of_files(texts: &Texts<'_>, has_qos: bool) -> BTreeMap<String, u64> {
    let files = [
        ("the partitions file", texts.partitions),
        (
            "the QoS policy file",
            if has_qos { texts.qos_policy } else { "" },
        ),
        ("root_guid_file", texts.root_guids),
        ("cn_guid_file", texts.compute_nodes),
        ("io_guid_file", texts.io_nodes),
        ("guid_routing_order_file", texts.routing_order),
    ];
    let digests = files
        .into_iter()
        .map(|(name, text)| (name.into(), of(text)));
    digests.filter(|&(_, digest)| digest != of("")).collect()
}
