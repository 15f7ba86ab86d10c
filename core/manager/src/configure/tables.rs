//! Linear forwarding tables: read, compared, and written in an order that makes no loop.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rsm_routing::{BLOCK, Routing};
use rsm_subnet::NodeId;
use rsm_wire::{AttributeId, Lid, NO_ROUTE, Status, SwitchInfo};

use super::Interrupted;
use super::pass::{Pass, Setback};
use crate::context::Context;
use crate::fabric::Fabric;
use crate::smps::on_device;
use crate::window::Failure;
use crate::{ChangeKind, Phase};

const TABLE: AttributeId = AttributeId::LINEAR_FORWARDING_TABLE;

fn blocks_up_to(top: Lid) -> usize {
    usize::from(top.0) / BLOCK + 1
}

/// Switches differ in how they show an entry that has no route.
pub(super) fn shows(held: u8, wanted: u8) -> bool {
    held == wanted || wanted == NO_ROUTE
}

/// Changes a switch's SwitchInfo, if `amend` makes it differ.
pub(super) async fn amend_switch(
    cx: &Context,
    id: NodeId,
    amend: impl Fn(SwitchInfo) -> SwitchInfo,
) -> Result<SwitchInfo, Failure> {
    // Writing 1 there would clear the bit, and lose an event.
    let held = cx.fabric.borrow().nodes[id]
        .switch
        .as_ref()
        .map(|switch| switch.info)
        .unwrap_or_default()
        .with_port_state_change(false);
    let wanted = amend(held);
    if wanted == held {
        return Ok(held);
    }
    let info = SwitchInfo::read_padded(
        &cx.set(id.port(0), AttributeId::SWITCH_INFO, 0, wanted)
            .await?,
    );
    if let Some(switch) = &mut cx.fabric.borrow_mut().nodes[id].switch {
        switch.info = info;
    }
    Ok(info)
}

pub(super) async fn write_tops(pass: &mut Pass<'_, '_>) -> Result<(), Interrupted> {
    let (cx, life_time) = (pass.cx, pass.policy.config.packet_life_time);
    let (top, switches) = {
        let fabric = cx.fabric.borrow();
        let is_right = |id, info: SwitchInfo| {
            info.linear_fdb_top() == fabric.top && fabric.device(id).life_time == Some(life_time)
        };
        (
            fabric.top,
            fabric
                .nodes
                .switches()
                .filter(|&(id, _, switch)| !is_right(id, switch.info))
                .map(|(id, ..)| id)
                .collect::<Vec<_>>(),
        )
    };
    let task = async |id: NodeId| {
        let setback = Setback::vital(id.port(0), "a Set of SwitchInfo's linear_fdb_top");
        let amend = |held: SwitchInfo| {
            let [from, to] = [(held.linear_fdb_top(), held.life_time()), (top, life_time)]
                .map(|(top, life)| format!("top LID {top}, packet lifetime {life}"));
            if from != to {
                cx.note_change(id.port(0), ChangeKind::SwitchSettings, || {
                    format!("{from} becomes {to}")
                });
            }
            held.with_linear_fdb_top(top).with_life_time(life_time)
        };
        if amend_switch(cx, id, amend)
            .await
            .map_err(&setback)?
            .linear_fdb_top()
            != top
        {
            return Err(setback(Failure::Refused(Status::INVALID_VALUE)));
        }
        cx.fabric.borrow_mut().device_mut(id).life_time = Some(life_time);
        Ok(())
    };
    pass.each_device(Phase::Tables, switches, task).await
}

pub(super) async fn read_table(
    cx: &Context,
    id: NodeId,
    blocks: usize,
) -> Result<Vec<u8>, Failure> {
    let target = cx.target(id.port(0))?;
    let mut read = on_device(0..blocks as u32, async |block| {
        Ok((block, cx.get(&target, TABLE, block).await?))
    })
    .await?;
    read.sort_by_key(|&(block, _)| block);
    Ok(read.into_iter().flat_map(|(_, entries)| entries).collect())
}

/// Before a master's first routes, reads those that the switches hold, in case they can be kept.
pub(super) async fn read_unknown(pass: &mut Pass<'_, '_>) -> Result<(), Interrupted> {
    let cx = pass.cx;
    if cx.planner.borrow().applied.is_some() {
        return Ok(());
    }
    let switches: Vec<_> = {
        let fabric = cx.fabric.borrow();
        let unknown = fabric.nodes.switches().filter(|&(id, _, switch)| {
            switch.table.is_empty() && fabric.device(id).life_time.is_none()
        });
        let tops = unknown
            .map(|(id, _, switch)| (id, switch.info.linear_fdb_top()))
            .filter(|(_, top)| top.is_unicast());
        tops.map(|(id, top)| (id, top.min(fabric.top))).collect()
    };
    let task = async |(id, top): (NodeId, Lid)| {
        let mut table = read_table(cx, id, blocks_up_to(top))
            .await
            .map_err(Setback::vital(id.port(0), "a Get of its forwarding table"))?;
        let fabric = &mut *cx.fabric.borrow_mut();
        let past_top = &mut table[usize::from(top.0) + 1..];
        if past_top.iter().any(|&port| port != NO_ROUTE) {
            past_top.fill(NO_ROUTE);
            fabric
                .device_mut(id)
                .unsure_blocks
                .insert(top.0 / BLOCK as u16);
        }
        table[0] = NO_ROUTE;
        if let Some(switch) = &mut fabric.nodes[id].switch {
            switch.table = table.into();
        }
        Ok(())
    };
    pass.each_device(Phase::ReadTables, switches, task).await
}

/// The blocks that differ between the switches and a routing.
pub(super) struct Writes {
    switches: Vec<SwitchWrites>,
    /// By wave: the blocks of each switch, which is an index into `switches`.
    waves: Vec<BTreeMap<usize, Vec<u16>>>,
}

struct SwitchWrites {
    id: NodeId,
    table: Arc<[u8]>,
    service_levels: Option<Arc<[u8]>>,
    /// The blocks that no wave orders. No traffic depends on what they hold now.
    unordered: Vec<u16>,
    has_waves: bool,
}

impl Writes {
    pub(super) fn new(cx: &Context, routing: &Routing) -> Self {
        let fabric = &*cx.fabric.borrow();
        let mut switches = Vec::new();
        let mut places = vec![None; routing.tables.len()];
        for (index, (switch, table)) in routing
            .fabric
            .switches
            .iter()
            .zip(&routing.tables)
            .enumerate()
        {
            let Some(id) = fabric.find(switch.guid) else {
                continue;
            };
            let table = reaching_top(table, fabric.top);
            let unordered = differing_blocks(fabric, id, &table);
            note_changes(cx, fabric, id, &table);
            let service_levels = routing
                .service_levels
                .as_ref()
                .map(|levels| Arc::clone(&levels[index]));
            places[index] = Some(switches.len());
            switches.push(SwitchWrites {
                id,
                table,
                service_levels,
                unordered,
                has_waves: false,
            });
        }
        let mut waves = Vec::new();
        for wave in &routing.waves {
            let mut blocks = BTreeMap::<_, Vec<_>>::new();
            for (place, block) in wave
                .iter()
                .filter_map(|block| Some((places[block.switch]?, block.block)))
            {
                let switch = &mut switches[place];
                // A switch whose table is unknown must not be activated before all of it is written.
                let is_known = fabric.nodes[switch.id]
                    .switch
                    .as_ref()
                    .is_some_and(|known| !known.table.is_empty());
                if is_known && let Ok(at) = switch.unordered.binary_search(&block) {
                    switch.unordered.remove(at);
                    switch.has_waves = true;
                    blocks.entry(place).or_default().push(block);
                }
            }
            waves.extend((!blocks.is_empty()).then_some(blocks));
        }
        Self { switches, waves }
    }

    pub(super) fn has_waves(&self) -> bool {
        !self.waves.is_empty()
    }

    pub(super) async fn write_unordered(
        &mut self,
        pass: &mut Pass<'_, '_>,
    ) -> Result<(), Interrupted> {
        let cx = pass.cx;
        let task = async |switch: &SwitchWrites| {
            switch.write(cx, &switch.unordered).await?;
            if !switch.has_waves {
                switch.confirm(&mut cx.fabric.borrow_mut());
            }
            Ok(())
        };
        pass.each_device(Phase::Tables, &self.switches, task).await
    }

    pub(super) async fn write_waves(&self, pass: &mut Pass<'_, '_>) -> Result<(), Interrupted> {
        let cx = pass.cx;
        for wave in &self.waves {
            pass.each_device(
                Phase::Tables,
                wave,
                async |(&place, blocks): (&usize, &Vec<u16>)| {
                    self.switches[place].write(cx, blocks).await
                },
            )
            .await?;
        }
        self.switches
            .iter()
            .for_each(|switch| switch.confirm(&mut cx.fabric.borrow_mut()));
        Ok(())
    }
}

impl SwitchWrites {
    async fn write(&self, cx: &Context, blocks: &[u16]) -> Result<(), Setback> {
        cx.journal.borrow_mut().is_noteworthy |= !blocks.is_empty();
        let write = async |&block: &u16| {
            let entries = &self.table[usize::from(block) * BLOCK..][..BLOCK];
            cx.fabric
                .borrow_mut()
                .device_mut(self.id)
                .unsure_blocks
                .insert(block);
            let echo = cx
                .set(self.id.port(0), TABLE, block.into(), entries)
                .await?;
            let is_taken = entries
                .iter()
                .zip(echo)
                .all(|(&wanted, held)| shows(held, wanted));
            if is_taken {
                Ok(())
            } else {
                Err(Failure::Refused(Status::INVALID_VALUE))
            }
        };
        on_device(blocks, write)
            .await
            .map(drop)
            .map_err(Setback::vital(
                self.id.port(0),
                "a Set of its forwarding table",
            ))
    }

    fn confirm(&self, fabric: &mut Fabric) {
        fabric.device_mut(self.id).unsure_blocks = BTreeSet::new();
        let levels = |levels: &Option<Arc<[u8]>>| levels.as_ref().map(Arc::as_ptr);
        let is_shared = |held: &rsm_subnet::Switch| {
            Arc::ptr_eq(&held.table, &self.table)
                && levels(&held.service_levels) == levels(&self.service_levels)
        };
        if !fabric.nodes[self.id].switch.as_ref().is_some_and(is_shared)
            && let Some(switch) = &mut fabric.nodes[self.id].switch
        {
            (switch.table, switch.service_levels) =
                (Arc::clone(&self.table), self.service_levels.clone());
        }
    }
}

/// Every block up to the top must be written, or an earlier route would remain in it.
fn reaching_top(table: &Arc<[u8]>, top: Lid) -> Arc<[u8]> {
    let length = blocks_up_to(top) * BLOCK;
    if table.len() == length {
        return Arc::clone(table);
    }
    table
        .iter()
        .copied()
        .chain(std::iter::repeat(NO_ROUTE))
        .take(length)
        .collect()
}

fn differing_blocks(fabric: &Fabric, id: NodeId, table: &Arc<[u8]>) -> Vec<u16> {
    let held = fabric.nodes[id]
        .switch
        .as_ref()
        .map(|switch| Arc::clone(&switch.table))
        .unwrap_or_default();
    let unsure = &fabric.device(id).unsure_blocks;
    if Arc::ptr_eq(&held, table) && unsure.is_empty() {
        return Vec::new();
    }
    let differs = |&(block, wanted): &(u16, &[u8])| {
        held.chunks(BLOCK).nth(block.into()) != Some(wanted) || unsure.contains(&block)
    };
    (0..)
        .zip(table.chunks(BLOCK))
        .filter(differs)
        .map(|(block, _)| block)
        .collect()
}

fn note_changes(cx: &Context, fabric: &Fabric, id: NodeId, table: &[u8]) {
    let Some(held) = fabric.nodes[id].switch.as_ref().filter(|_| cx.dry_run) else {
        return;
    };
    let before = held
        .table
        .iter()
        .copied()
        .chain(std::iter::repeat(NO_ROUTE));
    if let count @ 1.. = table
        .iter()
        .zip(before)
        .filter(|&(&wanted, held)| wanted != held)
        .count()
    {
        cx.note_change(id.port(0), ChangeKind::Routes, || {
            format!("the routes to {count} LIDs change")
        });
    }
}
