//! Where healing stands between two steps.

use std::sync::Arc;

use crate::fabric::Target;
use crate::layout::Site;
use crate::repair::Kept;

/// How many channels one round of polishing may visit: the more of these, and of so many for each
/// table entry.
const LEAST_EFFORT: usize = 1 << 27;
const EFFORT: usize = 8;

/// How the routes compare with those of a cold start. A `share` is their bandwidth over that of a
/// cold start's, when the two were last compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Healing {
    /// They are within 3%, or not rsm's to move.
    Settled,
    /// They have changed since they were last compared.
    Unjudged,
    /// `done` of `total` LIDs have had their turn.
    Moving {
        done: usize,
        total: usize,
        share: Option<f64>,
    },
    /// Better routes exist, but no step towards them is safe. This is a problem to show, and
    /// `Previous::Replace` cures it at the cost of a brief loss.
    Blocked { share: f64 },
}

#[derive(Clone, Debug)]
pub(crate) enum Course {
    Settled,
    Unjudged,
    /// Each of these LIDs moves if it gains by that. `share` is known if poor routes were the cause.
    Polishing {
        queue: Arc<[Target]>,
        done: usize,
        share: Option<f64>,
    },
    /// Polishing is over, and is not tried again.
    Polished,
    /// LID after LID takes its routes from `goal`, and then the course is `after`.
    Moving {
        goal: Arc<Kept>,
        done: usize,
        total: usize,
        share: f64,
        after: Box<Course>,
    },
    Blocked {
        share: f64,
    },
}

impl Course {
    /// Polishes as many LIDs as is quick, starting with those nearest to `switches`.
    pub(crate) fn polishing(site: &Site, switches: &[usize], share: Option<f64>) -> Self {
        let (graph, mut queue) = (&site.graph, site.targets.clone());
        let distances = graph.distances(switches);
        queue.retain(|target| target.is_weighty);
        queue.sort_by_key(|target| distances[target.switch]);
        let effort = LEAST_EFFORT.max(EFFORT * graph.switches() * queue.len());
        queue.truncate(effort / graph.channels.len().max(1));
        Self::Polishing {
            queue: queue.into(),
            done: 0,
            share,
        }
    }

    pub(crate) fn healing(&self) -> Healing {
        match *self {
            Self::Settled => Healing::Settled,
            Self::Unjudged | Self::Polished => Healing::Unjudged,
            Self::Polishing {
                ref queue,
                done,
                share,
            } => Healing::Moving {
                done,
                total: queue.len(),
                share,
            },
            Self::Moving {
                done, total, share, ..
            } => Healing::Moving {
                done,
                total,
                share: Some(share),
            },
            Self::Blocked { share } => Healing::Blocked { share },
        }
    }
}
