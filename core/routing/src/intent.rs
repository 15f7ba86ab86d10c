//! What was ordered of the routes, beyond that they be sound and balanced.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rsm_wire::Guid;

/// Switches, ports and hosts that the fabric lacks are passed over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Intent {
    /// Switches that carry no transit traffic. Each keeps one cable for its own LIDs.
    pub drained_switches: BTreeSet<Guid>,
    /// Cables that carry nothing, each by a switch and port at either end. A drained switch or
    /// cable that later becomes the only way is used after all, with a warning.
    pub drained_cables: BTreeSet<(Guid, u8)>,
    /// Cables to keep off if another way exists, such as those that traps report as failing.
    pub avoided_cables: BTreeSet<(Guid, u8)>,
    /// A job that is new here gets routes, and the others keep theirs.
    pub jobs: Vec<Job>,
    /// When this number changes, the routes of all jobs are planned again together.
    pub replans: u64,
    /// When these change, routing starts afresh.
    pub weights: Weights,
}

/// Which hosts the balance is for, by port GUID.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Weights {
    /// If the fabric has any of these, hosts that are neither here nor in `io_nodes` carry no weight.
    pub compute_nodes: BTreeSet<Guid>,
    /// They choose their routes after all other hosts.
    pub io_nodes: BTreeSet<Guid>,
    /// These choose their routes first, and neighbours in the list get different ones.
    pub order: Vec<Guid>,
}

/// When each host chooses its routes.
#[derive(Debug, Default)]
pub(crate) struct Precedence(HashMap<Guid, u32>);

impl Precedence {
    const LAST: u32 = u32::MAX;

    pub(crate) fn new(weights: &Weights) -> Self {
        let last = weights.io_nodes.iter().map(|&guid| (guid, Self::LAST));
        let listed = weights.order.iter().enumerate().rev();
        Self(
            last.chain(listed.map(|(place, &guid)| (guid, place as u32)))
                .collect(),
        )
    }

    pub(crate) fn of(&self, host: Guid) -> u32 {
        self.0.get(&host).copied().unwrap_or(Self::LAST - 1)
    }

    pub(crate) fn is_last(&self, host: Guid) -> bool {
        self.of(host) == Self::LAST
    }
}

/// Traffic that was announced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub name: String,
    /// From one port GUID to another. A port divides its link among its flows.
    pub flows: Arc<[(Guid, Guid)]>,
}

/// Who sends to whom among a job's ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pattern {
    /// Each to the next, and the last to the first.
    #[default]
    Ring,
    /// Both ways between rank n and rank (n - 1) / 2.
    Tree,
    AllToAll,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    #[error("the job has no flow between two different ports")]
    NoFlows,
    #[error("the job has more than {} flows", Job::MOST_FLOWS)]
    TooManyFlows,
    #[error("the pattern must be ring, tree or all-to-all")]
    UnknownPattern,
}

impl std::str::FromStr for Pattern {
    type Err = JobError;

    fn from_str(name: &str) -> Result<Self, JobError> {
        match &*name.to_ascii_lowercase() {
            "ring" => Ok(Self::Ring),
            "tree" => Ok(Self::Tree),
            "all-to-all" => Ok(Self::AllToAll),
            _ => Err(JobError::UnknownPattern),
        }
    }
}

impl Job {
    /// All-to-all among 512 ports.
    pub const MOST_FLOWS: usize = 1 << 18;

    /// `servers` are in the order of their ranks, each with its ports in the order of the rails.
    /// The pattern is laid on each rail, among the servers that have a port on it.
    pub fn new(name: String, servers: &[Vec<Guid>], pattern: Pattern) -> Result<Self, JobError> {
        let rails = 0..servers.iter().map(Vec::len).max().unwrap_or(0);
        let flows = rails.flat_map(|rail| {
            let ports: Vec<Guid> = servers
                .iter()
                .filter_map(|ports| ports.get(rail).copied())
                .collect();
            let count = ports.len();
            let pairs: Box<dyn Iterator<Item = (usize, usize)>> = match pattern {
                Pattern::Ring => Box::new((0..count).map(move |rank| (rank, (rank + 1) % count))),
                Pattern::Tree => Box::new(
                    (1..count).flat_map(|rank| [(rank, (rank - 1) / 2), ((rank - 1) / 2, rank)]),
                ),
                Pattern::AllToAll => {
                    Box::new((0..count).flat_map(move |from| (0..count).map(move |to| (from, to))))
                }
            };
            pairs.map(move |(from, to)| (ports[from], ports[to]))
        });
        Self::of_flows(name, flows)
    }

    pub(crate) fn of_flows(
        name: String,
        flows: impl IntoIterator<Item = (Guid, Guid)>,
    ) -> Result<Self, JobError> {
        let flows = flows.into_iter().filter(|(from, to)| from != to);
        let flows: Arc<[_]> = flows.take(Self::MOST_FLOWS + 1).collect();
        match flows.len() {
            0 => Err(JobError::NoFlows),
            1..=Self::MOST_FLOWS => Ok(Self { name, flows }),
            _ => Err(JobError::TooManyFlows),
        }
    }
}
