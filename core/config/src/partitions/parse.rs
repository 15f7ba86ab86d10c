//! Reading partitions.conf: `NAME=KEY, FLAG, ... : MEMBER, ... ;`.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use rsm_wire::{Gid, NodeType, PKey};

use super::groups::{self, Group};
use super::head::{Head, group_flags};
use super::words::{completed, membership, setting};
use super::{Grant, Membership, Partition, Partitions, PortClass};
use crate::finding::Report;
use crate::text::{self, Parsed, quoted};

/// What holds where no file defines a partition.
const OPEN: &str = "Default=0x7fff, ipoib : ALL=full;";
/// What holds before a file's first line.
const CLOSED: &str = "Default=0x7fff : ALL=limited, SELF=full;";
/// In the order in which OpenSM tries a shortened name. The last is NVIDIA's.
const MEMBERS: [&str; 7] = [
    "NONE",
    "ALL",
    "ALL_CAS",
    "ALL_SWITCHES",
    "ALL_ROUTERS",
    "SELF",
    "ALL_VCAS",
];
/// As many as there are multicast LIDs.
const MOST_GROUPS: usize = 0x3FFF;

/// The text of one definition.
struct Definition<'a> {
    line: usize,
    head: &'a str,
    body: Vec<(usize, &'a str)>,
}

/// Divides the file at its colons and semicolons, and says whether it may have been cut.
fn definitions<'a>(text: &'a str, report: &mut Report<'_>) -> (Vec<Definition<'a>>, bool) {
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
    // OpenSM forgives the last semicolon.
    let may_be_cut = open.is_some() && !text.ends_with(['\n', '\r']);
    if let Some(definition) = open {
        report.warn(
            definition.line,
            "this partition has no `;` at its end; if the file is whole, add one",
        );
        all.push(definition);
    }
    (all, may_be_cut)
}

struct Builder<'a> {
    built: Partitions,
    /// The warnings of the line in hand.
    warnings: Vec<String>,
    by_name: HashMap<&'a str, PKey>,
    /// The keys that the policy in force has, by name, unless the file gives them to others.
    earlier: HashMap<&'a str, PKey>,
    groups: HashMap<Gid, Group>,
    grants: u32,
    /// The keys that no definition names, so that a key which rsm chooses joins no two tenants.
    free_keys: std::vec::IntoIter<PKey>,
    /// The lowest key that is not yet defined, which is the one that OpenSM would choose.
    lowest_undefined: PKey,
}

impl<'a> Builder<'a> {
    fn key_for(&mut self, head: &Head<'a>) -> Parsed<PKey> {
        let named = || {
            self.by_name
                .get(head.name)
                .or(self.earlier.get(head.name))
                .copied()
        };
        if let Some(key) = head.key.or_else(named) {
            return Ok(key);
        }
        let key = self
            .free_keys
            .next()
            .ok_or("there is no P_Key left for this partition")?;
        while self.built.by_key.contains_key(&self.lowest_undefined) {
            self.lowest_undefined.0 += 1;
        }
        if key != self.lowest_undefined {
            self.warnings.push(format!(
                "this partition gets {key}, since {}, which OpenSM would choose, is another's; give it a key",
                self.lowest_undefined
            ));
        }
        Ok(key)
    }

    fn define(&mut self, head: &mut Head<'a>, qos: bool) -> Parsed<PKey> {
        self.warnings.append(&mut head.warnings);
        if !qos && head.flags.sl != 0 {
            self.warnings
                .push("a partition's sl needs QoS, so 0 is used; add -Q or `qos TRUE`".to_owned());
            head.flags.sl = 0;
        }
        let key = self.key_for(head)?;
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
        let (above, sl) = (
            std::mem::replace(&mut partition.sl, head.flags.sl),
            head.flags.sl,
        );
        if above != 0 && above != sl {
            self.warnings.push(format!(
                "the last definition gives a partition's paths their SL, as in OpenSM, so it is {sl} and not {above}"
            ));
        }
        if head.ipoib {
            self.add_groups(head.flags.broadcast_groups(key)?)?;
        }
        Ok(key)
    }

    /// Reads one line's ports. A group takes the rest of its line.
    fn read_members(&mut self, text: &str, key: PKey, head: &Head<'_>) -> Parsed<()> {
        let mut items = text::items(text);
        while let Some(item) = items.next() {
            let (name, value) = setting(item);
            if name.eq_ignore_ascii_case("mgid") {
                let flags = group_flags(head.flags.inherited(), items, &mut self.warnings)?;
                let mgid = groups::mgid(value.unwrap_or_default());
                match mgid.and_then(|mgid| flags.groups(mgid, key, &head.flags)) {
                    Ok(groups) => self.add_groups(groups)?,
                    Err(why) => self
                        .warnings
                        .push(format!("no group is made, as in OpenSM: {why}")),
                }
                break;
            }
            text::require_0x(name)?;
            if item.contains(':') {
                return Err(format!(
                    "{} is no member; if a new partition starts here, end the one above with `;`",
                    quoted(item)
                ));
            }
            self.add_member(name, value, key, head)?;
        }
        Ok(())
    }

    fn membership(&mut self, value: &str) -> Parsed<Membership> {
        if value.contains(|c: char| c.is_whitespace() || c == '=') {
            return Err(format!(
                "{} is not a membership; put a comma between members",
                quoted(value)
            ));
        }
        Ok(membership(value, &mut self.warnings)?.unwrap_or_else(|| {
            self.warnings.push(format!(
                "{} is none of full, limited and both, so it is taken as limited",
                quoted(value)
            ));
            Membership::Limited
        }))
    }

    fn add_member(
        &mut self,
        name: &str,
        value: Option<&str>,
        key: PKey,
        head: &Head<'_>,
    ) -> Parsed<()> {
        self.grants += 1;
        let grant = Grant {
            key,
            order: self.grants,
            membership: value.map_or(Ok(head.membership), |value| self.membership(value))?,
            at_index_0: head.at_index_0,
        };
        let word = completed(&name.to_ascii_uppercase(), &MEMBERS);
        if let Some(word) = word.filter(|word| word.len() != name.len()) {
            self.warnings
                .push(format!("{} is taken as {word}, as in OpenSM", quoted(name)));
        }
        let class = match word {
            Some("NONE") => return Ok(()),
            Some("ALL") => PortClass::All,
            Some("ALL_CAS") => PortClass::Of(NodeType::ADAPTER),
            Some("ALL_SWITCHES") => PortClass::Of(NodeType::SWITCH),
            Some("ALL_ROUTERS") => PortClass::Of(NodeType::ROUTER),
            Some("SELF") => PortClass::Manager,
            Some(word) => {
                self.warnings.push(format!(
                    "rsm manages no virtual ports, so {word} names none"
                ));
                return Ok(());
            }
            None => {
                let guid = text::guid(name).map_err(|_| {
                    format!(
                        "{} is no member; give a port GUID such as 0x0002c90300001234, or ALL, ALL_CAS, \
                         ALL_SWITCHES, ALL_ROUTERS or SELF, with commas between",
                        quoted(name)
                    )
                })?;
                self.built.to_ports.entry(guid).or_default().push(grant);
                return Ok(());
            }
        };
        self.built.to_classes.push((class, grant));
        Ok(())
    }

    /// Reports on the line in hand.
    fn report<T>(&mut self, line: usize, outcome: Parsed<T>, report: &mut Report<'_>) -> Option<T> {
        self.warnings
            .drain(..)
            .for_each(|warning| report.warn(line, warning));
        outcome.map_err(|message| report.error(line, message)).ok()
    }

    fn add_groups(&mut self, groups: Vec<Group>) -> Parsed<()> {
        for group in groups {
            match self.groups.entry(group.mgid) {
                Entry::Occupied(first) if *first.get() == group => {}
                Entry::Occupied(_) => {
                    let message = format!(
                        "the group {} is defined above with other settings, and those hold",
                        group.mgid
                    );
                    self.warnings.push(message);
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
    /// The result is of no use if `report` got an error. A partition with no key in the file keeps
    /// the one that it has in `earlier`, and takes over no other's.
    pub(crate) fn parse(text: &str, qos: bool, earlier: &Self, report: &mut Report<'_>) -> Self {
        let (written, may_be_cut) = definitions(text, report);
        let are_stated = !written.is_empty();
        let (mut all, _) = definitions(if are_stated { CLOSED } else { OPEN }, report);
        all.extend(written);

        let heads: Vec<_> = all
            .iter()
            .map(|definition| Head::parse(definition.head))
            .collect();
        let named: HashSet<_> = heads.iter().flatten().filter_map(|head| head.key).collect();
        let free_keys: Vec<_> = (1..0x7FFF)
            .map(PKey)
            .filter(|key| !named.contains(key) && !earlier.by_key.contains_key(key))
            .take(heads.len())
            .collect();
        let kept = earlier
            .by_key
            .values()
            .filter(|old| !old.name.is_empty() && !named.contains(&old.key));
        let mut builder = Builder {
            built: Self {
                are_stated,
                may_be_cut,
                ..Self::default()
            },
            warnings: Vec::new(),
            by_name: HashMap::new(),
            earlier: kept.map(|old| (old.name.as_str(), old.key)).collect(),
            groups: HashMap::new(),
            grants: 0,
            free_keys: free_keys.into_iter(),
            lowest_undefined: PKey(1),
        };
        for (definition, head) in all.iter().zip(heads) {
            let defined = head.and_then(|mut head| Ok((builder.define(&mut head, qos)?, head)));
            let Some((key, head)) = builder.report(definition.line, defined, report) else {
                continue;
            };
            for &(line, text) in &definition.body {
                let outcome = builder.read_members(text, key, &head);
                builder.report(line, outcome, report);
            }
        }
        let keys = builder.built.by_key.keys().copied();
        builder.built.chosen = keys.filter(|key| !named.contains(key)).collect();
        builder.built
    }
}
