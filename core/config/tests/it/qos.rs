use rsm_config::{PathEnd, PathQuery, Policy, PortFacts};
use rsm_wire::{Mtu, NodeDescription, NodeType, PKey, Rate};

use crate::{PARTITIONS, QOS_POLICY, assert_refused, findings, host, load};

fn path(description: &NodeDescription, source: u64, destination: u64) -> PathQuery<'_> {
    let end = |guid| PathEnd {
        facts: host(guid),
        description,
        port: 1,
    };
    PathQuery {
        source: end(source),
        destination: end(destination),
        pkey: None,
        service_id: None,
        qos_class: None,
    }
}

fn example() -> Policy {
    load("qos TRUE", PARTITIONS, QOS_POLICY).unwrap()
}

#[test]
fn a_rule_matches_when_all_its_criteria_do() {
    let (policy, name) = (example(), NodeDescription::new("login1 HCA-1"));
    assert_eq!(policy.findings, []);
    let level = |query: &PathQuery<'_>| policy.qos_level(query).unwrap().name.clone();

    assert_eq!(level(&path(&name, 0x107, 0x2FF)), "Bulk");
    assert_eq!(level(&path(&name, 0x107, 0x300)), "DEFAULT");
    assert_eq!(level(&path(&name, 0x2FF, 0x107)), "DEFAULT");
    let mut by_name = path(&name, 0x999, 0x101);
    assert_eq!(level(&by_name), "DEFAULT");
    by_name.source.port = 2;
    assert_eq!(level(&by_name), "Bulk");

    let mut to_switch = path(&name, 1, 2);
    to_switch.destination.facts = PortFacts {
        node_type: NodeType::SWITCH,
        ..host(2)
    };
    assert_eq!(level(&to_switch), "Quick");

    // A full rule beats a short one, even one that stands above it.
    let service = PathQuery {
        service_id: Some(0x10050),
        ..path(&name, 1, 2)
    };
    let by_class = [Some(11), Some(10), None].map(|qos_class| {
        level(&PathQuery {
            qos_class,
            ..service
        })
    });
    assert_eq!(by_class, ["Quick", "sdp", "sdp"]);
}

#[test]
fn a_level_limits_the_path() {
    let (policy, name) = (example(), NodeDescription::default());
    let level = policy.qos_level(&path(&name, 0x107, 0x101)).unwrap();
    assert_eq!((level.sl, level.packet_life), (Some(2), Some(12)));
    assert_eq!(
        (level.mtu_limit, level.rate_limit),
        (Some(Mtu::B1024), Some(Rate(6)))
    );
    assert_eq!(
        [0x8011, 0x7FFF, 0x12].map(|key| level.allows(PKey(key))),
        [true, true, false]
    );
}

#[test]
fn short_rules_match_by_service_partition_or_port() {
    let (policy, name) = (example(), NodeDescription::default());
    let sl = |query| policy.qos_level(&query).unwrap().sl.unwrap();
    let plain = path(&name, 1, 2);
    let services = [
        0x1_0059, 0x1_005A, 0x106_48CA, 0x106_0384, 0x106_0CBC, 0x77, 0x78,
    ];
    assert_eq!(
        services.map(|id| sl(PathQuery {
            service_id: Some(id),
            ..plain
        })),
        [4, 5, 6, 7, 8, 11, 1]
    );
    let keys = [0x8011, 0xFFFF, 0x12];
    assert_eq!(
        keys.map(|key| sl(PathQuery {
            pkey: Some(PKey(key)),
            ..plain
        })),
        [9, 10, 1]
    );
    let ends = [
        (1, 0x301),
        (0x301, 1),
        (0x302, 1),
        (1, 0x302),
        (0x303, 1),
        (1, 0x303),
    ];
    assert_eq!(
        ends.map(|(from, to)| sl(path(&name, from, to))),
        [12, 1, 13, 1, 14, 14]
    );
}

#[test]
fn the_policy_counts_only_with_qos_on() {
    assert!(example().has_qos_policy());
    let off = load("qos_high_limit 3", "", QOS_POLICY).unwrap();
    assert!(!off.has_qos_policy());
    assert!(findings(&off)[0].contains("QoS is off"));
}

#[test]
fn a_fault_is_an_error_at_its_line() {
    for (right, wrong, cause) in [
        ("sl: 3", "sl: 16", "from 0 to 15"),
        ("sl: 3", "service-level: 3", "a qos-level takes"),
        (
            "destination: Fabric",
            "destination: Fabrics",
            "no port-group is named",
        ),
        ("destination: Fabric", "destination:", "give the name"),
        (
            "qos-level-name: Bulk",
            "qos-level-name: Slow",
            "no qos-level is named",
        ),
        ("qos-class: 7-9, 11", "qos-class:", "give a number"),
        ("0x200-0x2ff", "0x200-", "not a number"),
        ("HCA-1/P2", "HCA-1", "description and a port"),
        ("SWITCH, SELF", "SWITCHES", "none of CA"),
        ("rds    ", "mpi    ", "is no rule"),
        ("qos-setup\n", "qos-set-up\n", "starts no section"),
        ("packet-life: 12", "packet-life 12", "NAME: VALUE"),
    ] {
        let line = QOS_POLICY
            .split_once(right)
            .unwrap()
            .0
            .matches('\n')
            .count()
            + 1;
        assert_refused(
            load(
                "qos TRUE",
                PARTITIONS,
                &QOS_POLICY.replacen(right, wrong, 1),
            ),
            line,
            cause,
        );
    }
    assert_refused(
        load("qos TRUE", "", "\nqos-ulps\ndefault: 0\n"),
        2,
        "add `end-qos-ulps`",
    );
    let many = format!("qos-ulps\n{}end-qos-ulps", "rds: 1\n".repeat(10_001));
    assert!(
        load("qos TRUE", "", &many)
            .unwrap_err()
            .to_string()
            .contains("more than 10000 rules")
    );
}
