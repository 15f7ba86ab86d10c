//! The other managers, as they last answered.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use rsm_subnet::{KnownManager, PortId};
use rsm_wire::{AttributeId, Capabilities, Guid, Lid, Method, SmInfo, SmState};

use crate::context::Context;
use crate::smps::each_device;
use crate::window::Failure;
use crate::{OtherManager, Place, Problem, ProblemKind};

/// A master that holds its port but says nothing for this long has hung. OpenSM is silent while it routes.
pub(super) const HUNG: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Electorate {
    /// Every other port with IsSM, by GUID.
    peers: BTreeMap<Guid, Peer>,
    /// Whether this manager was told to hand over. It then shows as not active, or a lower
    /// master would hand straight back.
    pub(crate) deferring: bool,
}

struct Peer {
    place: Place,
    lid: Lid,
    answer: Answer,
    /// Since when it has been silent.
    silent_since: Option<Duration>,
    /// Whether it was waited for in vain, as a silent master or one that should have handed over.
    given_up: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    /// Without its key.
    Manager(SmInfo),
    /// A manager with another SM_Key.
    Foreign(SmInfo),
    Silent,
    /// The port answered, but no manager did.
    Nobody,
    /// It was silent, but has since asked something itself.
    Stirring,
}

pub(super) fn rank(info: &SmInfo) -> impl Ord + use<> {
    (info.priority(), Reverse(info.guid()))
}

/// Without the key.
pub(crate) fn own_info(cx: &Context) -> SmInfo {
    let is_deferring = cx.role.get() != SmState::MASTER && cx.electorate.borrow().deferring;
    let counters = cx.journal.borrow().counters;
    SmInfo::default()
        .with_guid(cx.identity.get().0)
        .with_activity_count((cx.now().as_secs() + counters.gets + counters.sets) as u32)
        .with_priority(cx.policy().config.sm_priority)
        .with_state(if is_deferring {
            SmState::NOT_ACTIVE
        } else {
            cx.role.get()
        })
}

/// The ports of other managers. A dry run has no IsSM, so its own port may be one.
fn holders(cx: &Context) -> BTreeMap<Guid, PortId> {
    let fabric = cx.fabric.borrow();
    let ports = fabric
        .nodes
        .end_ports()
        .take_while(|_| !cx.policy.borrow().config.ignore_other_sm);
    let others = ports.filter(|&(id, port)| {
        (cx.dry_run || Some(id) != fabric.local)
            && port.info.capabilities().contains(Capabilities::IS_SM)
    });
    others.map(|(id, port)| (port.guid, id)).collect()
}

/// Whether a manager has come, gone or stirred since the last canvass.
pub(super) fn is_stale(cx: &Context) -> bool {
    let peers = &cx.electorate.borrow().peers;
    !holders(cx).keys().eq(peers.keys())
        || peers.values().any(|peer| peer.answer == Answer::Stirring)
}

/// Asks every other manager for its SMInfo. Asking one that was silent costs a timeout.
pub(crate) async fn canvass(cx: &Context, silent_too: bool) {
    let mut holders = holders(cx);
    {
        let peers = &mut cx.electorate.borrow_mut().peers;
        peers.retain(|guid, _| holders.contains_key(guid));
        holders.retain(|guid, _| {
            silent_too
                || peers
                    .get(guid)
                    .is_none_or(|peer| peer.answer != Answer::Silent)
        });
    }
    each_device(holders.into_keys(), async |guid| ask(cx, guid).await).await;
}

pub(super) async fn ask(cx: &Context, guid: Guid) -> Answer {
    let Some(port) = cx.fabric.borrow().find_port(guid) else {
        return Answer::Nobody;
    };
    let read = async {
        cx.transact(&cx.target(port)?.smp(Method::GET, AttributeId::SM_INFO, 0))
            .await
    };
    let answer = match read.await.map(|data| SmInfo::read_padded(&data)) {
        Ok(info) if info.guid() != guid => Answer::Nobody,
        Ok(info) if info.sm_key() == cx.policy().config.sm_key.expose() => {
            Answer::Manager(info.with_sm_key(0))
        }
        Ok(info) => Answer::Foreign(info.with_sm_key(0)),
        Err(Failure::Refused(_)) => Answer::Nobody,
        Err(Failure::Silent | Failure::Abandoned) => Answer::Silent,
    };
    let peers = &mut cx.electorate.borrow_mut().peers;
    let before = peers.get(&guid);
    let is_as_before = before.is_some_and(|before| match (before.answer, answer) {
        (Answer::Manager(before), Answer::Manager(now)) => before.state() == now.state(),
        (before, now) => before == now,
    });
    let peer = Peer {
        place: cx.place(port),
        lid: cx.fabric.borrow().info(port).lid(),
        answer,
        silent_since: (answer == Answer::Silent).then(|| {
            before
                .and_then(|before| before.silent_since)
                .unwrap_or(cx.now())
        }),
        given_up: is_as_before && before.is_some_and(|before| before.given_up),
    };
    if let (Answer::Manager(info), false) = (answer, is_as_before) {
        log::info!(
            "the manager at {} is {}, with priority {}",
            peer.place,
            info.state(),
            info.priority()
        );
    }
    cx.fabric.borrow_mut().has_news |= !is_as_before;
    peers.insert(guid, peer);
    answer
}

impl Electorate {
    pub(super) fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }

    pub(super) fn forget_all(&mut self) {
        self.peers.clear();
    }

    pub(super) fn name(&self, guid: Guid) -> String {
        self.peers
            .get(&guid)
            .map_or(guid.to_string(), |peer| peer.place.to_string())
    }

    pub(super) fn silent_since(&self, guid: Guid) -> Option<Duration> {
        self.peers.get(&guid)?.silent_since
    }

    pub(super) fn give_up_on(&mut self, guid: Guid) {
        self.peers
            .entry(guid)
            .and_modify(|peer| peer.given_up = true);
    }

    pub(super) fn has_given_up_on(&self, guid: Guid) -> bool {
        self.peers.get(&guid).is_some_and(|peer| peer.given_up)
    }

    /// Whether the manager at that port has answered. If not, the next sweep asks it again.
    pub(crate) fn has_answered(&mut self, guid: Guid) -> bool {
        let Some(peer) = self.peers.get_mut(&guid) else {
            return false;
        };
        let has_answered = matches!(peer.answer, Answer::Manager(_) | Answer::Foreign(_));
        if !has_answered {
            peer.answer = Answer::Stirring;
        }
        has_answered
    }

    /// The trusted managers in that state, the highest first.
    pub(super) fn in_state(&self, state: SmState) -> Vec<SmInfo> {
        let trusted = self.peers.values().filter_map(|peer| match peer.answer {
            Answer::Manager(info) => Some(info),
            _ => None,
        });
        let mut managers: Vec<_> = trusted.filter(|info| info.state() == state).collect();
        managers.sort_by_key(|info| Reverse(rank(info)));
        managers
    }

    pub(crate) fn has_undecided(&self) -> bool {
        !self.in_state(SmState::DISCOVERING).is_empty()
    }

    /// A silent manager that some port names as its master.
    pub(super) fn busy_master(&self, cx: &Context) -> Option<Guid> {
        let fabric = cx.fabric.borrow();
        let is_named = |lid: Lid| {
            lid.is_unicast()
                && fabric
                    .nodes
                    .end_ports()
                    .any(|(_, port)| port.info.master_sm_lid() == lid)
        };
        let is_busy =
            |peer: &Peer| peer.answer == Answer::Silent && !peer.given_up && is_named(peer.lid);
        self.peers
            .iter()
            .find(|(_, peer)| is_busy(peer))
            .map(|(&guid, _)| guid)
    }

    /// Whom a discovering manager must stand by for.
    pub(super) fn leader(&self, cx: &Context, own: &SmInfo) -> Option<Guid> {
        let discovering = self
            .in_state(SmState::DISCOVERING)
            .into_iter()
            .filter(|info| rank(info) > rank(own) && !self.has_given_up_on(info.guid()));
        let masters = self.in_state(SmState::MASTER).into_iter();
        masters
            .chain(discovering)
            .map(|info| info.guid())
            .chain(self.busy_master(cx))
            .next()
    }

    fn answers(&self) -> impl Iterator<Item = (&Peer, SmInfo)> {
        self.peers.values().filter_map(|peer| match peer.answer {
            Answer::Manager(info) | Answer::Foreign(info) => Some((peer, info)),
            _ => None,
        })
    }

    pub(crate) fn others(&self) -> Vec<OtherManager> {
        let other = |(peer, info): (&Peer, SmInfo)| OtherManager {
            place: peer.place.clone(),
            guid: info.guid(),
            lid: peer.lid,
            priority: info.priority(),
            role: info.state(),
        };
        self.answers().map(other).collect()
    }

    pub(crate) fn known_managers(&self, cx: &Context) -> Vec<KnownManager> {
        let fabric = cx.fabric.borrow();
        let known = |info: SmInfo| {
            Some(KnownManager {
                lid: fabric.info(fabric.find_port(info.guid())?).lid(),
                info,
            })
        };
        std::iter::once(own_info(cx))
            .chain(self.answers().map(|(_, info)| info))
            .filter_map(known)
            .collect()
    }

    pub(crate) fn problems(&self) -> impl Iterator<Item = Problem> {
        self.peers.values().filter_map(|peer| {
            let text = match peer.answer {
                Answer::Foreign(_) => "a manager with another SM_Key runs here, and is ignored; stop it, or give both one sm_key",
                Answer::Manager(info) if peer.given_up && info.state() == SmState::MASTER => "a lower master runs here and does not hand over; stop it",
                _ => return None,
            };
            Some(Problem { kind: ProblemKind::ForeignManager, place: Some(peer.place.clone()), far: None, text: text.to_owned(), cure: String::new() })
        })
    }
}
