//! The verifier. It reads only the fabric and the tables, and trusts no engine.

use std::sync::Arc;

use rayon::prelude::*;
use rsm_wire::{Lid, NO_ROUTE};

use crate::fabric::{Target, has_frozen, islands, table_length, targets};
use crate::tables::{Entries, mark_changes, mark_users};
use crate::turns::Turns;
use crate::{Error, Exit, Fabric, Forest, Peer, Switch};

/// The most switches on a route that counts as arriving.
pub(crate) const MAX_HOPS: u32 = 64;
/// The most lanes that routing uses.
pub(crate) const MAX_LANES: usize = 8;
/// Table entries that are worth a task on another core.
pub(crate) const TASK_SIZE: usize = 1 << 16;

/// What the verifier found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Pairs of a host and a LID that it cannot reach, plus switches that cannot reach the manager.
    pub unreachable: u64,
    /// More such pairs, which wait for a frozen switch to thaw. They leave the routes sound.
    pub stalled: u64,
    /// The first unreachable pair that is the tables' fault, rather than a lack of cables or a route of
    /// more than 64 hops: a switch's index and the LID.
    pub first_fault: Option<(usize, Lid)>,
    /// The links of one credit loop among the routes from hosts, the routes to the manager and
    /// the multicast trees together, in order; empty if there is none.
    pub credit_loop: Vec<Exit>,
    /// How many lanes those use.
    pub lanes: u8,
}

impl Verdict {
    pub fn is_sound(&self) -> bool {
        self.unreachable == 0 && self.credit_loop.is_empty()
    }
}

/// Judges `tables[switch][lid]`. With `service_levels[switch][lid]`, traffic that enters at that
/// switch keeps to the lane of that number; without, all of it shares one lane. `trees` are on lane 0.
pub fn verify(
    fabric: &Fabric,
    tables: &[Arc<[u8]>],
    service_levels: Option<&[Arc<[u8]>]>,
    trees: Option<&Forest>,
) -> Result<Verdict, Error> {
    let targets = targets(fabric)?;
    let judge = Judge::new(fabric, tables, service_levels)?;
    let mut findings = judge.examine(&targets);
    if let Some(trees) = trees {
        findings.add_trees(fabric, trees, None);
    }
    Ok(findings.verdict(fabric, None))
}

/// What walking some LIDs' routes has shown.
#[derive(Clone, Debug)]
pub(crate) struct Findings {
    pub(crate) unreachable: u64,
    stalled: u64,
    first_fault: Option<(Lid, usize)>,
    /// By lane.
    pub(crate) turns: Vec<Option<Turns>>,
}

impl Findings {
    fn merge(mut self, other: Self) -> Self {
        self.unreachable += other.unreachable;
        self.stalled += other.stalled;
        self.first_fault = self.first_fault.into_iter().chain(other.first_fault).min();
        for (mine, theirs) in self.turns.iter_mut().zip(other.turns) {
            match (mine.as_mut(), theirs) {
                (Some(mine), Some(theirs)) => mine.merge(&theirs),
                (None, theirs) => *mine = theirs,
                (Some(_), None) => {}
            }
        }
        self
    }

    /// Adds the turns of the trees, but for those of `known`, which are here already.
    pub(crate) fn add_trees(&mut self, fabric: &Fabric, trees: &Forest, known: Option<&Forest>) {
        let turns = self.turns[0].get_or_insert_with(|| Turns::new(fabric));
        for tree in trees.distinct(known) {
            tree.for_each_turn(|held, next| turns.insert(held, next));
        }
    }

    /// `sound` is known to hold no loop on these cables, and so is any part of it.
    pub(crate) fn verdict(&self, fabric: &Fabric, sound: Option<&Turns>) -> Verdict {
        let lanes = self.turns.iter().flatten();
        let doubtful = lanes
            .clone()
            .filter(|turns| !sound.is_some_and(|sound| sound.contains(turns)));
        let mut loops = doubtful.map(|turns| turns.find_loop(fabric));
        Verdict {
            unreachable: self.unreachable,
            stalled: self.stalled,
            first_fault: self.first_fault.map(|(lid, switch)| (switch, lid)),
            credit_loop: loops.find(|links| !links.is_empty()).unwrap_or_default(),
            lanes: lanes.count().max(1) as u8,
        }
    }
}

const NOWHERE: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX - 1;

/// A fabric and its tables, laid out for walking.
pub(crate) struct Judge<'a> {
    pub(crate) fabric: &'a Fabric,
    tables: &'a [Arc<[u8]>],
    service_levels: Option<&'a [Arc<[u8]>]>,
    /// The switch behind each port, in rows of `stride`.
    behind: Vec<u32>,
    stride: usize,
    /// The switches that have hosts, and how many.
    pub(crate) sources: Vec<(usize, u32)>,
    islands: Vec<usize>,
    /// The LID that every switch sends to.
    manager: u16,
    has_frozen: bool,
}

/// The routes to one LID.
pub(crate) struct Walk {
    pub(crate) ports: Vec<u8>,
    /// Links between switches on the way, or `NOWHERE`, or `UNSEEN`.
    hops: Vec<u32>,
    /// The switches that were seen to arrive, each after the one that it sends to.
    pub(crate) arrived: Vec<usize>,
    path: Vec<usize>,
}

impl Walk {
    pub(crate) fn hops(&self, switch: usize) -> Option<u32> {
        Some(self.hops[switch]).filter(|&hops| hops < MAX_HOPS)
    }
}

impl<'a> Judge<'a> {
    pub(crate) fn new(
        fabric: &'a Fabric,
        tables: &'a [Arc<[u8]>],
        service_levels: Option<&'a [Arc<[u8]>]>,
    ) -> Result<Self, Error> {
        let count = fabric.switches.len();
        if tables.len() != count || service_levels.is_some_and(|levels| levels.len() != count) {
            return Err(Error::tables(fabric));
        }
        let widths = fabric.switches.iter().map(|switch| switch.ports.len());
        let stride = widths.max().unwrap_or(0) + 1;
        let mut behind = vec![NOWHERE; count * stride];
        for (switch, row) in fabric.switches.iter().zip(behind.chunks_mut(stride)) {
            for (peer, slot) in switch.ports.iter().zip(row) {
                if let Peer::Switch { index, .. } = *peer {
                    *slot = index as u32;
                }
            }
        }
        let hosts = fabric.switches.iter().map(|switch| switch.hosts());
        Ok(Self {
            fabric,
            tables,
            service_levels,
            behind,
            stride,
            sources: hosts.enumerate().filter(|&(_, hosts)| hosts > 0).collect(),
            islands: islands(fabric),
            manager: fabric.manager.0,
            has_frozen: has_frozen(fabric),
        })
    }

    #[inline]
    pub(crate) fn port(&self, switch: usize, lid: u16) -> u8 {
        self.tables.port(switch, lid)
    }

    #[inline]
    pub(crate) fn behind(&self, switch: usize, port: u8) -> Option<usize> {
        let far = self.behind[switch * self.stride + usize::from(port).min(self.stride - 1)];
        (far != NOWHERE).then_some(far as usize)
    }

    pub(crate) fn new_walk(&self) -> Walk {
        Walk {
            ports: vec![NO_ROUTE; self.tables.len()],
            hops: vec![UNSEEN; self.tables.len()],
            arrived: Vec::new(),
            path: Vec::new(),
        }
    }

    /// Follows the routes to `target` from every switch that has hosts, and says whether all arrive.
    pub(crate) fn walk(&self, target: &Target, walk: &mut Walk) -> bool {
        walk.hops.fill(UNSEEN);
        walk.arrived.clear();
        if self.port(target.switch, target.lid) == target.port {
            walk.hops[target.switch] = 0;
        }
        let mut longest = 0;
        for &(source, _) in &self.sources {
            // Most routes join one that is known after their first hop.
            let port = self.port(source, target.lid);
            match self.behind(source, port).map(|next| walk.hops[next]) {
                Some(hops) if hops < MAX_HOPS && walk.hops[source] == UNSEEN => {
                    (walk.ports[source], walk.hops[source]) = (port, hops + 1);
                    walk.arrived.push(source);
                }
                _ => self.follow(source, target.lid, walk),
            }
            longest = longest.max(walk.hops[source]);
        }
        longest < MAX_HOPS
    }

    #[inline]
    fn follow(&self, start: usize, lid: u16, walk: &mut Walk) {
        let mut at = start;
        // A switch counts as lost until the walk returns, which also ends forwarding loops.
        while walk.hops[at] == UNSEEN {
            walk.hops[at] = NOWHERE;
            walk.ports[at] = self.port(at, lid);
            walk.path.push(at);
            at = self.behind(at, walk.ports[at]).unwrap_or(at);
        }
        let mut hops = walk.hops[at];
        if hops == NOWHERE {
            return walk.path.clear();
        }
        while let Some(switch) = walk.path.pop() {
            hops += 1;
            walk.hops[switch] = hops;
            walk.arrived.push(switch);
        }
    }

    pub(crate) fn examine(&self, targets: &[Target]) -> Findings {
        let work = targets.len() * self.tables.len();
        let tasks = (work / TASK_SIZE).clamp(1, 64);
        if tasks == 1 {
            return self.examine_share(targets);
        }
        let tasks = tasks.min(rayon::current_num_threads());
        let shares = targets.par_chunks(targets.len().div_ceil(tasks));
        let findings = shares.map(|share| self.examine_share(share));
        findings.reduce(|| self.examine_share(&[]), Findings::merge)
    }

    /// The turns of the routes from host to host alone.
    pub(crate) fn between_hosts(mut self, targets: &[Target]) -> Option<Turns> {
        self.manager = 0;
        let hosts: Vec<Target> = targets.iter().copied().filter(Target::is_host).collect();
        self.examine(&hosts).turns.swap_remove(0)
    }

    /// Walks only the LIDs whose routes differ from those of `old`, if that is enough.
    /// The turns include the old ones, so only a sound verdict on them is final.
    pub(crate) fn reexamine(
        &self,
        targets: &[Target],
        (old, old_tables): (&Fabric, &[Arc<[u8]>]),
        known: &Findings,
    ) -> Option<Findings> {
        let (before, now) = (&old.switches, &self.fabric.switches);
        let alike = |(old, new): (&Switch, &Switch)| {
            (old.guid, old.lid, old.lmc, old.ports.len())
                == (new.guid, new.lid, new.lmc, new.ports.len())
                && (old.hosts() > 0 || new.hosts() == 0)
        };
        let comparable = known.unreachable + known.stalled == 0
            && old.manager == self.fabric.manager
            && known.turns[1..].iter().all(Option::is_none)
            && self.service_levels.is_none()
            && before.len() == now.len()
            && before.iter().zip(now).all(alike);
        if !comparable {
            return None;
        }
        let mut stale = vec![false; table_length(targets)];
        let mut known = known.clone();
        let recabled = |switch: usize, port| before[switch].peer(port) != now[switch].peer(port);
        for (switch, table) in self.tables.iter().enumerate() {
            mark_changes(&old_tables[switch], table, &mut stale);
            if before[switch].ports == now[switch].ports {
                continue;
            }
            for (port, _) in now[switch].peers().filter(|each| recabled(switch, each.0)) {
                mark_users(table, port, &mut stale);
                // Its turns name ports of the switch that it used to lead to.
                for turns in known.turns.iter_mut().flatten() {
                    turns.forget(Exit { switch, port });
                }
            }
        }
        let mut targets = targets.to_vec();
        targets.retain(|each| stale[usize::from(each.lid)] || recabled(each.switch, each.port));
        Some(self.examine(&targets).merge(known))
    }

    fn examine_share(&self, targets: &[Target]) -> Findings {
        let mut findings = Findings {
            unreachable: 0,
            stalled: 0,
            first_fault: None,
            turns: vec![None; MAX_LANES],
        };
        let mut walk = self.new_walk();
        let mut lanes = vec![0; self.tables.len()];
        for target in targets {
            let all_arrive = self.walk(target, &mut walk);
            if !all_arrive {
                for &(source, hosts) in &self.sources {
                    self.require(source, hosts, target, &walk, &mut findings);
                }
            }
            if target.lid == self.manager {
                for switch in 0..self.tables.len() {
                    self.follow(switch, target.lid, &mut walk);
                    self.require(switch, 1, target, &walk, &mut findings);
                }
            }
            self.add_turns(target, &walk, &mut lanes, &mut findings);
        }
        findings
    }

    #[inline]
    fn require(&self, switch: usize, count: u32, target: &Target, walk: &Walk, to: &mut Findings) {
        if walk.hops(switch).is_some() {
            return;
        }
        let is_joined = self.islands[switch] == self.islands[target.switch];
        // The way round a frozen switch may be one that the order forbids, so any loss may be its doing.
        if is_joined && self.has_frozen {
            to.stalled += u64::from(count);
            return;
        }
        to.unreachable += u64::from(count);
        if walk.hops[switch] == NOWHERE && is_joined {
            to.first_fault.get_or_insert((Lid(target.lid), switch));
        }
    }

    /// `lanes` is scratch space, all zeroes before and after.
    fn add_turns(&self, target: &Target, walk: &Walk, lanes: &mut [u8], findings: &mut Findings) {
        let Some(levels) = self.service_levels else {
            let turns = findings.turns[0].get_or_insert_with(|| Turns::new(self.fabric));
            return self.add_lane(turns, walk.arrived.iter().copied(), walk);
        };
        let is_source =
            |&&at: &&usize| target.lid == self.manager || self.fabric.switches[at].hosts() > 0;
        for &source in walk.arrived.iter().filter(is_source) {
            let level = levels[source].get(usize::from(target.lid));
            lanes[source] = 1 << (usize::from(*level.unwrap_or(&0)) % MAX_LANES);
        }
        let mut used = 0;
        for &switch in walk.arrived.iter().rev() {
            used |= lanes[switch];
            if let Some(next) = self.behind(switch, walk.ports[switch]) {
                lanes[next] |= lanes[switch];
            }
        }
        for lane in (0..MAX_LANES).filter(|lane| used >> lane & 1 != 0) {
            let arrived = walk.arrived.iter().copied();
            let turns = findings.turns[lane].get_or_insert_with(|| Turns::new(self.fabric));
            self.add_lane(
                turns,
                arrived.filter(|&at| lanes[at] >> lane & 1 != 0),
                walk,
            );
        }
        lanes.fill(0);
    }

    fn add_lane(&self, turns: &mut Turns, switches: impl Iterator<Item = usize>, walk: &Walk) {
        for switch in switches.filter(|&switch| walk.hops[switch] > 1) {
            let port = walk.ports[switch];
            if let Some(next) = self.behind(switch, port) {
                turns.insert(Exit { switch, port }, walk.ports[next]);
            }
        }
    }
}
