use rsm_topology::{Changes, Format, Topology};
use rsm_wire::{Speed, Width};
use serde_json::{Value, json};

use crate::small;

const HOSTILE: &str = "a\"];\\N &lt;\nCa 1 \"x\" \u{1b}[2J lid 7 1xSDR";

fn text(fabric: &Topology, format: Format) -> String {
    fabric.display(format).to_string()
}

fn slurm_lines(fabric: &Topology) -> Vec<String> {
    let lines = text(fabric, Format::Slurm);
    lines
        .lines()
        .filter_map(|line| Some(line.strip_prefix("SwitchName=")?.to_owned()))
        .collect()
}

#[test]
fn a_written_dump_reads_back_as_the_same_fabric() {
    assert_eq!(
        Topology::parse(&text(&small(), Format::Dump), "f").unwrap(),
        small()
    );
}

#[test]
fn a_written_net_file_keeps_names_and_guids() {
    let fabric = Topology::load("dragonfly:2,1,1,cut=0.2").unwrap();
    assert_eq!(
        Topology::parse(&text(&fabric, Format::Net), "f").unwrap(),
        fabric
    );
}

#[test]
fn json_holds_nodes_and_cables() {
    let fabric: Value = serde_json::from_str(&text(&small(), Format::Json)).unwrap();
    assert_eq!(
        fabric["nodes"][2]["ports"][1],
        json!({"port": 2, "guid": "0x0002c90300000a02", "lid": 8, "lmc": 2})
    );
    let ends = json!([{"node": "0x0002c90200000100", "port": 2}, {"node": "0x0002c90400000b00", "port": 1}]);
    assert_eq!(
        fabric["cables"][1],
        json!({"ends": ends, "width": "2x", "speed": "NDR", "gbps": 200.0})
    );
}

#[test]
fn a_description_stays_text_in_every_format() {
    let mut fabric = small();
    fabric
        .nodes
        .iter_mut()
        .for_each(|node| node.description = HOSTILE.into());
    for format in [
        Format::Dump,
        Format::Net,
        Format::Json,
        Format::Dot,
        Format::Slurm,
    ] {
        assert!(!text(&fabric, format).contains('\u{1b}'), "{format:?}");
    }
    let read_back = Topology::parse(&text(&fabric, Format::Dump), "f").unwrap();
    assert!(read_back.cables().eq(fabric.cables()));
    assert_eq!(read_back.nodes[0].ports[0].lid.0, 1);
    assert_eq!(
        Topology::parse(&text(&fabric, Format::Net), "f")
            .unwrap()
            .nodes
            .len(),
        4
    );
    let json: Value = serde_json::from_str(&text(&fabric, Format::Json)).unwrap();
    assert_eq!(json["nodes"][0]["description"], HOSTILE);
    let label = r#"label="a\"];\\N &amp;lt;\\nCa 1 \"x\" \\u{1b}[2J lid 7 1xSDR"];"#;
    assert_eq!(text(&fabric, Format::Dot).matches(label).count(), 4);
    let changes = Changes::between(&fabric, &Topology::default()).to_string();
    assert_eq!(changes.lines().count(), 6);
}

#[test]
fn slurm_gets_a_fat_tree_by_tier() {
    let expected = [
        "leaf0 Nodes=h0,h1",
        "leaf1 Nodes=h2,h3",
        "leaf2 Nodes=h4,h5",
        "leaf3 Nodes=h6,h7",
        "spine0 Switches=leaf0,leaf1,leaf2,leaf3",
        "spine1 Switches=leaf0,leaf1,leaf2,leaf3",
    ];
    assert_eq!(slurm_lines(&Topology::load("ft2:4").unwrap()), expected);
}

#[test]
fn slurm_gets_a_leaf_for_hosts_on_a_spine_and_no_aggregation_nodes() {
    let mut fabric = Topology::load("ft2:6").unwrap();
    let [h0, spine] = ["h0", "spine0:1"].map(|name| fabric.find_end(name).unwrap());
    fabric.link(h0, spine, Width::X4, Speed::EDR);
    fabric.nodes[1].description = "Mellanox Technologies Aggregation Node".into();
    let lines = slurm_lines(&fabric);
    for line in [
        "leaf0 Nodes=h2",
        "spine0-hosts Nodes=h0",
        "spine0 Switches=leaf1,leaf2,leaf3,leaf4,leaf5,spine0-hosts",
        "fabric Switches=spine1,spine2,spine0",
    ] {
        assert!(
            lines.iter().any(|written| written == line),
            "{line} in {lines:#?}"
        );
    }
}

#[test]
fn slurm_gets_each_server_once_and_no_localhost_or_empty_leaf() {
    let mut fabric = Topology::load("ft2:4").unwrap();
    for (host, description) in [
        ("h0", "a mlx5_1"),
        ("h1", "b mlx5_1"),
        ("h2", "a mlx5_0"),
        ("h3", "b mlx5_0"),
        ("h4", "localhost mlx5_0"),
    ] {
        let node = fabric.find(host).unwrap();
        fabric.nodes[node].description = description.into();
    }
    for host in ["h6", "h7"] {
        fabric.unlink(fabric.find_end(host).unwrap());
    }
    let expected = [
        "leaf1 Nodes=a,b",
        "leaf2 Nodes=h5",
        "spine0 Switches=leaf1,leaf2",
        "spine1 Switches=leaf1,leaf2",
    ];
    assert_eq!(slurm_lines(&fabric), expected);
}

#[test]
fn slurm_gets_a_root_above_a_ring() {
    let lines = slurm_lines(&Topology::load("torus:3").unwrap());
    assert_eq!(
        lines[2..],
        ["sw2 Nodes=h4,h5", "fabric Switches=sw0,sw1,sw2"]
    );
}

#[test]
fn fdr10_counts_as_qdr_and_keeps_its_name_in_a_dump() {
    let fabric = small();
    let end = fabric.find_end("node01:2").unwrap();
    assert_eq!(fabric.port(end).link.unwrap().speed, rsm_wire::Speed::QDR);
    let dump = fabric.display(Format::Dump).to_string();
    assert_eq!(dump.matches(" 4xFDR10\n").count(), 2, "{dump}");
}
