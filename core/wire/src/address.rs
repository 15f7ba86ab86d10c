//! Where a MAD goes, or came from.

use crate::{Gid, Lid};

/// The far end of a MAD. A reply goes to the request's address, unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Address {
    /// The peer's LID.
    pub lid: Lid,
    /// The peer's queue pair: 0 for SMPs, usually 1 otherwise.
    pub qp: u32,
    /// The peer's Q_Key.
    pub q_key: u32,
    /// The service level.
    pub sl: u8,
    /// Which of the local port's LMC LIDs is used.
    pub path_bits: u8,
    /// An index into the local port's P_Key table; `None` asks for the default partition.
    pub pkey_index: Option<u16>,
    /// The global route header, if the packet has one.
    pub global: Option<GlobalRoute>,
}

/// What a global route header holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GlobalRoute {
    /// The peer's GID.
    pub gid: Gid,
    /// An index into the local port's GID table.
    pub gid_index: u8,
    /// The most routers that the packet may cross.
    pub hop_limit: u8,
    /// The traffic class.
    pub traffic_class: u8,
    /// The flow label, 20 bits.
    pub flow_label: u32,
}

impl Address {
    /// The well-known Q_Key of QP1.
    pub const GSI_Q_KEY: u32 = 0x8001_0000;

    /// For a directed SMP, whose path is in the packet.
    pub const DIRECTED: Self = Self::smp(Lid::PERMISSIVE);

    /// For a LID-routed SMP.
    pub const fn smp(lid: Lid) -> Self {
        Self {
            lid,
            qp: 0,
            q_key: 0,
            sl: 0,
            path_bits: 0,
            pkey_index: None,
            global: None,
        }
    }

    /// For a MAD of any other class.
    pub const fn gsi(lid: Lid) -> Self {
        Self {
            qp: 1,
            q_key: Self::GSI_Q_KEY,
            ..Self::smp(lid)
        }
    }
}
