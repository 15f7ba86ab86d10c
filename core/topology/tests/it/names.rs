//! The resolver.

use rsm_topology::{End, NameError, Pick, Topology, expand_hostlist};
use rsm_wire::{Guid, Lid};

/// `ft2:4` as a site would name it. Spines are the chips of one chassis.
fn site() -> Topology {
    let mut fabric = Topology::generate("ft2:4").unwrap();
    for (name, description) in [
        ("h0", "gpu001 mlx5_10"),
        ("h1", "gpu001 mlx5_2 "),
        ("h2", "gpu002 mlx5_0"),
        ("h3", "ubuntu HCA-1"),
        ("h4", "ubuntu HCA-1"),
        ("h5", "localhost HCA-1"),
        ("h6", "MT4123 ConnectX6   Mellanox Technologies"),
        ("h7", "Mellanox Technologies Aggregation Node"),
        ("leaf0", "MF0;LG01-02:MQM8700/U1"),
        ("leaf1", "MF0;switch:MQM8700/U1"),
        ("leaf2", "MF0;switch:MSB7800/U1"),
        ("leaf3", "Voltaire 4036 # it's \u{1b}[2J"),
        ("spine0", "MF0;core-A:MCS8500/L20/U1"),
        ("spine1", "MF0;core-A:MCS8500/S01/U1"),
    ] {
        let node = fabric.find(name).unwrap();
        fabric.nodes[node].description = description.into();
    }
    fabric
}

fn selected(fabric: &Topology, text: &str) -> String {
    let show = |Pick { node, port }| {
        let port = port.map(|port| format!(":{port}"));
        fabric.nodes[node].name.clone() + &port.unwrap_or_default()
    };
    match fabric.names().select(text) {
        Ok(picks) => Vec::from_iter(picks.into_iter().map(show)).join(" "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn every_form_of_name_selects_its_nodes() {
    let mut fabric = site();
    let h2 = fabric.find_end("h2").unwrap();
    (fabric.port_mut(h2).lid, fabric.port_mut(h2).lmc) = (Lid(40), 1);
    for spine in ["spine0", "spine1"] {
        let node = fabric.find(spine).unwrap();
        fabric.nodes[node].system_guid = Guid(0xc4a5);
    }
    for (text, nodes) in [
        ("LG01-02", "leaf0"),
        (" lg01-02:3", "leaf0:3"),
        ("\"MF0;LG01-02:MQM8700/U1\"[3]", "leaf0:3"),
        ("LG01-02:[1-2]", "leaf0:1 leaf0:2"),
        ("gpu001", "h1 h0"),
        ("gpu001/mlx5_10", "h0"),
        ("GPU001  mlx5_2", "h1"),
        ("gpu[002,001-002]", "h2 h1 h0"),
        ("core-A", "spine0 spine1"),
        ("0xc4a5", "spine0 spine1"),
        ("core-A/S01", "spine1"),
        ("core-A/L20/U1:2", "spine0:2"),
        ("leaf[0-1]:4, h7", "leaf0:4 leaf1:4 h7"),
        ("41", "h2:1"),
    ] {
        assert_eq!(selected(&fabric, text), nodes, "{text}");
    }
}

#[test]
fn letter_case_breaks_a_tie() {
    let mut fabric = site();
    fabric.nodes[2].description = "GPU001 mlx5_0".into();
    assert_eq!(selected(&fabric, "GPU001"), fabric.nodes[2].name);
}

#[test]
fn only_named_adapters_are_in_servers() {
    let fabric = site();
    let names = fabric.names();
    let servers = names.servers().into_iter();
    let sizes = Vec::from_iter(servers.map(|(name, adapters)| (name, adapters.len())));
    assert_eq!(sizes, [("gpu001", 2), ("gpu002", 1), ("ubuntu", 2)]);
    let units = fabric
        .nodes
        .iter()
        .filter(|node| node.is_aggregation_node());
    assert_eq!(Vec::from_iter(units.map(|node| &node.name)), ["h7"]);
}

#[test]
fn a_wrong_name_lists_the_nearest_as_one_would_type_them() {
    let fabric = site();
    for (text, said) in [
        ("LG01-20", "the nearest: LG01-02,"),
        (
            "gpu[001-003]",
            "\"gpu003\"; give a name, a GUID or a LID; the nearest: gpu001, gpu002",
        ),
        (
            "switch",
            "such as 'MF0;switch:MQM8700/U1', 'MF0;switch:MSB7800/U1'",
        ),
        (
            "ubuntu",
            "2 nodes are called \"ubuntu\"; name one, such as h3, h4",
        ),
        ("core-A:1", "such as core-A/L20/U1, core-A/S01/U1"),
        ("LG01-02:5", "LG01-02 has no port 5; its ports are 0 to 4"),
        ("it's", "the nearest: leaf3"),
    ] {
        let answer = selected(&fabric, text);
        assert!(answer.contains(said), "{text}: {answer}");
    }
    let one = fabric.find_end("gpu001").unwrap_err().to_string();
    assert!(one.ends_with("gpu001/mlx5_2, gpu001/mlx5_10"), "{one}");
    assert!(matches!(
        fabric.find("leaf0:1"),
        Err(NameError::NotANode(_))
    ));
}

#[test]
fn a_port_that_shares_its_adapters_guid_is_found_by_it() {
    let text = "Ca 2 \"a\"\n[1] \"b\"[1]\n[2] \"b\"[2]\n\nCa 2 \"b\"\n[1] \"a\"[1]\n[2] \"a\"[2]\n";
    let mut fabric = Topology::parse(text, "pair").unwrap();
    let (second, guid) = (End { node: 0, port: 2 }, fabric.nodes[0].guid);
    fabric.port_mut(second).guid = guid;
    assert_eq!(fabric.find_end(&guid.to_string()), Ok(second));
}

#[test]
fn hostlists_expand_as_in_slurm() {
    let expand = |list| expand_hostlist(list).map(|names| names.join(" "));
    assert_eq!(expand("n[08-10,3],x").unwrap(), "n08 n09 n10 n3 x");
    assert_eq!(
        expand("r[1-2]n[9-10]b").unwrap(),
        "r1n9b r1n10b r2n9b r2n10b"
    );
    for (list, cause) in [
        ("n[1-2", "not closed"),
        ("n[2-1]", "rising"),
        ("n[]", "rising"),
        (" , ", "no name"),
        ("n[0-18446744073709551615]", "more than"),
        ("n[0-999][0-999][0-999]", "more than"),
    ] {
        let said = expand(list).unwrap_err().to_string();
        assert!(said.contains(cause), "{list}: {said}");
    }
}
