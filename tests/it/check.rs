//! `rsm check`, and rsm's reading of OpenSM's files beside OpenSM's own.

use std::fs;
use std::process::Command;

use rsm_config::{Config, Policy, PortFacts, Stored, Texts};
use rsm_tests::{Lab, Run, checkout, rsm};
use rsm_wire::{Guid, Lid, NodeType};

#[test]
fn faults_of_all_files_are_named_by_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("o.conf"),
        "port_shifting TRUE\nlmc 9\nmax_wire_smps 4\n",
    )
    .unwrap();
    fs::write(folder.path().join("p.conf"), "\nblue=0x11 : 0xZZ;\n").unwrap();
    let check = || {
        let mut command = rsm();
        command
            .current_dir(&folder)
            .args(["check", "-F", "o.conf", "-P", "p.conf"]);
        command
    };
    let said = check().fails_with(1);
    for start in [
        "o.conf:1: warning: ",
        "o.conf:2: error: lmc",
        "o.conf:3: advice: ",
        "p.conf:2: error: `0xZZ`",
    ] {
        assert!(
            said.lines().any(|line| line.starts_with(start)),
            "{start} is not in:\n{said}"
        );
    }
    let report: serde_json::Value =
        serde_json::from_str(&check().arg("--json").run().expect(1).stdout).unwrap();
    assert_eq!(
        (&report["passed"], &report["findings"][0]["line"]),
        (&false.into(), &2.into())
    );
}

#[test]
fn an_engine_that_cannot_work_is_a_warning() {
    let check = |engines| rsm().args(["check", "--strict", "-R", engines]).run();
    for (engines, cause) in [
        ("updn,ftre", "no such engine"),
        ("ar_updn", "no adaptive routing"),
        ("file", "needs lfts_file"),
    ] {
        let said = check(engines).expect(1).stderr;
        assert!(said.contains(cause), "{said}");
    }
    check("updn,dfsssp,no_fallback").expect(0);
}

#[test]
fn good_files_pass_with_what_they_mean_and_no_key() {
    let check = |more: &[&str]| {
        let mut command = rsm();
        command.current_dir(checkout().join("core/config/tests/files"));
        command.args([
            "check",
            "-F",
            "opensm.conf",
            "-P",
            "partitions.conf",
            "-Y",
            "qos-policy.conf",
        ]);
        command.args(more).run()
    };
    let said = check(&["--strict"]).expect(0).stdout;
    for part in [
        "lmc 2",
        "m_key (hidden)",
        "0x0011 blue",
        "ff12:401b:ffff::16: MTU 4096, 40 Gb/s",
        "14 rules",
    ] {
        assert!(said.contains(part), "{part} is not in:\n{said}");
    }
    assert!(!check(&["--json"]).expect(0).stdout.contains("deadbeef"));
    check(&["--port-shifting"]).expect(0);
    check(&["--port-shifting", "--strict"]).expect(1);
    check(&["-p", "16"]).expect(2);
}

#[test]
#[ignore = "needs opensm"]
fn each_manager_reads_the_options_that_the_other_writes() {
    let folder = tempfile::tempdir().unwrap();
    let through_opensm = |config: &Config| {
        config.write(&folder.path().join("ours")).unwrap();
        Command::new("opensm")
            .args(["-F", "ours", "-c", "theirs"])
            .current_dir(&folder)
            .succeeds();
        Config::parse(&fs::read_to_string(folder.path().join("theirs")).unwrap()).unwrap()
    };
    let example =
        fs::read_to_string(checkout().join("core/config/tests/files/opensm.conf")).unwrap();
    for ours in [Config::default(), Config::parse(&example).unwrap()] {
        let theirs = through_opensm(&ours);
        // Every name is known, and every option that rsm lacks is at its default.
        assert!(
            theirs
                .findings
                .iter()
                .all(|found| found.severity == rsm_config::Severity::Advice),
            "{:?}",
            theirs.findings
        );
        // OpenSM fills in only what rsm leaves unset.
        let expected = Config {
            max_wire_smps: ours.max_wire_smps.or(Some(4)),
            m_key: ours.m_key.or(Some(rsm_config::Key::NONE)),
            max_op_vls: Some(5),
            sminfo_polling_timeout: Some(10_000),
            polling_retry_number: Some(4),
            log_file: Some("/var/log/opensm.log".into()),
            dump_files_dir: Some("/var/log/".into()),
            findings: theirs.findings.clone(),
            ..ours
        };
        assert_eq!(theirs, expected);
    }
}

#[test]
#[ignore = "needs opensm"]
fn odd_options_mean_what_opensm_makes_of_them() {
    let folder = tempfile::tempdir().unwrap();
    let through_opensm = |line: &str| {
        fs::write(folder.path().join("ours"), format!("qos TRUE\n{line}\n")).unwrap();
        Command::new("opensm")
            .args(["-F", "ours", "-c", "theirs"])
            .current_dir(&folder)
            .succeeds();
        Config::parse(&fs::read_to_string(folder.path().join("theirs")).unwrap())
            .unwrap()
            .to_text()
    };
    let odd =
        fs::read_to_string(checkout().join("core/config/tests/files/odd-options.txt")).unwrap();
    for (line, _) in odd.lines().filter_map(|line| line.split_once('|')) {
        let ours = Config::parse(&format!("qos TRUE\n{line}"))
            .unwrap()
            .to_text();
        // Where rsm's default is not OpenSM's.
        let own_defaults = [
            "use_optimized_slvl TRUE",
            "perfmgr TRUE",
            "perfmgr_sweep_time_s 30",
        ];
        let ours = own_defaults
            .iter()
            .fold(ours, |text, line| text.replace(line, ""));
        assert!(through_opensm(line) == through_opensm(&ours), "{line}");
    }
}

#[test]
#[ignore = "needs opensm"]
fn every_flag_in_opensms_help_is_taken() {
    let help = Command::new("opensm").arg("--help").run().stdout;
    let command = <rsm_config::Flags as clap::Args>::augment_args(clap::Command::new("rsm"));
    let flags = help
        .lines()
        .filter(|line| line.starts_with("--") && !line.starts_with("---"));
    let flags = flags.flat_map(|line| {
        line.split([' ', ','])
            .take(3)
            .filter(|word| word.starts_with('-'))
    });
    let flags: Vec<_> = flags
        .filter(|flag| !["--help", "-h"].contains(flag))
        .collect();
    assert!(flags.len() > 100, "{flags:?}");
    for flag in flags {
        let is_it = |arg: &clap::Arg| match flag.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg.get_short() == flag.chars().nth(1),
        };
        assert!(command.get_arguments().any(is_it), "{flag}");
    }
}

#[test]
#[ignore = "needs ibsim"]
fn opensm_obeys_our_guid2lid_and_we_read_the_one_it_leaves() {
    let lab = Lab::new("ft2:4");
    let guids: Vec<_> = lab.host_lids().into_iter().map(|(guid, _)| guid).collect();
    let wanted: Vec<_> = guids[1..]
        .iter()
        .copied()
        .zip((0x100..).step_by(7))
        .collect();
    let ours = Stored {
        lids: wanted
            .iter()
            .map(|&(guid, lid)| (Guid(guid), (Lid(lid), Lid(lid))))
            .collect(),
        m_keys: wanted
            .iter()
            .map(|&(guid, _)| (Guid(guid), rsm_config::Key::NONE))
            .collect(),
    };
    ours.save(&lab.cache_dir("h0")).unwrap();
    lab.opensm("h0", "", &["-o"]).process.wait().expect(0);

    let held = lab.host_lids();
    assert_eq!(held[1..], wanted);
    let (theirs, warnings) = Stored::load(&lab.cache_dir("h0"));
    assert_eq!(warnings, []);
    assert_eq!(theirs.lids.len(), 8 + 6);
    for (guid, lid) in held {
        assert_eq!(theirs.lids[&Guid(guid)], (Lid(lid), Lid(lid)));
    }
}

#[test]
#[ignore = "needs ibsim"]
fn partitions_give_the_tables_and_groups_that_opensm_makes() {
    let lab = Lab::new("ft2:4");
    let guid = |host: &str| lab.run(host, "ibstat -p").trim().parse::<Guid>().unwrap();
    let hosts = ["h0", "h1", "h2", "h3"].map(|host| (host, guid(host)));
    let mut text =
        fs::read_to_string(checkout().join("core/config/tests/files/partitions.conf")).unwrap();
    for (written, (_, guid)) in ["0x101", "0x103", "0x105", "0x107"].into_iter().zip(hosts) {
        text = text.replace(written, &guid.to_string());
    }
    text.push_str("wide=0x300 : ALL=both;\n");
    // Each odd line that gives a key gets one of its own.
    let odd =
        fs::read_to_string(checkout().join("core/config/tests/files/odd-partitions.txt")).unwrap();
    let odd = odd.lines().filter_map(|line| line.split('|').next());
    for (key, line) in
        (0x400..).zip(odd.filter(|line| line.starts_with("a=1") && line.ends_with(';')))
    {
        text += &format!("{}\n", line.replace("a=1", &format!("p{key}={key}")));
    }
    let file = lab.folder().join("partitions.conf");
    fs::write(&file, &text).unwrap();
    let mut opensm = lab.opensm("h0", "qos TRUE", &["-P", file.to_str().unwrap()]);
    opensm.wait_up();

    let texts = Texts {
        partitions: &text,
        ..Texts::default()
    };
    let policy = Policy::from_texts(Config::parse("qos TRUE").unwrap(), &texts).unwrap();
    for (host, port_guid) in hosts {
        let table = lab.run(host, "smpquery -D pkeys 0");
        let theirs: Vec<_> = table
            .split_whitespace()
            .filter(|word| word.starts_with("0x") && *word != "0x0000")
            .collect();
        let ours = policy.keys_for(&PortFacts {
            port_guid,
            node_type: NodeType::ADAPTER,
            is_self: host == "h0",
        });
        assert_eq!(
            ours.iter().map(ToString::to_string).collect::<Vec<_>>(),
            theirs,
            "{host}"
        );
    }

    let records = lab.run("h0", "saquery MCMR");
    let records: Vec<_> = records.split("dump:").skip(1).collect();
    assert_eq!(records.len(), policy.groups().len());
    for group in policy.groups() {
        let record = records
            .iter()
            .find(|record| record.contains(&format!(".{}\n", group.mgid)))
            .unwrap();
        let field = |name: &str| {
            let line = record
                .lines()
                .find(|line| line.trim().starts_with(name))
                .unwrap();
            u32::from_str_radix(line.split_once("0x").unwrap().1, 16).unwrap()
        };
        let exactly = |code: u8| 0x80 | u32::from(code);
        assert_eq!(
            [
                "qkey",
                "pkey",
                "mtu",
                "rate",
                "SL",
                "TClass",
                "FlowLabel",
                "HopLimit"
            ]
            .map(field),
            [
                group.qkey,
                group.pkey.0.into(),
                exactly(group.mtu.0),
                exactly(group.rate.0),
                group.sl.into(),
                group.traffic_class.into(),
                group.flow_label,
                group.hop_limit().into(),
            ],
            "{}",
            group.mgid
        );
    }
}
