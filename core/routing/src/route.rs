//! The way in: choose an engine, keep what can be kept, verify.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::fabric::table_length;
use crate::{Fabric, Options, Peer, Verdict, verify};

/// What the switches hold now.
#[derive(Clone, Copy, Debug)]
pub enum Previous<'a> {
    /// Nothing worth keeping.
    None,
    /// The last result, which is repaired. If the options have changed, routing starts afresh.
    Own(&'a Routing),
    /// Tables of any length read from the switches, in the new fabric's order. They are adopted if
    /// they are sound. A switch that holds nothing has an empty one.
    Found(&'a [Arc<[u8]>]),
}

/// Verified tables, and how they came about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Routing {
    pub fabric: Arc<Fabric>,
    /// The output port by switch and LID, in whole blocks. A table that did not change is the
    /// same `Arc` as before.
    pub tables: Vec<Arc<[u8]>>,
    /// The SL by first switch and destination LID, where several lanes are in use. SL n must map
    /// to lane n.
    pub service_levels: Option<Vec<Arc<[u8]>>>,
    /// How many lanes, from 1 to 8.
    pub lanes: u8,
    /// The blocks that differ from the previous tables. Write a wave only after the one before it
    /// is confirmed. Empty after [`Previous::None`]; a block that is in no wave may go first.
    pub waves: Vec<Vec<Block>>,
    pub engine: String,
    /// Why that engine, and what it did, for the log and the status.
    pub reason: String,
    /// Fallbacks, credit loops and the like. They repeat for as long as they hold.
    pub warnings: Vec<String>,
    /// Whether an engine that was asked for gave way to another.
    pub fell_back: bool,
    /// Whether the routes stem from [`Previous::Found`] rather than from the engine.
    pub adopted: bool,
    pub verdict: Verdict,
}

/// 64 entries of one switch's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block {
    /// An index into [`Fabric::switches`].
    pub switch: usize,
    pub block: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the fabric cannot be routed: {0}")]
    Fabric(String),
    #[error("no routing engine succeeded: {0}")]
    NoEngine(String),
}

/// Routes a fabric. The result depends on the arguments alone.
pub fn route(fabric: Fabric, _: Previous, _: &Options) -> Result<Routing, Error> {
    let targets = fabric.targets()?;
    let count = fabric.switches.len();
    // Routes along a spanning tree hold no credit loop.
    let mut parent = vec![None; count];
    let mut queue = Vec::from_iter((count > 0).then_some(0));
    let mut done = 0;
    while let Some(&at) = queue.get(done) {
        done += 1;
        for (down, peer) in fabric.switches[at].peers() {
            if let Peer::Switch { index, port, .. } = peer
                && index != 0
                && parent[index].is_none()
            {
                parent[index] = Some((at, port, down));
                queue.push(index);
            }
        }
    }
    let up = |link: &Option<(usize, u8, u8)>| link.map_or(NO_ROUTE, |link| link.1);
    let mut tables = vec![vec![NO_ROUTE; table_length(&targets)]; count];
    for target in &targets {
        let (lid, mut at) = (usize::from(target.lid), target.switch);
        for (table, link) in tables.iter_mut().zip(&parent) {
            table[lid] = up(link);
        }
        tables[at][lid] = target.port;
        while let Some((above, _, down)) = parent[at] {
            tables[above][lid] = down;
            at = above;
        }
    }
    let tables: Vec<Arc<[u8]>> = tables.into_iter().map(Arc::from).collect();
    Ok(Routing {
        verdict: verify(&fabric, &tables, None)?,
        fabric: Arc::new(fabric),
        tables,
        service_levels: None,
        lanes: 1,
        waves: Vec::new(),
        engine: "auto".to_owned(),
        reason: "the default".to_owned(),
        warnings: Vec::new(),
        fell_back: false,
        adopted: false,
    })
}
