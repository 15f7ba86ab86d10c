use rsm_topology::{Cabling, Changes, Format, Topology};
use rsm_wire::{Guid, Speed, Width};

fn tree() -> Topology {
    Topology::load("ft2:8").unwrap()
}

fn gaps(cabling: &Cabling, fabric: &Topology) -> Vec<String> {
    let gaps = cabling.gaps(fabric).into_iter();
    gaps.map(|gap| format!("{}:{}: {}", gap.places[0].0, gap.places[0].2, gap.text))
        .collect()
}

/// As `ibnetdiscover` would show it.
fn dumped(fabric: &Topology) -> Topology {
    let mut fabric = fabric.clone();
    for node in &mut fabric.nodes {
        node.name = format!("S-{:016x}", node.guid.0);
    }
    fabric
}

fn replace(fabric: &mut Topology, name: &str, description: &str) {
    let node = fabric.find(name).unwrap();
    let node = &mut fabric.nodes[node];
    (node.guid, node.description, node.name) = (Guid(0xABC), description.into(), "new".into());
}

#[test]
fn what_was_seen_is_missing_until_it_returns_and_learning_forgets_nothing() {
    let (whole, mut cabling) = (tree(), Cabling::default());
    assert!(cabling.learn(&whole) && !cabling.learn(&whole));
    let mut now = tree();
    let end = |name| whole.find_end(name).unwrap();
    now.unlink(end("h3"));
    now.link(end("leaf1:5"), end("spine1:3"), Width::X4, Speed::EDR);
    assert!(!cabling.learn(&now));
    assert_eq!(
        gaps(&cabling, &now),
        [
            "leaf1:5: it is cabled to spine1:3, but spine0:2 is expected",
            "spine1:3: it is cabled to leaf1:5, but leaf2:6 is expected"
        ]
    );
    assert_eq!(gaps(&cabling, &whole), [""; 0]);
}

#[test]
fn a_lost_switch_is_one_line_with_its_servers() {
    let (mut now, cabling) = (tree(), Cabling::of(&tree()));
    for end in now.names().ports("leaf1:[1-8]").unwrap() {
        now.unlink(end);
    }
    replace(&mut now, "leaf1", "spare");
    assert_eq!(
        gaps(&cabling, &now),
        ["leaf1:0: it is missing, with all its cables"]
    );
    assert_eq!(cabling.gaps(&now)[0].servers.hostlist, "h[4-7]");
}

#[test]
fn the_servers_of_a_plan_are_lost_with_their_switch() {
    let plan = "leaf0:5 spine0:1\nleaf0:1 h0:1\ngone:5 spine0:8\ngone:1 gpu1:1\ngone:2 gpu2:1";
    let (plan, mut now) = (Cabling::parse(plan, "plan").unwrap(), tree());
    now.unlink(now.find_end("spine0:8").unwrap());
    assert_eq!(
        gaps(&plan, &now),
        ["gone:0: it is missing, with all its cables"]
    );
    assert_eq!(plan.gaps(&now)[0].servers.hostlist, "gpu[1-2]");
}

#[test]
fn a_replaced_switch_is_one_line_and_none_in_a_plan_by_names() {
    let (before, mut now) = (dumped(&tree()), dumped(&tree()));
    replace(&mut now, "leaf1", "leaf1");
    let guid = before.nodes[before.find("leaf1").unwrap()].guid;
    let mut cabling = Cabling::of(&before);
    assert!(!cabling.learn(&now));
    assert_eq!(
        gaps(&cabling, &now),
        [format!("leaf1:0: it has replaced \"leaf1\" ({guid})")]
    );
    let said = Changes::between(&before, &now).to_string();
    assert!(
        said.starts_with("replaced: \"leaf1\"") && said.lines().count() == 1,
        "{said}"
    );

    let by_names = Cabling::load("ft2:8".as_ref()).unwrap();
    assert_eq!(gaps(&by_names, &now), [""; 0]);
    assert!(Changes::between(&tree(), &now).is_empty());
    replace(&mut now, "leaf1", "Quantum Mellanox Technologies");
    assert_eq!(
        gaps(&by_names, &now),
        ["Quantum Mellanox Technologies:0: it has replaced \"leaf1\""]
    );
}

#[test]
fn a_dump_is_a_plan_by_guids() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dumped(&tree()).display(Format::Dump).to_string()).unwrap();
    assert_eq!(Cabling::load(file.path()).unwrap(), Cabling::of(&tree()));
}

#[test]
fn a_plan_is_read_as_people_write_it() {
    let plan = |text| Cabling::parse(text, "plan").map_err(|error| error.to_string());
    let clean = plan("leaf0:5 spine0:1\nleaf0:6 \"big spine\":1\n").unwrap();
    for text in [
        "Cabling of hall 2\r\n\r\nleaf0[5] -> spine0[1] # rack 3\r\n\tLEAF0:6 to 'big spine:1'",
        "From,Port,To,Port\nleaf0,5,spine0,1,\n,,,\nleaf0, 6, \"big spine\", 1\nspine0,1,leaf0,5\n",
        "leaf0,5.0,spine0,1.0,checked\nleaf0\t6\tbig spine\t1 # new\n",
        "leaf0;5;spine0;1\rleaf0;6;“big spine”;1\r",
    ] {
        assert_eq!(plan(text).as_ref(), Ok(&clean), "{text}");
    }
    for (text, cause) in [
        ("", "plan: it lists no cable"),
        ("leaf0:5 spine0", "plan:1: \"leaf0:5 spine0\" is no cable"),
        (
            "a:1 b:1\nleaf0 spine0",
            "plan:2: \"leaf0 spine0\" is no cable",
        ),
        ("\"a\nb\",1,c,2\nd,1,c,3", "plan:1"),
        ("leaf0,3,spine0,l\nleaf1,3,spine0,2", "plan:1"),
        ("a:1 b:255", "ports are 1 to 254, not 255"),
        (
            "a:1 b:1\nc:1 a:1",
            "plan:2: port 1 of \"a\" has a cable already, on line 1",
        ),
    ] {
        assert!(plan(text).unwrap_err().contains(cause), "{:?}", plan(text));
    }
}

#[test]
fn a_plan_that_cannot_be_this_fabrics_is_refused() {
    let check = |text| {
        Cabling::parse(text, "plan")
            .unwrap()
            .check(&tree())
            .map_err(|error| error.to_string())
    };
    assert_eq!(check("leaf0:5 unborn:1"), Ok(()));
    for (text, cause) in [
        ("lef0:5 spin0:1", "the nearest: leaf0"),
        ("leaf0:9 spine0:1", "leaf0 has no port 9"),
        ("leaf0:5 spine0:1\n0x200000:6 spine1:1", "are one node"),
    ] {
        assert!(
            check(text).unwrap_err().contains(cause),
            "{:?}",
            check(text)
        );
    }
}

#[test]
fn the_stored_form_stays_readable_and_is_checked() {
    let stored = r#"{"nodes":[{"name":"x","guid":2097152,"is_accepted":false},
        {"name":"leaf9","guid":null,"is_accepted":true,"adapters":[
            {"switch_port":1,"description":"gpu1","guid":7,"port":1,"port_guid":8}]}],
        "cables":[[{"node":0,"port":1},{"node":1,"port":5}]]}"#;
    let cabling: Cabling = serde_json::from_str(stored).unwrap();
    assert_eq!(
        (
            cabling.cable_count(),
            &*cabling.nodes()[1].adapters[0].description
        ),
        (1, "gpu1")
    );
    assert!(serde_json::from_str::<Cabling>(&stored.replace("\"node\":1", "\"node\":2")).is_err());
}

#[test]
fn a_stand_ins_other_cables_are_not_expected_of_the_switch_that_it_replaced() {
    let mut plan = Cabling::parse("leaf9:5 spine0:1", "plan").unwrap();
    plan.learn(&tree());
    assert_eq!(gaps(&plan, &tree()), ["leaf0:0: it has replaced \"leaf9\""]);
    assert_eq!(plan.cable_count(), 1 + 7 * 4);
}

#[test]
fn an_adapter_is_remembered_only_where_it_was_last() {
    let mut fabric = Topology::load("ft2:4").unwrap();
    let mut cabling = Cabling::of(&fabric);
    let places = |cabling: &Cabling, host: &str| {
        let places = cabling.nodes().iter().flat_map(|switch| {
            let own = switch.adapters.iter().filter(|it| it.description == host);
            own.map(|it| format!("{}:{}", switch.name, it.switch_port))
        });
        Vec::from_iter(places)
    };
    let [h0, h7, port] = ["h0", "h7", "leaf3:2"].map(|name| fabric.find_end(name).unwrap());
    let link = fabric.port(h7).link.unwrap();
    fabric.unlink(h7);
    assert!(!cabling.learn(&fabric));
    assert_eq!(places(&cabling, "h7"), ["leaf3:2"]);
    fabric.unlink(h0);
    fabric.link(h0, port, link.width, link.speed);
    assert!(cabling.learn(&fabric));
    assert_eq!(places(&cabling, "h0"), ["leaf3:2"]);
    assert_eq!(places(&cabling, "h7"), [""; 0]);
}
