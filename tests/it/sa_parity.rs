//! With the same fabric and files, the diagnostic tools show the same under rsm as under OpenSM.
//!
//! `RSM_FABRIC` names a dump to use instead of the generated fabric.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rsm_tests::{Lab, rsm_path};
use rsm_topology::{End, Topology};
use rsm_wire::{Speed, Width};

/// The records or tables that each command printed.
type Shown = BTreeMap<String, BTreeSet<String>>;

const RECORDS: [&str; 12] = [
    "NodeRecord",
    "PortInfoRecord",
    "SwitchInfoRecord",
    "GUIDInfoRecord",
    "SL2VLTableRecord",
    "VLArbitrationTableRecord",
    "LinkRecord",
    "PathRecord",
    "MCMemberRecord",
    "SMInfoRecord",
    "-s",
    KEY_TABLES,
];
const KEY_TABLES: &str = "--smkey 0x77 PKeyTableRecord";
/// The most ports whose tables are read, each with three processes.
const PORTS_READ: usize = 40;

fn fabric() -> Topology {
    if let Ok(path) = std::env::var("RSM_FABRIC") {
        return Topology::load(&path).unwrap();
    }
    let mut fabric = Topology::generate("ft2:4").unwrap();
    let links = [
        (Width::X1, Speed::SDR),
        (Width::X4, Speed::QDR),
        (Width::X4, Speed::FDR),
        (Width::X2, Speed::HDR),
    ];
    for (node, (width, speed)) in (1..).zip(links) {
        let host = End { node, port: 1 };
        let leaf = fabric.port(host).link.unwrap().peer;
        fabric.link(host, leaf, width, speed);
    }
    fabric.unlink(End { node: 5, port: 1 });
    fabric
}

/// The fabric as a dump that holds LIDs, so that both managers find the same ones.
fn dump_with_lids() -> String {
    let lab = Lab::from_topology(&fabric());
    let mut opensm = lab.opensm("", "", &[]);
    opensm.wait_up();
    lab.run("", "ibnetdiscover")
}

fn hosts(dump: &str) -> Vec<&str> {
    let adapters = dump.lines().filter(|line| line.starts_with("Ca\t"));
    let mut names: Vec<_> = adapters.filter_map(|line| line.split('"').nth(1)).collect();
    names.sort_unstable();
    names
}

/// A record starts at a line that is not indented.
fn records(output: &str) -> BTreeSet<String> {
    let mut records = Vec::<String>::new();
    // These tell how busy the manager has been, and by which port it reached a switch.
    let is_its_own = |line: &str| line.contains("ActCount") || line.contains("LocalPort");
    for line in output.lines().filter(|line| !is_its_own(line)) {
        match records.last_mut() {
            Some(record) if line.starts_with('\t') => *record += &format!("\n{line}"),
            _ => records.push(line.to_owned()),
        }
    }
    // OpenSM blanks most of a port that is down.
    let is_down = |record: &String| record.contains("LinkState:.......................Down");
    records
        .into_iter()
        .filter(|record| !is_down(record))
        .collect()
}

/// The manager runs on the first host, and the tools on the last.
fn shown_under(manager: &str, dump: &str, options: &str, files: &[(&str, &str)]) -> Shown {
    let (lab, hosts) = (Lab::from_text(dump), hosts(dump));
    let mut options = format!("sa_key 0x77\n{options}");
    for (option, text) in files {
        let path = lab.folder().join(option);
        fs::write(&path, text).unwrap();
        options += &format!("\n{option} {}", path.display());
    }
    let mut manager = lab.manager(manager, hosts[0], &options, &[]);
    manager.wait_up();
    let run = |line: &str| lab.run(hosts[hosts.len() - 1], line);

    let mut shown = Shown::new();
    for query in RECORDS {
        shown.insert(
            query.to_owned(),
            records(&run(&format!("saquery -t 60000 {query}"))),
        );
    }
    let listing = run("ibnetdiscover -p");
    let rows = listing
        .lines()
        .map(|row| Vec::from_iter(row.split_whitespace()));
    let ports = BTreeSet::from_iter(
        rows.flat_map(|row| [row[2], "0"].map(|port| format!("{} {port}", row[1]))),
    );
    for table in ["pkeys", "sl2vl", "vlarb"] {
        let sample = ports.iter().step_by(ports.len().div_ceil(PORTS_READ));
        let tables =
            sample.map(|port| format!("{port}\n{}", run(&format!("smpquery {table} {port}"))));
        shown.insert(table.to_owned(), tables.collect());
    }
    shown
}

/// Whether this is a limited member's path to itself.
fn is_limited_loopback(record: &str) -> bool {
    let field = |name| {
        let value = record
            .lines()
            .find_map(|line| line.trim().strip_prefix(name))?;
        Some(value.trim_start_matches('.'))
    };
    let pkey = field("pkey.").and_then(|text| u16::from_str_radix(&text[2..], 16).ok());
    field("slid.") == field("dlid.") && pkey.is_some_and(|pkey| pkey < 0x8000)
}

/// Returns what rsm showed.
fn assert_parity(dump: &str, options: &str, files: &[(&str, &str)]) -> Shown {
    let theirs = shown_under("opensm", dump, options, files);
    let ours = shown_under(rsm_path().to_str().unwrap(), dump, options, files);
    for (query, theirs) in &theirs {
        let ours = &ours[query];
        assert!(!ours.is_empty(), "{query} shows nothing");
        // docs/sa.md has these exceptions.
        let may_lack = query == KEY_TABLES;
        let may_add = query == "LinkRecord" && !files.is_empty();
        let lacking = theirs.difference(ours).next().filter(|_| !may_lack);
        let added = ours
            .difference(theirs)
            .find(|record| !may_add && !is_limited_loopback(record));
        let [lacking, added] = [lacking, added].map(|record| record.map_or("", String::as_str));
        assert!(
            lacking.is_empty() && added.is_empty(),
            "{query}\nonly OpenSM: {lacking}\nonly rsm: {added}"
        );
    }
    ours
}

#[test]
#[ignore = "needs ibsim"]
fn with_no_files() {
    assert_parity(&dump_with_lids(), "", &[]);
}

#[test]
#[ignore = "needs ibsim"]
fn with_partitions_qos_options_and_a_qos_policy() {
    let dump = dump_with_lids();
    let topology = Topology::parse(&dump, "dump").unwrap();
    let port_guid = |name: &&str| {
        let node = &topology.nodes[topology.find(name).unwrap()];
        node.ports[usize::from(node.management_port())].guid
    };
    let guids = Vec::from_iter(hosts(&dump).iter().map(port_guid));
    let [a, b, c, last] = [1, 2, 3, guids.len() - 1].map(|host| guids[host]);
    let partitions = format!(
        "Default=0x7fff, ipoib, rate=2 : ALL, ALL_SWITCHES=full, SELF=full, {last}=full;
        blue=0x8011, ipoib, sl=2, defmember=full : {a}, {b}, {c}=limited, {last};
        red=0x0201, indx0 : {b}=both, {c}, {last}=full;
        storage=0x300 :
            mgid=ff15::77, Q_Key=0x1234, mtu=2, rate=3, TClass=4, FlowLabel=9, scope=5
            ALL_CAS=limited, {last}=full;\n"
    );
    let policy = format!(
        "port-groups\n port-group\n name: Storage\n port-guid: {a}, {b}\n end-port-group\n end-port-groups
        qos-levels
        qos-level\n name: DEFAULT\n sl: 1\n end-qos-level
        qos-level\n name: Bulk\n sl: 2\n mtu-limit: 3\n rate-limit: 6\n packet-life: 12\n end-qos-level
        end-qos-levels
        qos-match-rules
        qos-match-rule\n destination: Storage\n qos-level-name: Bulk\n end-qos-match-rule
        end-qos-match-rules\n"
    );
    let options = "qos TRUE
qos_ca_high_limit 6
qos_vlarb_high 0:255,1:3
qos_swe_vlarb_low 1:128,2:64,9:7
qos_sl2vl 3,2,1,0,15,7,7,7,7,7,7,7,7,7,7,9
qos_ca_sl2vl 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15";
    let files = [
        ("partition_config_file", &*partitions),
        ("qos_policy_file", &*policy),
    ];
    let shown = assert_parity(&dump, options, &files);
    for (query, trace_of_the_files) in [
        ("pkeys", "0x0300"),
        ("vlarb", "0x80"),
        ("MCMemberRecord", "ff15::77"),
        ("PathRecord", "0x8C"),
    ] {
        assert!(
            shown[query]
                .iter()
                .any(|text| text.contains(trace_of_the_files)),
            "{query}"
        );
    }
}
