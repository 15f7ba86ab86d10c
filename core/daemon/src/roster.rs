//! Names for what is in the fabric, and for the adapters that once were.

use std::collections::BTreeMap;

use rsm_topology::{Adapter, Card, EndPort, NameError, Names, Pick};
use rsm_wire::{Guid, Lid};

use crate::api::Place;
use crate::fabric::Live;

/// An adapter's port, and the switch port on which it was last seen.
pub(crate) type Seen = (Adapter, Place);

pub(crate) struct Roster<'a> {
    live: &'a Live,
    names: Names<'a>,
    /// The ports that are not in the snapshot, by node GUID.
    absent: BTreeMap<Guid, Vec<&'a Seen>>,
    /// The nodes that are not in it. Their numbers in `names` follow those of the snapshot.
    gone: Vec<Guid>,
}

/// What a name or a hostlist stands for.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    pub(crate) present: Vec<Pick>,
    pub(crate) absent: Vec<&'a Seen>,
    /// The names that fit nothing.
    pub(crate) strangers: Vec<String>,
}

impl<'a> Roster<'a> {
    pub(crate) fn new(live: &'a Live, seen: &'a [Seen]) -> Self {
        let (subnet, mut absent) = (&live.subnet, BTreeMap::<_, Vec<_>>::new());
        for seen @ (adapter, _) in seen {
            if subnet.port_by_guid(Guid(adapter.port_guid)).is_none() {
                absent.entry(Guid(adapter.guid)).or_default().push(seen);
            }
        }
        let mut gone = Vec::from_iter(absent.keys().copied());
        gone.retain(|&guid| subnet.node_by_guid(guid).is_none());
        let first = subnet.nodes().index_limit();
        let cards = (first..).zip(&gone).map(|(node, guid)| {
            let ports = absent[guid].iter().map(|(adapter, _)| EndPort {
                number: adapter.port,
                guid: Guid(adapter.port_guid),
                lid: Lid(0),
                lmc: 0,
            });
            Card {
                node,
                name: "".into(),
                description: absent[guid][0].0.description.as_str().into(),
                guid: *guid,
                system_guid: Guid(0),
                is_switch: false,
                port_count: ports.clone().map(|port| port.number).max().unwrap_or(1),
                end_ports: ports.collect(),
            }
        });
        Self {
            live,
            names: live.cards().chain(cards).collect(),
            absent,
            gone,
        }
    }

    pub(crate) fn select(&self, text: &str) -> Result<Selection<'a>, NameError> {
        let (picks, strangers) = self.names.select_some(text)?;
        let (nodes, mut selection) = (self.live.subnet.nodes(), Selection::default());
        for pick in picks {
            let guid = match pick.node.checked_sub(nodes.index_limit()) {
                Some(index) => self.gone[index],
                None => {
                    selection.present.push(pick);
                    nodes[rsm_subnet::NodeId(pick.node as u32)].guid()
                }
            };
            let ports = self.absent.get(&guid).into_iter().flatten();
            let is_meant = |(adapter, _): &&Seen| pick.port.is_none_or(|port| port == adapter.port);
            selection.absent.extend(ports.copied().filter(is_meant));
        }
        selection.strangers = strangers;
        Ok(selection)
    }

    /// The error for a stranger.
    pub(crate) fn unknown(&self, name: &str) -> NameError {
        self.names.unknown(name)
    }
}
