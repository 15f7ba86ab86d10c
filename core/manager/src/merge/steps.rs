//! The replies to Gets and Sets become beliefs, and failures become strikes.

use std::collections::BTreeMap;

use rsm_routing::BLOCK;
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{
    Field, Lid, MulticastBlock, NO_ROUTE, PKey, PKeyBlock, PortInfo, PortState, SlToVl, Status,
    SwitchInfo,
};

use super::Merge;
use crate::diff::Step;
use crate::jobs::{Fault, Reply, switch_info};
use crate::model::{Cell, Depth, Doubt, Item, Need, Standing, Urgency};
use crate::smp::Failure;
use crate::want::{Want, is_isolating, trimmed};

/// A device may report success and change nothing.
const IGNORED: Failure = Failure::Refused(Status::INVALID_VALUE);

/// The fields in which `asked` calls for something other than `held`.
pub(crate) fn differing_fields(
    asked: PortInfo,
    held: PortInfo,
) -> impl Iterator<Item = &'static Field> {
    // A call to register again is no setting.
    let asked = asked.with_client_reregister(false);
    let differs = move |field: &Field, held: PortInfo| {
        field.number(asked.as_bytes()) != field.number(held.as_bytes())
    };
    (PortInfo::FIELDS.iter())
        .filter(move |field| differs(field, held) && differs(field, held.unchanging()))
}

/// Switches differ in how they show an entry that has no route, but it names none of their `ports`.
fn shows(held: &[u8], wanted: &[u8], ports: u8) -> bool {
    let is_none = |port: u8| !(1..=ports).contains(&port);
    (held.iter().zip(wanted))
        .all(|(&held, &wanted)| held == wanted || wanted == NO_ROUTE && is_none(held))
}

fn name(step: &Step, reply: &Reply) -> String {
    let what = match (step.item, step.value.zip(reply.shown)) {
        (Item::Port(_), Some((asked, shown))) => {
            let fields =
                Vec::from_iter(differing_fields(asked.into(), shown.into()).map(|it| it.name));
            let names = Some(fields.join(", ")).filter(|names| !names.is_empty());
            &names.map_or("its PortInfo".to_owned(), |names| {
                format!("PortInfo's {names}")
            })
        }
        (Item::Port(_), None) => "its PortInfo",
        (Item::Settings, _) => "SwitchInfo's linear_fdb_top",
        (Item::MulticastTop, _) => "SwitchInfo's multicast_fdb_top",
        (Item::Routes(_), _) => "its forwarding table",
        (Item::Cell(_), _) => "its multicast forwarding table",
        (Item::Keys(_), _) => "its P_KeyTable",
        (Item::LaneMap(_), _) => "its SLtoVLMappingTable",
        (Item::Arbitration(_), _) => "its VLArbitrationTable",
        (Item::Aliases { .. }, _) => "its alias GUIDs",
    };
    format!("a {} of {what}", if step.is_set() { "Set" } else { "Get" })
}

impl Merge<'_> {
    /// Says whether every step succeeded.
    pub(crate) fn written(&mut self, station: PortId, steps: &[Step], replies: &[Reply]) -> bool {
        let Some(end) = self.model.agent(station) else {
            return false;
        };
        let (mut outcomes, mut rest) = (
            BTreeMap::<Item, Result<bool, (Failure, Step, Reply)>>::new(),
            replies,
        );
        for steps in steps.chunk_by(|a, b| a.item == b.item) {
            let replies = rest.split_off(..steps.len()).unwrap_or_default();
            // A host is gone as soon as a reply shows that its link has fallen.
            if self.model.agent(station) != Some(end) {
                return false;
            }
            let result = self.note_item(end.node, steps, replies);
            let outcome = outcomes.entry(steps[0].item.class()).or_insert(Ok(false));
            match (result, &outcome) {
                (Ok(()), Ok(was_set)) => *outcome = Ok(*was_set || steps[0].is_set()),
                (Err(failure), Ok(_) | Err((Failure::Unsent, ..))) => {
                    *outcome = Err((failure, steps[0], replies[0]))
                }
                _ => {}
            }
        }
        if self.model.agent(station) != Some(end) {
            return false;
        }
        for (&item, outcome) in &outcomes {
            match *outcome {
                Ok(true) if self.model.health(station).is_some() => {
                    self.model.health_mut(station).note_taken(item)
                }
                Err((Failure::Refused(status), step, reply)) => {
                    self.strike(
                        station,
                        item,
                        format!("refuses {} ({status})", name(&step, &reply)),
                    );
                }
                Err((Failure::Silent, step, reply)) => {
                    self.strike(
                        station,
                        item,
                        format!("does not answer {}", name(&step, &reply)),
                    );
                }
                _ => {}
            }
        }
        if replies
            .iter()
            .any(|reply| reply.failure == Some(Failure::Silent))
        {
            self.fail(station, Fault::Silent);
        } else {
            self.hear(station);
        }
        self.model.promote(end);
        outcomes.values().all(Result::is_ok)
    }

    fn strike(&mut self, station: PortId, item: Item, text: String) {
        log::debug!("{}: {text}", self.model.place(self.policy, station));
        if !self
            .model
            .health_mut(station)
            .note_refusal(self.now, item, text)
        {
            self.model.visit(station, Depth::Examine, Urgency::Now);
            self.model.poll_path(station);
        } else if station.number == 0 {
            self.model.need_routes(Need::Switches);
            self.model.stir_node(station.node);
            self.model.nudge_neighbours(station.node);
        }
    }

    fn note_item(&mut self, id: NodeId, steps: &[Step], replies: &[Reply]) -> Result<(), Failure> {
        let (
            Step {
                item, value: asked, ..
            },
            reply,
        ) = (steps[0], replies[0]);
        if let (Item::Port(number), Some(shown)) = (item, reply.shown) {
            return self.note_port_step(
                id.port(number),
                asked.map(PortInfo::from),
                shown.into(),
                reply.failure,
            );
        }
        if let Some(failure) = replies.iter().find_map(|reply| reply.failure) {
            return Err(failure);
        }
        let shown = reply.shown.unwrap_or([0; 64]);
        // Not every device repeats these tables in its reply.
        let parts = steps
            .iter()
            .zip(replies)
            .filter_map(|(step, reply)| Some((step.modifier, step.value.or(reply.shown)?)));
        let is_taken = match item {
            Item::Settings | Item::MulticastTop => {
                self.note_settings(id, item, asked, switch_info(&shown))
            }
            Item::Routes(block) => self.note_routes(id, block, asked, shown),
            Item::Keys(number) => self.note_keys(id.port(number), steps, replies),
            Item::Cell(cell) => {
                let switch = self.model.switch_mut(id).ok_or(IGNORED)?;
                if switch.cells.confirmed(cell) == Some(shown.into()) {
                    return Ok(());
                }
                switch.cells.confirm(cell, shown.into());
                if asked.is_none() && shown != [0; 64] {
                    self.note_inherited(id, cell, shown.into());
                }
                self.model.stir_block(id, cell.0);
                self.model.news.nodes.insert(id);
                asked.is_none_or(|asked| asked == shown)
            }
            _ => {
                let port = id.port(item.port().unwrap_or(0));
                let held = self.model.port_mut(port).ok_or(IGNORED)?;
                match item {
                    Item::Aliases { block, .. } => held
                        .aliases
                        .entry(block)
                        .or_default()
                        .confirm(asked.unwrap_or(shown).into()),
                    Item::Arbitration(_) => {
                        let blocks =
                            parts.map(|(modifier, data)| ((modifier >> 16) as u8, data.into()));
                        held.arbitration.confirm(Some(blocks.collect()));
                    }
                    _ => {
                        let maps =
                            Vec::from_iter(parts.map(|(_, data)| SlToVl::read_padded(&data)));
                        held.lane_map
                            .confirm(maps.iter().all(|map| *map == maps[0]).then(|| maps[0]));
                    }
                }
                self.model.stir(port);
                self.model.news.nodes.insert(id);
                true
            }
        };
        is_taken.then_some(()).ok_or(IGNORED)
    }

    fn note_inherited(&mut self, id: NodeId, (block, position): Cell, masks: MulticastBlock) {
        let model = &mut *self.model;
        (model.inherited_blocks, model.news.has_unknown_cells) =
            (model.inherited_blocks.max(block + 1), true);
        let ports = masks.entries().fold(0, |all, mask| all | mask);
        for bit in (0..16).filter(|bit| ports >> bit & 1 != 0) {
            let host = model
                .agent(id.port(16 * position + bit))
                .filter(|host| host.number != 0);
            model.members.extend(
                host.and_then(|host| model.port(host))
                    .filter(|it| !it.is_told)
                    .map(|it| it.guid),
            );
        }
    }

    fn note_port_step(
        &mut self,
        id: PortId,
        asked: Option<PortInfo>,
        mut shown: PortInfo,
        failure: Option<Failure>,
    ) -> Result<(), Failure> {
        let (before, is_end_port) = (self.model.info(id), self.model.end_port_of(id) == id);
        shown.set_client_reregister(false);
        // The reply hides a new key from the old one that asked.
        if shown.m_key() == 0 && shown.m_key_protection() != 0 {
            shown.set_m_key(
                asked
                    .filter(|_| failure.is_none())
                    .unwrap_or(before)
                    .m_key(),
            );
        }
        let Some(asked) = asked else {
            if let Some(switch) = self
                .model
                .switch(id.node)
                .filter(|_| is_end_port && !self.holds_its_addresses(id, &shown))
            {
                self.forget_switch(id.node, *switch.info.last());
                self.model
                    .switch_mut(id.node)
                    .into_iter()
                    .for_each(|it| it.cells.is_blank = false);
                self.model.visit(id, Depth::Examine, Urgency::Now);
            }
            self.note_reading(id, shown);
            return Ok(());
        };
        let has_addresses = !is_end_port
            || (shown.lid(), shown.master_sm_lid()) == (asked.lid(), asked.master_sm_lid());
        let has_state = match asked.state() {
            PortState::DOWN if !is_end_port => shown.state() <= PortState::INIT,
            state => state < PortState::ARMED || shown.state() >= state,
        };
        let is_taken = failure.is_none() && has_addresses && has_state;
        if self.note_reading(id, shown) {
            return Ok(());
        }
        if is_taken {
            // What is wanted may have changed since, if only by what the reply shows.
            let wanted = self.want().port_info(id, shown);
            let settled = Want::difference(wanted, shown);
            let was_asked =
                |it: &Field| it.number(wanted.as_bytes()) == it.number(asked.as_bytes());
            let is_its_quirk = settled != 0 && differing_fields(wanted, shown).all(was_asked);
            if let Some(port) = self.model.port_mut(id) {
                port.settled = if is_its_quirk { settled } else { 0 };
                port.is_told |= asked.client_reregister();
                port.spared_from = None;
            }
        }
        // A port refuses the state that it is in already, after a lost reply or on seeing traffic.
        let is_there = asked.state() >= PortState::ARMED && has_addresses && has_state;
        if is_taken || is_there {
            Ok(())
        } else {
            Err(failure.unwrap_or(IGNORED))
        }
    }

    /// Says whether the link has fallen, which the switch's visit must then confirm.
    fn note_reading(&mut self, id: PortId, info: PortInfo) -> bool {
        let has_changed = self.note_port(id, info);
        if has_changed {
            self.model
                .visit(id.node.port(0), Depth::Examine, Urgency::Now);
        }
        has_changed
    }

    fn note_settings(
        &mut self,
        id: NodeId,
        item: Item,
        asked: Option<[u8; 64]>,
        shown: SwitchInfo,
    ) -> bool {
        let Some((asked, switch)) = asked.zip(self.model.switch(id)) else {
            return true;
        };
        let (asked, had_change) = (
            SwitchInfo::read_padded(&asked),
            switch.info.last().port_state_change(),
        );
        if shown.port_state_change() && !had_change {
            self.model.visit(id.port(0), Depth::Examine, Urgency::Now);
        }
        self.note_switch_info(id, shown.with_port_state_change(had_change));
        let Some(switch) = self.model.switch_mut(id) else {
            return true;
        };
        if item == Item::Settings {
            let is_taken = shown.linear_fdb_top() == asked.linear_fdb_top();
            switch.given_life_time = is_taken.then_some(asked.life_time());
            return is_taken;
        }
        let is_taken = [asked.multicast_fdb_top(), Lid(0)].contains(&shown.multicast_fdb_top());
        switch.given_multicast_top = is_taken.then_some(asked.multicast_fdb_top());
        self.model.news.has_unknown_cells |= !switch.cells.is_blank;
        is_taken
    }

    fn note_routes(
        &mut self,
        id: NodeId,
        block: u16,
        asked: Option<[u8; 64]>,
        mut shown: [u8; 64],
    ) -> bool {
        let ports = self.model[id].info.port_count();
        let Some(switch) = self.model.switch_mut(id) else {
            return true;
        };
        let first = usize::from(block) * BLOCK;
        let in_force = (usize::from(switch.info.last().linear_fdb_top().0) + 1)
            .saturating_sub(first)
            .min(BLOCK);
        shown[..usize::from(block == 0)].fill(NO_ROUTE);
        let (entries, is_taken) = match (asked, switch.table.confirmed(block)) {
            (Some(asked), _) if shows(&shown, &asked, ports) => (asked, true),
            (None, Some(held)) if shows(&shown[..in_force], held, ports) => return true,
            (asked, _) => (shown, asked.is_none()),
        };
        let mut kept = entries;
        kept[in_force..]
            .iter_mut()
            .filter(|_| asked.is_none())
            .for_each(|port| *port = NO_ROUTE);
        switch.table.confirm(block, &kept);
        // What lies past the top is no route, but would become one.
        if kept != entries {
            switch.table.belief(block).doubt();
        }
        switch.blocks_read = switch.blocks_read.max(block + 1);
        switch.unsure_blocks.remove(&block);
        self.model.news.nodes.insert(id);
        is_taken
    }

    fn note_keys(&mut self, id: PortId, steps: &[Step], replies: &[Reply]) -> bool {
        let (capacity, is_host) = (self.want().key_capacity(id), !self.model.is_switch(id.node));
        let is_ungoverned = is_host && !self.policy.states_partitions();
        let Some(port) = self.model.port_mut(id) else {
            return true;
        };
        let before = port.keys.last().clone();
        let [shown, asked] = [true, false].map(|takes_reply| {
            let mut table = before.as_deref().unwrap_or_default().to_vec();
            table.resize(capacity.next_multiple_of(PKeyBlock::ENTRIES), PKey(0));
            for (step, reply) in steps.iter().zip(replies) {
                let block = PKeyBlock::from(
                    step.value
                        .filter(|_| !takes_reply)
                        .or(reply.shown)
                        .unwrap_or([0; 64]),
                );
                let keys = table
                    .iter_mut()
                    .skip(usize::from(step.modifier as u16) * PKeyBlock::ENTRIES);
                keys.zip(block.entries()).for_each(|(key, new)| *key = new);
            }
            table.truncate(capacity);
            trimmed(table)
        });
        let is_taken = shown == asked;
        if before.is_none() && port.standing < Standing::Serving {
            port.keeps_keys = is_ungoverned
                && port.state() == PortState::ACTIVE
                && is_isolating(&shown, self.policy);
        }
        if before.as_deref() == Some(&shown) {
            port.keys.confirm(before);
        } else {
            let (guid, keeps_keys) = (port.guid, port.keeps_keys);
            let old = before.iter().flat_map(|keys| keys.iter().enumerate());
            for (index, &key) in old.filter(|&(index, key)| {
                is_host
                    && key.is_valid()
                    && shown.get(index).is_none_or(|new| new.base() != key.base())
            }) {
                let former = self.model.former_keys.entry(guid).or_default();
                former.resize(former.len().max(index + 1), PKey(0));
                former[index] = key;
            }
            self.model
                .port_mut(id)
                .into_iter()
                .for_each(|port| port.keys.confirm(Some(shown.as_slice().into())));
            self.model.news.nodes.insert(id.node);
            self.model.news.problems |= keeps_keys;
        }
        self.model.stir(id);
        is_taken
    }
}
