//! Where healing stands between two steps.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fabric::Target;
use crate::layout::Site;
use crate::repair::Kept;

/// How many channels one round of polishing may visit: the more of these, and of so many for each
/// table entry.
const LEAST_EFFORT: usize = 1 << 27;
const EFFORT: usize = 8;

/// How the routes compare with those of a cold start. A `share` is their bandwidth over that of a
/// cold start's, when the two were last compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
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

impl fmt::Display for Healing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of_cold = |share: f64| format!("{:.0}% of a cold start's bandwidth", share * 100.0);
        match *self {
            Self::Settled => f.write_str("nothing is left to gain"),
            Self::Unjudged => f.write_str("the routes have changed since they were last judged"),
            Self::Moving { done, total, share } => {
                write!(f, "{done} of {total} LIDs done")?;
                share.map_or(Ok(()), |share| write!(f, ", from {}", of_cold(share)))
            }
            Self::Blocked { share } => {
                write!(f, "stopped at {}, with no safe step left", of_cold(share))
            }
        }
    }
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
