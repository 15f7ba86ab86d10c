//! The whole configuration, loaded and valid.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsm_wire::{Guid, PKey};

use crate::finding::{Error, Finding, Report, Severity};
use crate::options::{DEFAULT_PARTITIONS, DEFAULT_QOS_POLICY};
use crate::partitions::{Group, Partition, Partitions, PortFacts};
use crate::qos::{PathQuery, PortKind, QosLevel, QosPolicy, QosTables};
use crate::text::{self, FILE_LIMIT_MIB};
use crate::{Config, node_lists};

/// A dump of tables has a line for every switch and LID.
const TABLES_LIMIT_MIB: u64 = 4096;

/// The contents of the files that options name. Empty text is the same as no file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Texts<'a> {
    /// partitions.conf.
    pub partitions: &'a str,
    /// qos-policy.conf, which counts only if `qos` is on.
    pub qos_policy: &'a str,
    /// The node-name-map.
    pub node_names: &'a str,
    /// root_guid_file.
    pub root_guids: &'a str,
    /// lfts_file.
    pub lfts: &'a str,
}

/// The options, and all that their files hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The options.
    pub config: Config,
    /// The names to show for nodes, by node GUID.
    pub node_names: HashMap<Guid, String>,
    /// The GUIDs in root_guid_file.
    pub root_guids: Vec<Guid>,
    /// The text of lfts_file, for the routing engine to read.
    pub lfts: Option<Arc<str>>,
    /// Warnings and advice, for the log.
    pub findings: Vec<Finding>,
    partitions: Partitions,
    has_partition_file: bool,
    qos_policy: QosPolicy,
    qos_tables: [QosTables; 4],
}

impl Default for Policy {
    /// The default options, and no files.
    fn default() -> Self {
        Self::build(Config::default(), &Texts::default())
    }
}

/// Reads a file that an option names. Its absence has the severity `if_absent`, if any.
fn read(
    path: Option<&Path>,
    what: &str,
    limit_mib: u64,
    if_absent: Option<Severity>,
    findings: &mut Vec<Finding>,
) -> Option<String> {
    let path = path?;
    let error = match text::read_written(path, limit_mib) {
        Ok(text) => return Some(text),
        Err(error) => error,
    };
    let severity = if error.kind() == ErrorKind::NotFound {
        if_absent?
    } else {
        Severity::Error
    };
    let outcome = if severity == Severity::Error {
        ""
    } else {
        "; going on without it"
    };
    Report::on(path, findings).add(
        severity,
        None,
        format!("cannot read {what}: {error}{outcome}"),
    );
    None
}

impl Policy {
    /// Reads the files that `config` names.
    pub fn load(config: Config) -> Result<Self, Error> {
        Self::load_files(config, false)
    }

    /// As [`Self::load`], with the files' contents given.
    pub fn from_texts(config: Config, texts: &Texts<'_>) -> Result<Self, Error> {
        let mut policy = Self::build(config, texts);
        policy.findings = Error::check(policy.findings)?;
        Ok(policy)
    }

    /// The policy that is to follow this one; see [`crate::Flags::reload`].
    pub fn reload(&self, mut config: Config) -> Result<Self, Error> {
        let fixed = config.keep_fixed_options(&self.config);
        if !fixed.is_empty() {
            let message = format!("a restart is needed to change {}", fixed.join(", "));
            Report::general(&mut config.findings).warn(None, message);
        }
        Self::load_files(config, self.has_partition_file)
    }

    fn load_files(mut config: Config, had_partition_file: bool) -> Result<Self, Error> {
        let mut findings = std::mem::take(&mut config.findings);
        let mut read = |path: &Option<PathBuf>, what, limit, if_absent| {
            read(path.as_deref(), what, limit, if_absent, &mut findings)
        };
        let is =
            |path: &Option<PathBuf>, default: &str| path.as_deref() == Some(Path::new(default));
        let warning = Some(Severity::Warning);

        // Without its partitions every port would be a full member, so a file that goes is an error.
        let needed = had_partition_file || !is(&config.partition_config_file, DEFAULT_PARTITIONS);
        let partitions = read(
            &config.partition_config_file,
            "the partitions",
            FILE_LIMIT_MIB,
            needed.then_some(Severity::Error),
        );
        let is_usual = is(&config.qos_policy_file, DEFAULT_QOS_POLICY);
        let qos_file = config.qos_policy_file.clone().filter(|_| config.qos);
        let qos_policy = read(
            &qos_file,
            "the QoS policy",
            FILE_LIMIT_MIB,
            warning.filter(|_| !is_usual),
        );
        let node_names = read(
            &config.node_name_map_name,
            "the node names",
            FILE_LIMIT_MIB,
            warning,
        );
        let root_guids = read(
            &config.root_guid_file,
            "the root GUIDs",
            FILE_LIMIT_MIB,
            warning,
        );
        let lfts = read(
            &config.lfts_file,
            "the forwarding tables",
            TABLES_LIMIT_MIB,
            warning,
        );
        if let Some(path) = config
            .qos_policy_file
            .as_deref()
            .filter(|_| !config.qos && !is_usual)
        {
            Report::on(path, &mut findings).warn(
                None,
                "QoS is off, so this policy is not read; add -Q or `qos TRUE`",
            );
        }

        let texts = Texts {
            partitions: partitions.as_deref().unwrap_or_default(),
            qos_policy: qos_policy.as_deref().unwrap_or_default(),
            node_names: node_names.as_deref().unwrap_or_default(),
            root_guids: root_guids.as_deref().unwrap_or_default(),
            lfts: lfts.as_deref().unwrap_or_default(),
        };
        config.findings = findings;
        Self::from_texts(config, &texts)
    }

    fn build(mut config: Config, texts: &Texts<'_>) -> Self {
        fn on<'a>(path: &Option<PathBuf>, or: &str, findings: &'a mut Vec<Finding>) -> Report<'a> {
            Report::on(path.as_deref().unwrap_or(Path::new(or)), findings)
        }
        let mut findings = std::mem::take(&mut config.findings);
        config.settle(&mut Report::general(&mut findings));
        let partitions = Partitions::parse(
            texts.partitions,
            config.qos,
            &mut on(
                &config.partition_config_file,
                "partitions.conf",
                &mut findings,
            ),
        );
        let qos_text = if config.qos { texts.qos_policy } else { "" };
        let qos_policy = QosPolicy::parse(
            qos_text,
            &partitions,
            &mut on(&config.qos_policy_file, "qos-policy.conf", &mut findings),
        );
        let node_names = node_lists::names(
            texts.node_names,
            &mut on(&config.node_name_map_name, "node-name-map", &mut findings),
        );
        let root_guids = node_lists::guids(
            texts.root_guids,
            &mut on(&config.root_guid_file, "root_guid_file", &mut findings),
        );

        let kinds = [
            PortKind::Adapter,
            PortKind::SwitchPort0,
            PortKind::SwitchExternal,
            PortKind::Router,
        ];
        let qos_tables = kinds.map(|kind| QosTables::new(&config, kind));
        if !config.qos && qos_tables != kinds.map(|kind| QosTables::new(&Config::default(), kind)) {
            Report::general(&mut findings).warn(
                None,
                "QoS is off, so the qos_* options have no effect; add -Q or `qos TRUE`",
            );
        }
        Self {
            config,
            node_names,
            root_guids,
            lfts: (!texts.lfts.is_empty()).then(|| texts.lfts.into()),
            findings,
            partitions,
            has_partition_file: !texts.partitions.is_empty(),
            qos_policy,
            qos_tables,
        }
    }

    /// The keys for an end port's table, in the order for an empty one. The first belongs at index 0:
    /// it is that of a partition marked `indx0`, or else the default partition's.
    pub fn keys_for(&self, port: &PortFacts) -> Vec<PKey> {
        self.partitions.keys_for(port, self.config.allow_both_pkeys)
    }

    /// Every partition, by key.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = &Partition> {
        self.partitions.by_key.values()
    }

    /// Whether a file defines any partition. If none does, [`Self::keys_for`] makes every port a full
    /// member of the default partition, which is no reason to take other keys from a port.
    pub fn states_partitions(&self) -> bool {
        self.partitions.are_stated
    }

    /// Each GUID that the partitions name, once for each partition that names it, by GUID and key.
    pub fn named_ports(&self) -> impl Iterator<Item = (Guid, &Partition)> {
        let named = self.partitions.named_ports().into_iter();
        named.filter_map(|(guid, key)| Some((guid, self.partition(key)?)))
    }

    /// The partition that `key` belongs to.
    pub fn partition(&self, key: PKey) -> Option<&Partition> {
        self.partitions.by_key.get(&key.base())
    }

    /// The multicast groups to make in advance, in the file's order, each MGID once.
    pub fn groups(&self) -> &[Group] {
        &self.partitions.groups
    }

    /// The tables for a kind of port, to be written if `qos` is on.
    pub fn qos_tables(&self, kind: PortKind) -> &QosTables {
        &self.qos_tables[kind as usize]
    }

    /// Whether [`Self::qos_level`] can give a level at all.
    pub fn has_qos_policy(&self) -> bool {
        !self.qos_policy.is_empty()
    }

    /// How many rules the QoS policy has.
    pub fn qos_rule_count(&self) -> usize {
        self.qos_policy.rule_count()
    }

    /// The level of the first rule that matches, or else the default level, if there is one.
    pub fn qos_level(&self, query: &PathQuery<'_>) -> Option<&QosLevel> {
        self.qos_policy.level(query, &self.partitions)
    }
}
