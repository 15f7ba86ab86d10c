//! What is to be read or compared, station by station.
//!
//! A station is where one job at a time works. Number 0 of a switch, or of the manager's own adapter,
//! is that device. Any other number is whatever that port's cable leads to, be it a host or unknown.

use std::collections::VecDeque;

use rsm_subnet::PortId;

/// How much of a switch a visit reads. Through a cable, every visit is a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Whether a port has changed; if so, as `Examine`.
    Poll,
    /// Every port.
    Examine,
    /// Its description too.
    Deep,
}

/// Who waits for a visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Nobody: a retry or a heartbeat.
    Idle,
    /// A sweep's report.
    Sweep,
    /// Routing.
    Now,
}

/// Which of a device's confirmed values to read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Audit {
    /// Only the multicast cells that an earlier master may have left.
    Inherited,
    /// All but the QoS tables, which are many.
    Patrol,
    Whole,
}

/// The queues, most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    Visits(Urgency),
    Writes,
    Audits,
}

impl Queue {
    pub(super) fn index(self) -> usize {
        match self {
            Self::Visits(urgency) => urgency as usize,
            Self::Writes => 3,
            Self::Audits => 4,
        }
    }
}

/// Names a job while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobId(pub(crate) usize);

#[derive(Clone, Copy, Default)]
pub(crate) struct Station {
    pub(crate) visit: Option<(Depth, Urgency)>,
    pub(crate) is_stirred: bool,
    pub(crate) audit: Option<Audit>,
    pub(crate) job: Option<JobId>,
    /// Whether that job is a visit.
    pub(crate) is_visited: bool,
    /// Whether that job is an audit, which gives way.
    pub(crate) is_audited: bool,
    /// Whether it counts towards the limit of probes through its switch.
    pub(crate) holds_probe: bool,
    /// A bit for each queue that it stands in.
    pub(super) queued: u8,
}

#[derive(Default)]
pub(crate) struct Agenda {
    pub(super) queues: [VecDeque<PortId>; 5],
    /// Jobs whose results would be wrong or in the way.
    pub(crate) cancelled: Vec<JobId>,
}

impl Agenda {
    pub(crate) fn is_empty(&self, queue: Queue) -> bool {
        self.queues[queue.index()].is_empty()
    }
}

impl Station {
    pub(super) fn has_work(&self, queue: Queue) -> bool {
        match (queue, self.visit) {
            (Queue::Visits(wanted), Some((_, urgency))) => urgency == wanted,
            // A sweep may be long in coming, and says nothing against what is believed.
            (Queue::Writes, None | Some((_, Urgency::Sweep))) => self.is_stirred,
            (Queue::Audits, None) => self.audit.is_some() && !self.is_stirred,
            _ => false,
        }
    }

    /// Whether what is believed of it is being checked for a reason.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.is_visited || matches!(self.visit, Some((_, Urgency::Now)))
    }
}
