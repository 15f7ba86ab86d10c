//! Small fabrics, and questions that many scenarios ask.

use rsm_manager::{Problem, ProblemKind};
use rsm_topology::{End, Node, Topology};
use rsm_wire::{
    AttributeId, Guid, Method, NodeType, PKey, PathRecord, SaHeader, Speed, Status, Width,
};
use rsm_world::{World, policy, secs};

pub(crate) const DEFAULT_FOR_ALL: &str = "Default=0x7fff, ipoib : ALL=full ;\n";
pub(crate) const BLUE_HOSTS: &str = "Default=0x7fff : ALL=full ; blue=0x11 : ALL_CAS=full ;";
pub(crate) const BLUE: PKey = PKey(0x8011);

/// A fabric from cables such as `h0:1-s0:1`. A name that begins with `s` is a switch's.
pub(crate) fn cabled(cables: &str) -> Topology {
    let mut topology = Topology::default();
    for cable in cables.split_whitespace() {
        let (near, far) = cable.split_once('-').unwrap();
        let [near, far] = [near, far].map(|end| {
            let (name, port) = end.split_once(':').unwrap();
            let node = topology
                .nodes
                .iter()
                .position(|node| node.name == name)
                .unwrap_or_else(|| {
                    let (kind, ports) = if name.starts_with('s') {
                        (NodeType::SWITCH, 65)
                    } else {
                        (NodeType::ADAPTER, 2)
                    };
                    let guid = Guid(0x1000 + 0x10 * topology.nodes.len() as u64);
                    topology.nodes.push(Node::new(kind, name, guid, ports));
                    topology.nodes.len() - 1
                });
            End {
                node,
                port: port.parse().unwrap(),
            }
        });
        topology.link(near, far, Width::X4, Speed::EDR);
    }
    topology
}

/// A fabric that manager 0, on `h0`, has brought up under these partitions.
#[track_caller]
pub(crate) fn up_with(spec: &str, options: &str, partitions: &str) -> World {
    let mut world = World::cold(spec);
    world.install(world.end("h0"), policy(options, partitions));
    world.launch(0);
    world.check_after(secs(1));
    world
}

/// Kills manager 0, and starts it under another policy.
pub(crate) fn restart_with(world: &mut World, options: &str, partitions: &str) {
    world.kill(0);
    world.managers[0].policy = policy(options, partitions);
    world.launch(0);
}

/// A line of partitions.conf that makes these hosts full members.
pub(crate) fn tenant(world: &World, key: u16, members: &[&str]) -> String {
    let member = |name: &&str| format!("{}=full", world.guid(world.end(name)));
    let members = Vec::from_iter(members.iter().map(member)).join(", ");
    format!("t{key}={key:#x}, ipoib : {members} ;\n")
}

/// The problems whose kind has this name.
pub(crate) fn problems_of(world: &World, manager: usize, kind: &str) -> Vec<Problem> {
    let mut problems = world.managers[manager].status().problems;
    problems.retain(|problem| problem.kind.name() == kind);
    problems
}

/// The only problem that manager 0 reports.
#[track_caller]
pub(crate) fn only_problem(world: &World) -> Problem {
    let mut problems = world.managers[0].status().problems;
    assert_eq!(problems.len(), 1, "one problem: {problems:#?}");
    problems.remove(0)
}

/// All that the problems tell an operator.
pub(crate) fn told(problems: &[Problem]) -> String {
    let words = |problem: &Problem| {
        let far = problem.far.as_ref().map(ToString::to_string);
        format!("{problem} {} {}\n", far.unwrap_or_default(), problem.cure)
    };
    problems.iter().map(words).collect()
}

/// Whether the text names the partition, with the membership bit or without.
pub(crate) fn names_key(text: &str, key: PKey) -> bool {
    [key.base(), key.full()]
        .iter()
        .any(|key| text.contains(&key.to_string()))
}

/// A problem of this kind that manager 0 reports.
#[track_caller]
pub(crate) fn problem(world: &World, kind: ProblemKind) -> Problem {
    let problems = world.managers[0].status().problems;
    let found = problems.iter().find(|problem| problem.kind == kind);
    found
        .unwrap_or_else(|| panic!("no {kind:?} among {problems:#?}"))
        .clone()
}

/// Requires that manager 0 reports a problem of one of these kinds at either end of the cable.
#[track_caller]
pub(crate) fn assert_named(world: &World, cable: End, kinds: &[ProblemKind]) {
    let topology = world.sim.fabric().topology();
    let ends = [cable, topology.port(cable).link.unwrap().peer]
        .map(|end| (&topology.nodes[end.node].name, end.port));
    let problems = world.managers[0].status().problems;
    let mut places = problems
        .iter()
        .filter(|problem| kinds.contains(&problem.kind))
        .flat_map(|problem| &problem.place);
    assert!(
        places.any(|place| ends.contains(&(&place.name, place.port))),
        "{ends:?} is not in {problems:#?}"
    );
}

pub(crate) fn sets(world: &World, attribute: AttributeId) -> u64 {
    world
        .sim
        .counters()
        .sets
        .get(&attribute)
        .copied()
        .unwrap_or(0)
}

pub(crate) fn state(world: &World, end: End) -> rsm_wire::PortState {
    world.sim.fabric().port(end).info().state()
}

/// The adapter ports that have a cable.
pub(crate) fn hosts(world: &World) -> Vec<End> {
    let is_cabled = |end: &End| world.sim.fabric().topology().port(*end).link.is_some();
    world.end_ports().into_iter().filter(is_cabled).collect()
}

pub(crate) fn reregistrations(world: &World) -> Vec<u32> {
    hosts(world)
        .into_iter()
        .map(|host| world.sim.fabric().port(host).reregistrations())
        .collect()
}

pub(crate) fn carries(world: &World, from: End, to: End) -> bool {
    world
        .sim
        .fabric()
        .trace(from, world.lid(to), 0, PKey::DEFAULT)
        .is_ok()
}

pub(crate) fn assert_all_hosts_talk(world: &World) {
    let hosts = hosts(world);
    for (&from, &to) in hosts
        .iter()
        .flat_map(|from| hosts.iter().map(move |to| (from, to)))
    {
        assert!(
            carries(world, from, to),
            "{} cannot reach {}",
            world.name(from),
            world.name(to)
        );
    }
}

/// The path as the SA gives it to `from`.
#[track_caller]
pub(crate) fn path(world: &mut World, from: &str, to: &str) -> Option<PathRecord> {
    const BOTH_LIDS: u64 = 0x30;
    let (from, to) = (world.end(from), world.end(to));
    let asked = PathRecord::default()
        .with_source_lid(world.lid(from))
        .with_destination_lid(world.lid(to));
    let header = SaHeader::request(Method::GET, AttributeId::PATH_RECORD, BOTH_LIDS);
    let (header, record) = world.ask_sa(from, header, asked).expect("the SA is silent");
    (header.status() == Status::SUCCESS).then(|| PathRecord::read_padded(&record))
}
