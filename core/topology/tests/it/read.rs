use std::fs;

use rsm_topology::{End, Topology};
use rsm_wire::{Guid, Lid, NodeType, Speed, Width};

use crate::{DUMP, small};

fn refusal(text: &str) -> String {
    Topology::parse(text, "f").unwrap_err().to_string()
}

fn rate(fabric: &Topology, port: &str) -> (Width, Speed) {
    let link = fabric.port(fabric.find_end(port).unwrap()).link.unwrap();
    (link.width, link.speed)
}

#[test]
fn a_dump_gives_every_fact_that_it_holds() {
    let fabric = small();
    let [rack1, rack2, host, router] = &fabric.nodes[..] else {
        panic!("{fabric:?}")
    };
    assert_eq!(
        (rack1.port_count(), rack1.enhanced_port0, rack1.device_id),
        (41, true, 0xD2F0)
    );
    assert_eq!(rack1.system_guid, Guid(0x2c90200000103));
    assert_eq!(
        (&*rack2.description, rack2.ports[0].lid),
        ("rack2 lid 9 #2", Lid(2))
    );
    let second = host.ports[2];
    assert_eq!(
        (second.guid, second.lid, second.lmc),
        (Guid(0x2c90300000a02), Lid(8), 2)
    );
    assert_eq!(
        (router.node_type, router.ports[1].lid),
        (NodeType::ROUTER, Lid(0))
    );
    assert_eq!(fabric.origin, Some(End { node: 2, port: 2 }));
    assert_eq!(fabric.cables().count(), 6);
    assert_eq!(rate(&fabric, "gateway"), (Width::X2, Speed::NDR));
    assert_eq!(rate(&fabric, "node01:2"), (Width::X4, Speed::QDR));
    assert_eq!(rate(&fabric, "rack2[2]"), (Width::X1, Speed::SDR));
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let session = format!(
        "=~=~= PuTTY log =~=~=\n[root@head ~]# ibnetdiscover\nibwarn: [12] timed out\n{DUMP}[1]+  Done\n[root@head ~]# "
    );
    let utf16 = format!("\u{FEFF}{DUMP}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved: [Vec<u8>; 11] = [
        DUMP.replace('\n', "\r\n").into(),
        DUMP.replace('\n', "\r").into(),
        DUMP.replace('\n', "\n\n    ").into(),
        DUMP.replace("\n\n", "\n").into(),
        DUMP.replace('\t', "").into(),
        DUMP.replace('\t', "\u{A0} ").into(),
        DUMP.replace("Switch", "SWITCH")
            .replace("guid=0x", "GUID = 0X")
            .into(),
        DUMP.replace("[11]", "[11][ext 4]").into(),
        format!("\u{FEFF}{}", DUMP.trim_end()).into(),
        session.into(),
        utf16,
    ];
    for (index, bytes) in saved.into_iter().enumerate() {
        let path = folder.path().join("dump");
        fs::write(&path, bytes).unwrap();
        assert_eq!(Topology::load(&path).unwrap(), small(), "form {index}");
    }
}

#[test]
fn a_cut_off_dump_is_refused_with_the_line_and_the_node() {
    let cut = &DUMP[..DUMP.find("vendid=0x2c9\ndevid=0x101b").unwrap()];
    assert_eq!(
        refusal(cut),
        "f:11: port 1 leads to node \"H-0002c90300000a00\", which the file does not define (nor 1 more); is it cut off?"
    );
}

#[test]
fn no_beginning_of_a_dump_passes_for_another_fabric() {
    let first_cable = DUMP.find("[1]\t").unwrap() + 3;
    for length in first_cable..DUMP.len() {
        if let Ok(fabric) = Topology::parse(&DUMP[..length], "f") {
            assert!(fabric.cables().eq(small().cables()), "{length} bytes");
        }
    }
}

#[test]
fn contradictions_are_refused_at_their_line() {
    for (text, expected) in [
        ("hello", "f: no Switch or Ca line"),
        ("[1] \"a\"[1]", "f:1: a port comes before"),
        (
            "Switch 255 \"a\"",
            "f:1: a node's port count must be from 1 to 254",
        ),
        (
            "Switch 2 \"a\"\n[3] \"a\"[1]",
            "f:2: \"a\" has 2 ports, and so no port 3",
        ),
        (
            "Switch 2 \"a\"\n[1] \"a\"[1]",
            "f:2: port 1 is cabled to itself",
        ),
        (
            "Switch 2 \"a\"\n[1] \"a\"[2]",
            "f:2: port 1 leads to \"a\"[2], but that node (line 1) does not list",
        ),
        (
            "Switch 3 \"a\"\n[1] \"a\"[2]\n[2] \"a\"[3]\n[3] \"a\"[2]",
            "f:2: port 1 leads to \"a\"[2], but line 3",
        ),
        (
            "Switch 2 \"a\"\n[1] \"a\"[2] # 3xEDR",
            "f:2: \"3xedr\" is not a known link width",
        ),
        (
            "Hca 1 \"\u{1b}\"\nHca 1 \"\u{1b}\"",
            "f:2: node \"\\u{1b}\" was defined on line 1",
        ),
        (
            "caguid=5\nHca 1 \"a\"\ncaguid=5\nHca 1 \"b\"",
            "f:4: node \"b\" has GUID 0x0000000000000005",
        ),
    ] {
        assert!(refusal(text).starts_with(expected), "{}", refusal(text));
    }
}

#[test]
fn a_net_file_gets_the_guids_and_rates_that_ibsim_gives_it() {
    let net = "Hca 2 \"a\"\n[1] \"s\"[1]\nHca 1 \"b\"\n[1] \"s\"[2] w=1 s=4\nSwitch 4 \"s\"\n[1] \"a\"[1]\n[2] \"b\"[1]";
    let fabric = Topology::parse(net, "f").unwrap();
    let guids: Vec<u64> = fabric.nodes.iter().map(|node| node.guid.0).collect();
    assert_eq!(guids, [0x10_0000, 0x10_0003, 0x20_0000]);
    assert_eq!(rate(&fabric, "a"), (Width::X4, Speed::SDR));
    assert_eq!(rate(&fabric, "b"), (Width::X1, Speed::QDR));
}

#[test]
fn includes_are_read_beside_their_file_and_cannot_loop() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    write("small", DUMP);
    assert_eq!(
        Topology::load(write("outer", "include \"small\"")).unwrap(),
        small()
    );
    let looping = Topology::load(write("loop", "include \"loop\"")).unwrap_err();
    assert!(
        looping
            .to_string()
            .ends_with("loop:1: includes are nested more than 8 deep")
    );
}

#[test]
fn nodes_are_found_by_what_users_know_of_them() {
    let mut fabric = small();
    for name in [
        "node01",
        "node01 mlx5_0",
        "H-0002c90300000a00",
        "0x2c90300000a00",
        "0002c90300000a01",
    ] {
        assert_eq!(
            fabric.find_end(name).unwrap(),
            End { node: 2, port: 1 },
            "{name}"
        );
    }
    assert_eq!(fabric.find_end("0x2c90300000a02").unwrap().port, 2);
    assert_eq!(
        fabric.find_end("MF0;rack1:MQM8700/U1:7").unwrap(),
        End { node: 0, port: 7 }
    );
    assert!(
        fabric
            .find_end("node01:3")
            .unwrap_err()
            .to_string()
            .contains("ports are 1 to 2")
    );
    fabric.nodes[3].description = "node01 mlx5_1".into();
    assert!(
        fabric
            .find("node01")
            .unwrap_err()
            .to_string()
            .starts_with("2 nodes are called")
    );
}

#[test]
fn a_file_from_which_no_cable_is_read_is_refused_by_line() {
    let console = "Switch 4 \"sw\"\tnodeguid 200000\n200000\t[1]\t\"a\"[1]\t 4x 2.5G Init/LinkUp\n";
    assert!(refusal(console).starts_with("f:2: this cable's line"));
    assert!(refusal("Switch 4 \"sw\"\n1: a/1\nCa 1 \"a\"\n").starts_with("f:3: no cable"));
    assert_eq!(Topology::parse("Ca 1 \"a\"\n", "f").unwrap().nodes.len(), 1);
}
