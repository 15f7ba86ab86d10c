//! Each check opens its ports anew, so each also shows that the one before gave everything up.

mod alone;
mod host;
mod pair;

use super::suite::Check;

/// What a transport's checks may do to its ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ports {
    /// They send only Gets, from the first usable port to its neighbour.
    InUse,
    /// They also set IsSM. If the first two ports are cabled to each other, they give those LIDs
    /// and P_Keys, and send between them.
    Spare,
}

pub(super) fn checks(ports: Ports) -> Vec<Check> {
    match ports {
        Ports::InUse => alone::HARMLESS.to_vec(),
        Ports::Spare => [alone::HARMLESS, alone::OF_A_MANAGER, pair::CHECKS].concat(),
    }
}
