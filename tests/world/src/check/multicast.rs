//! Each group's tree reaches its members and nobody else, and no other tree is left.

use std::collections::{BTreeMap, BTreeSet};

use rsm_topology::End;
use rsm_vendor_sim::{Discard, Fault};
use rsm_wire::{Gid, Lid};

use super::Island;

/// How many multicast LIDs are searched for trees that should be gone.
const SEARCHED: usize = 64;

impl Island<'_> {
    fn flood(&self, sender: End, mlid: Lid) -> Result<Vec<End>, Discard> {
        // A silent switch still forwards, but the checks leave out the hosts on it.
        let mut reached = self.fabric.flood(sender, mlid)?;
        reached.retain(|end| self.world.outcasts.is_empty() || self.ends.contains(end));
        Ok(reached)
    }

    fn check_reaches_nobody(&self, mlid: Lid) {
        for host in self.hosts() {
            let guard = self
                .fabric
                .peer(host)
                .map(|far| (far.port, &self.fabric.nodes()[far.node]));
            assert!(
                guard
                    .is_none_or(|(port, node)| node.multicast_ports(mlid).all(|each| each != port)),
                "{} is still sent {mlid}",
                self.name(host)
            );
        }
    }

    /// The hosts that the master has in a group only by the word of a log, which may have missed
    /// their leaving. It cannot know better until they register something again.
    fn doubted(&self, mlid: Lid) -> impl Iterator<Item = End> {
        let sa = self.master.stack().sa();
        self.hosts().filter(move |&host| {
            let guid = self.world.guid(host);
            let (doubted, groups) = (sa.doubted_groups_of(guid), sa.groups_of(guid));
            (groups.iter()).any(|(mgid, its)| *its == mlid && doubted.contains(mgid))
        })
    }

    pub(super) fn check_multicast(&self) {
        let mut groups = BTreeMap::<Gid, (Lid, Vec<(End, bool)>)>::new();
        for host in self.hosts() {
            let interests = self.world.hosts.interests(host);
            for (mgid, interest) in
                interests.filter(|(_, each)| each.has_key(&self.world.sim, host))
            {
                let mlid = interest.mlid.unwrap_or_else(|| {
                    panic!("{} still waits to join or leave {mgid}", self.name(host))
                });
                let (agreed, members) = groups.entry(mgid).or_insert((mlid, Vec::new()));
                assert_eq!(
                    mlid,
                    *agreed,
                    "the MLID that {} has for {mgid}",
                    self.name(host)
                );
                members.push((host, interest.receives));
            }
        }
        let mut in_use = BTreeSet::new();
        for (mgid, (mlid, members)) in &groups {
            assert!(in_use.insert(*mlid), "{mgid} shares MLID {mlid}");
            // Hosts back to back hear all that the other sends.
            for &(sender, _) in members
                .iter()
                .filter(|_| self.ends.iter().any(|end| end.port == 0))
            {
                let others = members
                    .iter()
                    .filter(|&&(member, receives)| receives && member != sender);
                let expected = others.map(|&(member, _)| member).collect();
                let mut reached = self.flood(sender, *mlid);
                for gone in self
                    .doubted(*mlid)
                    .filter(|host| members.iter().all(|it| it.0 != *host))
                {
                    reached
                        .iter_mut()
                        .for_each(|ends| ends.retain(|&end| end != gone));
                }
                assert_eq!(
                    reached,
                    Ok(expected),
                    "who hears {} on {mlid}",
                    self.name(sender)
                );
            }
        }
        let unused = (Lid::FIRST_MULTICAST.0..)
            .take(SEARCHED)
            .map(Lid)
            .filter(|mlid| !in_use.contains(mlid) && self.doubted(*mlid).next().is_none());
        // A silent host may be a member that the checks cannot see, and may have been granted any MLID.
        let has_unseen_members = self.world.outcasts.iter().any(|&node| {
            let faults = self.fabric.nodes()[node].faults();
            faults.contains(&Fault::Silent) && self.world.hosts.have_joined()
        });
        for mlid in unused {
            if has_unseen_members {
                self.check_reaches_nobody(mlid);
                continue;
            }
            for &switch in self.ends.iter().filter(|end| end.port == 0) {
                let ports = Vec::from_iter(self.fabric.nodes()[switch.node].multicast_ports(mlid));
                assert!(
                    ports.is_empty(),
                    "{} still sends {mlid} to ports {ports:?}",
                    self.name(switch)
                );
            }
        }
    }
}
