//! `rsm show`.

use std::collections::BTreeMap;
use std::fs;

use rsm_tests::{Controlled, Run, Served, rsm, wait_for};
use rsm_topology::{Format, Topology};
use rsm_wire::{AttributeId, Gid, Guid, Mad, McMemberRecord, Method, PKey, SaHeader, Speed, Width};
use serde_json::{Value, json};

use crate::plugins::Client;

#[track_caller]
fn show(manager: &Controlled, name: &str) -> Value {
    serde_json::from_str(&manager.ask("show --json").arg(name).succeeds()).unwrap()
}

fn port(place: &Value) -> String {
    format!("{}:{}", place["name"].as_str().unwrap(), place["port"])
}

/// `ft2:8` after a change.
fn managed(change: impl FnOnce(&mut Topology)) -> Controlled {
    let (mut fabric, file) = (
        Topology::load("ft2:8").unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    change(&mut fabric);
    fs::write(&file, fabric.display(Format::Dump).to_string()).unwrap();
    let mut manager = Controlled::start(rsm().arg("--sim").arg(file.path()));
    manager.wait_role("master");
    manager
}

#[test]
fn a_server_has_all_its_adapters_and_what_ails_its_leaves() {
    let manager = managed(|fabric| {
        for (host, description) in [("h4", "gpu1 mlx5_0"), ("h9", "gpu1 mlx5_1\x1b[2J")] {
            let node = fabric.find(host).unwrap();
            fabric.nodes[node].description = description.into();
        }
        fabric.unlink(fabric.find_end("leaf2:5").unwrap());
    });
    let shown = show(&manager, "gpu1");
    let ports = Vec::from_iter(
        shown["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| &node["ports"][0]),
    );
    assert_eq!(
        Vec::from_iter(ports.iter().map(|own| port(&own["far"]))),
        ["leaf1:1", "leaf2:2"]
    );
    assert_eq!(
        (&ports[0]["link"], &ports[0]["keys"]),
        (&json!("4xEDR"), &json!(["0xffff"]))
    );
    assert_eq!(
        (&shown["job"], &shown["findings"][0]["kind"]),
        (&Value::Null, &json!("few_uplinks"))
    );
    assert_eq!(show(&manager, "h5")["findings"], json!([]));
    let text = manager.ask("show gpu1").succeeds();
    assert!(
        text.contains("4xEDR to \"leaf1\"") && !text.contains('\x1b'),
        "{text}"
    );
    assert!(
        manager
            .ask("show gpu2")
            .fails_with(1)
            .contains("the nearest: gpu1")
    );
}

#[test]
fn a_switch_has_every_port_a_cable_both_ends_and_a_lost_switch_its_finding() {
    let fabric = Served::new("ft2:4");
    let manager = fabric.manager("h0", "master");
    assert_eq!(
        show(&manager, "leaf1")["nodes"][0]["ports"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    let cable = show(&manager, "leaf1:3");
    assert_eq!(
        [0, 1].map(|end| port(&cable["nodes"][end]["ports"][0]["far"])),
        ["spine0:2", "leaf1:3"]
    );
    fabric.order("off leaf3");
    manager.ask("ctl sweep").succeeds();
    assert_eq!(
        show(&manager, "LEAF3")["findings"][0]["servers"]["hostlist"],
        "h[6-7]"
    );
}

#[test]
fn a_server_that_is_down_is_shown_where_it_was_alone_or_in_a_hostlist() {
    let fabric = Served::new("ft2:4");
    let start = || {
        let mut manager = Controlled::start(fabric.rsm("h0").env("OSM_CACHE_DIR", fabric.folder()));
        manager.wait_role("master");
        manager
    };
    let mut manager = start();
    assert_eq!(show(&manager, "h5")["absent"], json!([]));
    fabric.order("off h5");
    manager.ask("ctl sweep").succeeds();
    let text = manager.ask("show h5").succeeds();
    assert!(text.contains("h5: last seen on \"leaf2\""), "{text}");
    wait_for("its last change", || {
        let text = manager.ask("history h[4-5]").succeeds();
        text.contains("link down").then_some(())
    });
    manager.process.terminate().expect(0);

    let manager = start();
    let shown = show(&manager, "h[3-8]");
    assert_eq!(shown["job"]["servers"], 4);
    assert_eq!(port(&shown["absent"][0]["last_seen_on"]), "leaf2:2");
    assert_eq!(
        shown["absent"][1],
        json!({"name": "h8", "last_seen_on": null})
    );
    assert!(shown["history"]["entries"].is_array(), "{shown}");
    assert!(manager.ask("show h[8-9]").fails_with(1).contains("nearest"));
}

#[test]
fn a_jobs_shared_links_are_those_that_its_traces_share() {
    let manager = managed(|_| {});
    // Three flows leave one leaf for hosts that the same spine serves.
    let ring = ["h0", "h4", "h1", "h8", "h2", "h12"];
    let mut flows = BTreeMap::<String, u64>::new();
    for (from, to) in ring.iter().zip(ring.iter().cycle().skip(1)) {
        let trace: Value = serde_json::from_str(
            &manager
                .ask(&format!("ctl trace {from} {to} --json"))
                .succeeds(),
        )
        .unwrap();
        trace["hops"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|hop| *flows.entry(port(&hop["from"])).or_default() += 1);
    }
    flows.retain(|_, count| *count > 1);
    let job = &show(&manager, &ring.join(","))["job"];
    let shared = job["shared"]
        .as_array()
        .unwrap()
        .iter()
        .map(|link| (port(&link["from"]), link["flows"].as_u64().unwrap()));
    assert!(!flows.is_empty());
    assert_eq!(BTreeMap::from_iter(shared), flows);
    let local = &show(&manager, "h[0-3]")["job"];
    assert_eq!(
        (&local["cables"], &local["shared"]),
        (&json!(4), &json!([]))
    );
}

#[test]
fn a_jobs_slow_links_are_those_on_its_routes() {
    let manager = managed(|fabric| {
        for end in fabric.names().ports("h5,leaf7:[5-8]").unwrap() {
            fabric.link(
                end,
                fabric.port(end).link.unwrap().peer,
                Width::X4,
                Speed::FDR,
            );
        }
    });
    let slow = |hosts| {
        show(&manager, hosts)["job"]["slow"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [
            slow("h[8-15]"),
            slow("h[4-15]"),
            slow("h[24-31]"),
            slow("h[28-31]")
        ],
        [0, 1, 4, 0]
    );
    let text = manager.ask("show h[4-15]").succeeds();
    assert!(
        text.contains("slow (1)") && text.contains("4xFDR"),
        "{text}"
    );
}

#[test]
fn a_port_has_the_groups_that_it_joined() {
    const MGID_PORT_PKEY_AND_STATE: u64 = 0x1_0083;
    let fabric = Served::new("ft2:4");
    let manager = fabric.manager("h0", "master");
    let record = McMemberRecord::default()
        .with_mgid(Gid(0xFF12_401B_FFFF_0000_0000_0000_FFFF_FFFF))
        .with_port_gid(Gid::new(0xFE80 << 48, Guid(0x10_0003)))
        .with_pkey(PKey(0xFFFF))
        .with_join_state(1);
    let header = SaHeader::request(
        Method::SET,
        AttributeId::MC_MEMBER_RECORD,
        MGID_PORT_PKEY_AND_STATE,
    );
    Client::new(&fabric).ask(Mad::join(header, record));
    let groups = |host| show(&manager, host)["nodes"][0]["ports"][0]["groups"].take();
    assert_eq!(
        groups("h1"),
        json!([{"mgid": "ff12:401b:ffff::ffff:ffff", "mlid": 0xC000}])
    );
    assert_eq!(groups("h2"), json!([]));
}

#[test]
fn a_cable_has_the_counters_of_both_ends_and_its_last_changes() {
    let fabric = Served::new("ft2:4");
    let mut manager = Controlled::start(
        fabric
            .rsm("h0")
            .args(["--plugin-option", "counters.interval=0.2"]),
    );
    manager.wait_role("master");
    for order in ["pull leaf1:3", "restore leaf1:3", "errors spine0:2 7"] {
        fabric.order(order);
        manager.ask("ctl sweep").succeeds();
    }
    let shown = wait_for("the errors", || {
        let shown = show(&manager, "leaf1:3");
        let mut ports = shown["counters"]["ports"].as_array()?.iter();
        let far = ports.find(|own| port(&own["place"]) == "spine0:2")?;
        (far["counters"]["symbol_error"]["total"] == 7).then(|| shown.clone())
    });
    let entries = shown["history"]["entries"].as_array().unwrap();
    assert!(
        entries.iter().any(|entry| entry["event"] == "link_down"),
        "{shown}"
    );
    let text = manager.ask("show leaf1").succeeds();
    assert!(
        text.contains("Counters:\n") && text.contains("link down"),
        "{text}"
    );
}
