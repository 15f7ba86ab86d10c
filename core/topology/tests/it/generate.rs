use rsm_topology::{End, Topology};

#[test]
fn specs_have_their_textbook_sizes() {
    for (spec, hosts, switches, cables) in [
        ("ft2:36", 648, 54, 1296),
        ("FT3:8", 128, 80, 384),
        ("torus:4x4x4", 128, 64, 320),
        ("torus:3x1", 6, 3, 9),
        ("dragonfly:4,2,2", 72, 36, 162),
        ("random:64,6,2", 128, 64, 320),
        ("ft3:8,cut=0.25,seed=3", 128, 80, 320),
    ] {
        let fabric = Topology::load(spec).unwrap();
        let sizes = (
            fabric.hosts().count(),
            fabric.switches().count(),
            fabric.cables().count(),
        );
        assert_eq!(sizes, (hosts, switches, cables), "{spec}");
    }
}

/// The expected values are those of Python's `random.Random(seed).sample`.
#[test]
fn a_seed_always_means_the_same_cables() {
    let pulled = |spec: &str| {
        let fabric = Topology::load(spec).unwrap();
        let leaves = fabric
            .switches()
            .filter(|(_, node)| node.name.starts_with("leaf"));
        let ports = leaves
            .flat_map(|(node, leaf)| (1..=leaf.port_count()).map(move |port| End { node, port }));
        let empty = ports.filter(|&end| fabric.port(end).link.is_none());
        Vec::from_iter(empty.map(|end| format!("{}:{}", fabric.nodes[end.node].name, end.port)))
            .join(" ")
    };
    assert_eq!(pulled("ft2:4,cut=0.3,seed=1"), "leaf1:3 leaf2:3");
    assert_eq!(
        pulled("ft2:36,cut=0.005,seed=99999999999"),
        "leaf4:35 leaf25:33 leaf35:19"
    );
    let ring = Topology::load("random:8,2,1").unwrap();
    let (_, first) = ring.switches().next().unwrap();
    let peers: Vec<&str> = first
        .links()
        .map(|(_, link)| &*ring.nodes[link.peer.node].name)
        .collect();
    assert_eq!(peers, ["h0", "sw1", "sw5"]);
}

#[test]
fn a_wrong_or_huge_spec_is_refused_with_its_reason() {
    for (spec, reason) in [
        ("ft2:", "is not a size"),
        ("ft2:4,4", "one radix"),
        ("ft2:4,cut=2", "from 0 to 1"),
        ("ft2:600", "more than 254 ports"),
        (
            "torus:4000000000x4000000000x4000000000",
            "more than 131072 nodes",
        ),
        (
            "dragonfly:4000000000,1,4000000000",
            "more than 131072 nodes",
        ),
        ("random:4,4000000000,1", "more than 254 ports"),
        ("ft4:8", "not a spec"),
    ] {
        let message = Topology::load(spec).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}
