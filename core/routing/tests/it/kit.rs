//! Fabrics to test on, and a second, plain reading of tables that shares nothing with the crate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_routing::{
    BLOCK, Exit, Fabric, Intent, Options, Peer, Previous, Routing, Switch, improve, quality, route,
};
use rsm_topology::Topology;
use rsm_wire::{Guid, Lid, NO_ROUTE, Rate, Speed, Width};

pub(crate) type Tables = [Arc<[u8]>];

pub(crate) fn spec(spec: &str) -> Fabric {
    with_lmc(spec, 0)
}

pub(crate) fn with_lmc(spec: &str, lmc: u8) -> Fabric {
    rsm_routing::fabric_of(&Topology::generate(spec).unwrap(), lmc).unwrap()
}

pub(crate) fn engine(names: &str) -> Options {
    Options {
        engines: vec![names.to_owned()],
        ..Options::default()
    }
}

pub(crate) fn fresh(fabric: &Fabric) -> Routing {
    fresh_with(fabric, &Options::default())
}

pub(crate) fn fresh_with(fabric: &Fabric, options: &Options) -> Routing {
    route(fabric.clone(), Previous::None, options).unwrap()
}

pub(crate) fn repaired(old: &Routing, fabric: &Fabric) -> Routing {
    let new = route(fabric.clone(), Previous::Own(old), &Options::default()).unwrap();
    assert_sound(&new);
    new
}

pub(crate) fn bandwidth(routing: &Routing) -> f64 {
    quality(&routing.fabric, &routing.tables)
        .unwrap()
        .random_bandwidth
}

pub(crate) fn blocks(routing: &Routing) -> usize {
    routing.waves.iter().map(Vec::len).sum()
}

pub(crate) fn edr() -> Rate {
    Rate::of_link(Width::X4, Speed::EDR)
}

/// Switches with no cables, whose LIDs count from 1.
pub(crate) fn bare(count: usize) -> Fabric {
    let switch = |index: usize| {
        let (guid, lid) = (Guid(0x200 + index as u64), Lid(1 + index as u16));
        Switch::new(guid, format!("s{index}"), lid, 0, vec![Peer::None])
    };
    Fabric::new((0..count).map(switch).collect(), Lid(1))
}

pub(crate) fn cable(fabric: &mut Fabric, a: usize, b: usize, rate: Rate) {
    let near = fabric.switches[a].ports.len() as u8;
    let far = fabric.switches[b].ports.len() as u8 + u8::from(a == b);
    for (at, index, port) in [(a, b, far), (b, a, near)] {
        fabric.switches[at]
            .ports
            .push(Peer::Switch { index, port, rate });
    }
}

/// Sets a trunk's rate, and returns the switch and port at each end.
pub(crate) fn retrain(fabric: &mut Fabric, exit: Exit, new: Rate) -> [(usize, usize); 2] {
    let Peer::Switch { index, port, .. } = peer(fabric, exit) else {
        panic!("a trunk leads to a switch");
    };
    let ends = [
        (exit.switch, usize::from(exit.port)),
        (index, usize::from(port)),
    ];
    for (switch, port) in ends {
        if let Peer::Switch { rate, .. } = &mut fabric.switches[switch].ports[port] {
            *rate = new;
        }
    }
    ends
}

/// On a new port, with the next LIDs.
pub(crate) fn add_host(fabric: &mut Fabric, switch: usize, lmc: u8) {
    let top = lids(fabric).keys().last().copied().unwrap_or(0);
    let lid = (top + 1).next_multiple_of(1 << lmc) as u16;
    let guid = Guid(0x9000_0000 + u64::from(lid));
    fabric.switches[switch].ports.push(Peer::Host {
        guid,
        lid: Lid(lid),
        lmc,
        rate: edr(),
    });
}

pub(crate) fn named(fabric: &Fabric, name: &str) -> usize {
    fabric
        .switches
        .iter()
        .position(|each| each.name == name)
        .unwrap()
}

pub(crate) fn peer(fabric: &Fabric, exit: Exit) -> Peer {
    let ports = &fabric.switches[exit.switch].ports;
    ports
        .get(usize::from(exit.port))
        .copied()
        .unwrap_or_default()
}

fn exits(fabric: &Fabric) -> impl Iterator<Item = Exit> {
    let switches = fabric.switches.iter().enumerate();
    switches.flat_map(|(switch, owner)| {
        (0..owner.ports.len() as u8).map(move |port| Exit { switch, port })
    })
}

pub(crate) fn behind(fabric: &Fabric, exit: Exit) -> Option<usize> {
    match peer(fabric, exit) {
        Peer::Switch { index, .. } => Some(index),
        _ => None,
    }
}

/// Each cable between two switches, once.
pub(crate) fn trunks(fabric: &Fabric) -> Vec<Exit> {
    exits(fabric)
        .filter(|&exit| behind(fabric, exit) > Some(exit.switch))
        .collect()
}

pub(crate) fn host_ports(fabric: &Fabric) -> Vec<Exit> {
    exits(fabric)
        .filter(|&exit| matches!(peer(fabric, exit), Peer::Host { .. }))
        .collect()
}

/// The fabric without these cables and switches.
pub(crate) fn without(whole: &Fabric, cables: &[Exit], switches: &[usize]) -> Fabric {
    let mut fabric = whole.clone();
    let on_lost_switches = exits(whole).filter(|exit| switches.contains(&exit.switch));
    for exit in cables.iter().copied().chain(on_lost_switches) {
        if let Peer::Switch { index, port, .. } = peer(whole, exit) {
            fabric.switches[index].ports[usize::from(port)] = Peer::None;
        }
        fabric.switches[exit.switch].ports[usize::from(exit.port)] = Peer::None;
    }
    let lost: BTreeSet<usize> = switches.iter().copied().collect();
    for &switch in lost.iter().rev() {
        fabric.switches.remove(switch);
    }
    for peer in fabric.switches.iter_mut().flat_map(|each| &mut each.ports) {
        if let Peer::Switch { index, .. } = peer {
            *index -= lost.range(..*index).count();
        }
    }
    fabric
}

pub(crate) fn is_connected(fabric: &Fabric) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![0]);
    while let Some(switch) = pending.pop() {
        if switch < fabric.switches.len() && seen.insert(switch) {
            let ports = 0..fabric.switches[switch].ports.len() as u8;
            pending.extend(ports.filter_map(|port| behind(fabric, Exit { switch, port })));
        }
    }
    seen.len() == fabric.switches.len()
}

/// Where each LID is; port 0 for a switch's own.
pub(crate) fn lids(fabric: &Fabric) -> BTreeMap<usize, Exit> {
    let range = |exit: Exit| match (exit.port, peer(fabric, exit), &fabric.switches[exit.switch]) {
        (0, _, &Switch { lid, lmc, .. }) | (_, Peer::Host { lid, lmc, .. }, _) if lid.0 != 0 => {
            usize::from(lid.0)..usize::from(lid.0) + (1 << lmc)
        }
        _ => 0..0,
    };
    exits(fabric)
        .flat_map(|exit| range(exit).map(move |lid| (lid, exit)))
        .collect()
}

pub(crate) fn sources(fabric: &Fabric) -> impl Iterator<Item = usize> {
    (0..fabric.switches.len()).filter(|&at| fabric.switches[at].hosts() > 0)
}

pub(crate) fn entry(tables: &Tables, switch: usize, lid: usize) -> Exit {
    let port = tables[switch].get(lid).copied().unwrap_or(NO_ROUTE);
    Exit { switch, port }
}

/// The ports that a packet leaves by, until it leaves the switches or has gone round a loop.
pub(crate) fn path(fabric: &Fabric, tables: &Tables, from: usize, lid: usize) -> Vec<Exit> {
    let next = |&exit: &Exit| Some(entry(tables, behind(fabric, exit)?, lid));
    let steps = std::iter::successors(Some(entry(tables, from, lid)), next);
    steps.take(fabric.switches.len() + 1).collect()
}

pub(crate) fn has_cycle<T: Ord + Copy>(mut edges: BTreeSet<(T, T)>) -> bool {
    loop {
        let (tails, before): (BTreeSet<T>, _) =
            (edges.iter().map(|edge| edge.0).collect(), edges.len());
        edges.retain(|edge| tails.contains(&edge.1));
        if edges.len() == before {
            return before > 0;
        }
    }
}

/// Whether every host reaches every LID, and whether there is a credit loop.
pub(crate) fn inspect(fabric: &Fabric, tables: &Tables, levels: Option<&Tables>) -> (bool, bool) {
    let (mut arrives, mut waits, lids) = (true, BTreeSet::new(), lids(fabric));
    for source in sources(fabric) {
        for (&lid, home) in &lids {
            let route = path(fabric, tables, source, lid);
            let lane = levels.map_or(0, |levels| levels[source][lid]);
            arrives &= route.last() == Some(home);
            if route.last() == Some(home) {
                waits.extend(
                    route
                        .windows(2)
                        .map(|turn| ((lane, turn[0]), (lane, turn[1]))),
                );
            }
        }
    }
    (arrives, has_cycle(waits))
}

#[track_caller]
pub(crate) fn assert_sound(routing: &Routing) {
    assert!(routing.verdict.is_sound(), "{:?}", routing.warnings);
    let levels = routing.service_levels.as_deref();
    if levels.is_none() {
        let mut all = waits(&routing.fabric, &|_, _| true, |switch, lid| {
            [entry(&routing.tables, switch, lid); 2]
        });
        all.extend(tree_turns(routing));
        assert!(!has_cycle(all));
    }
    assert_eq!(
        inspect(&routing.fabric, &routing.tables, levels),
        (true, false)
    );
}

/// The tables of `old`, in the order of the switches of `fabric`.
pub(crate) fn held(old: &Routing, fabric: &Fabric) -> Vec<Arc<[u8]>> {
    let table = |switch: &Switch| {
        old.fabric
            .find(switch.guid)
            .map(|at| old.tables[at].clone())
    };
    fabric
        .switches
        .iter()
        .map(|switch| table(switch).unwrap_or_default())
        .collect()
}

/// What can happen while the waves are written, with the blocks of each landing in any order.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Risks {
    pub(crate) forwarding_loop: bool,
    pub(crate) credit_loop: bool,
    /// A host's route that worked before stops for a while.
    pub(crate) interruption: bool,
}

/// The ports that packets from `starts` may leave by, where each switch has two `choices`.
fn reached(
    fabric: &Fabric,
    starts: Vec<usize>,
    choices: impl Fn(usize) -> [Exit; 2],
) -> BTreeSet<Exit> {
    let (mut seen, mut pending) = (BTreeSet::new(), starts);
    while let Some(switch) = pending.pop() {
        let unseen = choices(switch)
            .into_iter()
            .filter(|&exit| seen.insert(exit));
        pending.extend(unseen.filter_map(|exit| behind(fabric, exit)));
    }
    seen
}

/// By first switch and LID: whether those packets are meant.
type Among<'a> = &'a dyn Fn(usize, usize) -> bool;

/// The turns that packets from hosts, and from switches to the manager, may take.
fn waits(
    fabric: &Fabric,
    among: Among,
    choices: impl Fn(usize, usize) -> [Exit; 2],
) -> BTreeSet<(Exit, Exit)> {
    let mut waits = BTreeSet::new();
    for lid in lids(fabric).into_keys() {
        let mut starts: Vec<usize> = match lid == usize::from(fabric.manager.0) {
            true => (0..fabric.switches.len()).collect(),
            false => sources(fabric).collect(),
        };
        starts.retain(|&start| among(start, lid));
        for exit in reached(fabric, starts, |switch| choices(switch, lid)) {
            let onward = behind(fabric, exit)
                .into_iter()
                .flat_map(|far| choices(far, lid));
            waits.extend(onward.map(|next| (exit, next)));
        }
    }
    waits
}

/// Whether packets close a forwarding or credit loop, whether or not they arrive.
pub(crate) fn holds_a_loop(fabric: &Fabric, tables: &Tables) -> bool {
    has_cycle(waits(fabric, &|_, _| true, |switch, lid| {
        [entry(tables, switch, lid); 2]
    }))
}

/// The links of a group's tree, each from the child's end and then the parent's.
pub(crate) fn tree_links(routing: &Routing, group: u16) -> Vec<[Exit; 2]> {
    let tree = routing.trees().tree(Lid(0xC000 + group)).unwrap();
    let link = |switch: usize| {
        let (own, parent, port) = tree.parent(switch)?;
        let (near, far) = (
            Exit { switch, port: own },
            Exit {
                switch: parent,
                port,
            },
        );
        assert!(
            matches!(peer(&routing.fabric, near), Peer::Switch { index, port, .. } if far == Exit { switch: index, port })
        );
        Some([near, far])
    };
    (0..routing.tables.len()).filter_map(link).collect()
}

fn tree_turns(routing: &Routing) -> BTreeSet<(Exit, Exit)> {
    let mut turns = BTreeSet::new();
    for group in 0..8 {
        let ends: Vec<[Exit; 2]> = tree_links(routing, group)
            .into_iter()
            .flat_map(|[a, b]| [[a, b], [b, a]])
            .collect();
        for [held, entry] in &ends {
            let onward = ends
                .iter()
                .filter(|[next, _]| next.switch == entry.switch && next != entry);
            turns.extend(onward.map(|[next, _]| (*held, *next)));
        }
    }
    turns
}

/// Writes the waves with each block number at its own random pace, as far as `Routing::waves`
/// allows, and looks at every mix of the blocks in flight. Also checks that they end in the new tables.
pub(crate) fn risks(old: &Tables, new: &Routing) -> Risks {
    risks_among(old, new, &|_, _| true)
}

/// Whether the waves can close a credit loop on any lane, among the pairs that stay on it.
pub(crate) fn risks_a_loop_on_a_lane(old: &Routing, new: &Routing) -> bool {
    let (before, homes) = (held(old, &new.fabric), lids(&new.fabric));
    let level = |routing: &Routing, ends: [usize; 2]| {
        let [from, to] = ends.map(|at| routing.fabric.find(new.fabric.switches[at].guid));
        let (from, lid) = (from?, usize::from(routing.fabric.switches[to?].lid.0));
        Some((routing.service_levels.as_ref()).map_or(0, |levels| levels[from][lid]))
    };
    (0..new.lanes).any(|lane| {
        let stays = |from: usize, lid: usize| {
            [old, new].map(|routing| level(routing, [from, homes[&lid].switch])) == [Some(lane); 2]
        };
        risks_among(&before, new, &stays).credit_loop
    })
}

fn risks_among(old: &Tables, new: &Routing, among: Among) -> Risks {
    let (fabric, lids) = (&*new.fabric, lids(&new.fabric));
    let length = new
        .tables
        .iter()
        .map(|table| table.len())
        .max()
        .unwrap_or(0);
    let padded = |table: &Arc<[u8]>| {
        table
            .iter()
            .copied()
            .chain(std::iter::repeat(NO_ROUTE))
            .take(length)
            .collect()
    };
    let mut now: Vec<Arc<[u8]>> = old.iter().map(padded).collect();
    let trees = if new.is_reordered || new.lanes > 1 {
        BTreeSet::new()
    } else {
        tree_turns(new)
    };
    let had_loop = has_cycle(waits(fabric, among, |switch, lid| {
        [entry(old, switch, lid); 2]
    }));
    let waves = new.waves.iter().enumerate();
    let mut left: Vec<_> = waves
        .flat_map(|(wave, blocks)| blocks.iter().map(move |block| (wave, block)))
        .collect();
    let (mut risks, mut random) = (
        Risks::default(),
        fastrand::Rng::with_seed(left.len() as u64),
    );
    while let Some(&(first, _)) = left.first() {
        let mut earliest = BTreeMap::new();
        for (wave, block) in &left {
            earliest.entry(block.block).or_insert(*wave);
        }
        let is_ready = |&(wave, block): &(usize, &rsm_routing::Block)| {
            wave == if block.waits_for_all {
                first
            } else {
                earliest[&block.block]
            }
        };
        let mut next = now.clone();
        for (_, block) in left.iter().filter(|each| is_ready(each)) {
            let entries = &mut Arc::make_mut(&mut next[block.switch])
                [usize::from(block.block) * BLOCK..][..BLOCK];
            assert!(*entries != block.entries, "a write that changes nothing");
            entries.copy_from_slice(&block.entries);
        }
        let choices =
            |switch: usize, lid: usize| [entry(&now, switch, lid), entry(&next, switch, lid)];
        for (&lid, &home) in &lids {
            let loops = |choices: &dyn Fn(usize) -> [Exit; 2]| {
                let all = (0..fabric.switches.len()).flat_map(choices);
                has_cycle(
                    all.filter_map(|exit| Some((exit.switch, behind(fabric, exit)?)))
                        .collect(),
                )
            };
            risks.forwarding_loop |= loops(&|switch| choices(switch, lid))
                && !loops(&|switch| [entry(old, switch, lid); 2]);
            let arrives =
                |tables: &Tables, from| path(fabric, tables, from, lid).last() == Some(&home);
            let served =
                sources(fabric).filter(|&from| arrives(old, from) && arrives(&new.tables, from));
            let is_dead_end = |&exit: &Exit| exit != home && behind(fabric, exit).is_none();
            risks.interruption |= reached(fabric, served.collect(), |switch| choices(switch, lid))
                .iter()
                .any(is_dead_end);
        }
        risks.credit_loop |= !had_loop && has_cycle(&waits(fabric, among, choices) | &trees);
        let lucky = random
            .choice(
                left.iter()
                    .filter(|each| is_ready(each))
                    .collect::<Vec<_>>(),
            )
            .unwrap()
            .1
            .block;
        let pace = random.u64(..) | 1 << (lucky % 64);
        left.retain(|each @ (_, block)| {
            let lands = is_ready(each) && pace >> (block.block % 64) & 1 != 0;
            if lands {
                Arc::make_mut(&mut now[block.switch])[usize::from(block.block) * BLOCK..][..BLOCK]
                    .copy_from_slice(&block.entries);
            }
            !lands
        });
    }
    assert!(
        now.iter()
            .zip(&new.tables)
            .all(|(now, new)| now.starts_with(new))
    );
    risks
}

/// Takes every step of healing, and hands each to `watch` with the routing before it.
pub(crate) fn healed(
    mut routing: Routing,
    options: &Options,
    budget: usize,
    mut watch: impl FnMut(&Routing, &Routing),
) -> Routing {
    for _ in 0..1000 {
        let Some(step) = improve(&routing, options, budget) else {
            return routing;
        };
        assert!(step.verdict.is_sound() || !routing.verdict.is_sound());
        watch(&routing, &step);
        routing = step;
    }
    panic!("healing does not end");
}

/// The table entries that differ.
pub(crate) fn moved(old: &Routing, new: &Routing) -> usize {
    let (before, lids) = (held(old, &new.fabric), lids(&new.fabric));
    let differences = |switch| {
        lids.keys()
            .filter(|&&lid| entry(&before, switch, lid) != entry(&new.tables, switch, lid))
            .count()
    };
    (0..before.len()).map(differences).sum()
}

/// Routes again for another intent, and checks that no mix of the tables does harm.
#[track_caller]
pub(crate) fn ordered(old: &Routing, fabric: &Fabric, intent: &Intent) -> Routing {
    let new = route(fabric.clone(), Previous::Own(old), &intending(intent)).unwrap();
    assert_sound(&new);
    assert_eq!(risks(&held(old, fabric), &new), Risks::default());
    new
}

pub(crate) fn intending(intent: &Intent) -> Options {
    Options {
        intent: intent.clone(),
        ..Options::default()
    }
}

pub(crate) fn guid_at(fabric: &Fabric, exit: Exit) -> Guid {
    match peer(fabric, exit) {
        Peer::Host { guid, .. } => guid,
        _ => panic!("a host port leads to a host"),
    }
}

pub(crate) fn host_guids(fabric: &Fabric) -> Vec<Guid> {
    host_ports(fabric)
        .into_iter()
        .map(|exit| guid_at(fabric, exit))
        .collect()
}
