//! What is wanted minus what is confirmed: the Gets and Sets that would close the gap.

use std::collections::BTreeSet;

use rsm_routing::BLOCK;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{
    Capabilities, Lid, MulticastBlock, NO_ROUTE, PKey, PKeyBlock, PortInfo, PortState, SwitchInfo,
};

use crate::model::{Audit, Cell, Device, Item, Model, Port, Switch};
use crate::want::{GROUPS, Trees, Want, positions};

/// The modifier bit by which a switch that allows it takes one SL-to-VL table for every input port.
const ALL_INPUTS: u32 = 1 << 17;

/// One SMP. The steps of an item stand together.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) item: Item,
    pub(crate) modifier: u32,
    /// `None` for a Get.
    pub(crate) value: Option<[u8; 64]>,
}

impl Step {
    pub(crate) fn get(item: Item, modifier: u32) -> Self {
        Self {
            item,
            modifier,
            value: None,
        }
    }

    pub(crate) fn set(item: Item, modifier: u32, bytes: impl AsRef<[u8]>) -> Self {
        let (mut value, bytes) = ([0; 64], bytes.as_ref());
        value[..bytes.len()].copy_from_slice(bytes);
        Self {
            item,
            modifier,
            value: Some(value),
        }
    }

    pub(crate) fn set_port(model: &Model, port: PortId, info: PortInfo) -> Self {
        Self::set(Item::Port(port.number), modifier_of(model, port), info)
    }

    pub(crate) fn get_port(model: &Model, port: PortId) -> Self {
        Self::get(Item::Port(port.number), modifier_of(model, port))
    }

    pub(crate) fn get_routes(block: u16) -> Self {
        Self::get(Item::Routes(block), block.into())
    }

    pub(crate) fn get_cell(cell: Cell) -> Self {
        Self::get(Item::Cell(cell), MulticastBlock::modifier(cell.0, cell.1))
    }

    pub(crate) fn is_set(&self) -> bool {
        self.value.is_some()
    }
}

/// The modifier for port `number`, where `owner` is the PortInfo that holds its capabilities.
pub(crate) fn port_modifier(number: u8, owner: &PortInfo) -> u32 {
    let extended = owner.capabilities().contains(Capabilities::EXTENDED_SPEEDS);
    u32::from(number)
        | if extended {
            PortInfo::EXTENDED_SPEEDS_MODIFIER
        } else {
            0
        }
}

fn modifier_of(model: &Model, port: PortId) -> u32 {
    port_modifier(port.number, &model.info(model.end_port_of(port)))
}

/// The settings for a port, if it holds others. Some devices take a field and read it back
/// unchanged; they are asked once.
pub(crate) fn settings(want: &Want, id: PortId, port: &Port) -> Option<PortInfo> {
    let held = *port.info.last();
    let wanted = want.port_info(id, held);
    (![0, port.settled].contains(&Want::difference(wanted, held))).then_some(wanted)
}

/// Whether a Set would change the lanes or the MTU, which must be agreed before a link is armed.
pub(crate) fn changes_link(wanted: PortInfo, held: PortInfo) -> bool {
    let link = |info: PortInfo| (info.neighbor_mtu(), info.operational_vls());
    link(wanted) != link(held)
}

/// An adapter takes other lanes into use only when its link starts again.
pub(crate) fn retrains(id: PortId, wanted: PortInfo, held: PortInfo) -> bool {
    id.number != 0
        && held.state() > PortState::INIT
        && wanted.operational_vls() != held.operational_vls()
}

pub(crate) fn key_block(table: &[PKey], block: usize) -> PKeyBlock {
    table
        .iter()
        .copied()
        .skip(block * PKeyBlock::ENTRIES)
        .collect()
}

fn key_modifiers(want: &Want, id: PortId) -> impl Iterator<Item = (usize, u32)> + use<> {
    let number = if want.model.is_switch(id.node) {
        id.number
    } else {
        0
    };
    let blocks = 0..want.key_capacity(id).div_ceil(PKeyBlock::ENTRIES);
    blocks.map(move |block| (block, u32::from(number) << 16 | block as u32))
}

/// All of the table, as another manager may have left a key anywhere.
pub(crate) fn read_keys(want: &Want, id: PortId) -> impl Iterator<Item = Step> + use<> {
    key_modifiers(want, id).map(move |(_, modifier)| Step::get(Item::Keys(id.number), modifier))
}

pub(crate) fn keys(want: &Want, id: PortId, port: &Port, steps: &mut Vec<Step>) {
    let Some(keys) = want.keys(id) else { return };
    let Some(Some(held)) = port.keys.confirmed() else {
        return steps.extend(read_keys(want, id));
    };
    let table = want.key_table(id, held, keys);
    for (block, modifier) in key_modifiers(want, id).take_while(|_| *table != **held) {
        if key_block(&table, block) != key_block(held, block) {
            steps.push(Step::set(
                Item::Keys(id.number),
                modifier,
                key_block(&table, block),
            ));
        }
    }
}

fn map_modifiers(model: &Model, id: PortId) -> impl Iterator<Item = u32> + use<> {
    let is_switch = model.is_switch(id.node);
    let (inputs, output) = if is_switch {
        (model[id.node].info.port_count(), id.number)
    } else {
        (0, 0)
    };
    (0..=inputs).map(move |input| u32::from(input) << 8 | u32::from(output))
}

/// Writing an unknown table costs less than reading it, so only `reads` has it read.
pub(crate) fn qos(
    want: &Want,
    id: PortId,
    port: &Port,
    reads: impl Fn(bool) -> bool,
    steps: &mut Vec<Step>,
) {
    if let Some(map) = want.lane_map(id) {
        let (item, held) = (Item::LaneMap(id.number), port.lane_map.confirmed());
        let switch = want
            .model
            .switch(id.node)
            .filter(|_| want.policy.config.use_optimized_slvl);
        let modifiers = map_modifiers(want.model, id);
        if reads(held.is_some()) {
            steps.extend(modifiers.map(|modifier| Step::get(item, modifier)));
        } else if held == Some(&Some(map)) {
        } else if switch.is_some_and(|it| it.info.last().optimized_sl_to_vl() & 1 != 0) {
            steps.push(Step::set(item, ALL_INPUTS | u32::from(id.number), map));
        } else {
            steps.extend(modifiers.map(|modifier| Step::set(item, modifier, map)));
        }
    }
    if let Some(blocks) = want.arbitration(id) {
        let (item, held) = (Item::Arbitration(id.number), port.arbitration.confirmed());
        for &(block, entries) in blocks.iter() {
            let modifier = u32::from(block) << 16 | u32::from(id.number);
            if reads(held.is_some()) {
                steps.push(Step::get(item, modifier));
            } else if held.and_then(Option::as_ref) != Some(&blocks) {
                steps.push(Step::set(item, modifier, entries));
            }
        }
    }
}

pub(crate) fn aliases(want: &Want, id: PortId, port: &Port, steps: &mut Vec<Step>) {
    for (&(_, block), guids) in want
        .wishes
        .aliases
        .range((port.guid, 0)..=(port.guid, u8::MAX))
    {
        if port.aliases.get(&block).and_then(|held| held.confirmed()) != Some(guids) {
            steps.push(Step::set(
                Item::Aliases {
                    port: id.number,
                    block,
                },
                block.into(),
                guids,
            ));
        }
    }
}

/// Writing 1 to PortStateChange would clear it, and lose an event.
fn unchanging(switch: &Switch) -> SwitchInfo {
    switch.info.last().with_port_state_change(false)
}

pub(crate) fn switch_settings(want: &Want, switch: &Switch) -> Option<Step> {
    let (held, life_time) = (unchanging(switch), want.policy.config.packet_life_time);
    let top = want.top(held.linear_fdb_top());
    let is_right = switch.info.confirmed().is_some()
        && top == held.linear_fdb_top()
        && [Some(held.life_time()), switch.given_life_time].contains(&Some(life_time));
    let wanted = held.with_linear_fdb_top(top).with_life_time(life_time);
    (!is_right).then(|| Step::set(Item::Settings, 0, wanted))
}

/// Sets that clear what an inherited table may hold between its top and the one that is wanted.
pub(crate) fn blocks_above_top(want: &Want, switch: &Switch) -> Vec<Step> {
    let held = switch.info.last().linear_fdb_top();
    if !switch.has_inherited_routes || want.top(held) <= held {
        return Vec::new();
    }
    let clear = |block: u16| {
        let known = switch.table.last().chunks(BLOCK).nth(block.into());
        let is_all_above = block * BLOCK as u16 > held.0;
        let entries = known.or(is_all_above.then_some(&[NO_ROUTE; BLOCK]))?;
        Some(Step::set(Item::Routes(block), block.into(), entries))
    };
    let blocks = (held.0 + 1) / BLOCK as u16..want.wishes.blocks();
    (blocks.filter(|&block| switch.table.confirmed(block).is_none()))
        .filter_map(clear)
        .collect()
}

pub(crate) fn routes(switch: &Switch, block: u16, wanted: &[u8; BLOCK]) -> Option<Step> {
    let differs = switch.table.confirmed(block) != Some(wanted);
    differs.then(|| Step::set(Item::Routes(block), block.into(), wanted))
}

/// The cells of these blocks, as far as the switch has them.
fn cells_of(
    device: &Device,
    switch: &Switch,
    blocks: impl IntoIterator<Item = u16>,
) -> impl Iterator<Item = Cell> {
    let capacity = switch.info.last().multicast_fdb_cap().div_ceil(GROUPS);
    let (blocks, ports) = (
        blocks
            .into_iter()
            .take_while(move |&block| block < capacity),
        device.info.port_count(),
    );
    blocks.flat_map(move |block| positions(ports).map(move |at| (block, at)))
}

/// The blocks of groups that a switch forwards by its MulticastFDBTop; `None` if that sets no bound.
pub(crate) fn multicast_bound(model: &Model, id: NodeId) -> Option<u16> {
    let takes_top =
        (model.info(id.port(0)).capabilities()).contains(Capabilities::MULTICAST_FDB_TOP);
    let top = model.switch(id)?.info.last().multicast_fdb_top();
    (takes_top && top.0 != 0).then(|| top.0.saturating_sub(Lid::LAST_UNICAST.0).div_ceil(GROUPS))
}

/// Each switch's top is the end of the last block that it needs. So few new groups move it, and it
/// hides an earlier master's trees without a write for each.
pub(crate) fn multicast_top(
    want: &Want,
    id: NodeId,
    switch: &Switch,
    may_rise: bool,
) -> Option<Step> {
    let (held, blocks) = (
        unchanging(switch),
        want.wishes.trees.blocks_of(want.model[id].guid()),
    );
    let groups = (blocks * GROUPS).min(held.multicast_fdb_cap()).min(0x3FFF);
    // A top of 0 turns the check off, and the next master must then read the whole table.
    let is_off = !want.policy.config.use_mfttop;
    let top = Lid(if is_off {
        0
    } else {
        Lid::LAST_UNICAST.0 + groups
    });
    let takes_top =
        (want.model.info(id.port(0)).capabilities()).contains(Capabilities::MULTICAST_FDB_TOP);
    let is_right =
        [Some(held.multicast_fdb_top()), switch.given_multicast_top].contains(&Some(top));
    let rises = held.multicast_fdb_top().0 != 0 && (is_off || top > held.multicast_fdb_top());
    (takes_top && !is_right && (may_rise || !rises))
        .then(|| Step::set(Item::MulticastTop, 0, held.with_multicast_fdb_top(top)))
}

/// The steps for the stirred cells. With `only_prunes`, none gains a port.
pub(crate) fn cells(want: &Want, id: NodeId, switch: &Switch, only_prunes: bool) -> Vec<Step> {
    let (device, trees) = (&want.model[id], &want.wishes.trees);
    let blocks = switch.stirred_blocks.clone().unwrap_or_else(|| {
        let cells = trees.cells(device.guid()).chain(switch.cells.touched());
        BTreeSet::from_iter(cells.map(|(block, _)| block))
    });
    let step = |cell: Cell| {
        let (held, mut masks) = (
            switch.cells.confirmed(cell),
            trees.masks(device.guid(), cell),
        );
        match held.filter(|_| only_prunes) {
            Some(held) => {
                masks = held
                    .entries()
                    .zip(masks.entries())
                    .map(|(held, wanted)| held & wanted)
                    .collect()
            }
            // An inherited tree may be the one that is wanted, and be carrying traffic.
            None if only_prunes && masks != MulticastBlock::default() => {
                return Some(Step::get_cell(cell));
            }
            None => {}
        }
        let modifier = MulticastBlock::modifier(cell.0, cell.1);
        (held != Some(masks)).then(|| Step::set(Item::Cell(cell), modifier, masks))
    };
    cells_of(device, switch, blocks).filter_map(step).collect()
}

/// Whether a switch may copy some group to a port that is not wanted.
pub(crate) fn may_hold_other_masks(model: &Model, trees: &Trees, id: NodeId) -> bool {
    model.switch(id).is_some_and(|switch| {
        let has_more = |cell| {
            let (held, wanted) = (
                switch.cells.confirmed(cell),
                trees.masks(model[id].guid(), cell),
            );
            held.is_none_or(|held| {
                held.entries()
                    .zip(wanted.entries())
                    .any(|(held, wanted)| held & !wanted != 0)
            })
        };
        !switch.cells.is_blank && switch.stirred_blocks.is_none()
            || switch.cells.touched().any(has_more)
    })
}

/// Gets of the cells that an earlier master may have left in force. Where no top bounds them, they
/// are sought twice as far as the last block that any switch is known to have had in use.
pub(crate) fn inherited_cells(want: &Want, id: NodeId) -> Vec<Step> {
    let Some(switch) = want.model.switch(id) else {
        return Vec::new();
    };
    let unbounded = (2 * want.model.inherited_blocks + 1).max(want.wishes.trees.blocks);
    let blocks = multicast_bound(want.model, id).unwrap_or(unbounded);
    let cells = cells_of(&want.model[id], switch, 0..blocks);
    let unknown = cells.filter(|&cell| switch.cells.confirmed(cell).is_none());
    unknown.map(Step::get_cell).collect()
}

/// Gets of what the device at `end` has confirmed. A doubled Set, one that a moved cable led astray,
/// or another manager's can land later and leave no other trace.
pub(crate) fn audit(want: &Want, end: PortId, audit: Audit) -> Vec<Step> {
    let (model, mut steps) = (want.model, Vec::new());
    if audit == Audit::Inherited {
        return inherited_cells(want, end.node);
    }
    for (number, port) in model[end.node].known_ports() {
        let id = end.node.port(number);
        if id == end || model.end_port_of(id) == end && port.peer.is_some() {
            steps.push(Step::get_port(model, id));
            steps.extend(read_keys(want, id).take_while(|_| port.keys.confirmed().is_some()));
            if audit == Audit::Whole {
                qos(want, id, port, |is_confirmed| is_confirmed, &mut steps);
            }
        }
    }
    if let Some(switch) = model.switch(end.node) {
        let blocks =
            (0..want.wishes.blocks()).filter(|&block| switch.table.confirmed(block).is_some());
        steps.extend(blocks.map(Step::get_routes));
        // A Set that went astray may have landed in any cell that a group uses.
        let blocks = 0..want
            .wishes
            .trees
            .blocks
            .min(multicast_bound(model, end.node).unwrap_or(u16::MAX));
        let in_use = cells_of(&model[end.node], switch, blocks);
        let in_use = in_use.filter(|&cell| switch.cells.confirmed(cell).is_some());
        let cells = BTreeSet::from_iter(in_use.chain(switch.cells.touched()));
        steps.extend(cells.into_iter().map(Step::get_cell));
    }
    steps.retain(|step| !step.is_set());
    steps
}
