use std::collections::BTreeSet;

use rsm_topology::{End, Flaw, FlawKind, Node, Topology, expand_hostlist, fold_hostlist};
use rsm_wire::{Guid, NodeType, Speed, Width};

fn load(spec: &str) -> Topology {
    Topology::load(spec).unwrap()
}

fn pull(fabric: &mut Topology, ports: &str) {
    for end in fabric.names().ports(ports).unwrap() {
        fabric.unlink(end).unwrap();
    }
}

fn urgent(fabric: &Topology) -> Vec<Flaw> {
    let mut flaws = fabric.survey().flaws();
    flaws.retain(|flaw| flaw.needs_action);
    flaws
}

#[track_caller]
fn only(fabric: &Topology) -> (String, String, String) {
    let [flaw] = <[Flaw; 1]>::try_from(urgent(fabric)).unwrap();
    (flaw.text, flaw.servers.hostlist, flaw.cure)
}

fn add(fabric: &mut Topology, kind: NodeType, name: &str, ports: u8) -> usize {
    let guid = Guid(0x90_0000 + 0x100 * fabric.nodes.len() as u64);
    fabric.nodes.push(Node::new(kind, name, guid, ports));
    fabric.nodes.len() - 1
}

/// Cables the first free port of each.
fn join(fabric: &mut Topology, a: usize, b: usize) {
    let [a, b] = [a, b].map(|node| {
        let free = fabric.nodes[node].ports[1..]
            .iter()
            .position(|port| port.link.is_none());
        End {
            node,
            port: free.unwrap() as u8 + 1,
        }
    });
    fabric.link(a, b, Width::X4, Speed::EDR);
}

/// 40-port leaves under four spines. Each leaf is its hosts, and its cables to each spine.
fn two_tiers(leaves: &[(usize, [usize; 4])]) -> Topology {
    let mut fabric = Topology::default();
    (0..4).for_each(|spine| _ = add(&mut fabric, NodeType::SWITCH, &format!("spine{spine}"), 200));
    for (number, (hosts, cables)) in leaves.iter().enumerate() {
        let leaf = add(&mut fabric, NodeType::SWITCH, &format!("leaf{number}"), 40);
        for (spine, &count) in cables.iter().enumerate() {
            (0..count).for_each(|_| join(&mut fabric, leaf, spine));
        }
        for host in 0..*hosts {
            let host = add(
                &mut fabric,
                NodeType::ADAPTER,
                &format!("n{number}x{host}"),
                1,
            );
            join(&mut fabric, leaf, host);
        }
    }
    fabric
}

/// `ft2:16` whose 128 adapters are the four rails of 32 servers.
fn railed(server_and_rail: impl Fn(usize) -> (usize, usize)) -> Topology {
    let mut fabric = load("ft2:16");
    for node in fabric.nodes.iter_mut().filter(|node| !node.is_switch()) {
        let (server, rail) = server_and_rail(node.name[1..].parse().unwrap());
        node.description = format!("gpu{server:02} mlx5_{rail}");
    }
    fabric
}

fn leaf_for_each_rail(host: usize) -> (usize, usize) {
    (host / 32 * 8 + host % 8, host / 8 % 4)
}

const WHOLE: [&str; 9] = [
    "ft2:4",
    "ft2:12",
    "ft3:4",
    "ft3:8",
    "torus:4x4",
    "torus:3x3x3",
    "torus:8",
    "dragonfly:4,2,2",
    "random:32,6,2",
];

#[test]
fn a_whole_fabric_has_no_flaw_however_many_hosts_are_off() {
    let mut random = fastrand::Rng::with_seed(1);
    for spec in WHOLE {
        assert_eq!(load(spec).survey().flaws(), [], "{spec}");
        for tenths in (1..=10).cycle().take(50) {
            let mut fabric = load(spec);
            for node in 0..fabric.nodes.len() {
                if !fabric.nodes[node].is_switch() && random.u8(..10) < tenths {
                    fabric.unlink(End { node, port: 1 });
                }
            }
            assert_eq!(urgent(&fabric), [], "{spec} with {tenths} tenths off");
        }
    }
}

#[test]
fn a_host_on_a_spine_or_a_core_or_a_dark_pod_hides_nothing_and_alarms_nobody() {
    for upper in ["spine2_1", "core1_1"] {
        let mut fabric = load("ft3:8");
        pull(&mut fabric, "h[0-15]:1");
        for node in fabric.nodes.iter_mut().filter(|node| node.is_switch()) {
            node.ports.push(node.ports[0]);
        }
        let (upper, host) = (
            fabric.find(upper).unwrap(),
            add(&mut fabric, NodeType::ADAPTER, "ufm", 1),
        );
        join(&mut fabric, upper, host);
        assert_eq!(urgent(&fabric), []);
        pull(&mut fabric, "leaf0_2:6");
        assert_eq!(
            only(&fabric).0,
            "leaf0_2 has 3 of the 4 uplinks that its peers have"
        );
    }
}

#[test]
fn exactly_the_switches_that_lost_an_uplink_are_named() {
    for (spec, seed) in [
        "ft2:16",
        "ft3:8",
        "torus:6x6",
        "dragonfly:6,2,2",
        "random:64,8,2",
    ]
    .into_iter()
    .cycle()
    .zip(0..50)
    {
        let (whole, cut) = (load(spec), load(&format!("{spec},cut=0.04,seed={seed}")));
        let height = |end: End| {
            ["spine", "core"]
                .iter()
                .position(|kind| whole.nodes[end.node].name.starts_with(kind))
        };
        let pulled = whole
            .cables()
            .filter(|(end, _)| cut.port(*end).link.is_none());
        let ends = pulled.flat_map(|(end, link)| [(end, link.peer), (link.peer, end)]);
        let lower = ends.filter(|&(near, far)| height(near) <= height(far));
        let found = urgent(&cut)
            .into_iter()
            .map(|flaw| flaw.places.last().unwrap().node);
        assert_eq!(
            BTreeSet::from_iter(found),
            lower.map(|(near, _)| near.node).collect(),
            "{spec}, seed {seed}"
        );
    }
}

#[test]
fn a_lost_uplink_comes_with_its_port_its_far_switch_and_the_servers_below() {
    let mut fabric = load("ft3:8");
    pull(&mut fabric, "spine1_2:7");
    let (text, servers, cure) = only(&fabric);
    assert_eq!(text, "spine1_2 has 3 of the 4 uplinks that its peers have");
    assert_eq!(
        (&*servers, &*cure),
        (
            "h[16-31]",
            "reseat or replace 1 cable, in port 7, to core2_2"
        )
    );
}

#[test]
fn leaves_of_another_design_are_no_fault() {
    let usual = (20, [5; 4]);
    let with =
        |others: &[(usize, [usize; 4])]| urgent(&two_tiers(&[&[usual; 6], others].concat())).len();
    assert_eq!(with(&[(20, [2; 4])]), 0, "thinner to every spine");
    assert_eq!(with(&[(4, [2, 2, 0, 0])]), 0, "few hosts");
    assert_eq!(with(&[(22, [5, 5, 4, 4])]), 0, "no free port");
    assert_eq!(with(&[(20, [3, 3, 2, 2]); 3]), 0, "several alike");
    assert_eq!(with(&[(18, [6, 5, 5, 5]); 1]), 0, "one has more");
    assert_eq!(with(&[(20, [3, 3, 2, 2])]), 1);
    assert_eq!(with(&[(20, [5, 5, 5, 4]); 3]), 3);
    assert_eq!(with(&[(20, [2; 4]), (20, [2; 4]), (20, [2, 2, 2, 1])]), 1);
}

#[test]
fn a_mesh_a_chain_and_a_star_need_no_action() {
    for (rows, columns) in [(1_usize, 2), (1, 6), (3, 3), (4, 4), (5, 7)] {
        let mut fabric = Topology::default();
        (0..rows * columns)
            .for_each(|id| _ = add(&mut fabric, NodeType::SWITCH, &format!("sw{id}"), 8));
        for node in 0..rows * columns {
            for (is_inside, far, port) in [
                (node % columns > 0, node.wrapping_sub(1), 3),
                (node >= columns, node.wrapping_sub(columns), 5),
            ] {
                if is_inside {
                    fabric.link(
                        End { node, port },
                        End {
                            node: far,
                            port: port + 1,
                        },
                        Width::X4,
                        Speed::EDR,
                    );
                }
            }
            let host = add(&mut fabric, NodeType::ADAPTER, &format!("h{node}"), 1);
            join(&mut fabric, node, host);
        }
        assert_eq!(urgent(&fabric), [], "{rows} by {columns}");
    }
    let mut star = two_tiers(&[(20, [8, 0, 0, 0]); 4]);
    assert_eq!(urgent(&star), []);
    pull(&mut star, "leaf1:3");
    assert_eq!(
        only(&star).0,
        "leaf1 has 7 of the 8 uplinks that its peers have"
    );
}

#[test]
fn a_leaf_on_one_spine_is_one_finding() {
    let fabric = two_tiers(&[&[(20, [5; 4]); 4][..], &[(2, [0, 14, 0, 0])]].concat());
    let (text, servers, _) = only(&fabric);
    assert_eq!(
        (&*text, &*servers),
        ("leaf4 hangs on spine1 alone, by 14 cables", "n4x[0-1]")
    );
}

#[test]
fn the_single_points_are_those_that_removing_each_switch_finds() {
    let reached = |fabric: &Topology, from: usize, without: usize| {
        let (mut seen, mut waiting) = (BTreeSet::from([from]), vec![from]);
        while let Some(node) = waiting.pop() {
            let far = fabric.nodes[node].links().map(|(_, link)| link.peer.node);
            waiting.extend(far.filter(|&far| {
                far != without && fabric.nodes[far].is_switch() && seen.insert(far)
            }));
        }
        seen
    };
    let mut found = 0;
    for (spec, seed) in ["ft3:4", "ft2:6", "torus:5x5", "random:20,4,1"]
        .into_iter()
        .cycle()
        .zip(0..200)
    {
        let fabric = load(&format!("{spec},cut=0.3,seed={seed}"));
        let (flaws, all) = (
            fabric.survey().flaws(),
            Vec::from_iter(fabric.switches().map(|(id, _)| id)),
        );
        let mut named = BTreeSet::new();
        for flaw in flaws
            .iter()
            .filter(|flaw| flaw.kind <= FlawKind::SinglePoint)
        {
            let holder = Some(flaw.places[0].node).filter(|_| flaw.kind == FlawKind::SinglePoint);
            let part = BTreeSet::from_iter(
                flaw.places
                    .iter()
                    .map(|end| end.node)
                    .filter(|&id| Some(id) != holder),
            );
            assert!(
                part.iter()
                    .all(|&id| reached(&fabric, id, holder.unwrap_or(usize::MAX)).is_subset(&part))
            );
            found += usize::from(holder.is_some());
            named.extend(part);
        }
        let rest = BTreeSet::from_iter(all.iter().copied().filter(|id| !named.contains(id)));
        for &lost in &all {
            let mut others = rest.iter().copied().filter(|&id| id != lost);
            let seen = others
                .next()
                .map(|first| reached(&fabric, first, lost))
                .unwrap_or_default();
            assert!(others.all(|id| seen.contains(&id)), "{spec}, seed {seed}");
        }
    }
    assert!(found > 100);
}

#[test]
fn a_server_that_lacks_a_rail_is_told_where_it_belongs() {
    let mut fabric = railed(leaf_for_each_rail);
    assert_eq!(fabric.survey().flaws(), []);
    pull(&mut fabric, "gpu09/mlx5_2:1");
    let (text, _, cure) = only(&fabric);
    assert_eq!(text, "gpu09 has 3 of 4 rails, with no link on mlx5_2");
    assert!(cure.ends_with("mlx5_2 belongs on leaf6"), "{cure}");

    pull(&mut fabric, "gpu[08,10-15]/mlx5_2:1");
    let (_, servers, cure) = only(&fabric);
    assert!(
        servers == "gpu[08-15]" && cure.contains("leaf of that rail is off"),
        "{cure}"
    );
}

#[test]
fn servers_of_another_kind_lack_nothing() {
    let renamed = |name: fn(usize) -> String| {
        let mut fabric = railed(leaf_for_each_rail);
        for node in fabric.nodes.iter_mut().filter(|node| !node.is_switch()) {
            let host: usize = node.name[1..].parse().unwrap();
            if host < 32 {
                node.description = name(host);
            }
        }
        urgent(&fabric)
    };
    assert_eq!(renamed(|host| format!("gpu9{host} mlx5_0")), []);
    assert_eq!(
        renamed(|host| format!("store{} mlx5_{}", host / 3 % 11, host % 3)).len(),
        1,
        "only the last is short"
    );
    assert_eq!(
        renamed(|host| format!("gpu9{} mlx5_{}", host / 2, host % 2)),
        []
    );
    assert_eq!(
        renamed(|host| format!("gpu9{} HCA-{}", host % 8, host / 8)),
        []
    );
    assert_eq!(renamed(|host| format!("ubuntu mlx5_{}", host % 4)), []);
}

#[test]
fn swapped_rails_are_found_only_where_leaves_keep_rails_apart() {
    let swap = |host| match host {
        1 => 9,
        9 => 1,
        _ => host,
    };
    let (text, servers, cure) = only(&railed(|host| leaf_for_each_rail(swap(host))));
    assert_eq!(
        text,
        "gpu01 has mlx5_0 on leaf1:2, a leaf of mlx5_1; and mlx5_1 on leaf0:2, a leaf of mlx5_0"
    );
    assert_eq!(
        (&*servers, &*cure),
        ("gpu01", "swap the two cables at the server")
    );
    assert_eq!(urgent(&railed(|host| (swap(host) / 4, swap(host) % 4))), []);
    for seed in 0..100 {
        let mut order = Vec::from_iter(0..128);
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        for rails in [2, 4, 8] {
            assert_eq!(
                urgent(&railed(|host| (order[host] / rails, order[host] % rails))),
                []
            );
        }
    }
}

#[test]
fn a_link_is_slow_only_beside_its_like() {
    let slowed = |ports: &str, width, speed, device_id| {
        let mut fabric = load("ft2:16");
        for end in fabric.names().ports(ports).unwrap() {
            fabric.nodes[end.node].device_id += device_id;
            fabric.link(end, fabric.port(end).link.unwrap().peer, width, speed);
        }
        fabric
    };
    let (text, servers, _) = only(&slowed("leaf1:9", Width::X2, Speed::EDR, 0));
    assert_eq!(
        text,
        "the link from leaf1:9 to spine0:2 runs at 2xEDR, where 127 like it run at 4xEDR"
    );
    assert_eq!(servers, "h[8-15]");
    assert_eq!(only(&slowed("h5", Width::X4, Speed::FDR, 0)).1, "h5");
    assert_eq!(
        slowed("h5", Width::X4, Speed::FDR, 1).survey().flaws(),
        [],
        "an older adapter"
    );
    let spread = Vec::from_iter((0..16).map(|leaf| format!("h{}", 8 * leaf)));
    assert_eq!(
        urgent(&slowed(&spread[..5].join(","), Width::X4, Speed::FDR, 0)).len(),
        5
    );
    assert_eq!(
        urgent(&slowed(&spread.join(","), Width::X4, Speed::FDR, 0)),
        []
    );
    assert!(
        only(&slowed("h5", Width::X4, Speed::SDR, 1))
            .0
            .ends_with("failed to train")
    );
    assert_eq!(
        urgent(&slowed("h[0-7]", Width::X2, Speed::EDR, 0)),
        [],
        "a leaf of split ports"
    );
}

#[test]
fn unnamed_adapters_are_advice_and_names_stay_text() {
    let mut fabric = load("ft2:8");
    for (name, description) in [
        ("h1", "localhost mlx5_0"),
        ("h2", "MT4123 ConnectX6 Mellanox Technologies"),
        ("h3", "Mellanox Technologies Aggregation Node"),
        ("leaf7", "\x1b[2J"),
    ] {
        let node = fabric.find(name).unwrap();
        fabric.nodes[node].description = description.into();
    }
    pull(&mut fabric, "leaf7:5");
    let [uplinks, unnamed] = &fabric.survey().flaws()[..] else {
        panic!()
    };
    assert!(!uplinks.text.contains('\x1b'));
    assert_eq!(
        (unnamed.needs_action, fabric.survey().census()),
        (false, (29, 2))
    );
    assert_eq!(
        fabric.names().nodes(&unnamed.servers.hostlist),
        fabric.names().nodes("h[1-2]")
    );
}

#[test]
fn a_folded_hostlist_stands_for_the_same_names() {
    assert_eq!(
        fold_hostlist(["n9", "0x10", "n10", "a", "n011", "n012", "r1-ib"]),
        "a,n[9-10,011-012],r1-ib,0x10"
    );
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let name = |_| {
            String::from_iter(
                (0..random.usize(1..4))
                    .map(|_| random.choice("0019a".chars().collect::<Vec<_>>()).unwrap()),
            )
        };
        let names = BTreeSet::from_iter((0..30).map(name));
        let folded = fold_hostlist(names.iter().map(String::as_str));
        assert_eq!(
            BTreeSet::from_iter(expand_hostlist(&folded).unwrap()),
            names,
            "{folded}"
        );
    }
}

#[test]
fn an_edge_switch_may_hang_on_line_cards_that_hold_servers() {
    let mut fabric = two_tiers(&[(16, [4; 4]); 6]);
    let edge = add(&mut fabric, NodeType::SWITCH, "edge", 40);
    for (name, cables) in [("spine0", 7), ("spine1", 7), ("leaf0", 1), ("leaf1", 1)] {
        let far = fabric.find(name).unwrap();
        (0..cables).for_each(|_| join(&mut fabric, edge, far));
    }
    for host in 0..16 {
        let host = add(&mut fabric, NodeType::ADAPTER, &format!("e{host}"), 1);
        join(&mut fabric, edge, host);
    }
    assert_eq!(urgent(&fabric), []);
}
