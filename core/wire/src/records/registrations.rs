//! Records that hosts write: group memberships, services and subscriptions.

use crate::{Gid, Lid, Mtu, NodeDescription, PKey, Rate, Selector, TrapNumber};

layout! {
    /// A multicast group, and one port's place in it.
    McMemberRecord[52] {
        mgid: Gid = (0, 0, 128),
        port_gid: Gid = (16, 0, 128),
        q_key: u32 = (32, 0, 32),
        mlid: Lid = (36, 0, 16),
        mtu_selector: Selector = (38, 0, 2),
        mtu: Mtu = (38, 2, 6),
        traffic_class: u8 = (39, 0, 8),
        pkey: PKey = (40, 0, 16),
        rate_selector: Selector = (42, 0, 2),
        rate: Rate = (42, 2, 6),
        lifetime_selector: Selector = (43, 0, 2),
        lifetime: u8 = (43, 2, 6),
        sl: u8 = (44, 0, 4),
        flow_label: u32 = (44, 4, 20),
        hop_limit: u8 = (47, 0, 8),
        scope: u8 = (48, 0, 4),
        /// 1 full member, 2 non-member, 4 send-only non-member, 8 send-only full member.
        join_state: u8 = (48, 4, 4),
        /// Another port made the join.
        proxy_join: bool = (49, 0, 1),
    }
}

layout! {
    /// A service that a port offers.
    ServiceRecord[176] {
        service_id: u64 = (0, 0, 64),
        gid: Gid = (8, 0, 128),
        pkey: PKey = (24, 0, 16),
        /// In seconds; all ones means for ever.
        lease: u32 = (28, 0, 32),
        key: u128 = (32, 0, 128),
        name: NodeDescription = (48, 0, 512),
        /// Sixteen values of 8 bits, eight of 16, four of 32 and two of 64.
        data: [u8; 64] = (112, 0, 512),
    }
}

layout! {
    /// Which notices a subscriber wants (IBA vol. 1, 13.4.8.3).
    InformInfo[36] {
        /// The port that the notices come from or concern; if 0, the LID range applies.
        gid: Gid = (0, 0, 128),
        /// 0xFFFF means every port.
        first_lid: Lid = (16, 0, 16),
        /// 0 means only the first.
        last_lid: Lid = (18, 0, 16),
        is_generic: u8 = (22, 0, 8),
        /// 1 subscribes, and 0 ends the subscription.
        subscribe: u8 = (23, 0, 8),
        /// As in a notice; all ones means any, as it does in `trap` and `producer`.
        kind: u16 = (24, 0, 16),
        trap: TrapNumber = (26, 0, 16),
        qp: u32 = (28, 0, 24),
        response_time: u8 = (31, 3, 5),
        producer: u32 = (33, 0, 24),
    }
}

layout! {
    /// A subscription.
    InformInfoRecord[60] {
        subscriber: Gid = (0, 0, 128),
        /// Tells one subscriber's records apart.
        number: u16 = (16, 0, 16),
        info: InformInfo = (24, 0, 288),
    }
}
