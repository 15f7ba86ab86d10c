//! One line of an `ibnetdiscover` dump or an ibsim net file.
//!
//! Space between tokens is optional, because some terminal logs drop every tab.

use rsm_wire::{Guid, Lid, NodeType, Speed, Width};

use crate::MAX_PORTS;
use crate::error::quoted;

pub(super) enum Line<'a> {
    Node(NodeLine<'a>),
    Port(PortLine<'a>),
    Setting(Setting),
    Include(&'a str),
    /// The port GUID in "Initiated from node ... port ...".
    Origin(Guid),
    /// A comment, or what surrounds a dump: a prompt, a title, a tool's warning.
    Other,
}

/// Whether `text` has a cable's `"NODE"[PORT]` in it, whatever stands before.
pub(super) fn names_a_cable(text: &str) -> bool {
    !text.trim_start().starts_with('#')
        && text
            .split("\"[")
            .skip(1)
            .any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

pub(super) struct NodeLine<'a> {
    pub(super) node_type: NodeType,
    pub(super) port_count: u8,
    pub(super) name: &'a str,
    pub(super) description: Option<&'a str>,
    pub(super) enhanced_port0: bool,
    pub(super) lids: Lids,
}

pub(super) struct PortLine<'a> {
    pub(super) number: u8,
    pub(super) guid: Option<Guid>,
    pub(super) peer: &'a str,
    pub(super) peer_port: u8,
    pub(super) peer_guid: Option<Guid>,
    pub(super) lids: Lids,
    pub(super) width: Option<Width>,
    pub(super) speed: Option<Speed>,
    pub(super) has_fdr10: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Lids {
    pub(super) base: Lid,
    pub(super) lmc: u8,
}

pub(super) enum Setting {
    Vendor(u32),
    Device(u16),
    SystemGuid(Guid),
    NextGuid {
        node_type: NodeType,
        value: u64,
        /// ibsim's `caguid+N` counts from the last `caguid=`.
        relative: bool,
        port_guid: Option<Guid>,
    },
    Width(Width),
    Speed(Speed),
}

type Parsed<T> = Result<T, String>;

/// What is left of a line.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, symbol: char) -> bool {
        let rest = self.0.trim_start().strip_prefix(symbol);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn run(&mut self, belongs: impl Fn(&char) -> bool) -> &'a str {
        let text = self.0.trim_start();
        let (run, rest) = text.split_at(text.find(|c| !belongs(&c)).unwrap_or(text.len()));
        self.0 = rest;
        run
    }

    fn until(&mut self, close: char) -> Parsed<&'a str> {
        let cut_off = || format!("a closing {close} is missing; is the line cut off?");
        let (inside, rest) = self.0.split_once(close).ok_or_else(cut_off)?;
        self.0 = rest;
        Ok(inside)
    }

    fn guid_in_parentheses(&mut self) -> Parsed<Option<Guid>> {
        if !self.eat('(') {
            return Ok(None);
        }
        hex(self.until(')')?.trim()).map(|guid| Some(Guid(guid)))
    }

    /// What follows a port's number: `ibnetdiscover -g` adds "[ext 7]", and adapters have a GUID.
    fn port_suffix(&mut self) -> Parsed<Option<Guid>> {
        if self.eat('[') {
            self.until(']')?;
        }
        self.guid_in_parentheses()
    }
}

pub(super) fn parse(text: &str) -> Parsed<Line<'_>> {
    let mut cursor = Cursor(text);
    if cursor.eat('#') {
        return Ok(origin(cursor.0).map_or(Line::Other, Line::Origin));
    }
    if cursor.eat('[') {
        let digits = cursor.run(char::is_ascii_digit);
        // A shell's prompt or job notice also starts with a bracket.
        let is_port = !digits.is_empty() && cursor.eat(']') && !cursor.0.starts_with(['+', '-']);
        return Ok(match is_port {
            true => Line::Port(port(digits, cursor)?),
            false => Line::Other,
        });
    }
    if text.starts_with("@[") {
        return Err("ibsim's port aliases are not supported; name the node and port".into());
    }
    let keyword = cursor.run(char::is_ascii_alphabetic).to_ascii_lowercase();
    match keyword.as_str() {
        "switch" => node(NodeType::SWITCH, cursor),
        "ca" | "hca" => node(NodeType::ADAPTER, cursor),
        "rt" => node(NodeType::ROUTER, cursor),
        "include" if cursor.eat('"') => cursor.until('"').map(Line::Include),
        "do" if cursor.0.contains('"') => {
            Err("ibsim's `do` lines are not supported; give commands to `rsm sim` instead".into())
        }
        _ if cursor.eat('=') => setting(&keyword, false, cursor),
        _ if cursor.eat('+') => setting(&keyword, true, cursor),
        _ => Ok(Line::Other),
    }
}

fn origin(comment: &str) -> Option<Guid> {
    let mut words = comment.split_whitespace();
    let initiated = words.next()?.eq_ignore_ascii_case("initiated");
    hex(words.nth(4).filter(|_| initiated)?).ok().map(Guid)
}

fn node(node_type: NodeType, mut cursor: Cursor<'_>) -> Parsed<Line<'_>> {
    let digits = cursor.run(char::is_ascii_digit);
    if digits.is_empty() || !cursor.eat('"') {
        return Ok(Line::Other);
    }
    let port_count = port_number(digits, "a node's port count")?;
    let name = cursor.until('"')?;
    let comment = cursor.0.split_once('#').map_or("", |(_, comment)| comment);
    let (description, facts) = match comment.trim_start().strip_prefix('"') {
        // Descriptions may hold quotes, and none follows.
        Some(rest) => rest.rsplit_once('"').unwrap_or((rest, "")),
        None => {
            let lower = format!("{} ", comment.to_ascii_lowercase());
            let starts = [" enhanced port ", " base port ", " lid ", " lmc "];
            let facts = starts.iter().filter_map(|start| lower.find(start)).min();
            let (description, facts) = comment.split_at(facts.unwrap_or(comment.len()));
            (description.trim(), facts)
        }
    };
    let says = |word: &str| {
        facts
            .split_whitespace()
            .any(|w| w.eq_ignore_ascii_case(word))
    };
    Ok(Line::Node(NodeLine {
        node_type,
        port_count,
        name,
        description: comment
            .contains(|c: char| !c.is_whitespace())
            .then_some(description),
        enhanced_port0: says("enhanced"),
        lids: lids(facts)?,
    }))
}

fn port<'a>(digits: &str, mut cursor: Cursor<'a>) -> Parsed<PortLine<'a>> {
    let number = port_number(digits, "a port number")?;
    let guid = cursor.port_suffix()?;
    if !cursor.eat('"') {
        return Err(format!(
            "port {number} names no node; expected [{number}] \"NODE\"[PORT]"
        ));
    }
    let peer = cursor.until('"')?;
    let peer_port = match cursor.eat('[') {
        true => port_number(cursor.until(']')?.trim(), "a port number")?,
        false => 1,
    };
    let peer_guid = cursor.port_suffix()?;

    // The port's own LID comes before the peer's description, and the link's rate after it.
    let before = cursor.0.split('"').next().unwrap_or_default();
    let after = cursor.0.rsplit('"').next().unwrap_or_default();
    let (mut width, mut speed, mut active) = (None, None, None);
    let words = before.split_whitespace().chain(after.split_whitespace());
    for word in words.map(|word| word.trim_start_matches('#').to_ascii_lowercase()) {
        match word.split_once('=') {
            Some(("w", mask)) => width = Some(widest(mask)),
            Some(("s", mask)) => speed = Some(fastest(mask)),
            _ => active = active.or(rate(&word)?),
        }
    }
    let (width, speed) = match active {
        Some((width, speed)) => (Some(width), Some(speed)),
        None => (width.transpose()?, speed.transpose()?),
    };
    Ok(PortLine {
        number,
        guid,
        peer,
        peer_port,
        peer_guid,
        lids: lids(before)?,
        width,
        speed,
        has_fdr10: after.to_ascii_lowercase().contains("xfdr10"),
    })
}

fn setting<'a>(key: &str, relative: bool, mut cursor: Cursor<'_>) -> Parsed<Line<'a>> {
    let value = cursor.run(char::is_ascii_alphanumeric);
    let mut next_guid = |node_type| -> Parsed<Setting> {
        Ok(Setting::NextGuid {
            node_type,
            value: number(value, key)?,
            relative,
            port_guid: cursor.guid_in_parentheses()?,
        })
    };
    Ok(Line::Setting(match key {
        "switchguid" | "switchguids" => next_guid(NodeType::SWITCH)?,
        "caguid" | "hcaguid" | "hcaguids" => next_guid(NodeType::ADAPTER)?,
        "rtguid" => next_guid(NodeType::ROUTER)?,
        "vendid" => Setting::Vendor(number::<u32>(value, key)? & 0xFF_FFFF),
        "devid" => Setting::Device(number(value, key)?),
        "sysimgguid" => Setting::SystemGuid(Guid(number(value, key)?)),
        "width" => Setting::Width(widest(value)?),
        "speed" => Setting::Speed(fastest(value)?),
        "module" => return Err("ibsim's modules are not supported; name nodes in full".into()),
        _ => return Ok(Line::Other),
    }))
}

fn lids(text: &str) -> Parsed<Lids> {
    let after = |key: &str| {
        let words = text.split(|c: char| c.is_whitespace() || c == '#');
        let mut words = words.filter(|word| !word.is_empty());
        words.find(|word| word.eq_ignore_ascii_case(key))?;
        // Anything but a number makes it a remark.
        words
            .next()
            .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    };
    let lid: u16 = after("lid").map_or(Ok(0), |value| number(value, "the LID"))?;
    let lmc: u8 = after("lmc").map_or(Ok(0), |value| number(value, "the LMC"))?;
    if lmc > 7 {
        return Err(format!("the LMC is {lmc}, and must be from 0 to 7"));
    }
    // Ports that no manager has seen report 65535.
    let base = Lid(if lid < 0xC000 { lid } else { 0 });
    Ok(Lids { base, lmc })
}

/// A word such as `4xedr`. A word of another form is a remark.
fn rate(word: &str) -> Parsed<Option<(Width, Speed)>> {
    let Some((lanes, speed)) = word.split_once('x') else {
        return Ok(None);
    };
    if lanes.parse::<u8>().is_err() || speed.get(1..3) != Some("dr") {
        return Ok(None);
    }
    let unknown = || format!("{} is not a known link width and speed", quoted(word));
    let width = match lanes {
        "1" => Width::X1,
        "2" => Width::X2,
        "4" => Width::X4,
        "8" => Width::X8,
        "12" => Width::X12,
        _ => return Err(unknown()),
    };
    let speed = match speed {
        "sdr" => Speed::SDR,
        "ddr" => Speed::DDR,
        "qdr" | "fdr10" => Speed::QDR,
        "fdr" => Speed::FDR,
        "edr" => Speed::EDR,
        "hdr" => Speed::HDR,
        "ndr" => Speed::NDR,
        "xdr" => Speed::XDR,
        _ => return Err(unknown()),
    };
    Ok(Some((width, speed)))
}

/// ibsim takes a width as a LinkWidthEnabled mask.
fn widest(mask: &str) -> Parsed<Width> {
    let bits: u8 = number(mask, "the width mask")?;
    let widths = [
        (8, Width::X12),
        (4, Width::X8),
        (2, Width::X4),
        (16, Width::X2),
        (1, Width::X1),
    ];
    let widest = widths
        .into_iter()
        .find(|(bit, _)| bits < 32 && bits & bit != 0);
    let (_, width) = widest.ok_or(format!(
        "the width mask is {bits}, and must be from 1 to 31"
    ))?;
    Ok(width)
}

/// ibsim takes a speed as a LinkSpeedEnabled mask.
fn fastest(mask: &str) -> Parsed<Speed> {
    match number::<u8>(mask, "the speed mask")? {
        1 => Ok(Speed::SDR),
        2..=3 => Ok(Speed::DDR),
        4..=7 => Ok(Speed::QDR),
        bits => Err(format!("the speed mask is {bits}, and must be from 1 to 7")),
    }
}

fn port_number(digits: &str, what: &str) -> Parsed<u8> {
    let number = digits.parse().ok().filter(|n| (1..=MAX_PORTS).contains(n));
    number.ok_or_else(|| {
        format!(
            "{what} must be from 1 to {MAX_PORTS}, not {}",
            quoted(digits)
        )
    })
}

fn without_0x(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or(text.strip_prefix("0X"))
}

fn hex(text: &str) -> Parsed<u64> {
    u64::from_str_radix(without_0x(text).unwrap_or(text), 16)
        .map_err(|_| format!("{} is not a GUID", quoted(text)))
}

fn number<T: TryFrom<u64>>(text: &str, what: &str) -> Parsed<T> {
    let value = match without_0x(text) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let value = value.ok().and_then(|value| T::try_from(value).ok());
    value.ok_or_else(|| format!("{what} is {}, which is not a number in range", quoted(text)))
}
