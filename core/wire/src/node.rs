//! What a node says of itself (IBA vol. 1, 14.2.5).

use std::fmt;

use crate::{Guid, Lid, Printable};

codes! {
    /// The kind of a node.
    NodeType(u8) {
        ADAPTER = 1 "adapter",
        SWITCH = 2 "switch",
        ROUTER = 3 "router",
    }
}

layout! {
    /// A node's identity, as seen through one of its ports.
    NodeInfo[40] {
        base_version: u8 = (0, 0, 8),
        class_version: u8 = (1, 0, 8),
        node_type: NodeType = (2, 0, 8),
        port_count: u8 = (3, 0, 8),
        system_guid: Guid = (4, 0, 64),
        node_guid: Guid = (12, 0, 64),
        port_guid: Guid = (20, 0, 64),
        partition_cap: u16 = (28, 0, 16),
        device_id: u16 = (30, 0, 16),
        revision: u32 = (32, 0, 32),
        /// The port by which the request came in.
        local_port: u8 = (36, 0, 8),
        vendor_id: u32 = (37, 0, 24),
    }
}

/// A node's name: any 64 bytes, which need not end in NUL. It displays as [`Printable`] text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeDescription(pub [u8; 64]);

newtype_value!(NodeDescription);
debug_as_display!(NodeDescription);

impl NodeDescription {
    /// `text`, cut at a character to fit.
    pub fn new(text: &str) -> Self {
        let mut bytes = [0; 64];
        let length = text.floor_char_boundary(bytes.len());
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self(bytes)
    }

    /// The text before the first NUL, control characters included.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

impl Default for NodeDescription {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl fmt::Display for NodeDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(&self.text()).fmt(f)
    }
}

layout! {
    /// A switch's table sizes and settings.
    SwitchInfo[20] {
        linear_fdb_cap: u16 = (0, 0, 16),
        random_fdb_cap: u16 = (2, 0, 16),
        multicast_fdb_cap: u16 = (4, 0, 16),
        /// Packets to higher LIDs are discarded.
        linear_fdb_top: Lid = (6, 0, 16),
        default_port: u8 = (8, 0, 8),
        default_multicast_primary_port: u8 = (9, 0, 8),
        default_multicast_not_primary_port: u8 = (10, 0, 8),
        life_time: u8 = (11, 0, 5),
        /// Cleared by writing 1.
        port_state_change: bool = (11, 5, 1),
        optimized_sl_to_vl: u8 = (11, 6, 2),
        lids_per_port: u16 = (12, 0, 16),
        partition_enforcement_cap: u16 = (14, 0, 16),
        inbound_enforcement_cap: bool = (16, 0, 1),
        outbound_enforcement_cap: bool = (16, 1, 1),
        filter_raw_inbound_cap: bool = (16, 2, 1),
        filter_raw_outbound_cap: bool = (16, 3, 1),
        enhanced_port0: bool = (16, 4, 1),
        multicast_fdb_top: Lid = (18, 0, 16),
    }
}

codes! {
    /// A subnet manager's role.
    SmState(u8) {
        NOT_ACTIVE = 0 "not active",
        DISCOVERING = 1 "discovering",
        STANDBY = 2 "standby",
        MASTER = 3 "master",
    }
}

layout! {
    /// What one subnet manager tells another (IBA vol. 1, 14.2.5.13).
    SmInfo[21] {
        guid: Guid = (0, 0, 64),
        sm_key: u64 = (8, 0, 64),
        activity_count: u32 = (16, 0, 32),
        priority: u8 = (20, 0, 4),
        state: SmState = (20, 4, 4),
    }
}

impl SmInfo {
    /// The modifier of a Set that makes the receiver master.
    pub const HANDOVER: u32 = 1;
    /// The modifier of a Set that confirms a handover.
    pub const ACKNOWLEDGE: u32 = 2;
    /// The modifier of a Set that takes a standby to not active.
    pub const DISABLE: u32 = 3;
    /// The modifier of a Set that takes a manager from not active to standby.
    pub const STANDBY: u32 = 4;
    /// The modifier of a Set that takes a standby to discovering.
    pub const DISCOVER: u32 = 5;
}
