//! Reading partitions.conf: `NAME=KEY, FLAG, ... : MEMBER, ... ;`.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use rsm_wire::{Gid, Guid, NodeType, PKey};

use super::groups::{self, Group, GroupFlags};
use super::{Grant, Membership, Partition, Partitions, PortClass};
use crate::finding::Report;
use crate::text::{self, Parsed, quoted};

/// What holds where no file defines a partition.
const OPEN: &str = "Default=0x7fff, ipoib : ALL=full;";
/// What holds before a file's first line.
const CLOSED: &str = "Default=0x7fff : ALL=limited, SELF=full;";
/// As many as there are multicast LIDs.
const MOST_GROUPS: usize = 0x3FFF;

/// The text of one definition.
struct Definition<'a> {
    line: usize,
    head: &'a str,
    body: Vec<(usize, &'a str)>,
}

/// Divides the file at its colons and semicolons.
fn definitions<'a>(text: &'a str, report: &mut Report<'_>) -> Vec<Definition<'a>> {
    let mut all = Vec::new();
    let mut open: Option<Definition<'a>> = None;
    for (line, content) in text::lines(text) {
        for (index, piece) in content.split(';').map(str::trim).enumerate() {
            if index > 0 {
                all.extend(open.take());
            }
            match (&mut open, piece.split_once(':')) {
                _ if piece.is_empty() => {}
                (Some(definition), _) => definition.body.push((line, piece)),
                (None, Some((head, body))) => open = Some(Definition { line, head, body: vec![(line, body)] }),
                (None, None) => report.error(
                    line,
                    format!("{} starts no partition; write `NAME=KEY, FLAGS : MEMBERS;` with the `:` on its first line", quoted(piece)),
                ),
            }
        }
    }
    if let Some(definition) = open {
        // OpenSM forgives the last semicolon, but a file that stops in mid-line may have been cut.
        match text.ends_with(['\n', '\r']) {
            true => report.warn(
                definition.line,
                "this partition has no `;` at its end; add one",
            ),
            false => report.error(
                definition.line,
                "the file stops inside this partition; if it is whole, end it with `;`",
            ),
        }
        all.push(definition);
    }
    all
}

/// Divides `NAME` or `NAME = VALUE`.
fn setting(item: &str) -> Parsed<(&str, Option<&str>)> {
    match item.split_once('=') {
        None => Ok((item.trim(), None)),
        Some((_, value)) if value.contains('=') => Err(format!(
            "{} holds two settings; put a comma between them",
            quoted(item)
        )),
        Some((name, value)) => Ok((name.trim(), Some(value.trim()))),
    }
}

/// Any start of a word will do, as in OpenSM's own example `limi`.
fn membership(text: &str) -> Option<Membership> {
    let typed = text.to_ascii_lowercase();
    let words = [
        ("limited", Membership::Limited),
        ("full", Membership::Full),
        ("both", Membership::Both),
    ];
    words
        .into_iter()
        .find(|(word, _)| word.starts_with(&typed))
        .map(|(_, membership)| membership)
}

/// What stands before the colon.
struct Head<'a> {
    name: &'a str,
    key: Option<PKey>,
    ipoib: bool,
    at_index_0: bool,
    membership: Membership,
    flags: GroupFlags,
}

impl<'a> Head<'a> {
    fn parse(text: &'a str) -> Parsed<Self> {
        let (first, flags) = text.split_once(',').unwrap_or((text, ""));
        let (name, key) = match setting(first)? {
            (key, None) if key.starts_with(|c: char| c.is_ascii_digit()) => ("", Some(key)),
            named => named,
        };
        let key = key.map(|text| {
            let key = text::number_in(text, 0..=0xFFFF)
                .map(PKey)
                .ok()
                .filter(|key| key.is_valid());
            key.map(PKey::base).ok_or_else(|| {
                format!(
                    "{} is not a P_Key; give one from 0x0001 to 0x7fff",
                    quoted(text)
                )
            })
        });
        let mut head = Self {
            name,
            key: key.transpose()?,
            ipoib: false,
            at_index_0: false,
            membership: Membership::Limited,
            flags: GroupFlags::default(),
        };
        for item in text::items(flags) {
            let (name, value) = setting(item)?;
            match (name.to_ascii_lowercase().as_str(), value) {
                ("ipoib", None) => head.ipoib = true,
                ("indx0", None) => head.at_index_0 = true,
                ("ipoib" | "indx0", Some(_)) => return Err(format!("{name} takes no value")),
                ("defmember", value) => {
                    head.membership = value
                        .and_then(membership)
                        .ok_or("defmember must be full, limited or both")?;
                }
                (_, value) => head.flags.set(name, value.unwrap_or_default())?,
            }
        }
        Ok(head)
    }
}

struct Builder<'a, 'r, 'f> {
    built: Partitions,
    report: &'r mut Report<'f>,
    by_name: HashMap<&'a str, PKey>,
    groups: HashMap<Gid, Group>,
    grants: u32,
    /// The keys that no definition names, so that a key which rsm chooses joins no two tenants.
    free_keys: std::vec::IntoIter<PKey>,
}

impl<'a> Builder<'a, '_, '_> {
    fn define(&mut self, definition: &Definition<'a>, head: &Head<'a>) -> Parsed<()> {
        let known = head.key.or_else(|| self.by_name.get(head.name).copied());
        let key = known
            .or_else(|| self.free_keys.next())
            .ok_or("there is no P_Key left for this partition")?;
        if !head.name.is_empty() {
            self.by_name.entry(head.name).or_insert(key);
        }
        let partition = self.built.by_key.entry(key).or_insert(Partition {
            name: String::new(),
            key,
            sl: 0,
        });
        if partition.name.is_empty() {
            head.name.clone_into(&mut partition.name);
        }
        if head.flags.sl != 0 {
            partition.sl = head.flags.sl;
        }
        if head.ipoib {
            self.add_groups(definition.line, head.flags.broadcast_groups(key)?)?;
        }
        for &(line, text) in &definition.body {
            if let Err(message) = self.read_members(line, text, key, head) {
                self.report.error(line, message);
            }
        }
        Ok(())
    }

    /// Reads one line's ports. A group takes the rest of its line.
    fn read_members(&mut self, line: usize, text: &str, key: PKey, head: &Head<'_>) -> Parsed<()> {
        let mut items = text::items(text);
        while let Some(item) = items.next() {
            let is_group = item
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case("mgid"));
            if item.contains(':') && !is_group {
                return Err(format!(
                    "{} is no member; if a new partition starts here, end the one above with `;`",
                    quoted(item)
                ));
            }
            let (name, value) = setting(item)?;
            if !is_group {
                self.add_member(line, name, value, key, head)?;
                continue;
            }
            let mgid = groups::mgid(value.unwrap_or_default())?;
            let mut flags = head.flags;
            for item in items.by_ref() {
                let (name, value) = setting(item)?;
                flags
                    .set(name, value.unwrap_or_default())
                    .map_err(|why| format!("{why} (an mgid takes the rest of its line)"))?;
            }
            self.add_groups(line, flags.groups(mgid, key, &head.flags)?)?;
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        line: usize,
        name: &str,
        value: Option<&str>,
        key: PKey,
        head: &Head<'_>,
    ) -> Parsed<()> {
        let membership = match value.map(|value| (value, membership(value))) {
            None => head.membership,
            Some((_, Some(membership))) => membership,
            Some((value, None)) if value.contains(char::is_whitespace) => {
                return Err(format!(
                    "{} is not a membership; put a comma between members",
                    quoted(value)
                ));
            }
            Some((value, None)) => {
                self.report.warn(
                    line,
                    format!(
                        "{} is none of full, limited and both, so it is taken as limited",
                        quoted(value)
                    ),
                );
                Membership::Limited
            }
        };
        self.grants += 1;
        let grant = Grant {
            key,
            order: self.grants,
            membership,
            at_index_0: head.at_index_0,
        };
        let class = match name.to_ascii_uppercase().as_str() {
            "ALL" => PortClass::All,
            "ALL_CAS" => PortClass::Of(NodeType::ADAPTER),
            "ALL_SWITCHES" => PortClass::Of(NodeType::SWITCH),
            "ALL_ROUTERS" => PortClass::Of(NodeType::ROUTER),
            "SELF" => PortClass::Manager,
            "ALL_VCAS" => {
                self.report
                    .warn(line, "rsm manages no virtual ports, so ALL_VCAS names none");
                return Ok(());
            }
            _ => {
                let guid = text::number(name).filter(|&guid| guid != 0).ok_or_else(|| {
                    format!(
                        "{} is no member; give a port GUID such as 0x0002c90300001234, or ALL, ALL_CAS, \
                         ALL_SWITCHES, ALL_ROUTERS or SELF, with commas between",
                        quoted(name)
                    )
                })?;
                self.built
                    .to_ports
                    .entry(Guid(guid))
                    .or_default()
                    .push(grant);
                return Ok(());
            }
        };
        self.built.to_classes.push((class, grant));
        Ok(())
    }

    fn add_groups(&mut self, line: usize, groups: Vec<Group>) -> Parsed<()> {
        for group in groups {
            match self.groups.entry(group.mgid) {
                Entry::Occupied(first) if *first.get() == group => {}
                Entry::Occupied(_) => {
                    let message = format!(
                        "the group {} is defined above with other settings, and those hold",
                        group.mgid
                    );
                    self.report.warn(line, message);
                }
                Entry::Vacant(_) if self.built.groups.len() == MOST_GROUPS => {
                    return Err(format!(
                        "a subnet holds at most {MOST_GROUPS} multicast groups"
                    ));
                }
                Entry::Vacant(place) => self.built.groups.push(*place.insert(group)),
            }
        }
        Ok(())
    }
}

impl Partitions {
    /// The result is of no use if `report` got an error.
    pub(crate) fn parse(text: &str, qos: bool, report: &mut Report<'_>) -> Self {
        let written = definitions(text, report);
        let are_stated = !written.is_empty();
        let mut all = definitions(if are_stated { CLOSED } else { OPEN }, report);
        all.extend(written);

        let heads: Vec<_> = all
            .iter()
            .map(|definition| Head::parse(definition.head))
            .collect();
        let named: HashSet<_> = heads.iter().flatten().filter_map(|head| head.key).collect();
        let free_keys: Vec<_> = (1..0x7FFF)
            .map(PKey)
            .filter(|key| !named.contains(key))
            .take(heads.len())
            .collect();
        let mut builder = Builder {
            built: Self {
                are_stated,
                ..Self::default()
            },
            report,
            by_name: HashMap::new(),
            groups: HashMap::new(),
            grants: 0,
            free_keys: free_keys.into_iter(),
        };
        for (definition, head) in all.iter().zip(heads) {
            let defined = head.and_then(|mut head| {
                if !qos && head.flags.sl != 0 {
                    builder.report.warn(
                        definition.line,
                        "a partition's sl needs QoS, so 0 is used; add -Q or `qos TRUE`",
                    );
                    head.flags.sl = 0;
                }
                builder.define(definition, &head)
            });
            if let Err(message) = defined {
                builder.report.error(definition.line, message);
            }
        }
        builder.built
    }
}
