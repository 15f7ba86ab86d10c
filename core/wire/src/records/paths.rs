//! Records that describe routes.

use crate::{Gid, Lid, Mtu, PKey, Rate};

codes! {
    /// How a request's MTU, rate or lifetime is compared.
    Selector(u8) {
        GREATER = 0 "greater than",
        LESS = 1 "less than",
        EXACTLY = 2 "exactly",
        BEST = 3 "best available",
    }
}

layout! {
    /// What a port needs to know to reach another.
    PathRecord[64] {
        service_id: u64 = (0, 0, 64),
        destination_gid: Gid = (8, 0, 128),
        source_gid: Gid = (24, 0, 128),
        destination_lid: Lid = (40, 0, 16),
        source_lid: Lid = (42, 0, 16),
        raw_traffic: bool = (44, 0, 1),
        flow_label: u32 = (44, 4, 20),
        hop_limit: u8 = (47, 0, 8),
        traffic_class: u8 = (48, 0, 8),
        reversible: bool = (49, 0, 1),
        /// In a request, the most paths wanted for each pair of ports.
        path_count: u8 = (49, 1, 7),
        pkey: PKey = (50, 0, 16),
        qos_class: u16 = (52, 0, 12),
        sl: u8 = (53, 4, 4),
        mtu_selector: Selector = (54, 0, 2),
        mtu: Mtu = (54, 2, 6),
        rate_selector: Selector = (55, 0, 2),
        rate: Rate = (55, 2, 6),
        lifetime_selector: Selector = (56, 0, 2),
        /// A packet lives at most 4.096 us x 2 to this power.
        lifetime: u8 = (56, 2, 6),
        /// 0 is the best.
        preference: u8 = (57, 0, 8),
    }
}

layout! {
    /// A request for paths between two sets of ports. The sources' GIDs follow it, then the
    /// destinations'.
    MultiPathRecord[24] {
        raw_traffic: bool = (0, 0, 1),
        flow_label: u32 = (0, 4, 20),
        hop_limit: u8 = (3, 0, 8),
        traffic_class: u8 = (4, 0, 8),
        reversible: bool = (5, 0, 1),
        /// The most paths wanted in all.
        path_count: u8 = (5, 1, 7),
        pkey: PKey = (6, 0, 16),
        qos_class: u16 = (8, 0, 12),
        sl: u8 = (9, 4, 4),
        mtu_selector: Selector = (10, 0, 2),
        mtu: Mtu = (10, 2, 6),
        rate_selector: Selector = (11, 0, 2),
        rate: Rate = (11, 2, 6),
        lifetime_selector: Selector = (12, 0, 2),
        lifetime: u8 = (12, 2, 6),
        service_id_high: u8 = (13, 0, 8),
        /// 1 asks for paths that share as little as possible.
        independence: u8 = (14, 0, 2),
        source_count: u8 = (15, 0, 8),
        destination_count: u8 = (16, 0, 8),
        service_id_low: u64 = (17, 0, 56),
    }
}
