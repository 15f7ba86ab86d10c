//! Multicast groups: their members, their LIDs, and MCMemberRecord.

mod accounts;
mod bounds;
mod groups;
mod join;
mod query;
mod refusal;
mod saved;
mod trees;

use rsm_wire::{Gid, Lid};

pub(crate) use groups::Groups;
pub(crate) use refusal::Refusals;
pub use refusal::RefusedJoin;
pub(crate) use saved::{GROUP, MEMBER};

const ALL_MLIDS: usize = (Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0) as usize;

const MGID: u64 = 1;
pub(crate) const PORT_GID: u64 = 1 << 1;
const Q_KEY: u64 = 1 << 2;
const MTU_SELECTOR: u64 = 1 << 4;
const TRAFFIC_CLASS: u64 = 1 << 6;
const PKEY: u64 = 1 << 7;
const RATE_SELECTOR: u64 = 1 << 8;
const LIFETIME_SELECTOR: u64 = 1 << 10;
const SL: u64 = 1 << 12;
const FLOW_LABEL: u64 = 1 << 13;
const HOP_LIMIT: u64 = 1 << 14;
const SCOPE: u64 = 1 << 15;
const JOIN_STATE: u64 = 1 << 16;
const PROXY_JOIN: u64 = 1 << 17;

/// The join states that may create a group and keep it alive: full, and send-only full.
const FULL: u8 = 0b1001;
/// The join states that get the group's packets: full member, and non-member.
const RECEIVING: u8 = 0b0011;

/// An MGID is 0xFF, four bits of flags, four of scope, a signature and more.
fn signature(mgid: Gid) -> u16 {
    (mgid.0 >> 96) as u16
}

fn index_of(mlid: Lid) -> usize {
    mlid.0.wrapping_sub(Lid::FIRST_MULTICAST.0).into()
}
