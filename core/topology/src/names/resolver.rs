//! An index of every name that a fabric's nodes answer to.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use rsm_wire::{Guid, Lid, Printable};

use super::description::{is_aggregation_node, server_name, switch_name};
use super::error::NameError;
use super::hostlist::expand_hostlist;
use crate::End;

/// How many suggestions an error gives.
const SUGGESTIONS: usize = 4;

/// What the resolver is told of a node, by a file or by a running manager.
#[derive(Clone, Debug)]
pub struct Card<'a> {
    /// The caller's number for the node, which comes back in each answer.
    pub node: usize,
    /// A second name, which is matched only whole.
    pub name: Cow<'a, str>,
    pub description: Cow<'a, str>,
    pub guid: Guid,
    pub system_guid: Guid,
    pub is_switch: bool,
    pub port_count: u8,
    /// The first is the one that the node's bare name stands for.
    pub end_ports: Vec<EndPort>,
}

/// A port that has an address: port 0 of a switch, or a port of an adapter.
#[derive(Clone, Copy, Debug)]
pub struct EndPort {
    pub number: u8,
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
}

/// A whole node, or one of its ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pick {
    pub node: usize,
    /// Given by `NODE:PORT`, or by the GUID or LID of an adapter's port.
    pub port: Option<u8>,
}

/// The ways to name a node. Where a name fits several, the first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Name,
    Description,
    NodeGuid,
    PortGuid,
    Short,
    /// A server, a chassis or one of its boards, which stands for all its nodes.
    Group,
    FirstWord,
    Lid,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    /// In lower case, with single spaces.
    Text(String),
    Guid(u64),
    Lid(u16),
}

#[derive(Clone, Copy, Debug)]
struct Hit {
    form: Form,
    /// An index into `cards`.
    card: usize,
    port: Option<u8>,
}

/// Turns what people type into nodes and ports.
///
/// | Form | Example |
/// | --- | --- |
/// | Name or description | `leaf3`, `node01 mlx5_0` |
/// | Short form | `LG01-02` for `MF0;LG01-02:MQM8700/U1`; `node01/mlx5_0`; `core1/L20/U2` |
/// | Node or port GUID, LID | `0x2c90300000a01`, `17` |
/// | Port | `leaf3:7`, `leaf3[7]` |
/// | Server, chassis or board | `node01`, `core1`, `core1/L20`, a system image GUID |
/// | Hostlist of any of these | `gpu[001-064],login1`, `leaf[0-3]:7` |
#[derive(Clone, Debug, Default)]
pub struct Names<'a> {
    cards: Vec<Card<'a>>,
    index: HashMap<Key, Vec<Hit>>,
}

impl Card<'_> {
    /// Its names in text, those that are easiest to type first.
    fn texts(&self) -> Vec<(Form, Cow<'_, str>)> {
        let description = self.description.trim();
        let first_word = description.split_whitespace().next().unwrap_or_default();
        let mut texts: Vec<(Form, Cow<'_, str>)> = Vec::new();
        if let Some(server) = server_name(description).filter(|_| !self.is_switch) {
            texts.push((Form::Group, server.into()));
            if let Some((_, device)) = description.split_once(char::is_whitespace) {
                texts.push((Form::Short, format!("{server}/{}", device.trim()).into()));
            }
        }
        match switch_name(description).filter(|_| self.is_switch) {
            Some((chassis, Some(slot))) => {
                let board = slot.split('/').next().unwrap_or_default();
                texts.push((Form::Short, format!("{chassis}/{slot}").into()));
                texts.push((Form::Group, format!("{chassis}/{board}").into()));
                texts.push((Form::Group, chassis.into()));
            }
            Some((name, None)) => texts.push((Form::Short, name.into())),
            None => {}
        }
        texts.push((Form::Description, description.into()));
        texts.push((Form::Name, self.name.trim().into()));
        texts.push((Form::FirstWord, first_word.into()));
        texts.retain(|(_, text)| !text.is_empty());
        texts
    }

    pub(super) fn short_form(&self) -> Option<Cow<'_, str>> {
        let mut texts = self.texts().into_iter();
        texts.find_map(|(form, text)| (form == Form::Short).then_some(text))
    }

    fn numbers(&self) -> Vec<(Form, Key, Option<u8>)> {
        let mut keys = vec![(Form::NodeGuid, Key::Guid(self.guid.0), None)];
        if !is_aggregation_node(&self.description) && self.system_guid.0 != 0 {
            keys.push((Form::Group, Key::Guid(self.system_guid.0), None));
        }
        for port in &self.end_ports {
            let number = (!self.is_switch).then_some(port.number);
            keys.push((Form::PortGuid, Key::Guid(port.guid.0), number));
            if port.lid.is_unicast() {
                let lids = (port.lid.0..=u16::MAX).take(1 << port.lmc.min(7));
                keys.extend(lids.map(|lid| (Form::Lid, Key::Lid(lid), number)));
            }
        }
        keys
    }
}

impl<'a> FromIterator<Card<'a>> for Names<'a> {
    fn from_iter<T: IntoIterator<Item = Card<'a>>>(cards: T) -> Self {
        let cards = Vec::from_iter(cards);
        let mut index = HashMap::<_, Vec<_>>::new();
        for (card, owner) in cards.iter().enumerate() {
            let texts = owner.texts().into_iter();
            let texts = texts.map(|(form, text)| (form, Key::Text(fold(&text)), None));
            for (form, key, port) in texts.chain(owner.numbers()) {
                index.entry(key).or_default().push(Hit { form, card, port });
            }
        }
        Self { cards, index }
    }
}

impl Names<'_> {
    /// Everything that a name or a hostlist stands for, once each and in the order written.
    pub fn select(&self, text: &str) -> Result<Vec<Pick>, NameError> {
        Ok(self.picks(self.hits(text)?))
    }

    /// As [`Self::select`], but the names of a hostlist that fit nothing are given back.
    pub fn select_some(&self, text: &str) -> Result<(Vec<Pick>, Vec<String>), NameError> {
        let (hits, strangers) = self.some_hits(text)?;
        Ok((self.picks(hits), strangers))
    }

    fn picks(&self, hits: Vec<Hit>) -> Vec<Pick> {
        let pick = |hit: Hit| Pick {
            node: self.cards[hit.card].node,
            port: hit.port,
        };
        hits.into_iter().map(pick).collect()
    }

    /// As [`Self::select`], for whole nodes.
    pub fn nodes(&self, text: &str) -> Result<Vec<usize>, NameError> {
        let hits = self.hits(text)?;
        let node = |hit| self.whole_node(text, hit);
        hits.into_iter().map(node).collect()
    }

    /// As [`Self::select`], for ports. A bare node stands for the port on which a program would
    /// sit: port 0 of a switch, or an adapter's first port with a cable.
    pub fn ports(&self, text: &str) -> Result<Vec<End>, NameError> {
        let hits = self.hits(text)?.into_iter();
        Ok(hits.map(|hit| self.end(hit)).collect())
    }

    /// As [`Self::nodes`], where there must be just one.
    pub fn node(&self, text: &str) -> Result<usize, NameError> {
        self.whole_node(text, self.only(text)?)
    }

    /// As [`Self::node`] for a plain name, without the search for near ones that an error costs.
    pub(crate) fn lone_node(&self, name: &str) -> Option<usize> {
        match *self.look_up(name) {
            [only] => Some(self.cards[only.card].node),
            _ => None,
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !self.look_up(name).is_empty()
    }

    /// As [`Self::ports`], where there must be just one.
    pub fn port(&self, text: &str) -> Result<End, NameError> {
        self.only(text).map(|hit| self.end(hit))
    }

    /// The servers by name, each with its adapters.
    pub fn servers(&self) -> BTreeMap<&str, Vec<usize>> {
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        for card in self.cards.iter().filter(|card| !card.is_switch) {
            if let Some(name) = server_name(&card.description) {
                servers.entry(name).or_default().push(card.node);
            }
        }
        servers
    }

    fn end(&self, hit: Hit) -> End {
        let card = &self.cards[hit.card];
        let usual = card.end_ports.first().map_or(1, |port| port.number);
        End {
            node: card.node,
            port: hit.port.unwrap_or(usual),
        }
    }

    /// A port's GUID or LID may stand for its node, but `NODE:PORT` means something else.
    fn whole_node(&self, text: &str, hit: Hit) -> Result<usize, NameError> {
        match hit.port {
            Some(_) if !matches!(hit.form, Form::PortGuid | Form::Lid) => {
                Err(NameError::NotANode(text.to_owned()))
            }
            _ => Ok(self.cards[hit.card].node),
        }
    }

    fn only(&self, text: &str) -> Result<Hit, NameError> {
        match *self.hits(text)? {
            [only] => Ok(only),
            ref several => Err(self.ambiguous(text, several)),
        }
    }

    fn hits(&self, text: &str) -> Result<Vec<Hit>, NameError> {
        let (hits, strangers) = self.some_hits(text)?;
        strangers
            .first()
            .map_or(Ok(hits), |name| Err(self.unknown(name)))
    }

    fn some_hits(&self, text: &str) -> Result<(Vec<Hit>, Vec<String>), NameError> {
        if let Some(hits) = self.item(text)? {
            return Ok((hits, Vec::new()));
        }
        let (mut hits, mut seen) = (Vec::new(), HashSet::new());
        let mut names = expand_hostlist(text)?;
        let mut written = HashSet::new();
        names.retain(|name| written.insert(name.clone()));
        let mut strangers = Vec::new();
        for name in names {
            let is_new = |hit: &Hit| seen.insert((hit.card, hit.port));
            match self.item(&name)? {
                Some(found) => hits.extend(found.into_iter().filter(is_new)),
                None => strangers.push(name),
            }
        }
        Ok((hits, strangers))
    }

    /// A name, with a port or without.
    fn item(&self, text: &str) -> Result<Option<Vec<Hit>>, NameError> {
        let (name, port, mut hits) = match (self.look_up(text), split_port(text)) {
            (hits, Some((name, port))) if hits.is_empty() => (name, Some(port), self.look_up(name)),
            (hits, _) => (text, None, hits),
        };
        let Some(first) = hits.first() else {
            return Ok(None);
        };
        // Two adapters of one description are in two servers that share a name.
        let mut descriptions = HashSet::new();
        let is_group = first.form == Form::Group
            && hits.iter().all(|hit| {
                let card = &self.cards[hit.card];
                descriptions.insert(&card.description) || guid_of(name) == Some(card.system_guid.0)
            });
        if hits.len() > 1 && (port.is_some() || !is_group) {
            return Err(self.ambiguous(name, &hits));
        }
        if let Some(port) = port {
            let card = &self.cards[first.card];
            let (first, last) = (u8::from(!card.is_switch), card.port_count);
            let number = u8::try_from(port).ok();
            let number = number.filter(|number| (first..=last).contains(number));
            hits[0].form = Form::Name;
            hits[0].port = Some(number.ok_or_else(|| NameError::NoSuchPort {
                node: self.spell(hits[0].card),
                port,
                first,
                last,
            })?);
        }
        Ok(Some(hits))
    }

    /// The nodes that have this name in its first form. Letter case counts only to break a tie.
    fn look_up(&self, name: &str) -> Vec<Hit> {
        let name = name.trim();
        let unquoted = ['"', '\'']
            .iter()
            .find_map(|&quote| name.strip_prefix(quote)?.strip_suffix(quote));
        let name = unquoted.unwrap_or(name);
        let keys = [
            Some(Key::Text(fold(name))),
            guid_of(name).map(Key::Guid),
            name.parse().ok().map(Key::Lid),
        ];
        let found = keys.iter().flatten().filter_map(|key| self.index.get(key));
        let mut hits: Vec<Hit> = found.flatten().copied().collect();
        let is_exact = |hit: &Hit| {
            let texts = self.cards[hit.card].texts();
            texts.contains(&(hit.form, name.into()))
        };
        if hits.iter().any(is_exact) && guid_of(name).is_none() {
            hits.retain(is_exact);
        }
        let best = hits.iter().map(|hit| hit.form).min();
        // An adapter's port may share the adapter's GUID.
        let port_of = |card| {
            let mut ports = hits.iter().filter(|hit| hit.form == Form::PortGuid);
            ports.find(|hit| hit.card == card).copied()
        };
        let chosen = hits.iter().filter(|hit| Some(hit.form) == best);
        let mut chosen: Vec<Hit> = chosen.copied().collect();
        if let [
            hit @ Hit {
                form: Form::NodeGuid,
                ..
            },
        ] = &mut *chosen
            && self.cards[hit.card].end_ports.len() > 1
        {
            *hit = port_of(hit.card).unwrap_or(*hit);
        }
        chosen.dedup_by_key(|hit| hit.card);
        chosen.sort_by_key(|hit| natural(&self.cards[hit.card].description));
        chosen
    }

    /// The easiest name that stands for this node alone.
    fn spell(&self, card: usize) -> String {
        let owner = &self.cards[card];
        let is_own = |text: &str| {
            Printable(text).to_string() == text
                && matches!(*self.look_up(text), [only] if only.card == card)
        };
        let mut texts = owner.texts().into_iter().map(|(_, text)| text);
        let own = texts.find(|text| is_own(text));
        own.map_or_else(|| owner.guid.to_string(), |text| for_a_shell(&text))
    }

    fn ambiguous(&self, name: &str, hits: &[Hit]) -> NameError {
        let choices = hits.iter().take(SUGGESTIONS);
        NameError::Ambiguous {
            name: name.to_owned(),
            count: hits.len(),
            choices: choices.map(|hit| self.spell(hit.card)).collect(),
        }
    }

    /// The error for a name that fits nothing, with the nearest that do.
    pub fn unknown(&self, text: &str) -> NameError {
        let name = split_port(text).map_or(text, |(name, _)| name);
        let typed: String = fold(name).chars().take(64).collect();
        let mut ranked = Vec::new();
        for (card, owner) in self.cards.iter().enumerate() {
            let texts = owner.texts().into_iter();
            let texts = texts.filter(|(form, _)| *form != Form::FirstWord);
            let rank = |(form, text): (Form, Cow<'_, str>)| {
                let folded = fold(&text);
                let distance = (
                    !folded.contains(&typed),
                    strsim::osa_distance(&typed, &folded),
                );
                (distance, text.into_owned(), form, card)
            };
            ranked.extend(texts.map(rank).min());
        }
        ranked.sort_unstable();
        ranked.dedup_by(|one, other| one.1 == other.1);
        let spell = |(_, text, form, card): (_, String, Form, usize)| match form {
            Form::Group => for_a_shell(&text),
            _ => self.spell(card),
        };
        NameError::Unknown {
            name: name.to_owned(),
            nearest: ranked.into_iter().take(SUGGESTIONS).map(spell).collect(),
        }
    }
}

fn fold(text: &str) -> String {
    Vec::from_iter(text.split_whitespace())
        .join(" ")
        .to_lowercase()
}

/// A key by which `mlx5_2` comes before `mlx5_10`.
fn natural(text: &str) -> (usize, &str) {
    (text.trim().len(), text.trim())
}

/// Reads `0x2c9...`, 16 digits, or a dump's `S-0002c9...`.
pub fn guid_of(name: &str) -> Option<u64> {
    let bare = ["S-", "H-", "R-"]
        .iter()
        .find_map(|kind| name.strip_prefix(kind));
    let whole = Some(bare.unwrap_or(name)).filter(|digits| digits.len() == 16);
    let digits = name.strip_prefix("0x").or(name.strip_prefix("0X"));
    u64::from_str_radix(digits.or(whole)?, 16).ok()
}

pub(crate) fn split_port(text: &str) -> Option<(&str, u32)> {
    let (name, port) = match text.trim().strip_suffix(']') {
        Some(open) => open.rsplit_once('['),
        None => text.rsplit_once(':'),
    }?;
    Some((name, port.trim().parse().ok()?))
}

fn for_a_shell(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-./:".contains(letter);
    if text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", Printable(text).to_string().replace('\'', r"'\''"))
}
