//! The files that options name, as text.

use std::collections::BTreeMap;

use crate::digest;

/// The contents of the files that options name. Empty text is the same as no file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Texts<'a> {
    /// partitions.conf.
    pub partitions: &'a str,
    /// qos-policy.conf, which counts only if `qos` is on.
    pub qos_policy: &'a str,
    /// The node-name-map.
    pub node_names: &'a str,
    /// root_guid_file.
    pub root_guids: &'a str,
    /// cn_guid_file.
    pub compute_nodes: &'a str,
    /// io_guid_file.
    pub io_nodes: &'a str,
    /// guid_routing_order_file.
    pub routing_order: &'a str,
}

impl Texts<'_> {
    /// Digests of the files that decide what is written to the fabric, and are not empty.
    pub(crate) fn digests(&self, has_qos: bool) -> BTreeMap<String, u64> {
        let files = [
            ("the partitions file", self.partitions),
            (
                "the QoS policy file",
                if has_qos { self.qos_policy } else { "" },
            ),
            ("root_guid_file", self.root_guids),
            ("cn_guid_file", self.compute_nodes),
            ("io_guid_file", self.io_nodes),
            ("guid_routing_order_file", self.routing_order),
        ];
        let digests = files
            .into_iter()
            .map(|(name, text)| (name.into(), digest::of(text)));
        digests.filter(|&(_, sum)| sum != digest::of("")).collect()
    }
}
