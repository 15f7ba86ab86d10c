//! Multicast forwarding tables, written only where a group's tree has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_subnet::{Member, NodeId};
use rsm_wire::{AttributeId, Capabilities, Guid, Lid, MulticastBlock, Status};

use super::Interrupted;
use super::pass::{Pass, Setback};
use super::tables::amend_switch;
use super::trees::Tree;
use crate::Phase;
use crate::context::Context;
use crate::fabric::Fabric;
use crate::smps::on_device;
use crate::window::Failure;

const TABLE: AttributeId = AttributeId::MULTICAST_FORWARDING_TABLE;
const GROUPS: u16 = MulticastBlock::ENTRIES as u16;
const PORTS: u8 = 16;

/// A block of groups, and a position of 16 ports.
type Cell = (u16, u8);

#[derive(Default)]
pub(crate) struct Multicast {
    /// By distance from the first multicast LID.
    groups: BTreeMap<u16, Vec<Member>>,
    /// Every block that this master has had a group in.
    used: BTreeSet<u16>,
    changed: BTreeSet<u16>,
    trees: Vec<Tree>,
    /// Whether the switches may hold parts of other trees than these.
    is_replanted: bool,
}

impl Multicast {
    pub(crate) fn set_member(&mut self, mlid: Lid, port: Guid, receives: Option<bool>) {
        let Some(index) = mlid
            .0
            .checked_sub(Lid::FIRST_MULTICAST.0)
            .filter(|_| mlid.is_multicast())
        else {
            return;
        };
        self.used.insert(index / GROUPS);
        self.changed.insert(index / GROUPS);
        let members = self.groups.entry(index).or_default();
        members.retain(|member| member.port != port);
        let place = members.partition_point(|member| member.port < port);
        members.splice(
            place..place,
            receives.map(|receives| Member { port, receives }),
        );
        if members.is_empty() {
            self.groups.remove(&index);
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Members may have moved, and switches may be new or hold another master's trees.
    pub(super) fn doubt_all(&mut self, fabric: &Fabric) {
        let written = fabric
            .nodes
            .switches()
            .filter(|&(id, ..)| !fabric.device(id).multicast_blank);
        if let Some(top) = written
            .map(|(.., switch)| switch.info.multicast_fdb_top())
            .max()
        {
            let last = top.0.saturating_sub(Lid::FIRST_MULTICAST.0) / GROUPS;
            self.used.extend(0..=last);
        }
        self.changed.clone_from(&self.used);
    }

    /// The cells of `blocks` that are not zero.
    fn wanted(
        &self,
        fabric: &Fabric,
        blocks: &BTreeSet<u16>,
    ) -> BTreeMap<(NodeId, Cell), MulticastBlock> {
        let mut wanted = BTreeMap::<_, MulticastBlock>::new();
        let groups = blocks
            .iter()
            .flat_map(|block| self.groups.range(block * GROUPS..(block + 1) * GROUPS));
        for (&index, members) in groups.take_while(|_| !self.trees.is_empty()) {
            for exit in self.trees[usize::from(index) % self.trees.len()].exits(fabric, members) {
                let cell = wanted
                    .entry((exit.node, (index / GROUPS, exit.number / PORTS)))
                    .or_default();
                cell.set(
                    index.into(),
                    cell.get(index.into()) | 1 << (exit.number % PORTS),
                );
            }
        }
        wanted
    }
}

fn held(fabric: &Fabric, id: NodeId, cell: Cell) -> Option<MulticastBlock> {
    let written = fabric.nodes[id]
        .switch
        .as_ref()?
        .multicast
        .get(&cell)
        .copied();
    written.or(fabric
        .device(id)
        .multicast_blank
        .then(MulticastBlock::default))
}

pub(super) async fn write(pass: &mut Pass<'_, '_>) -> Result<(), Interrupted> {
    let cx = pass.cx;
    let blocks = std::mem::take(&mut cx.multicast.borrow_mut().changed);
    if blocks.is_empty() || pass.policy.config.disable_multicast {
        return Ok(());
    }
    let (wanted, is_replanted) = {
        let (fabric, multicast) = (
            &mut *cx.fabric.borrow_mut(),
            &mut *cx.multicast.borrow_mut(),
        );
        if std::mem::take(&mut fabric.trunks_changed) || multicast.trees.is_empty() {
            (multicast.trees, multicast.is_replanted) = (Tree::forest(fabric), true);
        }
        (multicast.wanted(fabric, &blocks), multicast.is_replanted)
    };
    let wanted = |id, cell| wanted.get(&(id, cell)).copied().unwrap_or_default();
    if is_replanted {
        // Parts of two trees can form a loop, so the old ports go before any new one comes.
        let kept = |id, cell, held: Option<MulticastBlock>| {
            held.unwrap_or_default()
                .entries()
                .zip(wanted(id, cell).entries())
                .map(|(held, wanted)| held & wanted)
                .collect()
        };
        write_cells(pass, &blocks, kept).await?;
    }
    write_cells(pass, &blocks, |id, cell, _| wanted(id, cell)).await?;
    cx.multicast.borrow_mut().is_replanted = false;
    write_tops(pass).await
}

async fn write_cells(
    pass: &mut Pass<'_, '_>,
    blocks: &BTreeSet<u16>,
    wanted: impl Fn(NodeId, Cell, Option<MulticastBlock>) -> MulticastBlock,
) -> Result<(), Interrupted> {
    let cx = pass.cx;
    let mut writes = Vec::new();
    {
        let fabric = &*cx.fabric.borrow();
        for (id, node, switch) in fabric
            .nodes
            .switches()
            .filter(|&(id, ..)| pass.may_write(fabric, id.port(0)))
        {
            let blocks = blocks.range(..switch.info.multicast_fdb_cap().div_ceil(GROUPS));
            let cells = blocks.flat_map(|&block| {
                (0..=node.info.port_count() / PORTS).map(move |position| (block, position))
            });
            let differing = cells.filter_map(|cell| {
                let held = held(fabric, id, cell);
                Some((cell, wanted(id, cell, held))).filter(|&(_, wanted)| Some(wanted) != held)
            });
            writes.extend(
                Some((id, differing.collect::<Vec<_>>())).filter(|(_, cells)| !cells.is_empty()),
            );
        }
    }
    let task = async |(id, cells): (NodeId, Vec<(Cell, MulticastBlock)>)| {
        let write = async |&(cell, masks): &(Cell, MulticastBlock)| {
            let modifier = MulticastBlock::modifier(cell.0, cell.1);
            let echo = cx.set(id.port(0), TABLE, modifier, masks).await?;
            confirmed(MulticastBlock::from(echo) == masks)
        };
        let result = on_device(&cells, write).await;
        let fabric = &mut *cx.fabric.borrow_mut();
        for (cell, masks) in cells {
            record(fabric, id, cell, result.is_ok().then_some(masks));
        }
        result.map(drop).map_err(Setback::at(
            id.port(0),
            "a Set of its multicast forwarding table",
        ))
    };
    pass.each_device(Phase::Multicast, writes, task).await
}

/// A switch may report success and change nothing.
fn confirmed(is_taken: bool) -> Result<(), Failure> {
    is_taken
        .then_some(())
        .ok_or(Failure::Refused(Status::INVALID_VALUE))
}

/// `None` if what the cell holds is unknown.
fn record(fabric: &mut Fabric, id: NodeId, cell: Cell, masks: Option<MulticastBlock>) {
    fabric.has_news = true;
    fabric.device_mut(id).multicast_blank &= masks.is_some();
    if let Some(switch) = &mut fabric.nodes[id].switch {
        let cells = Arc::make_mut(&mut switch.multicast);
        match masks {
            Some(masks) => cells.insert(cell, masks),
            None => cells.remove(&cell),
        };
    }
}

/// The top is the end of the last block in use, so that few new groups move it.
async fn write_tops(pass: &mut Pass<'_, '_>) -> Result<(), Interrupted> {
    let cx = pass.cx;
    let groups = cx
        .multicast
        .borrow()
        .used
        .last()
        .map_or(0, |block| (block + 1) * GROUPS);
    let switches: Vec<_> = {
        let fabric = &*cx.fabric.borrow();
        let takes_top = |id: NodeId| {
            pass.may_write(fabric, id.port(0))
                && fabric
                    .info(id.port(0))
                    .capabilities()
                    .contains(Capabilities::MULTICAST_FDB_TOP)
        };
        let top = |capacity: u16| {
            // A top of 0 turns the check off.
            Lid(if pass.policy.config.use_mfttop {
                Lid::LAST_UNICAST.0 + groups.min(capacity).min(0x3FFF)
            } else {
                0
            })
        };
        let tops = fabric.nodes.switches().map(|(id, _, switch)| {
            (
                id,
                top(switch.info.multicast_fdb_cap()),
                switch.info.multicast_fdb_top(),
            )
        });
        tops.filter(|&(id, wanted, held)| wanted != held && takes_top(id))
            .map(|(id, top, _)| (id, top))
            .collect()
    };
    let task = async |(id, top): (NodeId, Lid)| {
        let result = amend_switch(cx, id, |info| info.with_multicast_fdb_top(top)).await;
        let result =
            result.and_then(|info| confirmed([top, Lid(0)].contains(&info.multicast_fdb_top())));
        result.map_err(Setback::at(
            id.port(0),
            "a Set of SwitchInfo's multicast_fdb_top",
        ))
    };
    pass.each_device(Phase::Multicast, switches, task).await
}

/// Reads back the cells that were written, and says whether any differs.
pub(super) async fn audit(cx: &Context, id: NodeId) -> Result<bool, Failure> {
    let known = cx.fabric.borrow().nodes[id]
        .switch
        .as_ref()
        .map(|switch| Arc::clone(&switch.multicast))
        .unwrap_or_default();
    let target = cx.target(id.port(0))?;
    let read = async |(&cell, &masks): (&Cell, &MulticastBlock)| {
        let held = MulticastBlock::from(
            cx.get(&target, TABLE, MulticastBlock::modifier(cell.0, cell.1))
                .await?,
        );
        Ok((held != masks).then_some((cell, held)))
    };
    let wrong: Vec<_> = on_device(known.iter(), read)
        .await?
        .into_iter()
        .flatten()
        .collect();
    for &(cell, held) in &wrong {
        record(&mut cx.fabric.borrow_mut(), id, cell, Some(held));
        cx.multicast.borrow_mut().is_replanted = true;
    }
    Ok(!wrong.is_empty())
}
