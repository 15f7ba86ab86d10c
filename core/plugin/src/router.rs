use std::fmt;

use rsm_wire::{Guid, Lid, Printable, Rate};

use crate::{Options, Result};

/// A routing engine. The host verifies its tables before they reach a switch.
pub trait Router: Send + Sized + 'static {
    /// Makes the engine, or says what is wrong with its options.
    fn new(options: &Options) -> Result<Self>;

    /// Fills in `tables`, which start with no routes. It runs off the manager's thread, and may
    /// take its time. After an error the host falls back to its next engine, and says so.
    fn route(&mut self, fabric: &Fabric, tables: &mut Tables<'_>) -> Result<()>;
}

/// A fabric to route.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fabric {
    /// The switches, in the order of their GUIDs.
    pub switches: Vec<Switch>,
    /// The manager's LID, which every switch must reach; 0 if there is none.
    pub manager: Lid,
}

impl Fabric {
    /// `switches` must be in the order of their GUIDs.
    pub fn new(switches: Vec<Switch>, manager: Lid) -> Self {
        Self { switches, manager }
    }

    /// The place in [`Fabric::switches`] of the switch with this GUID.
    pub fn find(&self, guid: Guid) -> Option<usize> {
        let found = self.switches.binary_search_by_key(&guid, |each| each.guid);
        found.ok()
    }
}

/// A switch to route.
#[derive(Clone, Debug, Default, Eq)]
#[non_exhaustive]
pub struct Switch {
    /// Its GUID.
    pub guid: Guid,
    /// Its name, safe to print.
    pub name: String,
    /// Its base LID; 0 if it got none and needs no route.
    pub lid: Lid,
    /// It answers to 2^LMC LIDs.
    pub lmc: u8,
    /// What is cabled to each port, by number. Entry 0 is the switch itself, and [`Peer::None`].
    pub ports: Vec<Peer>,
    /// It forwards, but its agent is silent, so its table cannot be changed. rsm leads the
    /// routes that would need a change round it, so a [`Router`] never sees this set.
    pub is_frozen: bool,
    /// The ports whose hosts need routes but carry no weight in the balance, such as an
    /// aggregation node, in rising order.
    pub weightless_ports: Vec<u8>,
    /// The ports whose cables are drained or avoided, in rising order. rsm fills this in for a
    /// [`Router`], which finds [`Peer::None`] at these ports.
    pub drained_ports: Vec<u8>,
}

/// What is cabled to a switch's port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// Nothing.
    #[default]
    None,
    /// A switch.
    Switch {
        /// Its place in [`Fabric::switches`].
        index: usize,
        /// The port on it.
        port: u8,
        /// The link's rate.
        rate: Rate,
    },
    /// An adapter's or a router's port.
    Host {
        /// Its port GUID.
        guid: Guid,
        /// Its base LID; 0 if it got none and needs no route.
        lid: Lid,
        /// It answers to 2^LMC LIDs.
        lmc: u8,
        /// The link's rate.
        rate: Rate,
    },
}

impl PartialEq for Switch {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            guid,
            name,
            lid,
            lmc,
            ports,
            is_frozen,
            weightless_ports,
            drained_ports,
        } = self;
        // `memcmp` of empty vectors is slow, and took a quarter of a small repair's time.
        (*guid, *lid, *lmc, *is_frozen) == (other.guid, other.lid, other.lmc, other.is_frozen)
            && (name, ports) == (&other.name, &other.ports)
            && weightless_ports.iter().eq(&other.weightless_ports)
            && drained_ports.iter().eq(&other.drained_ports)
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" ({})", Printable(&self.name), self.guid)
    }
}

impl Switch {
    /// A switch that is not frozen, and whose hosts all carry weight.
    pub fn new(guid: Guid, name: String, lid: Lid, lmc: u8, ports: Vec<Peer>) -> Self {
        Self {
            guid,
            name,
            lid,
            lmc,
            ports,
            ..Self::default()
        }
    }

    /// What is cabled to a port; nothing, if there is no such port.
    #[inline]
    pub fn peer(&self, port: u8) -> Peer {
        let peer = self.ports.get(usize::from(port));
        peer.copied().unwrap_or_default()
    }

    /// Every port's number, and what is cabled to it.
    #[inline]
    pub fn peers(&self) -> impl Iterator<Item = (u8, Peer)> + '_ {
        (0..=u8::MAX).zip(self.ports.iter().copied())
    }

    /// How many hosts with a LID are cabled here.
    #[inline]
    pub fn hosts(&self) -> u32 {
        let addressed = |peer: &&Peer| matches!(peer, Peer::Host { lid, .. } if lid.0 != 0);
        self.ports.iter().filter(addressed).count() as u32
    }

    /// How many of those carry weight.
    #[inline]
    pub fn weight(&self) -> u32 {
        let addressed =
            |&&port: &&u8| matches!(self.peer(port), Peer::Host { lid, .. } if lid.0 != 0);
        let weightless = self.weightless_ports.iter().filter(addressed).count();
        self.hosts().saturating_sub(weightless as u32)
    }

    /// Every LID that ends at this switch, with the port that leads to it: 0 for the switch's own.
    pub fn lids(&self) -> impl Iterator<Item = (Lid, u8)> {
        let hosts = self.peers().filter_map(|(port, peer)| match peer {
            Peer::Host { lid, lmc, .. } => Some((lid, lmc, port)),
            _ => None,
        });
        std::iter::once((self.lid, self.lmc, 0))
            .chain(hosts)
            .filter(|(base, ..)| base.is_unicast())
            .flat_map(|(base, lmc, port)| {
                (base.0..)
                    .take(1 << lmc.min(7))
                    .map(move |lid| (Lid(lid), port))
            })
    }
}

/// The forwarding tables that a [`Router`] fills in, one for each of the fabric's switches.
pub struct Tables<'a> {
    pub(crate) entries: &'a mut [u8],
    pub(crate) in_use: &'a [u8],
    pub(crate) table_len: usize,
}

impl<'a> Tables<'a> {
    /// What a switch holds now: the output port by LID, or [`rsm_wire::NO_ROUTE`] where nothing is
    /// known. Empty if there is no such switch, or the host is too old to tell.
    pub fn in_use(&self, switch: usize) -> &'a [u8] {
        self.in_use
            .chunks(self.table_len.max(1))
            .nth(switch)
            .unwrap_or_default()
    }

    /// Has the switch at that place in [`Fabric::switches`] forward `lid` by `port`; 0 for its own.
    ///
    /// # Panics
    /// If there is no such switch, or `lid` is above every LID in use.
    pub fn set(&mut self, switch: usize, lid: Lid, port: u8) {
        self.of(switch)[usize::from(lid.0)] = port;
    }

    /// One switch's whole table: the output port by LID, or [`rsm_wire::NO_ROUTE`].
    ///
    /// # Panics
    /// If there is no such switch.
    pub fn of(&mut self, switch: usize) -> &mut [u8] {
        &mut self.entries[switch * self.table_len..][..self.table_len]
    }
}
