//! The whole configuration, loaded and valid.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsm_wire::{Guid, PKey};

use crate::finding::{Error, Finding, Report, Severity};
use crate::partitions::{Group, Partition, Partitions, PortFacts, Roll, Tenants};
use crate::qos::{PathQuery, PortKind, QosLevel, QosPolicy, QosTables};
use crate::text::{self, FILE_LIMIT_MIB};
use crate::{Config, Key, Lfts, Texts, digest, node_lists, places, reload};

/// A dump of tables has a line for every switch and LID.
const TABLES_LIMIT_MIB: u64 = 4096;

/// What is kept of how the files were written. It makes no two policies differ.
#[derive(Clone, Debug)]
struct Written {
    /// The partitions and the QoS policy, if a partition's key was chosen.
    keyless_texts: Option<Arc<[String; 2]>>,
    digests: BTreeMap<String, u64>,
}

impl PartialEq for Written {
    fn eq(&self, _: &Self) -> bool {
        true
    }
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
    /// The GUIDs in cn_guid_file.
    pub compute_nodes: Vec<Guid>,
    /// The GUIDs in io_guid_file.
    pub io_nodes: Vec<Guid>,
    /// The GUIDs in guid_routing_order_file.
    pub routing_order: Vec<Guid>,
    /// The tables in lfts_file.
    pub lfts: Option<Arc<Lfts>>,
    /// Warnings and advice, for the log.
    pub findings: Vec<Finding>,
    /// The options that a reload found changed, and that keep their old values until a restart.
    pub awaiting_restart: Vec<&'static str>,
    /// The file's, with the tenants.
    pub(crate) partitions: Arc<Partitions>,
    filed: Arc<Partitions>,
    tenants: Tenants,
    qos_policy: QosPolicy,
    qos_tables: [QosTables; 4],
    written: Written,
}

impl Default for Policy {
    /// The default options, and no files.
    fn default() -> Self {
        Self::build(Config::default(), &Texts::default(), &Partitions::default())
    }
}

/// Reads a file that an option names. Its absence has the severity `if_absent`, if any.
fn read<T>(
    path: Option<&Path>,
    what: &str,
    parse: impl FnOnce(&Path) -> std::io::Result<T>,
    if_absent: Option<Severity>,
    findings: &mut Vec<Finding>,
) -> Option<T> {
    let path = path?;
    let error = match parse(path) {
        Ok(text) => return Some(text),
        Err(error) => error,
    };
    let severity = match error.kind() {
        ErrorKind::NotFound if !places::is_there(path) => if_absent?,
        // A broken link shows that a file was meant to be there.
        ErrorKind::NotFound => if_absent.unwrap_or(Severity::Error),
        _ => Severity::Error,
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

/// Whether nobody chose `path`. A generated options file names both of its build's files, in one
/// folder.
fn is_a_builds_default(config: &Config, path: &Path, name: &str) -> bool {
    let is_beside = |file: &Option<PathBuf>, name| *file == Some(path.with_file_name(name));
    places::is_a_default(path, name)
        || (is_beside(&config.partition_config_file, places::PARTITIONS)
            && is_beside(&config.qos_policy_file, places::QOS_POLICY))
}

/// Without its partitions every port would be a full member, so a file that was chosen must exist.
fn may_lack_partitions(config: &Config) -> bool {
    !config.sources.is_a_flag("partition_config_file")
        && (config.partition_config_file.as_deref())
            .is_none_or(|path| is_a_builds_default(config, path, places::PARTITIONS))
}

impl Policy {
    /// Reads the files that `config` names.
    pub fn load(config: Config) -> Result<Self, Error> {
        Self::load_files(config, &Partitions::default()).checked()
    }

    /// As [`Self::load`], with the files' contents given.
    pub fn from_texts(config: Config, texts: &Texts<'_>) -> Result<Self, Error> {
        Self::build(config, texts, &Partitions::default()).checked()
    }

    fn checked(mut self) -> Result<Self, Error> {
        self.findings = Error::check(self.findings)?;
        Ok(self)
    }

    /// The policy that is to follow this one; see [`crate::Flags::reload`].
    pub fn reload(&self, mut config: Config) -> Result<Self, Error> {
        let fixed = config.keep_fixed_options(&self.config);
        if !fixed.is_empty() {
            let message = format!("a restart is needed to change {}", fixed.join(", "));
            Report::general(&mut config.findings).warn(None, message);
        }
        let mut next = Self::load_files(config, &self.partitions).checked()?;
        next.findings.extend(reload::losses(self, &next));
        next.awaiting_restart = fixed;
        next.checked()
    }

    fn load_files(mut config: Config, earlier: &Partitions) -> Self {
        let mut findings = std::mem::take(&mut config.findings);
        let warning = Some(Severity::Warning);
        let tables = |path: &Path| text::stream(path, TABLES_LIMIT_MIB, |text| Lfts::read(text));
        let lfts = read(
            config.lfts_file.as_deref(),
            "the forwarding tables",
            tables,
            warning,
            &mut findings,
        );
        let mut read = |path: &Option<PathBuf>, what, if_absent| {
            let text = |path: &Path| text::read_written(path, FILE_LIMIT_MIB);
            read(path.as_deref(), what, text, if_absent, &mut findings)
        };
        let partitions = read(
            &config.partition_config_file,
            "the partitions",
            (!may_lack_partitions(&config)).then_some(Severity::Error),
        );
        let is_usual = (config.qos_policy_file.as_deref())
            .is_some_and(|path| is_a_builds_default(&config, path, places::QOS_POLICY))
            && !config.sources.is_a_flag("qos_policy_file");
        let qos_file = config.qos_policy_file.clone().filter(|_| config.qos);
        let qos_policy = read(&qos_file, "the QoS policy", warning.filter(|_| !is_usual));
        let node_names = read(&config.node_name_map_name, "the node names", warning);
        let root_guids = read(&config.root_guid_file, "the root GUIDs", warning);
        let compute_nodes = read(&config.cn_guid_file, "the compute nodes", warning);
        let io_nodes = read(&config.io_guid_file, "the I/O nodes", warning);
        let routing_order = read(
            &config.guid_routing_order_file,
            "the routing order",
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

        if let Some((path, text)) = config
            .partition_config_file
            .as_ref()
            .zip(partitions.as_ref())
            && text::lines(text).next().is_none()
            && !earlier.are_stated
        {
            Report::on(path, &mut findings).warn(
                None,
                "no partition is defined, so new ports become full members of the default one; to say so, \
                 write `Default=0x7fff, ipoib : ALL=full;`",
            );
        }

        let texts = Texts {
            partitions: partitions.as_deref().unwrap_or_default(),
            qos_policy: qos_policy.as_deref().unwrap_or_default(),
            node_names: node_names.as_deref().unwrap_or_default(),
            root_guids: root_guids.as_deref().unwrap_or_default(),
            compute_nodes: compute_nodes.as_deref().unwrap_or_default(),
            io_nodes: io_nodes.as_deref().unwrap_or_default(),
            routing_order: routing_order.as_deref().unwrap_or_default(),
        };
        config.findings = findings;
        Self {
            lfts: lfts.flatten().map(Arc::new),
            ..Self::build(config, &texts, earlier)
        }
    }

    /// `earlier` is the policy in force, whose partitions keep the keys that were chosen for them.
    fn build(mut config: Config, texts: &Texts<'_>, earlier: &Partitions) -> Self {
        fn on<'a>(path: &Option<PathBuf>, or: &str, findings: &'a mut Vec<Finding>) -> Report<'a> {
            Report::on(path.as_deref().unwrap_or(Path::new(or)), findings)
        }
        let mut findings = std::mem::take(&mut config.findings);
        config.settle(&mut Report::general(&mut findings));
        let partitions = Partitions::parse(
            texts.partitions,
            config.qos,
            earlier,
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
        let mut guids =
            |text, path, name| node_lists::guids(text, &mut on(path, name, &mut findings));
        let root_guids = guids(texts.root_guids, &config.root_guid_file, "root_guid_file");
        let compute_nodes = guids(texts.compute_nodes, &config.cn_guid_file, "cn_guid_file");
        let io_nodes = guids(texts.io_nodes, &config.io_guid_file, "io_guid_file");
        let routing_order = guids(
            texts.routing_order,
            &config.guid_routing_order_file,
            "guid_routing_order_file",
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
        let used = partitions.by_key.values().map(|partition| partition.sl);
        let used = used.chain(partitions.groups.iter().map(|group| group.sl));
        let used = used
            .chain(qos_policy.service_levels())
            .chain([config.sm_sl])
            .collect();
        QosTables::warn_of_drops(&config, &used, &mut Report::general(&mut findings));
        let keyless_texts = (!partitions.chosen.is_empty())
            .then(|| Arc::new([texts.partitions, qos_text].map(str::to_owned)));
        let partitions = Arc::new(partitions);
        Self {
            written: Written {
                keyless_texts,
                digests: texts.digests(config.qos),
            },
            config,
            awaiting_restart: Vec::new(),
            node_names,
            root_guids,
            compute_nodes,
            io_nodes,
            routing_order,
            lfts: None,
            findings,
            filed: Arc::clone(&partitions),
            partitions,
            tenants: Tenants::new(),
            qos_policy,
            qos_tables,
        }
    }

    /// The keys for an end port's table, in the order for an empty one. The first belongs at index 0:
    /// it is that of a partition marked `indx0`, or else the default partition's.
    pub fn keys_for(&self, port: &PortFacts) -> Vec<PKey> {
        self.partitions.keys_for(port, self.config.allow_both_pkeys)
    }

    /// The same files, with these tenants in place of any others.
    pub fn with_tenants(&self, tenants: &Tenants) -> Self {
        let (mut policy, qos) = (self.clone(), self.config.qos);
        if let Some((texts, earlier)) =
            (self.written.keyless_texts.as_deref()).zip(self.filed.making_way_for(tenants))
        {
            // What there is to say of these texts has been said.
            let mut findings = Vec::new();
            let report = &mut Report::general(&mut findings);
            policy.filed = Arc::new(Partitions::parse(&texts[0], qos, &earlier, report));
            policy.qos_policy = QosPolicy::parse(&texts[1], &policy.filed, report);
        }
        policy.partitions = Arc::new(policy.filed.with_tenants(tenants, qos));
        policy.tenants.clone_from(tenants);
        policy
    }

    /// Those of `tenants` whose keys the file gives to other partitions, each with the cause and the
    /// cure. Such a tenant is not in force, or its members would meet the file's.
    pub fn clashes<'a>(
        &'a self,
        tenants: &'a Tenants,
    ) -> impl Iterator<Item = (PKey, String)> + 'a {
        let filed = self.filed.by_key.keys();
        filed.filter_map(|&key| Some((key, self.filed.clash_with(key, tenants.get(&key)?)?)))
    }

    /// What was ordered at run time.
    pub fn tenants(&self) -> &Tenants {
        &self.tenants
    }

    /// The partition of that key, as the file alone has it.
    pub fn filed_partition(&self, key: PKey) -> Option<&Partition> {
        self.filed.by_key.get(&key.base())
    }

    /// Whether the file alone makes the port a member.
    pub fn file_admits(&self, port: &PortFacts, key: PKey) -> bool {
        self.filed.of(port).any(|given| given == key.base())
    }

    /// The members of some partitions, by key. One that has none is left out.
    pub fn rolls(
        &self,
        is_wanted: impl Fn(PKey) -> bool,
        facts_of: impl Fn(Guid) -> PortFacts,
    ) -> BTreeMap<PKey, Roll> {
        self.partitions.rolls(is_wanted, facts_of)
    }

    /// A digest of each file and option that every manager of a subnet should have alike, by name.
    /// Comments and spacing count for nothing, and defaults are left out.
    /// Keys count only if they would be sent under a private `sm_key`.
    pub fn digests(&self, sm_key: Key) -> BTreeMap<String, u64> {
        let options = self.config.shared_options(!sm_key.is_public());
        let options =
            options.map(|(name, value)| (format!("the option {name}"), digest::of(&value)));
        options.chain(self.written.digests.clone()).collect()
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

    /// Each GUID that the file names, once for each partition that names it, by GUID and key.
    pub fn named_ports(&self) -> impl Iterator<Item = (Guid, &Partition)> {
        let named = self.filed.named_ports().into_iter();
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
