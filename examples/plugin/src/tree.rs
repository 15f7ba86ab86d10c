//! All traffic follows one spanning tree. That wastes bandwidth, but cannot make a credit loop.

use rsm_plugin::{Fabric, Options, Peer, Plugin, Result, Router, Tables};

pub(crate) static PLUGIN: Plugin =
    Plugin::router::<Tree>(c"tree", c"Routes along one spanning tree");

pub(crate) struct Tree;

/// A switch's cable towards the root.
#[derive(Clone, Copy)]
struct Uplink {
    port: u8,
    parent: usize,
    parent_port: u8,
}

impl Router for Tree {
    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn route(&mut self, fabric: &Fabric, tables: &mut Tables) -> Result<()> {
        let uplinks = span(fabric);
        for (home, switch) in fabric.switches.iter().enumerate() {
            for (lid, port) in switch.lids() {
                // Every switch sends the LID up, except those on the way from its home to the root.
                for (index, uplink) in uplinks.iter().enumerate() {
                    if let Some(uplink) = uplink {
                        tables.set(index, lid, uplink.port);
                    }
                }
                tables.set(home, lid, port);
                let mut at = home;
                while let Some(uplink) = uplinks[at] {
                    at = uplink.parent;
                    tables.set(at, lid, uplink.parent_port);
                }
            }
        }
        Ok(())
    }
}

/// Searches breadth first from switch 0, the root.
fn span(fabric: &Fabric) -> Vec<Option<Uplink>> {
    let mut uplinks = vec![None; fabric.switches.len()];
    let mut queue: std::collections::VecDeque<_> = (0..uplinks.len().min(1)).collect();
    while let Some(parent) = queue.pop_front() {
        for (parent_port, peer) in (0..=u8::MAX).zip(&fabric.switches[parent].ports) {
            if let Peer::Switch { index, port, .. } = *peer
                && index != 0
                && uplinks[index].is_none()
            {
                uplinks[index] = Some(Uplink {
                    port,
                    parent,
                    parent_port,
                });
                queue.push_back(index);
            }
        }
    }
    uplinks
}
