//! Lanes for routes that would form credit loops on one.
//!
//! A connection uses one SL both ways, so all routes between two switches share a lane.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::acyclic::Acyclic;
use crate::fabric::{Target, table_length};
use crate::layout::{Site, trace};
use crate::tables::{Entries, Tables};
use crate::usage::Usage;
use crate::verify::MAX_LANES;
use crate::{Fabric, Forest};

pub(crate) struct Levels {
    /// The SL by first switch and destination LID.
    pub(crate) by_switch: Vec<Arc<[u8]>>,
    pub(crate) lanes: u8,
}

/// The fabric of the last result, and its SLs if it had any.
pub(crate) type Former<'a> = (&'a Fabric, Option<&'a [Arc<[u8]>]>);

/// Two switches, the lower first.
struct Pair {
    ends: [usize; 2],
    lane: Option<u8>,
}

/// Lets the LIDs at each switch share the routes of its first `variety` host LIDs, which makes for
/// fewer turns. The switch's own always do.
pub(crate) fn follow_hosts(site: &Site, tables: &[Arc<[u8]>], variety: usize) -> Vec<Arc<[u8]>> {
    let mut edited = Tables::from_old(tables, table_length(&site.targets));
    for residents in site.residents() {
        let (mut leaders, mut others): (Vec<&Target>, Vec<_>) =
            residents.into_iter().partition(|each| each.is_host());
        others.extend(leaders.drain(variety.min(leaders.len())..));
        for (own, host) in others.into_iter().zip(leaders.iter().cycle()) {
            for switch in (0..tables.len()).filter(|&switch| switch != own.switch) {
                edited.set(switch, own.lid, tables.port(switch, host.lid));
            }
        }
    }
    edited.finish()
}

/// `None` if one lane is enough. Multicast has lane 0. A pair keeps the lane that it had in `old`
/// where it can, since its connections go on using that.
pub(crate) fn assign(
    site: &Site,
    tables: &[Arc<[u8]>],
    (trees, ranks): (&Forest, &[u32]),
    allowed: u8,
    old: Option<Former>,
) -> Result<Option<Levels>, String> {
    let (graph, residents) = (&site.graph, site.residents());
    let (mut turns, mut path) = (Vec::new(), Vec::new());
    let mut list_turns = |[a, b]: [usize; 2], turns: &mut Vec<(usize, usize)>| {
        turns.clear();
        for (source, home) in [(a, b), (b, a)] {
            let has_hosts = site.fabric.switches[source].hosts() > 0;
            let is_sought = |target: &&&Target| has_hosts || target.lid == site.fabric.manager.0;
            for target in residents[home].iter().filter(is_sought) {
                trace(graph, tables, source, target, &mut path);
                turns.extend(path.windows(2).map(|turn| (turn[0], turn[1])));
            }
        }
    };

    let allowed = usize::from(allowed).clamp(1, MAX_LANES);
    let new_lane = |lane: usize| {
        let mut taken = Usage::new(graph);
        if lane == 0 {
            trees.add_turns(&mut taken);
        }
        Acyclic::new(taken, ranks)
    };
    let mut lanes: Vec<Acyclic> = (0..allowed).map_while(new_lane).collect();
    let mut pairs = farthest_first(site);
    if let Some(old) = old {
        let lane_of = old_lanes(site, old);
        for pair in &mut pairs {
            list_turns(pair.ends, &mut turns);
            let fits = |&lane: &u8| {
                lanes
                    .get_mut(usize::from(lane))
                    .is_some_and(|lane| lane.admit(&turns))
            };
            pair.lane = lane_of(pair.ends).filter(fits);
        }
    }
    for pair in pairs.iter_mut().filter(|pair| pair.lane.is_none()) {
        list_turns(pair.ends, &mut turns);
        let lane = lanes.iter_mut().position(|lane| lane.admit(&turns));
        pair.lane =
            Some(lane.ok_or_else(|| {
                format!("its routes need more lanes than the {allowed} it may use")
            })? as u8);
    }

    let Some(top @ 1..) = pairs.iter().filter_map(|pair| pair.lane).max() else {
        return Ok(None);
    };
    let mut by_switch = vec![vec![0; table_length(&site.targets)]; graph.switches()];
    for Pair { ends: [a, b], lane } in pairs {
        for (source, home) in [(a, b), (b, a)] {
            for target in &residents[home] {
                by_switch[source][usize::from(target.lid)] = lane.unwrap_or(0);
            }
        }
    }
    let by_switch = by_switch.into_iter().map(Arc::from).collect();
    Ok(Some(Levels {
        by_switch,
        lanes: top + 1,
    }))
}

/// By first and last switch: a bit for the lane of a pair that keeps it. A pair that does not has
/// connections on both, and no order of writes can make up for that.
pub(crate) fn lasting(
    site: &Site,
    levels: Option<&[Arc<[u8]>]>,
    old: Option<Former>,
) -> Vec<Vec<u8>> {
    let (old, residents) = (old.map(|old| old_lanes(site, old)), site.residents());
    let lane = |source: usize, home: usize| {
        let lid = usize::from(residents[home].first()?.lid);
        let lane = levels.map_or(0, |levels| levels[source][lid]);
        let was = old.as_ref().and_then(|old| old([source, home]));
        was.is_none_or(|was| was == lane).then_some(1 << lane)
    };
    let all = || 0..residents.len();
    let row = |source| all().map(|home| lane(source, home).unwrap_or(0)).collect();
    all().map(row).collect()
}

/// Long routes are the hardest to fit.
fn farthest_first(site: &Site) -> Vec<Pair> {
    let (count, mut pairs) = (site.graph.switches(), Vec::new());
    for a in 0..count {
        let distances = site.graph.distances(&[a]);
        pairs.extend((a + 1..count).map(|b| (Reverse(distances[b]), [a, b])));
    }
    pairs.sort_unstable();
    pairs
        .into_iter()
        .map(|(_, ends)| Pair { ends, lane: None })
        .collect()
}

/// Looks up the lane that a pair had.
fn old_lanes(site: &Site, (fabric, levels): Former) -> impl Fn([usize; 2]) -> Option<u8> {
    let was = |switch: &crate::Switch| {
        let index = fabric.find(switch.guid)?;
        let (lid, _) = fabric.switches[index].lids().next()?;
        Some((index, usize::from(lid.0)))
    };
    let places: Vec<_> = site.fabric.switches.iter().map(was).collect();
    move |[a, b]| {
        let ((source, _), (_, lid)) = (places[a]?, places[b]?);
        Some(levels.map_or(0, |levels| levels[source][lid]))
    }
}
