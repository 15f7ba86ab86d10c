use rsm_wire::{Guid, Lid, Rate};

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
}

/// A switch to route.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

impl Switch {
    /// Every LID that ends at this switch, with the port that leads to it: 0 for the switch's own.
    pub fn lids(&self) -> impl Iterator<Item = (Lid, u8)> {
        let hosts = (0..=u8::MAX)
            .zip(&self.ports)
            .filter_map(|(port, peer)| match *peer {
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
    pub(crate) table_len: usize,
}

impl Tables<'_> {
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
