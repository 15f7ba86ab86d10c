//! Who may write: the roles and the ways between them (IBA vol. 1, 14.4.1), and the write lease.
//!
//! ```text
//!              ┌── no master, and nobody higher ──────────────┐
//! discovering ─┤                                              ▼
//!      ▲       └── otherwise ──► standby ◄─── handover ───► master
//!      └──── the master is gone ────┤
//!      └──── not active ◄───────────┘ by order
//! ```

mod electorate;
mod lease;
mod watch;

use std::time::Duration;

use rsm_wire::{Guid, SmState};

pub(crate) use electorate::{Answer, Electorate, rank, trusts};
pub(crate) use lease::Lease;
pub(crate) use watch::Watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    NotActive,
    /// Once the fabric is known, a higher standby has until then to notice that there is no master.
    Discovering {
        grace_ends: Option<Duration>,
    },
    Standby(Watch),
    Master(Contest),
    /// It has been told to stop, and offers the subnet to a standby.
    Parting,
    /// A dry run that has ended.
    Resting,
    Stopped,
}

/// What a master is doing about other managers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contest {
    None,
    /// It was told to hand over, and asks who stands by.
    Abdicating,
    /// `rival` is the one that it yields to, unless it was told to.
    HandingOver {
        rival: Option<Guid>,
    },
    /// It writes nothing while another master, which may be lower, has not stepped down.
    Outwaiting {
        rival: Guid,
        until: Duration,
        nudge_at: Duration,
    },
}

impl Role {
    pub(crate) const DISCOVERING: Self = Self::Discovering { grace_ends: None };
    pub(crate) const MASTER: Self = Self::Master(Contest::None);

    pub(crate) fn state(self) -> SmState {
        match self {
            Self::Discovering { .. } | Self::Resting => SmState::DISCOVERING,
            Self::Standby(_) => SmState::STANDBY,
            Self::Master(_) => SmState::MASTER,
            Self::NotActive | Self::Parting | Self::Stopped => SmState::NOT_ACTIVE,
        }
    }

    pub(crate) fn is_master(self) -> bool {
        matches!(self, Self::Master(_))
    }

    /// Whether it keeps its model up to date.
    pub(crate) fn is_surveying(self) -> bool {
        matches!(self, Self::Master(_) | Self::Discovering { .. })
    }
}
