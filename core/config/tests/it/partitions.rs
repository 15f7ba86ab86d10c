use rsm_config::{Policy, PortFacts};
use rsm_wire::{Mtu, NodeType, PKey, Rate};

use crate::{PARTITIONS, assert_refused, findings, host, load};

fn keys(policy: &Policy, port: PortFacts) -> Vec<u16> {
    policy.keys_for(&port).iter().map(|key| key.0).collect()
}

#[test]
fn each_port_gets_the_keys_of_its_last_mention() {
    let policy = load("qos TRUE", PARTITIONS, "").unwrap();
    assert_eq!(policy.findings, []);
    assert_eq!(keys(&policy, host(0x101)), [0x7FFF, 0x8001, 0x8011]);
    assert_eq!(keys(&policy, host(0x103)), [0x7FFF, 0x0001, 0x0011]);
    assert_eq!(keys(&policy, host(0x105)), [0x8201, 0x0001, 0x0011, 0x7FFF]);
    assert_eq!(keys(&policy, host(0x999)), [0x7FFF, 0x0001]);
    let of = |node_type| PortFacts {
        node_type,
        ..host(0x999)
    };
    assert_eq!(keys(&policy, of(NodeType::SWITCH)), [0xFFFF]);
    assert_eq!(keys(&policy, of(NodeType::ROUTER)), [0x7FFF, 0x0011]);
    let blue = policy.partition(PKey(0x8011)).unwrap();
    assert_eq!((blue.name.as_str(), blue.sl), ("blue", 2));
}

#[test]
fn both_gives_two_keys_only_when_that_is_allowed() {
    let text = "Default=0x7fff : ALL=both; a=5 : ALL=both;";
    assert_eq!(
        keys(&load("", text, "").unwrap(), host(1)),
        [0xFFFF, 0x8005]
    );
    let allowed = load("allow_both_pkeys TRUE", text, "").unwrap();
    assert_eq!(keys(&allowed, host(1)), [0xFFFF, 0x0005, 0x8005, 0x7FFF]);
}

#[test]
fn the_manager_is_always_a_full_member_of_the_default_partition() {
    let manager = PortFacts {
        is_self: true,
        ..host(1)
    };
    for text in ["a=5 : 0x2;", "Default=0x7fff : ALL=limited, SELF=limited;"] {
        let policy = load("", text, "").unwrap();
        assert_eq!(
            (keys(&policy, manager), keys(&policy, host(3))),
            (vec![0xFFFF], vec![0x7FFF])
        );
        assert_eq!(policy.groups(), []);
    }
}

#[test]
fn groups_take_their_partitions_flags_and_key() {
    let policy = load("qos TRUE", PARTITIONS, "").unwrap();
    let groups = policy.groups().iter();
    let shown: Vec<_> = groups
        .map(|g| {
            format!(
                "{} {} {:#x} {} {} {} {}",
                g.mgid,
                g.pkey,
                g.qkey,
                g.mtu.0,
                g.rate.0,
                g.sl,
                g.hop_limit()
            )
        })
        .collect();
    assert_eq!(
        shown,
        [
            "ff12:401b:ffff::ffff:ffff 0xffff 0xb1b 5 7 0 0",
            "ff12:401b:ffff::16 0xffff 0xb1b 5 7 1 0",
            "ff12::77 0xffff 0x1234 2 3 0 0",
            "ff15::77 0xffff 0x1234 2 3 0 255",
            "ff12:401b:8011::ffff:ffff 0x8011 0xb1b 4 3 2 0",
            "ff12:401b:8001::ffff:ffff 0x8001 0xb1b 4 3 0 0",
        ]
    );
}

#[test]
fn an_empty_file_is_the_same_as_none() {
    for text in ["", "\n# nothing yet\n"] {
        let policy = load("", text, "").unwrap();
        assert_eq!(keys(&policy, host(1)), [0xFFFF]);
        assert_eq!(policy.groups(), Policy::default().groups());
        assert_eq!(
            policy.groups()[0].mgid.to_string(),
            "ff12:401b:ffff::ffff:ffff"
        );
    }
}

#[test]
fn three_hundred_guids_on_one_line_are_all_members() {
    let guids = (1..=300).map(|index| 0x0002_C903_0000_0000 + index);
    let list: Vec<_> = guids
        .clone()
        .map(|guid| format!("{guid:#018x}=full"))
        .collect();
    let policy = load("", &format!("big=0x42 : {};", list.join(", ")), "").unwrap();
    assert!(
        guids
            .map(host)
            .all(|port| keys(&policy, port) == [0x7FFF, 0x8042])
    );
}

#[test]
fn mtu_and_rate_that_are_no_codes_are_bytes_and_gigabits() {
    for (flags, mtu, mbps) in [
        ("mtu=4096, rate=100", Mtu::B4096, 100_000),
        ("mtu=2, rate=2.5", Mtu::B512, 2_500),
        ("mtu=256, rate=10", Mtu::B256, 120_000),
    ] {
        let policy = load(
            "",
            &format!("Default=0x7fff, ipoib, {flags} : ALL=full;"),
            "",
        )
        .unwrap();
        assert_eq!(
            (policy.groups()[0].mtu, policy.groups()[0].rate),
            (mtu, Rate::at_most(mbps))
        );
    }
}

#[test]
fn a_chosen_key_never_joins_two_tenants() {
    let policy = load(
        "",
        "a : 0x1=full; b=1 : 0x2=full; a : 0x3=full; 7 : 0x3;",
        "",
    )
    .unwrap();
    assert_eq!(keys(&policy, host(1)), [0x7FFF, 0x8002]);
    assert_eq!(keys(&policy, host(2)), [0x7FFF, 0x8001]);
    assert_eq!(keys(&policy, host(3)), [0x7FFF, 0x8002, 0x0007]);
}

#[test]
fn a_fault_is_an_error_at_its_line() {
    for (line, cause) in [
        ("blue=0x11 : 0xZZ;", "`0xZZ` is no member"),
        ("Default=0x7fff ipoib : ALL=full;", "not a P_Key"),
        ("a=1, ipoib, mtu=1500 : ALL;", "not an MTU"),
        ("a=1, ipoib, rate=33 : ALL;", "not a rate"),
        ("a=0x10001 : ALL;", "not a P_Key"),
        ("a=1 : 0x1 0x2;", "commas between"),
        ("a=1 : 0x1=full 0x2;", "comma between members"),
        ("a=1 : ALL b=2 : ALL=full;", "end the one above"),
        ("a=1 : ALL=Full;", "OpenSM takes `Full` as limited"),
        ("a=1, DefMember=full : ALL;", "write defmember"),
        ("Our partitions", "starts no partition"),
    ] {
        assert_refused(load("", &format!("red=9 : ALL;\n{line}"), ""), 2, cause);
    }
}

#[test]
fn what_opensm_forgives_grants_nothing_more_and_gets_a_warning() {
    let policy = load("", "a=1, ipoib, sl=3 : 0x1=fulll;\nb=2 : 0x1=full\n", "").unwrap();
    assert_eq!(keys(&policy, host(1)), [0x7FFF, 0x0001, 0x8002]);
    assert_eq!(policy.groups()[0].sl, 0);
    let said = findings(&policy).join("\n");
    assert!(
        ["no `;`", "needs QoS", "`fulll`"]
            .iter()
            .all(|part| said.contains(part)),
        "{said}"
    );
}

#[test]
fn a_flood_of_faults_is_cut_short() {
    let message = load("", &"nonsense\n".repeat(10_000), "")
        .unwrap_err()
        .to_string();
    assert_eq!(message.lines().count(), 51);
    assert!(message.contains("and 9950 more"), "{message}");
}
