//! What a running daemon says of itself.

use std::sync::Arc;
use std::time::Duration;

use rsm_sa::RefusedJoin;

#[derive(Clone, Debug)]
pub struct Status {
    /// Also the time on the manager's clock.
    pub uptime: Duration,
    pub manager: rsm_manager::Status,
    pub sa: rsm_sa::Counters,
    pub refused_joins: Vec<RefusedJoin>,
    pub engine: Arc<rsm_engine::Counters>,
    pub troubles: Vec<Trouble>,
}

/// Something that is wrong on this host, not in the fabric.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TroubleKind {
    /// The transport has failed, and the port is being opened again.
    PortLost,
    /// guid2lid and guid2mkey cannot be written.
    StateNotStored,
}

impl TroubleKind {
    pub const ALL: &[Self] = &[Self::PortLost, Self::StateNotStored];

    /// The stable name that JSON and metric labels use.
    pub fn name(self) -> &'static str {
        match self {
            Self::PortLost => "port_lost",
            Self::StateNotStored => "state_not_stored",
        }
    }
}
