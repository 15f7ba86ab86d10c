//! A join that is valid when it is sent is not refused, and its tree is there when it is answered.

use std::collections::BTreeSet;

use rsm_topology::End;
use rsm_wire::{Lid, PKey, Status};

use super::keys::covers;
use crate::World;
use crate::hosts::Answer;

impl World {
    /// Says whether the rule applied. The host has been Active, with the key, since it asked.
    pub(super) fn judge_answer(&self, answer: &Answer) -> bool {
        let Answer { host, mgid, .. } = *answer;
        let island = self.reach(host);
        let master = self.managers.iter().position(|manager| {
            manager.is_master()
                && island.contains(&manager.end)
                && self.sim.fabric().port(manager.end).owns(answer.from)
        });
        let Some(master) = master else { return false };
        let manager = &self.managers[master];
        let given = self.keys_by(&manager.policy, manager.end, host);
        let is_valid = covers(&given, answer.interest.pkey.base())
            && manager.reloaded() <= answer.interest.asked;
        if !(is_valid && self.is_steady(master) && self.doubts.is_plain(host.node)) {
            return false;
        }
        assert!(
            answer.status == Status::SUCCESS,
            "a valid join is refused: {} gets {} for {mgid}: {:?}",
            self.name(host),
            answer.status,
            manager
                .stack()
                .sa()
                .refused_joins(self.now())
                .last()
                .map(ToString::to_string)
        );
        if let Some(mlid) = answer.interest.mlid {
            self.judge_tree(master, answer, mlid, &island);
        }
        true
    }

    /// Whether nothing can have taken the host out of a group that it has joined.
    fn is_lasting_member(&self, master: usize, host: End, pkey: PKey) -> bool {
        // One that was cut off is no member until it has registered again.
        self.doubts.is_plain(host.node)
            && !self.doubts.was_apart(host)
            && (self.keys_by_each(master, host).iter()).all(|keys| covers(keys, pkey.base()))
    }

    fn judge_tree(&self, master: usize, answer: &Answer, mlid: Lid, island: &BTreeSet<End>) {
        let joiner = (answer.host, answer.interest.receives);
        let others = self.hosts.members(answer.mgid).filter(|(host, interest)| {
            *host != answer.host
                && island.contains(host)
                && interest.term == answer.interest.term
                && self.is_lasting_member(master, *host, interest.pkey)
        });
        for other in others.map(|(host, interest)| (host, interest.receives)) {
            for ((sender, _), (receiver, receives)) in [(joiner, other), (other, joiner)] {
                let reached = || self.sim.fabric().flood(sender, mlid);
                assert!(
                    !receives || reached().is_ok_and(|ends| ends.contains(&receiver)),
                    "a join is answered before its tree is written: {} has joined {mlid}, and {} does not reach {}",
                    self.name(answer.host),
                    self.name(sender),
                    self.name(receiver)
                );
            }
        }
    }
}
