//! P_Key tables: on end ports, and on the switch ports that check what hosts send.

use std::sync::Arc;

use rsm_config::{Policy, PortFacts};
use rsm_subnet::PortId;
use rsm_wire::{AttributeId, PKey, PKeyBlock, Status};

use super::Interrupted;
use super::pass::{Pass, Setback};
use crate::context::Context;
use crate::fabric::Fabric;
use crate::window::Failure;
use crate::{ChangeKind, Phase};

pub(super) async fn write(pass: &mut Pass<'_, '_>, ports: &[PortId]) -> Result<(), Interrupted> {
    let (cx, policy) = (pass.cx, Arc::clone(&pass.policy));
    let ports = pass.select(ports, |fabric, port| {
        wanted(fabric, &policy, port).is_some_and(|(keys, capacity)| {
            known(fabric, port).is_none_or(|held| {
                lay_out(&held, &keys, capacity) != (held.to_vec(), fabric.notes(port).keys_left_out)
            })
        })
    });
    let task = async |port| {
        write_table(cx, &policy, port)
            .await
            .map_err(Setback::at(port, "its P_KeyTable"))
    };
    pass.each_port(Phase::Partitions, &ports, task).await
}

fn known(fabric: &Fabric, port: PortId) -> Option<Arc<[PKey]>> {
    fabric
        .nodes
        .port(port)?
        .pkeys
        .clone()
        .filter(|_| !fabric.notes(port).doubt_keys)
}

/// The keys for a port's table and the table's size; `None` if the table does not matter.
fn wanted(fabric: &Fabric, policy: &Policy, port: PortId) -> Option<(Vec<PKey>, usize)> {
    let keys_of = |end: PortId| {
        let (port_guid, node_type) = (
            fabric.nodes.port(end)?.guid,
            fabric.nodes[end.node].info.node_type(),
        );
        Some(policy.keys_for(&PortFacts {
            port_guid,
            node_type,
            is_self: fabric.local == Some(end),
        }))
    };
    let node = &fabric.nodes[port.node];
    let Some(switch) = node.switch.as_ref().filter(|_| port.number != 0) else {
        return Some((keys_of(port)?, node.info.partition_cap().max(1).into()));
    };
    let keys = keys_of(
        fabric
            .peer(port)
            .filter(|far| !fabric.is_switch(far.node))?,
    )?;
    let can_enforce =
        switch.info.inbound_enforcement_cap() || switch.info.outbound_enforcement_cap();
    let matters = can_enforce || keys != [PKey::DEFAULT] || node.port(port.number)?.pkeys.is_some();
    let capacity = switch.info.partition_enforcement_cap();
    (matters && capacity > 0).then_some((keys, capacity.into()))
}

/// The table that holds `keys`, up to its last entry in use, and how many had no room.
///
/// Queue pairs name keys by index. So a key that stays keeps its index, and an index that has just
/// been freed is the last to be used again.
fn lay_out(held: &[PKey], keys: &[PKey], capacity: usize) -> (Vec<PKey>, u16) {
    let Some((&first, rest)) = keys.split_first() else {
        return (Vec::new(), 0);
    };
    if held == keys {
        return (keys.to_vec(), 0);
    }
    let mut table = vec![PKey(0); capacity.min(held.len() + keys.len())];
    table[0] = first;
    let mut homeless = rest.to_vec();
    let likenesses: [fn(PKey, PKey) -> bool; 4] = [
        |old, key| old == key,
        |old, key| old.base() == key.base(),
        |old, _| !old.is_valid(),
        |_, _| true,
    ];
    for is_alike in likenesses {
        homeless.retain(|&key| {
            let is_home = |&index: &usize| {
                !table[index].is_valid()
                    && is_alike(held.get(index).copied().unwrap_or_default(), key)
            };
            (1..table.len())
                .find(is_home)
                .map(|index| table[index] = key)
                .is_none()
        });
    }
    (trimmed(table), homeless.len() as u16)
}

fn trimmed(mut table: Vec<PKey>) -> Vec<PKey> {
    table
        .iter_mut()
        .filter(|key| !key.is_valid())
        .for_each(|key| *key = PKey(0));
    table.truncate(
        table
            .iter()
            .rposition(|key| key.is_valid())
            .map_or(0, |last| last + 1),
    );
    table
}

fn block_of(table: &[PKey], block: usize) -> PKeyBlock {
    table
        .iter()
        .copied()
        .skip(block * PKeyBlock::ENTRIES)
        .collect()
}

fn modifier(fabric: &Fabric, port: PortId, block: usize) -> u32 {
    let number = if fabric.is_switch(port.node) {
        port.number
    } else {
        0
    };
    u32::from(number) << 16 | block as u32
}

/// All of it, as another manager may have left a key anywhere.
async fn read_table(cx: &Context, port: PortId, capacity: usize) -> Result<Vec<PKey>, Failure> {
    let (target, mut held) = (cx.target(port)?, Vec::new());
    for block in 0..capacity.div_ceil(PKeyBlock::ENTRIES) {
        let modifier = modifier(&cx.fabric.borrow(), port, block);
        let data = cx.get(&target, AttributeId::PKEY_TABLE, modifier).await?;
        held.extend(PKeyBlock::from(data).entries());
    }
    held.truncate(capacity);
    Ok(trimmed(held))
}

/// Whether a port holds other keys than it last confirmed.
pub(super) async fn differs(cx: &Context, port: PortId) -> Result<bool, Failure> {
    let table = {
        let fabric = &cx.fabric.borrow();
        wanted(fabric, &cx.policy(), port).zip(known(fabric, port))
    };
    let Some(((_, capacity), known)) = table else {
        return Ok(false);
    };
    Ok(read_table(cx, port, capacity).await? != *known)
}

async fn write_table(cx: &Context, policy: &Policy, port: PortId) -> Result<(), Failure> {
    let Some((keys, capacity)) = wanted(&cx.fabric.borrow(), policy, port) else {
        return Ok(());
    };
    let known = known(&cx.fabric.borrow(), port);
    let held = match known {
        Some(known) => known.to_vec(),
        None => read_table(cx, port, capacity).await?,
    };
    let (table, left_out) = lay_out(&held, &keys, capacity);
    if table != held {
        cx.note_change(port, ChangeKind::Partitions, || {
            format!("P_Keys {held:?} become {table:?}")
        });
    }
    cx.fabric.borrow_mut().notes_mut(port).doubt_keys = true;
    let blocks = 0..capacity.div_ceil(PKeyBlock::ENTRIES);
    for block in blocks.filter(|&block| block_of(&held, block) != block_of(&table, block)) {
        let wanted = block_of(&table, block);
        let modifier = modifier(&cx.fabric.borrow(), port, block);
        let echo = PKeyBlock::from(
            cx.set(port, AttributeId::PKEY_TABLE, modifier, wanted)
                .await?,
        );
        let in_table = |echo: PKeyBlock| {
            trimmed(
                echo.entries()
                    .take(capacity - block * PKeyBlock::ENTRIES)
                    .collect(),
            )
        };
        if in_table(echo) != in_table(wanted) {
            return Err(Failure::Refused(Status::INVALID_VALUE));
        }
    }
    let fabric = &mut *cx.fabric.borrow_mut();
    let notes = fabric.notes_mut(port);
    (notes.doubt_keys, notes.keys_left_out) = (false, left_out);
    if let Some(port) = fabric.nodes.port_mut(port) {
        port.pkeys = Some(table.into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(held: &[u16], keys: &[u16], capacity: usize) -> (Vec<u16>, u16) {
        let typed = |keys: &[u16]| keys.iter().copied().map(PKey).collect::<Vec<_>>();
        let (table, left_out) = lay_out(&typed(held), &typed(keys), capacity);
        (table.into_iter().map(|key| key.0).collect(), left_out)
    }

    #[test]
    fn keys_that_stay_keep_their_indexes_even_if_membership_changes() {
        let table = laid_out(
            &[0xFFFF, 0x8005, 0x8007],
            &[0x7FFF, 0x8001, 0x0005, 0x8007],
            64,
        );
        assert_eq!(table, (vec![0x7FFF, 0x0005, 0x8007, 0x8001], 0));
    }

    #[test]
    fn an_index_that_was_just_freed_is_used_last() {
        assert_eq!(
            laid_out(&[0xFFFF, 0x8005], &[0xFFFF, 0x8006], 64),
            (vec![0xFFFF, 0, 0x8006], 0)
        );
        assert_eq!(
            laid_out(&[0xFFFF, 0x8005], &[0xFFFF, 0x8006], 2),
            (vec![0xFFFF, 0x8006], 0)
        );
    }

    #[test]
    fn keys_without_room_are_counted() {
        assert_eq!(
            laid_out(&[0xFFFF], &[0xFFFF, 1, 2, 3], 2),
            (vec![0xFFFF, 1], 2)
        );
    }
}
