use std::path::Path;
use std::{env, fs};

use clap::Parser;
use rsm_config::{
    Config, Enforcement, Flags, Key, LaneWeight, PortKind, Severity, with_double_dashes,
};
use rsm_wire::Guid;

use crate::{OPTIONS, assert_refused, findings, load};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    flags: Flags,
}

fn try_flags(line: &str) -> Result<Flags, clap::Error> {
    let words = std::iter::once("rsm").chain(line.split_whitespace());
    let mut flags = Command::try_parse_from(with_double_dashes(words.map(Into::into)))?.flags;
    flags.ignore_system_files = true;
    Ok(flags)
}

pub(crate) fn flags(line: &str) -> Flags {
    try_flags(line).unwrap()
}

#[test]
fn a_file_sets_typed_options() {
    let config = Config::parse(OPTIONS).unwrap();
    assert_eq!(config.guid, Some(Guid(0x0002_C903_0000_1235)));
    assert_eq!(
        (config.lmc, config.sm_priority, config.m_key),
        (2, 13, Some(Key::new(0xDEAD_BEEF)))
    );
    assert_eq!(config.routing_engine, ["ftree", "updn"]);
    assert_eq!(config.part_enforce, Enforcement::In);
    assert_eq!(config.log_prefix.as_deref(), Some("rack 7"));
    assert_eq!(
        (config.max_wire_smps, config.polling_retry_number),
        (Some(16), None)
    );
    assert_eq!(config.findings, []);
}

#[test]
fn a_kind_of_port_falls_back_on_the_general_qos_options_and_then_on_the_defaults() {
    let policy = load(OPTIONS, "", "").unwrap();
    let entry = |lane, weight| LaneWeight { lane, weight };
    let adapter = policy.qos_tables(PortKind::Adapter);
    let switch = policy.qos_tables(PortKind::SwitchExternal);
    assert_eq!(adapter.vlarb_low, [entry(2, 32)]);
    assert_eq!(switch.vlarb_low, [entry(0, 64), entry(1, 128)]);
    assert_eq!(switch.vlarb_high[..2], [entry(0, 4), entry(1, 0)]);
    assert_eq!(switch.sl2vl[..6], [0, 1, 2, 3, 1, 0]);
    assert_eq!(adapter.sl2vl[13..], [13, 14, 7]);
    assert_eq!(adapter.high_limit, 6);
}

#[test]
fn a_bad_value_is_an_error_at_its_line() {
    for (line, cause) in [
        ("lmc 8", "from 0 to 7"),
        ("sm_priority high", "`high`"),
        ("sm_priority 16", "from 0 to 15"),
        ("transaction_timeout 0", "from 1"),
        ("sweep_interval 30 seconds", "`30 seconds`"),
        ("head_of_queue_lifetime 32", "from 0 to 31"),
        ("qos_vlarb_low high", "LANE:WEIGHT"),
        ("qos_sl2vl 0,one", "`one`"),
    ] {
        assert_refused(load(&format!("# first\n{line}\n"), "", ""), 2, cause);
    }
}

#[test]
fn options_that_we_lack_are_named_in_one_warning_unless_at_their_defaults() {
    let text = "port_shifting FALSE\nconsole_port 0x2710\nar_sl_mask 0xffff\nforce_log_flush TRUE\n\
                cc_ca_cong_setting_ccti_min 3 0\nscatter_ports 8\nar_mode 1\nport_shifting TRUE\n\
                port_shifting FALSE\nqos_max_vls 15\nqos_ca_max_vls 4\n";
    assert_eq!(
        findings(&load(text, "", "").unwrap()),
        [
            "opensm.conf:6: rsm lacks these options, so they have no effect: scatter_ports (line 6), ar_mode (line 7), qos_ca_max_vls (line 11)"
        ]
    );
    let given = flags("-z --console local --port-shifting -A")
        .load()
        .unwrap();
    assert_eq!(
        findings(&given),
        [
            "rsm lacks these options, so they have no effect: connect_roots (command line), \
          console (command line), port_shifting (command line)"
        ]
    );
}

#[test]
fn an_unknown_name_gets_a_warning_and_a_suggestion() {
    let said = findings(&load("sweep_intervl 5\npriority 3\nx\n", "", "").unwrap());
    assert!(
        said[0].ends_with("did you mean sweep_interval?"),
        "{said:?}"
    );
    assert!(said[1].ends_with("did you mean sm_priority?"), "{said:?}");
    assert!(said[2].ends_with("so it has no effect"), "{said:?}");
}

#[test]
fn a_slow_default_is_obeyed_with_advice() {
    let config =
        Config::parse("max_wire_smps 4\nsminfo_polling_timeout 10000\npolling_retry_number 9")
            .unwrap();
    assert_eq!(
        (config.max_wire_smps, config.sminfo_polling_timeout),
        (Some(4), Some(10_000))
    );
    let places: Vec<_> = config
        .findings
        .iter()
        .map(|found| (found.severity, found.line))
        .collect();
    assert_eq!(
        places,
        [(Severity::Advice, Some(1)), (Severity::Advice, Some(2))]
    );
}

#[test]
fn no_message_shows_a_key() {
    let config = Config::parse(
        "m_key 0x5ec2e7\nsm_key 0x5ec2e7\nsa_key 0x5ec2e7\ncc_key 0x5ec2e7\n0x5ec2e7",
    )
    .unwrap();
    let error = Config::parse("m_key 0x5ec2e7z").unwrap_err();
    let usage = try_flags("--smkey 5ec2e7z").err().unwrap();
    let shown = format!("{config:?} {:?} {error} {usage}", config.findings);
    assert!(
        shown.contains("cc_key") && !shown.contains("5ec2e7"),
        "{shown}"
    );
}

#[test]
fn flags_are_spelt_in_all_of_opensms_ways() {
    let short = flags(
        "-g 2c90300001235 -p13 -l 2 -R ftree,updn -n 8 -s0 -t 50 -k 1f -eBQ -Z off -o -J pid",
    );
    let long = flags(
        "--guid=0x2c90300001235 --prio 1 --priority 13 --lmc 2 --routing_engine ftree,updn -maxsmps 8 \
         --sweep 0 --timeout 50 -smkey 0x1F --erase_log_file -daemon --qos --part_enforce off --once --pidfile pid",
    );
    let config = short.config().unwrap();
    assert_eq!(config, long.config().unwrap());
    assert_eq!(config.guid, Some(Guid(0x0002_C903_0000_1235)));
    assert_eq!(
        (config.sm_priority, config.sm_key, config.max_wire_smps),
        (13, Key::new(0x1F), Some(8))
    );
    assert!(
        config.once && config.daemon && config.qos && !config.accum_log_file && !config.port_menu
    );

    let config = |line| flags(line).config().unwrap();
    assert!(config("-g 0").port_menu);
    assert_eq!(
        ["-v", "-vv", "-V", "-D 0x1"].map(|line| config(line).log_flags),
        [7, 15, 255, 1]
    );
    assert!(config("-d0 -d 3").ignore_other_sm && config("-d0 -d 3").disable_multicast);
    assert_eq!(
        flags("-N").load().unwrap().config.part_enforce,
        Enforcement::Off
    );
    assert_eq!(try_flags("-p 16").err().unwrap().exit_code(), 2);
}

#[test]
fn a_written_file_gives_the_same_options() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("written.conf");
    for config in [
        Config::default(),
        Config::parse(OPTIONS).unwrap(),
        flags("").config().unwrap(),
    ] {
        config.write(&path).unwrap();
        assert_eq!(
            Config::parse(&fs::read_to_string(&path).unwrap()).unwrap(),
            config
        );
    }
    let unwritable = flags("--log_prefix rack#7").config().unwrap().write(&path);
    assert!(unwritable.unwrap_err().to_string().contains("log_prefix"));
}

#[test]
fn sweeps_come_often_enough_to_renew_the_m_key_lease() {
    let settled = |text| {
        let config = load(text, "", "").unwrap().config;
        (config.sweep_interval, config.m_key_lease_period)
    };
    assert_eq!(
        settled("m_key 1\nm_key_lease_period 60\nsweep_interval 0"),
        (59, 60)
    );
    assert_eq!(settled("m_key 1\nm_key_lease_period 5"), (10, 11));
    assert_eq!(
        settled("m_key 1\nm_key_lease_period 5\nsweep_interval 100000"),
        (4, 5)
    );
    assert_eq!(settled("m_key_lease_period 60\nsweep_interval 0"), (0, 60));
}

#[test]
fn the_manual_holds_the_current_tables() {
    const START: &str =
        "<!-- Generated from here on: RSM_REGENERATE=1 cargo test -p rsm-config -->\n\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/options.md");
    let page = fs::read_to_string(&path).unwrap();
    let fresh = [
        page.split_once(START).unwrap().0,
        START,
        &rsm_config::reference_tables(),
    ]
    .concat();
    match env::var_os("RSM_REGENERATE") {
        Some(_) => fs::write(path, fresh).unwrap(),
        None => assert!(
            page == fresh,
            "docs/options.md is stale; run this test with RSM_REGENERATE=1"
        ),
    }
}

#[test]
fn lines_for_plugins_survive_writing_and_their_values_are_never_shown() {
    let config =
        Config::parse("plugin /a b.so\r\nplugin /a b.so\nmail.password\ts3cret\n").unwrap();
    assert_eq!(config.plugins, [std::path::Path::new("/a b.so")]);
    assert_eq!(config.plugin_options["mail.password"], "s3cret");
    assert!(config.findings.is_empty() && !format!("{config:?}").contains("s3cret"));
    assert_eq!(Config::parse(&config.to_text()).unwrap(), config);
}
