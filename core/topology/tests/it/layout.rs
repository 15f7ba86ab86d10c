//! Where switches go in a picture.

use std::collections::{BTreeMap, HashSet};

use rsm_topology::{End, Layout, Node, Shape, Topology};
use rsm_wire::{Guid, NodeType, Speed, Width};

fn laid_out(fabric: &Topology) -> Layout {
    let layout = fabric.survey().layout();
    let places = layout
        .spots
        .iter()
        .map(|spot| format!("{:.4} {:.4}", spot.x, spot.y));
    let labels = layout.spots.iter().map(|spot| spot.label.clone());
    let count = fabric.switches().count();
    assert_eq!(
        [
            HashSet::<String>::from_iter(places).len(),
            labels.collect::<HashSet<_>>().len()
        ],
        [count; 2]
    );
    layout
}

fn pod_of<'a>(layout: &'a Layout, label: &str) -> Option<&'a str> {
    let spot = layout
        .spots
        .iter()
        .find(|spot| spot.label == label)
        .unwrap();
    spot.pod.map(|pod| &*layout.pods[pod])
}

#[test]
fn each_kind_of_fabric_gets_its_shape_and_pods_though_cables_are_missing() {
    for (spec, shape, pods, member) in [
        ("ft2:8", Shape::Tree, 0, ("leaf3", None)),
        ("ft3:12", Shape::Tree, 12, ("spine10_2", Some("Pod 10"))),
        ("ft3:8,cut=0.03", Shape::Tree, 8, ("core1_1", None)),
        ("torus:5x7", Shape::Grid, 0, ("sw1_1", None)),
        (
            "torus:3x6x6,cut=0.03",
            Shape::Grid,
            3,
            ("sw2_0_5", Some("Layer 2")),
        ),
        (
            "dragonfly:6,2,2",
            Shape::Rings,
            13,
            ("g11_4", Some("Group 11")),
        ),
        ("random:100,6,2", Shape::Rings, 0, ("sw7", None)),
    ] {
        let layout = laid_out(&Topology::load(spec).unwrap());
        assert_eq!(
            (layout.shape, layout.pods.len(), pod_of(&layout, member.0)),
            (shape, pods, member.1),
            "{spec}"
        );
    }
}

#[test]
fn neighbours_in_a_torus_are_in_one_row_or_column() {
    let fabric = Topology::load("torus:5x7").unwrap();
    let layout = laid_out(&fabric);
    let at = BTreeMap::from_iter(
        layout
            .spots
            .iter()
            .map(|spot| (spot.node, (spot.x, spot.y))),
    );
    let trunks = fabric
        .cables()
        .filter_map(|(end, link)| at.get(&end.node).zip(at.get(&link.peer.node)));
    let steps =
        Vec::from_iter(trunks.map(|(a, b)| ((a.0 - b.0).abs() as u8, (a.1 - b.1).abs() as u8)));
    assert_eq!(steps.len(), 70);
    assert!(
        steps
            .iter()
            .all(|step| matches!(step, (1 | 6, 0) | (0, 1 | 4))),
        "{steps:?}"
    );
}

#[test]
fn rails_that_meet_only_in_the_core_are_one_pod() {
    let mut fabric = Topology::load("ft3:4").unwrap();
    // Two of its pods hold the two rails of the same servers.
    let hosts = fabric.nodes.iter_mut().filter(|node| !node.is_switch());
    for (number, host) in hosts.enumerate() {
        host.description = format!("gpu{} mlx5_{}", number / 8 * 4 + number % 4, number / 4 % 2);
    }
    let layout = laid_out(&fabric);
    let spines = layout.spots.iter().filter(|spot| spot.tier == 2);
    let runs = Vec::from_iter(
        spines
            .step_by(2)
            .map(|spot| (spot.pod.unwrap(), &*spot.run_name)),
    );
    assert_eq!(
        runs,
        [(0, "mlx5_0"), (0, "mlx5_1"), (1, "mlx5_0"), (1, "mlx5_1")]
    );
}

#[test]
fn labels_are_short_and_distinct_whatever_the_descriptions() {
    let mut fabric = Topology::load("ft2:4").unwrap();
    for node in fabric.nodes.iter_mut().filter(|node| node.is_switch()) {
        node.description = match node.name.strip_prefix("leaf") {
            Some(number) => format!("MF0;hall-7-row-12-rack{number}:MQM8700/U1"),
            None => "Quantum Mellanox Technologies".into(),
        };
    }
    let labels = Vec::from_iter(laid_out(&fabric).spots.into_iter().map(|spot| spot.label));
    assert_eq!(labels[..2], ["rack0", "rack1"]);
    assert!(labels[4].starts_with("Quantum Mellano 2000"), "{labels:?}");
}

#[test]
fn any_cabling_gets_a_place_for_every_switch() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let count = random.usize(1..14);
        let node = |id: usize| {
            let kind = if random.bool() {
                NodeType::SWITCH
            } else {
                NodeType::ADAPTER
            };
            Node::new(
                kind,
                random.choice(["é-1", "é-2", "", "a b"]).unwrap(),
                Guid(id as u64 + 1),
                4,
            )
        };
        let mut fabric = Topology {
            nodes: (0..count).map(node).collect(),
            origin: None,
        };
        for _ in 0..random.usize(0..3 * count) {
            let [a, b] = [(); 2].map(|()| End {
                node: random.usize(0..count),
                port: random.u8(1..=4),
            });
            if a != b {
                fabric.link(a, b, Width::X4, Speed::EDR);
            }
        }
        laid_out(&fabric);
    }
}
