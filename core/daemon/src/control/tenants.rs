//! `rsm partition`, and UFM's calls for the same.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsm_config::Tenants;
use rsm_topology::Servers;
use rsm_wire::{Guid, PKey, Printable};

use super::{Control, as_master};
use crate::api::{
    Admission, Error, HostPort, Partition, PartitionKey, Place, Reach, Removal, Repartitioned,
    Result, Role,
};
use crate::fabric::Live;
use crate::runtime::Runner;
use crate::state::cabling::Review;
use crate::tenants::{self, Edit};

/// How much of a hostlist goes into a line.
const LONGEST_LIST: usize = 400;

impl Control {
    /// One, if there is such a one, or else all. A standby gives them too.
    pub fn partitions(&self, only: Option<PKey>) -> Result<Vec<Partition>> {
        let (live, review, role) = self.view()?;
        Ok(live.partitions(&review.seen, only, role == Role::Master))
    }

    pub fn host_ports(&self) -> Result<Vec<HostPort>> {
        Ok(self.masters_view()?.0.host_ports())
    }

    pub(super) fn partition(&self, name: &str) -> Result<Partition> {
        let policy = self.policy()?;
        let key = tenants::find_key(&policy, policy.tenants(), name)?;
        let found = key.map(|key| self.partitions(Some(key))).transpose()?;
        found
            .and_then(|mut found| found.pop())
            .ok_or_else(|| tenants::unknown(name))
    }

    pub(super) fn reach(&self, from: &str, to: &str) -> Result<Reach> {
        let (live, review) = self.masters_view()?;
        live.reach(&review.seen, from, to)
    }

    pub(super) fn admit(
        &self,
        order: &Admission,
        source: &str,
        seconds: u32,
    ) -> Result<Repartitioned> {
        let edit =
            |live: &Live, tenants: &mut Tenants, hosts: &_| live.admit(tenants, order, hosts);
        let mut done = self.repartition(&order.hosts, edit, order.replaces, source, seconds)?;
        let (live, key) = (self.view()?.0, done.pkey.0);
        let exposure = live.exposure(Some(key).filter(|&key| key != PKey::DEFAULT.base()));
        (done.warnings).extend(exposure.map(|it| format!("{}; {}", it.text, it.cure)));
        done.warnings.extend(group_warning(&live, key, order));
        for warning in &done.warnings {
            done.text += &format!("\nwarning: {warning}");
        }
        Ok(done)
    }

    pub(super) fn remove(
        &self,
        order: &Removal,
        source: &str,
        seconds: u32,
    ) -> Result<Repartitioned> {
        let edit =
            |live: &Live, tenants: &mut Tenants, hosts: &_| live.remove(tenants, order, hosts);
        self.repartition(&order.hosts, edit, true, source, seconds)
    }

    fn view(&self) -> Result<(Live, Arc<Review>, Role)> {
        let (policy, review, role) = self.0.calls.call(|runner| {
            let review = Arc::clone(&runner.stack.review.lock());
            (
                Arc::clone(&runner.ledger.policy),
                review,
                runner.ledger.role,
            )
        })?;
        let subnet = self.subnet();
        Ok((Live { subnet, policy }, review, role))
    }

    /// Fails unless this manager is master, and knows the fabric.
    fn masters_view(&self) -> Result<(Live, Arc<Review>)> {
        let is_reviewed = self.0.calls.call(|runner| {
            as_master(runner).map_err(|error| {
                let mut others = runner.status().other_managers.into_iter();
                match (&error, others.find(|other| other.role == Role::Master)) {
                    (&Error::NotMaster { role }, Some(master)) => Error::OtherMaster {
                        role,
                        master: master.place,
                    },
                    _ => error,
                }
            })?;
            let is_reviewed = !runner.stack.review.lock().fabric.nodes.is_empty();
            Ok::<_, Error>(is_reviewed && runner.ledger.has_swept_as_master)
        })??;
        if !is_reviewed {
            self.review()?;
        }
        self.view().map(|(live, review, _)| (live, review))
    }

    fn repartition(
        &self,
        hosts: &[String],
        edit: impl FnOnce(&Live, &mut Tenants, &BTreeSet<Guid>) -> Result<Edit>,
        may_revoke: bool,
        source: &str,
        seconds: u32,
    ) -> Result<Repartitioned> {
        let (live, review) = self.masters_view()?;
        let hosts = live.ports_named(&review.seen, hosts)?;
        let (_, edit) = self.amend(|orders| {
            // Afresh, since another order may have come first.
            let (subnet, policy) = (self.subnet(), self.policy()?);
            let edit = edit(&Live { subnet, policy }, &mut orders.tenants, &hosts)?;
            orders.admitted = edit.admits.then(|| (edit.key, edit.ports.clone()));
            Ok(edit)
        })?;
        let is_absent = |guid: &&Guid| live.subnet.port_by_guid(**guid).is_none();
        let absent = edit.ports.iter().filter(is_absent).count();
        let changes = describe(&live, &edit);
        let mut text = format!(
            "partition {}: {}",
            edit.title(),
            changes.as_deref().unwrap_or("no change")
        );
        if changes.is_some() {
            self.record(
                "partition",
                format!("{text}; ordered by {}", Printable(source)),
            )?;
        }
        if seconds > 0 {
            let is_in_doubt = may_revoke && (absent > 0 || edit.ports.is_empty())
                || edit.changed.iter().any(|guid| is_absent(&guid));
            self.await_keys(edit.key, edit.ports.clone(), is_in_doubt, seconds)?;
        } else {
            text += "\nthe manager has taken the order; the ports may not hold it yet";
        }
        if absent > 0 && !may_revoke {
            text += &format!("\nports that are absent, and get the key when they come: {absent}");
        }
        Ok(Repartitioned {
            name: Printable(&edit.name).to_string(),
            pkey: PartitionKey(edit.key),
            is_held: seconds > 0,
            added: edit.added.len(),
            changed: edit.changed.len(),
            removed: edit.removed.len(),
            absent,
            warnings: Vec::new(),
            text,
        })
    }

    /// Waits for these ports and their switch ports alone, so that a fault elsewhere delays no tenant.
    /// `is_in_doubt` says that one which seems absent could be Active behind a silent device.
    fn await_keys(
        &self,
        key: PKey,
        ports: Vec<Guid>,
        is_in_doubt: bool,
        seconds: u32,
    ) -> Result<()> {
        let lock = self.0.lock.clone();
        self.wait(seconds, move |runner: &mut Runner, is_late| {
            runner.check_reach()?;
            let (role, manager) = (runner.ledger.role, runner.stack.manager());
            if role != Role::Master {
                return Err(Error::RoleChanged { role });
            }
            let live = Live {
                subnet: lock.current(),
                policy: Arc::clone(&runner.ledger.policy),
            };
            let mut lagging = manager.lagging_keys(&ports);
            let is_unread = |place: &rsm_manager::Place| {
                let node = live.subnet.node_by_guid(place.node);
                let port = node.and_then(|node| live.subnet.port(node.port(place.port)));
                port.is_none_or(|port| place.port != 0 && port.peer.is_none())
            };
            lagging.extend(
                is_in_doubt
                    .then(|| manager.lagging())
                    .into_iter()
                    .flatten()
                    .filter(is_unread),
            );
            let mut devices = BTreeSet::from_iter(lagging.iter().map(Place::from));
            // The SA answers from the snapshot, and a host may ask it at once.
            devices.extend(ports.iter().filter_map(|&guid| {
                let id = live.subnet.port_by_guid(guid)?;
                let of_key = |it: &PKey| it.base() == key;
                let wanted = live.policy.keys_for(&live.facts(guid)).into_iter();
                let held = BTreeSet::from_iter(live.subnet.port(id)?.keys().filter(of_key));
                (held != wanted.filter(of_key).collect()).then(|| live.place(id))
            }));
            match Vec::from_iter(devices) {
                devices if devices.is_empty() => Ok(Some(())),
                devices if is_late => Err(Error::NotHeld { seconds, devices }),
                _ => Ok(None),
            }
        })
    }
}

/// `None` if nothing has changed.
fn describe(live: &Live, edit: &Edit) -> Option<String> {
    let lists = [
        ("added", &edit.added),
        ("changed", &edit.changed),
        ("removed", &edit.removed),
    ];
    let lists = lists.into_iter().filter(|(_, ports)| !ports.is_empty());
    let lists = lists.map(|(verb, ports)| {
        let names = Vec::from_iter(ports.iter().map(|&guid| live.server_of(guid)));
        let mut list = Servers::from_iter(names.iter().map(String::as_str)).hostlist;
        if list.len() > LONGEST_LIST {
            list.replace_range(LONGEST_LIST.., "...");
        }
        let noun = if ports.len() == 1 { "port" } else { "ports" };
        format!("{} {noun} {verb} ({list})", ports.len())
    });
    let parts = Vec::from_iter(edit.fate.map(String::from).into_iter().chain(lists));
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn group_warning(live: &Live, key: PKey, order: &Admission) -> Option<String> {
    let groups = live.policy.groups();
    let switches = live.subnet.nodes().switches();
    let room = switches
        .map(|(_, _, switch)| switch.info.multicast_fdb_cap())
        .min()?;
    match groups.iter().any(|group| group.pkey.base() == key) {
        true if order.ipoib == Some(false) && groups.iter().any(|it| it.pkey.base() == key && it.is_broadcast()) => {
            Some("the partitions file gives it IPoIB, and no order takes that back".into())
        }
        true => (groups.len() > room.into()).then(|| {
            format!(
                "the partitions have {} multicast groups, and a switch holds {room}; no host can join the others",
                groups.len()
            )
        }),
        false => order.mtu.or(order.mbps).map(|_| {
            "the MTU and the rate are those of its multicast groups, and it has none until it gets IPoIB".into()
        }),
    }
}
