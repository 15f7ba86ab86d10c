//! ClassPortInfo (IBA vol. 1, 13.4.8.1).

use crate::{Gid, Lid, PKey};

layout! {
    /// What a class manager or agent can do, and where its requests and traps go.
    ClassPortInfo[72] {
        base_version: u8 = (0, 0, 8),
        class_version: u8 = (1, 0, 8),
        capability_mask: u16 = (2, 0, 16),
        capability_mask2: u32 = (4, 0, 27),
        /// An answer takes at most 4.096 us x 2 to this power.
        response_time: u8 = (7, 3, 5),
        redirect_gid: Gid = (8, 0, 128),
        redirect_traffic_class: u8 = (24, 0, 8),
        redirect_sl: u8 = (25, 0, 4),
        redirect_flow_label: u32 = (25, 4, 20),
        redirect_lid: Lid = (28, 0, 16),
        redirect_pkey: PKey = (30, 0, 16),
        redirect_qp: u32 = (33, 0, 24),
        redirect_q_key: u32 = (36, 0, 32),
        trap_gid: Gid = (40, 0, 128),
        trap_traffic_class: u8 = (56, 0, 8),
        trap_sl: u8 = (57, 0, 4),
        trap_flow_label: u32 = (57, 4, 20),
        trap_lid: Lid = (60, 0, 16),
        trap_pkey: PKey = (62, 0, 16),
        trap_hop_limit: u8 = (64, 0, 8),
        trap_qp: u32 = (65, 0, 24),
        trap_q_key: u32 = (68, 0, 32),
    }
}
