//! What keeps one host from using up the SA. docs/sa.md states each figure.

/// The records of one reply. Every port of the largest subnet fits.
pub(crate) const MAX_TABLE_BYTES: usize = 32 << 20;

/// One node may keep one in this many multicast LIDs in use. Groups made in advance are free.
pub(crate) const MLID_SHARE: usize = 4;

/// Groups can share a LID, so a node's memberships need a limit of their own. It leaves room for
/// the solicited-node group of every port of the largest subnet.
pub(crate) const MAX_MEMBERSHIPS_PER_NODE: usize = 1 << 16;

pub(crate) const MAX_SERVICES_PER_NODE: usize = 256;

/// Services outlive their ports, so their total needs a limit of its own.
pub(crate) const MAX_SERVICES: usize = 1 << 18;

pub(crate) const MAX_SUBSCRIPTIONS_PER_PORT: usize = 64;

/// Reports that wait to be sent.
pub(crate) const MAX_QUEUED_REPORTS: usize = 1 << 16;

pub(crate) const MAX_QUEUED_REPORTS_PER_PORT: usize = MAX_QUEUED_REPORTS / 4;

/// Newer Linux kernels hold back an SA agent's requests beyond a 32nd of the receive queue, which
/// has 512 places. A Report that was held would use up its tries without reaching the wire.
pub(crate) const MAX_REPORTS_IN_FLIGHT: usize = 16;

/// Requests that wait for the manager's writes, which would make them right. Linux gives a path
/// query a second.
pub(crate) const MAX_WAITING: usize = 8192;

pub(crate) const MAX_WAITING_PER_PORT: usize = 64;

pub(crate) const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_millis(900);
