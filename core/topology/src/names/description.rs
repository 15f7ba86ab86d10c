//! What a node description tells of its node.

/// Adapters that no host has named keep their maker's text.
const MAKERS: [&str; 4] = ["Mellanox", "NVIDIA", "Nvidia", "QLogic"];

/// Whether this is the unit for in-network reductions that a switch shows as an adapter.
pub fn is_aggregation_node(description: &str) -> bool {
    description.trim_end().ends_with("Aggregation Node")
}

/// The server that an adapter is in. Linux writes "HOST DEVICE", and a server that has not yet
/// learnt its name calls itself localhost.
pub fn server_name(description: &str) -> Option<&str> {
    let mut words = description.split_whitespace();
    let first = words.clone().next()?;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    let is_unnamed = words.any(|word| MAKERS.contains(&word))
        || first.split('.').next() == Some("localhost")
        || is_aggregation_node(description);
    (!is_unnamed && first.chars().all(is_plain)).then_some(first)
}

/// The name that its owner gave a switch, and the chip's slot if it is one of a chassis.
///
/// Mellanox writes `MF0;NAME:MODEL/U1` or `MF0;NAME:MODEL/L20/U2`, and Voltaire `MODEL # NAME`.
pub(super) fn switch_name(description: &str) -> Option<(&str, Option<&str>)> {
    let Some((_, rest)) = description.split_once(';') else {
        return Some((description.split_once(" # ")?.1.trim(), None));
    };
    let (name, model) = rest.rsplit_once(':')?;
    let slot = model.trim().split_once('/').map(|(_, slot)| slot);
    Some((name, slot.filter(|slot| slot.contains('/'))))
}
