//! Lines on which OpenSM runs keep their meaning, and are named.

use rsm_config::{Config, Policy, Severity};
use rsm_wire::{Guid, PKey, Rate};

use crate::options::flags;
use crate::{assert_refused, findings, host, load};

/// Requires a warning at line 1, and gives the policy without its findings.
#[track_caller]
fn warned(policy: Policy, text: &str) -> Policy {
    let is_named =
        |found: &rsm_config::Finding| (found.severity, found.line) == (Severity::Warning, Some(1));
    assert!(policy.findings.iter().any(is_named), "{text}");
    let mut policy = policy;
    policy.findings.clear();
    policy
}

#[test]
fn an_odd_option_means_what_it_does_to_opensm() {
    let long = format!("qos_vlarb_low {}", ["1:2"; 70].join(","));
    let cut = format!("qos_vlarb_low {}", ["1:2"; 64].join(","));
    let odd = include_str!("../files/odd-options.txt")
        .lines()
        .filter_map(|line| line.split_once('|'));
    for (line, meaning) in odd.chain([
        (&*long, &*cut),
        ("guid 0x1,0x2", "guid 0x1"),
        ("transaction_retries 1000", "transaction_retries 255"),
    ]) {
        let taken = warned(load(line, "", "").unwrap(), line);
        assert_eq!(
            taken.config,
            load(meaning, "", "").unwrap().config,
            "{line}"
        );
    }
}

#[test]
fn a_line_that_changes_nothing_however_it_is_read_is_not_named() {
    let policy = load(
        "LMC 0\nsweep_interval=10\nqos false\nqos No\npart_enforce Both",
        "",
        "",
    )
    .unwrap();
    assert_eq!(
        (&policy.config, findings(&policy)),
        (&Config::default(), vec![])
    );
}

#[test]
fn a_key_or_a_port_is_never_skipped() {
    for (line, cause) in [
        ("M_KEY 0x77", "`m_key VALUE`"),
        ("sm_key=0x77", "`sm_key VALUE`"),
        ("sa_key 0x1 0x77", "hex digits"),
        ("partition_config_file = /etc/tenants", "OpenSM ignores"),
        ("guid 0002010300001234", "write 0x0002010300001234"),
        (
            "allowed_sm_guids 0x1, 0002c90300001234",
            "write 0x0002c90300001234",
        ),
    ] {
        assert_refused(load(line, "", ""), 1, cause);
    }
}

#[test]
fn a_flag_has_none_of_the_files_habits() {
    let mut flags = flags("-prio 3 -daem");
    flags.set("qos", "true").unwrap();
    assert!(flags.set("m_key_protection_level", "5").is_err());
    let config = flags.config().unwrap();
    assert!(config.qos && config.daemon && config.sm_priority == 3);
}

#[test]
fn nvidias_options_are_read() {
    let config = |text| Config::parse(text).unwrap();
    let guids = |text| config(text).allowed_sm_guids;
    assert_eq!(
        guids("allowed_sm_guids 0x1, 0x2\t0x3,"),
        Some([1, 2, 3].map(Guid).into())
    );
    assert_eq!(guids("allowed_sm_guids 0"), Some(vec![]));
    assert_eq!(guids("allowed_sm_guids (null)"), None);
    assert_eq!(
        config("max_rate_enum 18").max_rate_enum,
        Some(Rate::at_most(300_000))
    );
    assert_eq!(config("max_rate_enum 63").max_rate_enum, None);
    assert_eq!(config("max_op_vls 0").max_op_vls, None);
    assert!(!config("use_optimized_slvl FALSE").use_optimized_slvl);
}

#[test]
fn what_a_fabric_would_lose_is_said() {
    for (options, loss) in [
        ("routing_engine ar_updn", "no adaptive routing"),
        ("routing_engine ftree,dfp2", "no adaptive routing"),
        ("sharp_enabled 2", "SHARP"),
        ("event_db_dump_file /var/log/counters", "rsm ctl counters"),
        ("virt_enabled 2", "virtual functions"),
        ("m_key_per_port TRUE", "the same M_Key"),
        (
            "qos TRUE\nqos_sl2vl 15,15,15,15,15,15,15,15,15,15,15,15,15,15,15,15",
            "drops all traffic",
        ),
        ("qos TRUE\nqos_swe_sl2vl 15,1", "SL 0, which is in use"),
        (
            "qos TRUE\nsm_sl 2\nqos_ca_sl2vl 0,1,15",
            "SL 2, which is in use",
        ),
    ] {
        let said = findings(&load(options, "", "").unwrap()).join("\n");
        assert!(said.contains(loss), "{options}: {said}");
    }
    let harmless = "sharp_enabled 1\nvirt_enabled 1\nqos TRUE\nqos_sl2vl 0,1,15,15\n\
                    prefix_routes_file /nonexistent/rdma/prefix-routes.conf\ndimn_ports_file (null)";
    assert_eq!(load(harmless, "", "").unwrap().findings, []);
}

fn meaning(policy: &Policy) -> impl PartialEq + std::fmt::Debug + use<> {
    let partitions: Vec<_> = policy.partitions().cloned().collect();
    (
        [1, 2].map(|guid| policy.keys_for(&host(guid))),
        partitions,
        policy.groups().to_vec(),
    )
}

#[test]
fn an_odd_partition_means_what_it_does_to_opensm() {
    for line in include_str!("../files/odd-partitions.txt").lines() {
        let (odd, plain) = line.split_once('|').unwrap();
        let taken = warned(load("qos TRUE", odd, "").unwrap(), odd);
        let plain = load("qos TRUE", plain, "").unwrap();
        assert_eq!(
            (meaning(&taken), findings(&plain)),
            (meaning(&plain), vec![]),
            "{odd}"
        );
    }
}

#[test]
fn none_and_shortened_flags_are_opensms_own_forms() {
    let policy = load("", "a=1, ip, def=f, m=5 : NONE, 0x1;\nb=2 : ;", "").unwrap();
    let plain = load("", "a=1, ipoib, mtu=5 : 0x1=full; b=2 : NONE;", "").unwrap();
    assert_eq!(
        (meaning(&policy), findings(&policy)),
        (meaning(&plain), vec![])
    );
}

#[test]
fn a_guid_without_0x_is_never_read_as_another_number() {
    for guid in [
        "0002010300001234",
        "0002c90300001234",
        "2481070300123456",
        "2c90300001234",
        "0002:c903:0000:1234",
        "017",
    ] {
        assert_refused(load("", &format!("a=1 : {guid}=full;"), ""), 1, "has no 0x");
        let policy = format!(
            "qos-ulps\nany, target-port-guid {} : 1\nend-qos-ulps",
            guid.replace(':', "")
        );
        assert_refused(load("qos TRUE", "", &policy), 2, "has no 0x");
    }
    let decimal = load("", "a=1 : 4660=full;", "").unwrap();
    assert_eq!(
        decimal.keys_for(&host(0x1234)),
        [PKey(0x7FFF), PKey(0x8001)]
    );
}

#[test]
fn a_qos_list_runs_on_after_a_comma_and_the_first_of_a_name_holds() {
    let policy = |guids: &str, more: &str| {
        let text = format!(
            "port-groups\nport-group\nuse: one,\nname: a\nport-guid: {guids}\nend-port-group\nend-port-groups\n\
             qos-levels\nqos-level\nname: DEFAULT\nsl: 1\nend-qos-level\n{more}end-qos-levels"
        );
        load("qos TRUE", "", &text).unwrap()
    };
    assert_eq!(
        policy("0x1,\n  0x2,\n 0x5-0x7", ""),
        policy("0x1, 0x2, 0x5-0x7", "")
    );
    let twice = policy("0x1", "qos-level\nname: DEFAULT\nsl: 2\nend-qos-level\n");
    assert!(findings(&twice)[0].contains("that block holds"));
}
