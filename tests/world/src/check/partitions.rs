//! Each port holds its keys and no others, and switches stop a host that forges one.

use std::collections::BTreeSet;

use rsm_config::Enforcement;
use rsm_topology::End;
use rsm_vendor_sim::Discard;
use rsm_wire::PKey;

use super::Island;

impl Island<'_> {
    fn rightful_keys(&self, end: End) -> BTreeSet<PKey> {
        let keys = self.world.keys_by(self.policy(), self.master.end, end);
        keys.into_iter().collect()
    }

    pub(super) fn check_partitions(&self) {
        for &end in &self.ends {
            let held = self
                .fabric
                .port(end)
                .pkeys()
                .iter()
                .copied()
                .filter(|key| key.is_valid());
            let (held, rightful) = (BTreeSet::from_iter(held), self.rightful_keys(end));
            let capacity = self.fabric.nodes()[end.node].info().partition_cap();
            assert!(
                held.is_subset(&rightful) && held.len() == rightful.len().min(capacity.into()),
                "the P_Keys of {} are {held:?}, and not {rightful:?}",
                self.name(end)
            );
        }
        let keys = self
            .policy()
            .partitions()
            .flat_map(|partition| [partition.key.base(), partition.key.full()]);
        for key in keys {
            let admits = |end: &End| self.rightful_keys(*end).iter().any(|own| own.admits(key));
            // Two, so that each sender has one that is not itself.
            let receivers: Vec<_> = self.hosts().filter(admits).take(2).collect();
            for sender in self.hosts() {
                if let Some(&receiver) = receivers.iter().find(|&&receiver| receiver != sender) {
                    self.check_passage(sender, receiver, key);
                }
            }
        }
    }

    fn check_passage(&self, sender: End, receiver: End, key: PKey) {
        let own = self.rightful_keys(sender);
        let config = &self.policy().config;
        let guard = self
            .fabric
            .peer(sender)
            .filter(|&peer| self.fabric.owner(peer).port == 0);
        let guard = guard.filter(|_| {
            config.part_enforce == Enforcement::Both && !config.no_partition_enforcement
        });
        let expected = match guard {
            _ if own.contains(&key) || own.contains(&key.full()) => Ok(()),
            Some(guard) => Err(Discard::Partition(guard)),
            None => return,
        };
        let lid = self.world.lid(receiver);
        let passage = self.fabric.trace(sender, lid, 0, key).map(drop);
        assert_eq!(
            passage,
            expected,
            "a packet with {key} from {} to {}",
            self.name(sender),
            self.name(receiver)
        );
    }
}
