//! What routing gives, and what it keeps for the next time.

use std::sync::{Arc, OnceLock};

use rsm_wire::Guid;

use crate::course::{Course, Healing};
use crate::layout::Site;
use crate::repair::Kept;
use crate::usable::weigh;
use crate::verify::Findings;
use crate::{Block, Error, Fabric, Forest, Options, Quality, Verdict, quality};

/// Verified tables, and how they came about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Routing {
    pub fabric: Arc<Fabric>,
    /// The output port by switch and LID, in whole blocks. A table that did not change is the
    /// same `Arc` as before. A frozen switch keeps the one that it had, of whatever length.
    pub tables: Vec<Arc<[u8]>>,
    /// The SL by first switch and destination LID, where several lanes are in use. SL n must map
    /// to lane n. Every switch has a row, so every port has an SL for its path to the manager.
    pub service_levels: Option<Vec<Arc<[u8]>>>,
    /// How many lanes, from 1 to 8.
    pub lanes: u8,
    /// By switch: the table that the waves start from. It is the previous one, unless cables open.
    pub origin: Vec<Arc<[u8]>>,
    /// The writes that lead from there to `tables`. Empty after `Previous::None`.
    ///
    /// A write may be sent once these are confirmed, and depends on nothing else:
    /// - every write in an earlier wave with the same block number, on any switch;
    /// - with [`Block::waits_for_all`], every write in an earlier wave.
    ///
    /// One block of one switch may be in several waves, so write [`Block::entries`] and not the
    /// table's. A block that is in no wave did not change, and may be written at any time. To route
    /// again before all waves are confirmed, use `Previous::Partial`.
    pub waves: Vec<Vec<Block>>,
    /// Whether the up/down order may have changed. If so, from before the first wave until after
    /// the last, a multicast group may use only the links that join its hosts in both the old tree
    /// and the new. A member that is a switch's port 0 may go without for that long.
    /// Otherwise multicast and unicast writes do not depend on each other.
    pub is_reordered: bool,
    /// Whether for that long no group may use any link between switches, which is rare.
    pub pauses_multicast: bool,
    /// The entries that the waves clear for a moment, since no safe order of writes was found.
    /// Packets that meet one are lost. Never above 0 for an improvement.
    pub withdrawn: usize,
    /// The frozen switches that others depend on. Drained, they would hold up no route but their own.
    pub in_the_way: Vec<Guid>,
    pub engine: String,
    /// Why that engine, and what it did, for the log and the status.
    pub reason: String,
    /// Fallbacks, credit loops and the like. They repeat for as long as they hold.
    pub warnings: Vec<String>,
    /// Whether an engine that was asked for gave way to another.
    pub fell_back: bool,
    /// Whether the routes stem from `Previous::Found` rather than from the engine.
    pub adopted: bool,
    pub verdict: Verdict,
    pub(crate) memory: Arc<Memory>,
}

impl Routing {
    /// The multicast trees. The same `Arc` as before if none has changed.
    pub fn trees(&self) -> &Arc<Forest> {
        &self.memory.trees
    }

    /// What these routes were laid for.
    pub fn options(&self) -> &Options {
        &self.memory.options
    }

    /// The figures of these routes, among the hosts that their weights count.
    pub fn quality(&self) -> Result<Quality, Error> {
        let mut fabric = Fabric::clone(&self.fabric);
        weigh(&mut fabric, &self.memory.options.intent.weights);
        quality(&fabric, &self.tables)
    }

    /// Whether jobs can get routes of their own. Another's tables stay as they are given, and
    /// routes on several lanes are not free to move.
    pub fn serves_jobs(&self) -> bool {
        self.memory.may_move
    }

    /// How far healing has come. It changes once more when `improve` finds no step from here.
    pub fn healing(&self) -> Healing {
        self.memory.course().healing()
    }
}

/// What makes the next repair quick.
#[derive(Debug)]
pub(crate) struct Memory {
    pub(crate) options: Options,
    pub(crate) site: Arc<Site>,
    /// The engine's own routes, without those for jobs and round frozen switches.
    pub(crate) kept: Option<Kept>,
    pub(crate) trees: Arc<Forest>,
    /// By switch: the order that the trees grew in.
    pub(crate) heights: Vec<usize>,
    /// Whether all routes keep to that order.
    pub(crate) is_orderly: bool,
    pub(crate) may_move: bool,
    pub(crate) findings: Findings,
    /// Those of the engines before the one in use.
    pub(crate) failures: Vec<Failure>,
    pub(crate) course: Course,
    /// Where the course ended, if it had no further step.
    pub(crate) end: OnceLock<Course>,
}

impl Memory {
    pub(crate) fn course(&self) -> &Course {
        self.end.get().unwrap_or(&self.course)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) text: String,
    /// The fabric's cables between switches and its lanes, at the time.
    pub(crate) means: (usize, u8),
}
