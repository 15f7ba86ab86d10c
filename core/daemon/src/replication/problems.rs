//! What would be lost or changed by a failover now, and what a merge has dropped.

use std::time::Duration;

use rsm_manager::Manager;
use rsm_replica::{Conflict, Replica, Stamp, Trouble};
use rsm_wire::Guid;

use super::Replication;
use crate::api::{HostKind, Place, Problem, Severity};

impl Replication {
    pub(crate) fn problems(&self, now: Duration, manager: &Manager) -> Vec<Problem> {
        let about = |kind: HostKind, peer: Guid, text: &str| {
            let mut others = manager.other_managers().into_iter();
            let place = others.find(|it| it.guid == peer).map(|it| it.place);
            let place = place.or_else(|| Some(self.standbys.get(&peer)?.0.clone()));
            let who = match place {
                Some(_) => "the manager here".to_owned(),
                None => format!("the manager at port {peer}"),
            };
            Problem {
                place: place.as_ref().map(Place::from),
                ..kind.problem(&peer.to_string(), &format!("{who} {text}"))
            }
        };
        let mut problems = Vec::new();
        for (peer, trouble) in self.replica.troubles() {
            let text = format!("does not hold this master's state: {trouble}");
            let mut problem = about(HostKind::STANDBY_BEHIND, peer, &text);
            if trouble == Trouble::Foreign {
                problem.severity = Severity::Advice;
                problem.cure = "run this release of rsm there, or a failover will forget the drains, jobs and tenants".into();
            }
            problems.push(problem);
        }
        for (&peer, (_, gone_at)) in &self.standbys {
            if gone_at.is_some_and(|then| now < then + Replica::MEMORY) {
                let text = "has stopped or is cut off, and gets no more of this master's state";
                problems.push(about(HostKind::STANDBY_BEHIND, peer, text));
            }
        }
        for (peer, names) in self.replica.differences(now) {
            let text = format!("has another policy, in {}", names.join(", "));
            problems.push(about(HostKind::POLICY_DIFFERS, peer, &text));
        }
        if let Some(master) = manager.watched().filter(|_| self.mirror.is_failing()) {
            let text = "is master, and its SA does not tell this standby of its groups";
            problems.push(Problem {
                cure: "give both managers one sa_key".into(),
                ..about(HostKind::STANDBY_BEHIND, master.guid, text)
            });
        }
        for (stamp, conflict) in self.log.lock().notes::<Stamp, Conflict>(Conflict::KIND) {
            let Conflict {
                kind,
                name,
                is_removed,
                dropped,
            } = conflict;
            let kept = if is_removed { "removal" } else { "later one" };
            let text = format!(
                "two managers that were apart took different orders for the {kind} {name}; the {kept} stands, and this was dropped: {dropped}"
            );
            problems.push(HostKind::CONFLICT.problem(&format!("{stamp:?}"), &text));
        }
        problems
    }
}
