//! A QoS policy, and how a path query is matched against it.

use std::collections::HashSet;

use rsm_wire::{Mtu, NodeDescription, PKey, Rate};

use crate::partitions::{Partitions, PortClass, PortFacts};
use crate::text::{self, Parsed};

/// One end of a path.
#[derive(Clone, Copy, Debug)]
pub struct PathEnd<'a> {
    /// The port.
    pub facts: PortFacts,
    /// Its node's own description.
    pub description: &'a NodeDescription,
    /// Its number on that node.
    pub port: u8,
}

/// A request for a path. A field that the request leaves out matches no rule that asks for it.
#[derive(Clone, Copy, Debug)]
pub struct PathQuery<'a> {
    /// Where the path starts.
    pub source: PathEnd<'a>,
    /// Where it ends.
    pub destination: PathEnd<'a>,
    /// The partition asked for.
    pub pkey: Option<PKey>,
    /// The service asked for.
    pub service_id: Option<u64>,
    /// The QoS class asked for.
    pub qos_class: Option<u16>,
}

/// What the policy demands of a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QosLevel {
    /// Its name in the file.
    pub name: String,
    /// The path's SL.
    pub sl: Option<u8>,
    /// The most that its MTU may be.
    pub mtu_limit: Option<Mtu>,
    /// The most that its rate may be.
    pub rate_limit: Option<Rate>,
    /// Its PacketLifeTime.
    pub packet_life: Option<u8>,
    pub(super) pkeys: Ranges,
}

impl QosLevel {
    /// Whether the path may use this partition.
    pub fn allows(&self, key: PKey) -> bool {
        self.pkeys.is_empty() || self.pkeys.has_key(key)
    }
}

/// A set of numbers, as sorted ranges that do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Ranges(Vec<(u64, u64)>);

impl Ranges {
    /// Reads `1, 5-7`, each number up to `most`.
    pub(super) fn parse(text: &str, most: u64) -> Parsed<Vec<(u64, u64)>> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            if most == u64::MAX {
                text::require_0x(first.trim()).and(text::require_0x(last.trim()))?;
            }
            let first: u64 = text::number_in(first.trim(), 0..=most)?;
            let last: u64 = text::number_in(last.trim(), 0..=most)?;
            Ok((first.min(last), first.max(last)))
        };
        let ranges = text::items(text).map(range).collect::<Parsed<Vec<_>>>()?;
        // An empty set would ask for nothing, and so match every path.
        if ranges.is_empty() {
            Err("give a number or a range, such as 7-9".to_owned())
        } else {
            Ok(ranges)
        }
    }

    pub(super) fn new(mut ranges: Vec<(u64, u64)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        Self(ranges)
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn contains(&self, number: u64) -> bool {
        let index = self.0.partition_point(|range| range.1 < number);
        self.0.get(index).is_some_and(|range| range.0 <= number)
    }

    /// A partition may be named with or without the membership bit.
    fn has_key(&self, key: PKey) -> bool {
        self.contains(key.base().0.into()) || self.contains(key.full().0.into())
    }

    fn admits(&self, number: Option<u64>) -> bool {
        self.is_empty() || number.is_some_and(|number| self.contains(number))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct PortGroup {
    pub(super) guids: Ranges,
    pub(super) pkeys: Ranges,
    pub(super) classes: Vec<PortClass>,
    /// `DESCRIPTION/Pn`.
    pub(super) names: HashSet<String>,
}

impl PortGroup {
    fn contains(&self, end: &PathEnd<'_>, partitions: &Partitions) -> bool {
        self.guids.contains(end.facts.port_guid.0)
            || self.classes.iter().any(|class| class.contains(&end.facts))
            || !self.pkeys.is_empty()
                && partitions.of(&end.facts).any(|key| self.pkeys.has_key(key))
            || !self.names.is_empty()
                && self
                    .names
                    .contains(&format!("{}/P{}", end.description.text(), end.port))
    }
}

/// A query matches when it meets every criterion that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Rule {
    /// Indexes of port groups.
    pub(super) sources: Vec<usize>,
    pub(super) destinations: Vec<usize>,
    pub(super) either_end: Vec<usize>,
    pub(super) pkeys: Ranges,
    pub(super) service_ids: Ranges,
    pub(super) qos_classes: Ranges,
    /// The index of its level.
    pub(super) level: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct QosPolicy {
    pub(super) groups: Vec<PortGroup>,
    pub(super) levels: Vec<QosLevel>,
    pub(super) rules: Vec<Rule>,
    pub(super) default_level: Option<usize>,
}

impl QosPolicy {
    pub(crate) fn service_levels(&self) -> impl Iterator<Item = u8> {
        self.levels.iter().filter_map(|level| level.sl)
    }

    pub(crate) fn rule_count(&self) -> usize {
        self.rules.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    pub(crate) fn level(
        &self,
        query: &PathQuery<'_>,
        partitions: &Partitions,
    ) -> Option<&QosLevel> {
        let among = |groups: &[usize], end: &PathEnd<'_>| {
            groups.is_empty()
                || groups
                    .iter()
                    .any(|&group| self.groups[group].contains(end, partitions))
        };
        let matched = self.rules.iter().find(|rule| {
            rule.service_ids.admits(query.service_id)
                && rule.qos_classes.admits(query.qos_class.map(u64::from))
                && (rule.pkeys.is_empty() || query.pkey.is_some_and(|key| rule.pkeys.has_key(key)))
                && among(&rule.sources, &query.source)
                && among(&rule.destinations, &query.destination)
                && (among(&rule.either_end, &query.source)
                    || among(&rule.either_end, &query.destination))
        });
        self.levels
            .get(matched.map(|rule| rule.level).or(self.default_level)?)
    }
}
