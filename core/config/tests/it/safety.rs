//! The absence of a policy is not a policy.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use rsm_config::{Config, Flags, Key, Policy};
use rsm_wire::{Guid, PKey};
use tempfile::TempDir;

use crate::options::flags;
use crate::{findings, host};

const TENANT: &str = "red=0x10 : 0x1=full;\n";
const OPEN: &str = "Default=0x7fff, ipoib : ALL=full;\n";
const QOS: &str = "qos-ulps\ndefault : 3\nend-qos-ulps\n";

/// A host's /etc.
struct Etc(TempDir);

impl Etc {
    fn with(files: &[(&str, &str)]) -> Self {
        let etc = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| etc.write(name, text));
        etc
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `ETC` in a text stands for the folder.
    fn filled(&self, text: &str) -> String {
        text.replace("ETC", self.0.path().to_str().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), self.filled(text)).unwrap();
    }

    fn flags(&self, line: &str) -> Flags {
        let mut flags = flags(&self.filled(line));
        (flags.ignore_system_files, flags.etc) = (false, Some(self.0.path().into()));
        flags
    }

    fn start(&self) -> Policy {
        self.flags("").load().unwrap()
    }

    fn reload(&self, running: &Policy) -> Result<Policy, String> {
        self.flags("")
            .reload(running)
            .map_err(|error| error.to_string())
    }
}

#[test]
fn a_file_that_goes_or_is_emptied_is_refused_at_a_reload() {
    let options = "m_key 0x77\nqos TRUE\nroot_guid_file ETC/roots\nlfts_file ETC/lfts\n";
    let files = [
        ("opensm/opensm.conf", options),
        ("opensm/partitions.conf", TENANT),
        ("opensm/qos-policy.conf", QOS),
        ("roots", "0x10\n"),
        ("lfts", "tables\n"),
    ];
    let causes = [
        "`m_key 0`",
        "partitions are gone",
        "QoS policy is gone",
        "GUIDs are gone",
        "tables are gone",
    ];
    for ((name, whole), cause) in files.into_iter().zip(causes) {
        let etc = Etc::with(&files);
        let running = etc.start();
        for left in [Some(""), Some("\n# all that is left\n"), None] {
            match left {
                Some(text) => etc.write(name, text),
                None => fs::remove_file(etc.path(name)).unwrap(),
            }
            let refusal = etc.reload(&running).unwrap_err();
            assert!(refusal.contains(cause), "{name}: {refusal}");
        }
        etc.write(name, whole);
        assert_eq!(etc.reload(&running), Ok(running));
    }
}

#[test]
fn to_give_up_a_protection_takes_a_line_that_says_so() {
    for (with, without, drops) in [
        ("m_key 0x77", "m_key (null)", "m_key 0"),
        ("sm_key 0x77", "sm_key", "sm_key 1"),
        ("sa_key 0x77", "# sa_key 0x77", "sa_key 1"),
        (
            "m_key 0x77\nm_key_protection_level 2",
            "m_key 0x77",
            "m_key 0",
        ),
        (
            "allowed_sm_guids 0x1",
            "allowed_sm_guids",
            "allowed_sm_guids (null)",
        ),
        ("qos TRUE", "", "qos FALSE"),
        (
            "partition_config_file ETC/tenants",
            "",
            "partition_config_file ETC/opensm/partitions.conf",
        ),
        (
            "qos TRUE\nqos_policy_file ETC/levels",
            "qos TRUE",
            "qos FALSE",
        ),
    ] {
        let etc = Etc::with(&[
            ("opensm/opensm.conf", with),
            ("opensm/partitions.conf", OPEN),
            ("opensm/qos-policy.conf", QOS),
            ("tenants", TENANT),
            ("levels", QOS),
        ]);
        let running = etc.start();
        etc.write("opensm/opensm.conf", without);
        let refusal = etc.reload(&running).unwrap_err();
        assert!(
            refusal.contains("though no line sets it") && !refusal.contains("0x77"),
            "{refusal}"
        );
        etc.write("opensm/opensm.conf", drops);
        etc.reload(&running).unwrap();
    }
}

#[test]
fn tenants_go_only_by_a_whole_file_that_says_so() {
    let etc = Etc::with(&[
        ("opensm/partitions.conf", TENANT),
        ("rdma/partitions.conf", OPEN),
    ]);
    let running = etc.start();
    fs::remove_file(etc.path("opensm/partitions.conf")).unwrap();
    assert!(
        etc.reload(&running)
            .unwrap_err()
            .contains("partition_config_file would change")
    );
    etc.write("opensm/partitions.conf", "red=0x10, defmember=full : ALL");
    assert!(etc.reload(&running).unwrap_err().contains("stops inside"));
    etc.reload(&etc.start()).unwrap();
    etc.write("opensm/partitions.conf", OPEN);
    assert_eq!(
        etc.reload(&running).unwrap().keys_for(&host(1)),
        [PKey::DEFAULT]
    );
}

#[test]
fn a_chosen_key_stays_with_its_tenant_at_a_reload() {
    let etc = Etc::with(&[("opensm/partitions.conf", "a : 0x1; b : 0x2;")]);
    let running = etc.start();
    etc.write("opensm/partitions.conf", "c : 0x3; b : 0x2;");
    let next = etc.reload(&running).unwrap();
    let named: Vec<_> = next
        .named_ports()
        .map(|(guid, partition)| (guid, partition.key))
        .collect();
    assert_eq!(named, [(Guid(2), PKey(2)), (Guid(3), PKey(3))]);
}

#[test]
fn red_hats_folder_is_read_and_a_second_copy_is_named() {
    let etc = Etc::with(&[
        (
            "rdma/opensm.conf",
            "m_key 0x77\nqos TRUE\npartition_config_file (null)",
        ),
        ("rdma/partitions.conf", TENANT),
        ("rdma/qos-policy.conf", QOS),
    ]);
    let policy = etc.start();
    assert_eq!(
        (policy.config.m_key, findings(&policy)),
        (Some(Key::new(0x77)), vec![])
    );
    assert!(policy.states_partitions() && policy.has_qos_policy());

    etc.write("opensm/partitions.conf", OPEN);
    let both = etc.start();
    assert_eq!(both.keys_for(&host(1)), policy.keys_for(&host(1)));
    let said = "ETC/rdma/partitions.conf: this file is read, and ETC/opensm/partitions.conf is not";
    assert!(findings(&both)[0].starts_with(&etc.filled(said)));

    etc.write("opensm/opensm.conf", "lmc 1");
    let both = etc.start();
    assert_eq!((both.config.lmc, both.findings.len()), (1, 2));
}

#[test]
fn only_a_builds_default_partitions_may_be_absent() {
    let starts = |options: &str, flags: &str| {
        let etc = Etc::with(&[("opensm/opensm.conf", options)]);
        let policy = etc.flags(flags).load();
        policy.is_ok_and(|policy| !policy.states_partitions() && policy.findings.is_empty())
    };
    assert!(starts("", ""));
    assert!(starts(
        "partition_config_file ETC/rdma/partitions.conf\nqos_policy_file ETC/rdma/qos-policy.conf",
        ""
    ));
    assert!(starts(
        "partition_config_file ETC/usr/local/etc/opensm/partitions.conf",
        ""
    ));
    assert!(starts(
        "partition_config_file ETC/own/partitions.conf\nqos_policy_file ETC/own/qos-policy.conf\nqos FALSE",
        ""
    ));
    assert!(!starts("partition_config_file ETC/opensm/tenants.conf", ""));
    assert!(!starts(
        "partition_config_file ETC/opnesm/partitions.conf",
        ""
    ));
    assert!(!starts("", "-P ETC/opensm/partitions.conf"));

    for name in ["opensm/partitions.conf", "opensm/opensm.conf"] {
        let etc = Etc::with(&[("opensm/other", "")]);
        symlink("/nonexistent/share", etc.path(name)).unwrap();
        assert!(etc.flags("").load().is_err(), "{name}");
    }
    let emptied = Etc::with(&[("opensm/partitions.conf", "")]).start();
    assert!(findings(&emptied)[0].contains("no partition is defined"));
}

#[test]
fn a_written_file_with_a_key_is_for_its_owner_whatever_it_was() {
    for (options, mode) in [
        ("sm_key 0x77", 0o600),
        ("m_key 0x77", 0o600),
        ("cc_key 0x77", 0o600),
        ("lmc 1", 0o664),
    ] {
        let etc = Etc::with(&[("old", "old")]);
        fs::set_permissions(etc.path("old"), Permissions::from_mode(0o664)).unwrap();
        symlink("old", etc.path("link")).unwrap();
        let reader = fs::File::open(etc.path("old")).unwrap();
        Config::parse(options)
            .unwrap()
            .write(&etc.path("link"))
            .unwrap();
        let written = fs::symlink_metadata(etc.path("old")).unwrap();
        assert_eq!(written.permissions().mode() & 0o777, mode, "{options}");
        assert!(written.len() > 1000 && etc.path("link").is_symlink());
        assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    }
}

#[test]
fn a_written_file_keeps_the_options_that_rsm_lacks() {
    let text = Config::parse("scatter_ports 8\nport_shifting FALSE\nnewer_option a b")
        .unwrap()
        .to_text();
    assert!(
        text.ends_with("\nnewer_option a b\nscatter_ports 8\n"),
        "{text}"
    );
}
