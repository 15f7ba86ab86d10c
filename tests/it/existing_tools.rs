//! OpenSM and the diagnostic tools, unmodified, through `rsm exec`.

use std::collections::BTreeSet;
use std::fs;

use rsm_tests::{Manager, Run, Served, mlx_libraries, plugin, rsm, rsm_path, wait_until};
use rsm_topology::{Format, Topology};

/// The cabled ports of `ft2:4`.
const PORTS: usize = 32;
/// Every kind of node, speeds from SDR to NDR, and parallel and loopback cables.
const DUMP: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../core/topology/tests/it/small.topo"
);

/// The value in a line such as `Lid:.....3` or `Base lid: 3`.
#[track_caller]
fn field<'a>(text: &'a str, name: &str) -> &'a str {
    let value = text.lines().find_map(|line| line.trim().strip_prefix(name));
    let value = value.unwrap_or_else(|| panic!("no {name} in\n{text}"));
    value.trim_start_matches([':', '.', ' '])
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}

fn lid_of(fabric: &Served, node: &str) -> String {
    field(&fabric.run(node, "ibstat"), "Base lid").to_owned()
}

/// OpenSM logs every error status and timeout, and the simulator every Set that it refuses.
#[track_caller]
fn assert_comes_up_cleanly(fabric: &Served, opensm: &mut Manager) {
    opensm.wait_up();
    let (log, status) = (opensm.log(), fabric.order("status"));
    assert!(!log.contains(": ERR "), "{log}");
    assert!(!status.contains("refused"), "{status}");
    let verdict = fabric.check();
    assert!(verdict.sound, "{verdict:?}");
}

fn pass_osmtest(fabric: &Served) {
    fabric.run("h1", "osmtest -f c");
    assert_has(
        &fabric.run("h1", "osmtest -f a"),
        "\"All Validations\" PASS",
    );
}

#[test]
#[ignore = "needs opensm"]
fn opensm_brings_the_simulator_up_and_passes_osmtest() {
    let fabric = Served::new("ft2:4");
    // osmtest compares LocalPortNum with its inventory, so each sweep must enter by the same ports.
    let mut opensm = fabric.opensm("", "max_wire_smps 1\nsingle_thread TRUE", &[]);
    assert_comes_up_cleanly(&fabric, &mut opensm);
    pass_osmtest(&fabric);
    opensm.process.terminate().expect(0);
}

#[test]
#[ignore = "needs opensm"]
fn opensm_sets_up_a_mixed_fabric_with_qos_and_lmc() {
    let fabric = Served::new(DUMP);
    assert_comes_up_cleanly(&fabric, &mut fabric.opensm("", "", &["-Q", "-l", "2"]));
    let link = fabric.run("gateway", "smpquery -D portinfo 0 1");
    assert_eq!(field(&link, "LinkSpeedExtActive"), "106.25 Gbps");
    assert_eq!(field(&fabric.run("gateway", "ibstat"), "Rate"), "200");
}

#[test]
#[ignore = "needs opensm"]
fn opensm_follows_the_traps_of_a_pulled_cable_and_a_reset() {
    let fabric = Served::new("ft2:4");
    let mut opensm = fabric.opensm("", "", &["-s", "0"]);
    opensm.wait_up();
    for (command, ports) in [
        ("pull leaf1:3", PORTS - 2),
        ("restore leaf1:3", PORTS),
        ("reset leaf2", PORTS),
    ] {
        fabric.order(command);
        fabric.wait_active(ports);
        wait_until("sound routes", || {
            fabric.check().figures["unreachable"] == 0
        });
    }
}

#[test]
#[ignore = "needs opensm"]
fn opensm_brings_up_a_port_whose_agent_is_the_plugin() {
    let fabric = Served::with_flags("ft2:4", &["--no-agent", "h3"]);
    let mut agent = fabric.attached(&["agent"], "h3");
    agent.arg("--plugin").arg(plugin("sma"));
    let mut agent = agent
        .args(["--plugin-option", "sma.description=soft"])
        .start();
    agent.wait_for_output("Running sma");

    let mut opensm = fabric.opensm("h0", "", &[]);
    assert_comes_up_cleanly(&fabric, &mut opensm);
    let record = fabric.run("h1", &format!("saquery {}", lid_of(&fabric, "h3")));
    assert_eq!(field(&record, "NodeDescription"), "soft");
}

#[test]
#[ignore = "needs opensm"]
fn opensm_brings_a_fabric_up_through_the_mlx_transport() {
    let fabric = Served::new("ft2:4");
    let mut command = rsm();
    let served = format!("path={} node=h0", fabric.socket().display());
    command.env("MLX_STAND_IN", served);
    command.args(["exec", "--transport", "mlx", "--plugin-option"]);
    command.arg(format!("mlx.directory={}", mlx_libraries().display()));
    command
        .arg("--plugin")
        .arg(plugin("mlx"))
        .args(["--", "opensm"]);
    let mut opensm = fabric.start_logged(command, "", &[]);
    assert_comes_up_cleanly(&fabric, &mut opensm);
    assert_has(&fabric.run("h5", "sminfo"), "SMINFO_MASTER");
    opensm.process.terminate().expect(0);
}

#[test]
#[ignore = "needs infiniband-diags"]
fn the_diagnostic_tools_work_with_rsm_as_the_manager() {
    let fabric = Served::new("ft2:4");
    let mut manager = fabric.start_logged(fabric.rsm("h0"), "", &[]);
    manager.wait_up();
    let before = fs::read_dir(fabric.folder()).unwrap().count();
    let [h0, h1, h7, leaf0] = ["h0", "h1", "h7", "leaf0"].map(|node| lid_of(&fabric, node));
    let run = |line: &str| fabric.run("h1", line);

    let local = run("ibstat");
    assert_eq!(
        (field(&local, "State"), field(&local, "SM lid")),
        ("Active", &*h0)
    );
    let found = Topology::parse(&run("ibnetdiscover"), "ibnetdiscover").unwrap();
    assert_eq!(found.cables().count(), PORTS / 2);
    assert_eq!(run("iblinkinfo").matches("Active/  LinkUp").count(), PORTS);
    assert_eq!(
        field(&run(&format!("smpquery nodedesc {h7}")), "Node Description"),
        "h7"
    );
    assert_eq!(run("saquery -N").matches("NodeRecord dump").count(), 14);
    assert_eq!(
        field(&run(&format!("saquery --src-to-dst {h1}:{h7}")), "dlid"),
        h7
    );
    assert_has(&run("sminfo"), &format!("sm lid {h0} sm guid 0x100001"));
    assert_has(&run(&format!("ibroute {leaf0}")), "14 valid lids dumped");
    let trace = run(&format!("ibtracert {h1} {h7}"));
    assert_eq!(trace.matches("-> switch port").count(), 3, "{trace}");
    assert!(trace.ends_with("\"h7\"\n"), "{trace}");

    let verdict = fabric.check();
    assert!(verdict.sound, "{verdict:?}");
    assert_eq!(fs::read_dir(fabric.folder()).unwrap().count(), before);
}

#[test]
#[ignore = "needs infiniband-diags"]
fn a_dump_is_discovered_again_as_the_same_fabric() {
    let paragraphs = |mut fabric: Topology| {
        fabric.origin = None;
        let dump = fabric.display(Format::Dump).to_string();
        BTreeSet::from_iter(dump.split("\nvendid").map(str::to_owned))
    };
    for source in [DUMP, "dragonfly:4,2,2"] {
        let dump = Served::new(source).run("", "ibnetdiscover");
        let found = Topology::parse(&dump, "ibnetdiscover").unwrap();
        assert_eq!(
            paragraphs(found),
            paragraphs(Topology::load(source).unwrap())
        );
    }
}

#[test]
#[ignore = "needs opensm and infiniband-diags"]
fn m_keys_are_enforced() {
    let fabric = Served::new("ft2:4");
    let mut opensm = fabric.opensm("", "m_key 0x1234\nm_key_protection_level 2", &[]);
    opensm.wait_up();
    let query = |key| {
        let mut command = fabric.command("h1", "smpquery");
        command.args(["-y", key, "-D", "nodedesc", "0,1"]);
        command
    };
    assert_eq!(
        field(&query("0x1234").succeeds(), "Node Description"),
        "leaf0"
    );
    assert!(!query("0x4321").args(["-t", "50"]).run().status.success());
    opensm.wait_for_log("Bad M_Key");
}

/// Not on ibsim, whose ports keep no M_Key.
#[test]
#[ignore = "needs opensm and infiniband-diags"]
fn rsm_reaches_protected_ports_with_the_keys_that_opensm_stored() {
    let fabric = Served::new("ft2:4");
    let mut opensm = fabric.opensm("", "m_key 0x1234\nm_key_protection_level 2", &["-o"]);
    opensm.process.wait().expect(0);
    let mut manager = fabric.rsm("h0");
    manager.env("OSM_CACHE_DIR", &opensm.folder).arg("--once");
    assert_has(&manager.run().expect(0).stderr, "6 switches, 8 host ports");
    // With no `m_key` line, the ports keep their key.
    let mut keyless = fabric.command("h1", "smpquery");
    keyless
        .args(["-t", "50", "-D", "nodedesc", "0,1"])
        .run()
        .expect(255);
    let keyed = fabric.run("h1", "smpquery -y 0x1234 -D nodedesc 0,1");
    assert_eq!(field(&keyed, "Node Description"), "leaf0");
}

#[test]
#[ignore = "needs opensm and infiniband-diags"]
fn two_limited_members_cannot_talk() {
    let fabric = Served::new("ft2:4");
    let policy = fabric.folder().join("partitions.conf");
    fs::write(&policy, "Default=0x7fff : ALL=limited, SELF=full;\n").unwrap();
    // The switch would drop the packet first, and it counts nothing.
    let mut opensm = fabric.opensm("h0", "part_enforce off", &["-P", policy.to_str().unwrap()]);
    opensm.wait_up();
    let _server = fabric.command("h2", "ibping").arg("-S").start();
    let target = lid_of(&fabric, "h2");
    let is_answered = |node| {
        let ping = fabric
            .command(node, "ibping")
            .args(["-c", "1", &target])
            .run();
        ping.stdout.contains("1 received")
    };
    wait_until("an answer to the full member", || is_answered("h0"));
    assert!(!is_answered("h1"));
    let port = fabric.run("h0", &format!("smpquery portinfo {target} 1"));
    assert_ne!(field(&port, "PkeyViolations"), "0");
}

#[test]
#[ignore = "needs infiniband-diags"]
fn rsm_serves_long_tables_through_its_umad_transport() {
    let fabric = Served::new("ft2:12");
    let command = fabric.command("", rsm_path());
    let mut manager = fabric.start_logged(command, "", &[]);
    manager.wait_up();
    assert_eq!(
        fabric
            .run("h9", "saquery -N")
            .matches("NodeRecord dump")
            .count(),
        72 + 18
    );
    manager.process.terminate().expect(0);
}
