//! Gives meaning to the blocks of qos-policy.conf.

use std::collections::HashMap;

use rsm_wire::NodeType;

use super::rules::{PortGroup, QosLevel, QosPolicy, Ranges, Rule};
use super::sections::{self, Block, Field, Sections};
use crate::finding::Report;
use crate::partitions::{Partitions, PortClass};
use crate::text::{self, Parsed, quoted};

/// Every path query is tried against the rules in turn.
const MOST_RULES: usize = 10_000;

/// The index of each block by its name. Letter case matters only where it tells two apart.
#[derive(Default)]
struct Names {
    exact: HashMap<String, usize>,
    folded: HashMap<String, usize>,
}

impl Names {
    fn define(&mut self, block: &Block<'_>, index: usize, report: &mut Report<'_>) -> String {
        let Some(field) = block.fields.iter().find(|field| field.name == "name") else {
            report.error(block.line, "this block has no name; add `name: NAME`");
            return String::new();
        };
        let name = text::unquoted(field.value);
        self.folded.entry(name.to_lowercase()).or_insert(index);
        if *self.exact.entry(name.to_owned()).or_insert(index) != index {
            report.warn(
                field.line,
                format!(
                    "the name {} is taken above, and that block holds",
                    quoted(name)
                ),
            );
        }
        name.to_owned()
    }

    fn find(&self, name: &str, kind: &str) -> Parsed<usize> {
        let name = text::unquoted(name);
        let found = self
            .exact
            .get(name)
            .or_else(|| self.folded.get(&name.to_lowercase()));
        found.copied().ok_or_else(|| {
            format!(
                "no {kind} is named {}; define it, or mend the name",
                quoted(name)
            )
        })
    }

    fn find_groups(&self, names: &str) -> Parsed<Vec<usize>> {
        match text::items(names).next() {
            None => Err("give the name of a port-group".to_owned()),
            Some(_) => text::items(names)
                .map(|name| self.find(name, "port-group"))
                .collect(),
        }
    }
}

fn each_field(
    block: &Block<'_>,
    report: &mut Report<'_>,
    mut read: impl FnMut(&Field<'_>) -> Parsed<()>,
) {
    for field in block.fields.iter().filter(|field| field.name != "use") {
        if let Err(why) = read(field) {
            report.error(field.line, format!("{}: {why}", quoted(&field.name)));
        }
    }
}

fn port_class(word: &str) -> Parsed<PortClass> {
    match word.to_ascii_uppercase().as_str() {
        "ALL" => Ok(PortClass::All),
        "CA" => Ok(PortClass::Of(NodeType::ADAPTER)),
        "SWITCH" => Ok(PortClass::Of(NodeType::SWITCH)),
        "ROUTER" => Ok(PortClass::Of(NodeType::ROUTER)),
        "SELF" => Ok(PortClass::Manager),
        _ => Err(format!(
            "{} is none of CA, SWITCH, ROUTER, SELF and ALL",
            quoted(word)
        )),
    }
}

fn port_name(text: &str) -> Parsed<String> {
    let name = text::unquoted(text)
        .rsplit_once('/')
        .and_then(|(node, port)| {
            let port: u8 = port.strip_prefix(['P', 'p'])?.parse().ok()?;
            Some(format!("{node}/P{port}"))
        });
    name.ok_or_else(|| {
        format!(
            "{} is not a node's description and a port, such as `host HCA-1/P1`",
            quoted(text)
        )
    })
}

/// The keys of the partitions that have each name.
type KeysByName = HashMap<String, Vec<(u64, u64)>>;

fn port_group(block: &Block<'_>, partitions: &KeysByName, report: &mut Report<'_>) -> PortGroup {
    let mut group = PortGroup::default();
    let (mut guids, mut pkeys) = (Vec::new(), Vec::new());
    let mut unknown = Vec::new();
    each_field(block, report, |field| {
        let items = text::items(field.value);
        match field.name.as_str() {
            "name" => {}
            "port-guid" => guids.extend(Ranges::parse(field.value, u64::MAX)?),
            "pkey" => pkeys.extend(Ranges::parse(field.value, 0xFFFF)?),
            "port-name" => group
                .names
                .extend(items.map(port_name).collect::<Parsed<Vec<_>>>()?),
            "node-type" => group
                .classes
                .extend(items.map(port_class).collect::<Parsed<Vec<_>>>()?),
            "partition" => {
                for name in items.map(text::unquoted) {
                    match partitions.get(&name.to_lowercase()) {
                        Some(keys) => pkeys.extend(keys),
                        None => unknown.push((field.line, quoted(name))),
                    }
                }
            }
            _ => return Err(
                "a port-group takes name, use, port-guid, port-name, partition, pkey and node-type"
                    .to_owned(),
            ),
        }
        Ok(())
    });
    for (line, name) in unknown {
        report.warn(
            line,
            format!("no partition is named {name}, so it adds no port to the group"),
        );
    }
    PortGroup {
        guids: Ranges::new(guids),
        pkeys: Ranges::new(pkeys),
        ..group
    }
}

fn level(block: &Block<'_>, name: String, report: &mut Report<'_>) -> QosLevel {
    let mut level = QosLevel {
        name,
        ..QosLevel::default()
    };
    let mut pkeys = Vec::new();
    each_field(block, report, |field| {
        match field.name.as_str() {
            "name" | "path-bits" => {}
            "sl" => level.sl = Some(text::number_in(field.value, 0..=15)?),
            "mtu-limit" => level.mtu_limit = Some(text::mtu(field.value)?),
            "rate-limit" => level.rate_limit = Some(text::rate(field.value)?),
            "packet-life" => level.packet_life = Some(text::number_in(field.value, 0..=63)?),
            "pkey" => pkeys.extend(Ranges::parse(field.value, 0xFFFF)?),
            _ => {
                return Err(
                    "a qos-level takes name, use, sl, mtu-limit, rate-limit, pkey and packet-life"
                        .to_owned(),
                );
            }
        }
        Ok(())
    });
    for field in block
        .fields
        .iter()
        .filter(|field| field.name == "path-bits")
    {
        report.warn(field.line, "rsm lacks path-bits, so it has no effect");
    }
    QosLevel {
        pkeys: Ranges::new(pkeys),
        ..level
    }
}

fn rule(block: &Block<'_>, groups: &Names, levels: &Names, report: &mut Report<'_>) -> Rule {
    let mut rule = Rule::default();
    let (mut pkeys, mut service_ids, mut qos_classes) = (Vec::new(), Vec::new(), Vec::new());
    each_field(block, report, |field| {
        match field.name.as_str() {
            "source" => rule.sources.extend(groups.find_groups(field.value)?),
            "destination" => rule.destinations.extend(groups.find_groups(field.value)?),
            "pkey" => pkeys.extend(Ranges::parse(field.value, 0xFFFF)?),
            "service-id" => service_ids.extend(Ranges::parse(field.value, u64::MAX)?),
            "qos-class" => qos_classes.extend(Ranges::parse(field.value, 0xFFF)?),
            "qos-level-name" => rule.level = levels.find(field.value, "qos-level")?,
            _ => {
                return Err("a qos-match-rule takes use, source, destination, pkey, service-id, qos-class and qos-level-name".to_owned());
            }
        }
        Ok(())
    });
    if !block
        .fields
        .iter()
        .any(|field| field.name == "qos-level-name")
    {
        report.error(
            block.line,
            "this rule names no level; add `qos-level-name: NAME`",
        );
    }
    Rule {
        pkeys: Ranges::new(pkeys),
        service_ids: Ranges::new(service_ids),
        qos_classes: Ranges::new(qos_classes),
        ..rule
    }
}

impl QosPolicy {
    /// The result is of no use if `report` got an error.
    pub(crate) fn parse(text: &str, partitions: &Partitions, report: &mut Report<'_>) -> Self {
        let mut policy = Self::default();
        let lines = sections::joined(text);
        let sections = match Sections::parse(&lines, report) {
            Ok(sections) => sections,
            Err((line, message)) => {
                report.error(line, message);
                return policy;
            }
        };
        if sections.rules.len() + sections.ulps.len() > MOST_RULES {
            report.error(
                None,
                format!(
                    "there are more than {MOST_RULES} rules; merge them with ranges and port groups"
                ),
            );
            return policy;
        }
        let mut keys = KeysByName::new();
        for partition in partitions.by_key.values() {
            let key = partition.key.0.into();
            keys.entry(partition.name.to_lowercase())
                .or_default()
                .push((key, key));
        }

        let (mut groups, mut levels) = (Names::default(), Names::default());
        for (index, block) in sections.groups.iter().enumerate() {
            groups.define(block, index, report);
            policy.groups.push(port_group(block, &keys, report));
        }
        for (index, block) in sections.levels.iter().enumerate() {
            let name = levels.define(block, index, report);
            policy.levels.push(level(block, name, report));
        }
        policy.default_level = levels.find("DEFAULT", "qos-level").ok();
        policy.rules = sections
            .rules
            .iter()
            .map(|block| rule(block, &groups, &levels, report))
            .collect();
        for field in &sections.ulps {
            if field.name == "default" && policy.default_level.is_some() {
                report.warn(
                    field.line,
                    "there is a default level already, and that one holds",
                );
            }
            if let Err(message) = policy.add_ulp(field) {
                report.error(field.line, message);
            }
        }
        if policy.default_level.is_none() && !policy.is_empty() {
            report.warn(None, "there is no default level, so a path that matches no rule keeps its partition's SL; OpenSM ignores such a policy whole, so add one");
        }
        policy
    }
}
