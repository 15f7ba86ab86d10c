//! P_Key tables: on end ports, and on the switch ports that check what hosts send.

use rsm_config::{Policy, PortFacts};
use rsm_subnet::PortId;
use rsm_wire::PKey;

use super::Want;
use crate::api::Place;
use crate::model::place;

/// The keys for one table.
pub(crate) struct Keys {
    /// The first belongs at index 0.
    pub(crate) fitting: Vec<PKey>,
    pub(crate) dropped: Vec<PKey>,
    pub(crate) capacity: usize,
}

/// Whether a table keeps its port from some others, as no port's does without a file, and no order
/// can have made it so.
pub(crate) fn is_isolating(table: &[PKey], policy: &Policy) -> bool {
    let was_ordered =
        |key: PKey| (policy.tenants().get(&key.base())).is_some_and(|it| !it.settings.is_filed);
    let is_strange =
        |&key: &PKey| key.is_valid() && key.full() != PKey::DEFAULT && !was_ordered(key);
    table.iter().any(is_strange)
        || !table.is_empty() && !table.contains(&PKey::DEFAULT) && !was_ordered(PKey::DEFAULT)
}

/// A table up to its last entry in use.
pub(crate) fn trimmed(mut table: Vec<PKey>) -> Vec<PKey> {
    for key in table.iter_mut().filter(|key| !key.is_valid()) {
        *key = PKey(0);
    }
    let last = table.iter().rposition(|key| key.is_valid());
    table.truncate(last.map_or(0, |last| last + 1));
    table
}

impl Want<'_> {
    pub(crate) fn key_capacity(&self, port: PortId) -> usize {
        match self.model.switch(port.node).filter(|_| port.number != 0) {
            Some(switch) => switch.info.last().partition_enforcement_cap().into(),
            None => self.model[port.node].info.partition_cap().max(1).into(),
        }
    }

    pub(crate) fn keys_of(&self, end: PortId) -> Option<Vec<PKey>> {
        let port = self.model.port(end)?;
        let facts = PortFacts {
            port_guid: port.guid,
            node_type: self.model[end.node].info.node_type(),
            is_self: self.model.local == Some(end),
        };
        let is_governed = self.policy.states_partitions() || !port.keeps_keys;
        is_governed.then(|| self.policy.keys_for(&facts))
    }

    /// The hosts that are out of reach, and hold a key that the policy no longer gives them.
    pub(crate) fn cut_off_with_revoked_keys(&self) -> impl Iterator<Item = Place> {
        let hosts = (self.model.cut_off.iter()).filter(|&(&port_guid, host)| {
            let given = self.policy.keys_for(&PortFacts {
                port_guid,
                node_type: host.node.node_type(),
                is_self: false,
            });
            let is_given = |key: &PKey| given.contains(key) || given.contains(&key.full());
            let is_revoked = |key: &PKey| key.is_valid() && !is_given(key);
            let is_governed =
                self.policy.states_partitions() || !is_isolating(&host.keys, self.policy);
            is_governed && host.keys.iter().any(is_revoked)
        });
        hosts.map(|(_, host)| {
            place(
                self.policy,
                (host.node.node_guid(), host.port),
                &host.description,
            )
        })
    }

    /// `None` if the table does not matter, or is to be left as it is.
    pub(crate) fn keys(&self, port: PortId) -> Option<Keys> {
        let (model, capacity) = (self.model, self.key_capacity(port));
        let Some(switch) = model.switch(port.node).filter(|_| port.number != 0) else {
            return Some(fit(self.keys_of(port)?, capacity));
        };
        let mut keys = self.keys_of(model.peer(port).filter(|far| !model.is_switch(far.node))?)?;
        if keys.len() > capacity {
            // A switch lets a limited key pass where it lists the full one.
            let all = keys.clone();
            keys.retain(|key| key.is_full() || !all.contains(&key.full()));
        }
        let info = switch.info.last();
        let matters = info.inbound_enforcement_cap()
            || info.outbound_enforcement_cap()
            || keys != [PKey::DEFAULT]
            || model.port(port)?.keys.last().is_some();
        (matters && capacity > 0).then(|| fit(keys, capacity))
    }

    /// Whether a switch port cannot list its host's keys, and there is no tenant to keep the host from.
    pub(crate) fn guards_nothing(&self, port: PortId) -> bool {
        let count = self.policy.partitions().len();
        count > self.key_capacity(port)
            && self.keys(port).is_some_and(|keys| {
                let all = keys.fitting.iter().chain(&keys.dropped);
                all.filter(|key| key.is_full() || key.full() == PKey::DEFAULT)
                    .count()
                    == count
            })
    }

    /// The table that holds `keys`, given the one that the port holds.
    pub(crate) fn key_table(&self, port: PortId, held: &[PKey], keys: Keys) -> Vec<PKey> {
        if held == keys.fitting {
            return keys.fitting;
        }
        let guid = self.model.port(port).map(|port| port.guid);
        let former = guid.and_then(|guid| self.model.former_keys.get(&guid));
        lay_out(held, former.map_or(&[], Vec::as_slice), &keys)
    }
}

/// The default partition's key stays, since without it a port cannot reach the SA.
fn fit(mut fitting: Vec<PKey>, capacity: usize) -> Keys {
    let default = fitting.iter().position(|key| key.full() == PKey::DEFAULT);
    if let Some(index) = default.filter(|&index| index >= capacity) {
        fitting[capacity - 1..=index].rotate_right(1);
    }
    let dropped = fitting.split_off(capacity.min(fitting.len()));
    Keys {
        fitting,
        dropped,
        capacity,
    }
}

/// Queue pairs name keys by index. So a key that stays or returns keeps its index, and an index that
/// has held another key is the last to be used again.
fn lay_out(held: &[PKey], former: &[PKey], keys: &Keys) -> Vec<PKey> {
    let Some((&first, rest)) = keys.fitting.split_first() else {
        return Vec::new();
    };
    let used = held.len().max(former.len());
    let mut table = vec![PKey(0); keys.capacity.min(used + keys.fitting.len())];
    table[0] = first;
    let at = |table: &[PKey], index: usize| table.get(index).copied().unwrap_or_default();
    let homes: [&dyn Fn(usize, PKey) -> bool; 6] = [
        &|index, key| at(held, index) == key,
        &|index, key| at(held, index).base() == key.base(),
        &|index, key| !at(held, index).is_valid() && at(former, index).base() == key.base(),
        // A gap may have been left by an earlier manager.
        &|index, _| index >= used,
        &|index, _| !at(held, index).is_valid(),
        &|_, _| true,
    ];
    let mut homeless = rest.to_vec();
    for is_home in homes {
        homeless.retain(|&key| {
            let home =
                (1..table.len()).find(|&index| !table[index].is_valid() && is_home(index, key));
            home.map(|index| table[index] = key).is_none()
        });
    }
    trimmed(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(keys: &[u16]) -> Vec<PKey> {
        keys.iter().copied().map(PKey).collect()
    }

    fn laid_out(held: &[u16], former: &[u16], keys: &[u16], capacity: usize) -> Vec<u16> {
        let table = lay_out(&typed(held), &typed(former), &fit(typed(keys), capacity));
        table.into_iter().map(|key| key.0).collect()
    }

    #[test]
    fn keys_that_stay_keep_their_indexes_even_if_membership_changes() {
        let table = laid_out(
            &[0xFFFF, 0x8005, 0x8007],
            &[],
            &[0x7FFF, 0x8001, 0x0005, 0x8007],
            64,
        );
        assert_eq!(table, [0x7FFF, 0x0005, 0x8007, 0x8001]);
    }

    #[test]
    fn an_index_that_was_freed_is_used_last() {
        let keys = [0xFFFF, 0x8006];
        assert_eq!(
            laid_out(&[0xFFFF, 0x8005], &[], &keys, 64),
            [0xFFFF, 0, 0x8006]
        );
        assert_eq!(
            laid_out(&[0xFFFF], &[0, 0x8005], &keys, 64),
            [0xFFFF, 0, 0x8006]
        );
        assert_eq!(laid_out(&[0xFFFF], &[0, 0x8006, 0x8005], &keys, 64), keys);
        assert_eq!(laid_out(&[0xFFFF, 0x8005], &[], &keys, 2), keys);
    }

    #[test]
    fn keys_without_room_are_named_and_the_default_is_never_among_them() {
        let keys = fit(typed(&[0x8001, 2, 3, 0x7FFF]), 2);
        assert_eq!(
            (keys.fitting, keys.dropped),
            (typed(&[0x8001, 0x7FFF]), typed(&[2, 3]))
        );
    }
}
