//! Choosing a local port.

use std::fmt;
use std::str::FromStr;

use rsm_plugin::LinkLayer;
use rsm_wire::{Capabilities, Guid, PortState, Printable};

use crate::{Error, ErrorKind, PortAttributes, Result};

/// Which port is wanted. Where several fit, the first usable one with a link wins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PortChoice {
    #[default]
    First,
    Guid(Guid),
    /// An adapter by name, and perhaps one of its ports.
    Adapter(String, Option<u8>),
    /// An adapter by its place in the system from 0, and perhaps one of its ports.
    AdapterIndex(u32, Option<u8>),
    /// A port by its place among all of the system's, from 1.
    Number(usize),
}

/// What the port is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A subnet manager, which a port may forbid.
    Manager,
    /// An agent or a client.
    Other,
}

impl FromStr for PortChoice {
    type Err = Error;

    /// Reads `0xGUID`, `NUMBER`, `ADAPTER` or `ADAPTER:PORT`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let is_guid = text.to_ascii_lowercase().starts_with("0x")
            || (text.len() == 16 && text.parse::<Guid>().is_ok());
        if is_guid {
            return text
                .parse()
                .map(Self::Guid)
                .map_err(|error| Error::invalid(error.to_string()));
        }
        if let Ok(number) = text.parse() {
            return Ok(Self::Number(number));
        }
        match text.rsplit_once([':', '/']) {
            None => Ok(Self::Adapter(text.to_owned(), None)),
            Some((name, number)) => match number.parse() {
                Ok(number) => Ok(Self::Adapter(name.to_owned(), Some(number))),
                Err(_) => Err(Error::invalid(format!(
                    "{text:?} is no port: expected a GUID, a number, or a name such as mlx5_0:1"
                ))),
            },
        }
    }
}

impl fmt::Display for PortChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => write!(f, "InfiniBand port"),
            Self::Guid(guid) => write!(f, "port with GUID {guid}"),
            Self::Adapter(name, None) => write!(f, "port on adapter {}", Printable(name)),
            Self::Adapter(name, Some(number)) => {
                write!(f, "port {number} on adapter {}", Printable(name))
            }
            Self::AdapterIndex(index, None) => write!(f, "port on the adapter with index {index}"),
            Self::AdapterIndex(index, Some(number)) => {
                write!(f, "port {number} on the adapter with index {index}")
            }
            Self::Number(number) => write!(f, "port number {number}"),
        }
    }
}

impl PortChoice {
    fn fits(&self, place: usize, port: &PortAttributes) -> bool {
        let numbered = |number: &Option<u8>| number.is_none_or(|number| number == port.number);
        match self {
            Self::First => true,
            Self::Guid(guid) => port.port_guid == *guid,
            Self::Adapter(name, number) => port.adapter == *name && numbered(number),
            Self::AdapterIndex(index, number) => port.adapter_index == *index && numbered(number),
            Self::Number(number) => place == *number,
        }
    }
}

fn name(port: &PortAttributes) -> String {
    format!(
        "{} port {} ({})",
        Printable(&port.adapter),
        port.number,
        port.port_guid
    )
}

fn objection(port: &PortAttributes, purpose: Purpose) -> Option<&'static str> {
    let disabled =
        Capabilities::from_bits_retain(port.capability_mask).contains(Capabilities::SM_DISABLED);
    match port.link_layer {
        LinkLayer::InfiniBand if disabled && purpose == Purpose::Manager => {
            Some("it does not allow a subnet manager (IsSMdisabled)")
        }
        LinkLayer::InfiniBand => None,
        LinkLayer::Ethernet => Some("it is an Ethernet port"),
        _ => Some("it is not an InfiniBand port"),
    }
}

/// Picks one of a transport's ports, and logs why each one before it was skipped.
pub fn choose_port<'a>(
    ports: &'a [PortAttributes],
    choice: &PortChoice,
    purpose: Purpose,
) -> Result<&'a PortAttributes> {
    let fitting: Vec<_> = (1..)
        .zip(ports)
        .filter(|(place, port)| choice.fits(*place, port))
        .map(|(_, port)| port)
        .collect();
    let why_not = |port| objection(port, purpose).unwrap_or("it has no link");
    let usable = fitting
        .iter()
        .enumerate()
        .filter(|(_, port)| objection(port, purpose).is_none());
    // A port with no link will do if there is no other, since its cable may come later.
    if let Some((place, port)) = usable.min_by_key(|(_, port)| port.state <= PortState::DOWN) {
        for skipped in &fitting[..place] {
            log::info!("skipping {}: {}", name(skipped), why_not(skipped));
        }
        return Ok(port);
    }
    let message = if ports.is_empty() {
        "there is no InfiniBand adapter".to_owned()
    } else if fitting.is_empty() {
        let names: Vec<_> = ports.iter().map(name).collect();
        format!("there is no {choice}; choose among {}", names.join(", "))
    } else {
        let reasons: Vec<_> = fitting
            .iter()
            .map(|port| format!("{}: {}", name(port), why_not(port)))
            .collect();
        format!("there is no usable {choice}; {}", reasons.join("; "))
    };
    Err(Error::new(ErrorKind::NotFound, message))
}
