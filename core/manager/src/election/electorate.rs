//! The other managers, as they last answered.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rsm_config::{Config, Policy};
use rsm_subnet::KnownManager;
use rsm_wire::{Capabilities, Guid, Lid, SmInfo, SmState};

use crate::api::{OtherManager, Place, Problem, ProblemKind};
use crate::jobs::Heard;
use crate::model::Model;

#[derive(Default)]
pub(crate) struct Electorate {
    /// Every other port with IsSM, by GUID.
    peers: BTreeMap<Guid, Peer>,
    /// Every manager ever met, and whether it first came as a higher one to a subnet that this one ruled.
    met: BTreeMap<Guid, bool>,
    /// Whether an answer has come that a master has not acted on.
    pub(crate) has_news: bool,
}

#[derive(Default)]
struct Peer {
    place: Place,
    lid: Lid,
    answer: Option<Answer>,
    is_due: bool,
    is_being_asked: bool,
    /// Whether it was found since the model was last wiped.
    is_surveyed: bool,
    /// Whether nothing may be written before its answer.
    blocks: bool,
    /// Whether it was waited for in vain, as a silent master or one that should have handed over.
    given_up: bool,
    /// Whether it has refused a handover since it last answered.
    has_declined: bool,
    consultation: Consultation,
}

/// A master merges each other manager's state with its own, whenever that one may have news.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Consultation {
    #[default]
    Due,
    Begun,
    Done,
}

/// No key is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    /// With `sm_key 0` this manager trusts any, but one with a key of its own does not trust it.
    Manager {
        info: SmInfo,
        trusts_us: bool,
    },
    Foreign(SmInfo),
    Silent {
        holds_its_port: bool,
    },
    Nobody,
}

pub(crate) fn rank(info: &SmInfo) -> impl Ord + use<> {
    (info.priority(), Reverse(info.guid()))
}

pub(crate) fn trusts(config: &Config, other: &SmInfo) -> bool {
    [0, other.sm_key()].contains(&config.sm_key.expose())
        && (config.allowed_sm_guids.as_ref()).is_none_or(|allowed| allowed.contains(&other.guid()))
}

impl Answer {
    fn info(self) -> Option<SmInfo> {
        match self {
            Self::Manager { info, .. } | Self::Foreign(info) => Some(info),
            _ => None,
        }
    }
}

impl Electorate {
    /// Notes whether a port has IsSM. A dry run has none, so its own port may be another's.
    /// Says whether a manager has gone that this survey had found.
    pub(crate) fn follow(
        &mut self,
        model: &Model,
        policy: &Policy,
        guid: Guid,
        is_dry: bool,
    ) -> bool {
        let port = model.find_port(guid).filter(|&port| {
            (is_dry || model.local != Some(port))
                && !policy.config.ignore_other_sm
                && model
                    .info(port)
                    .capabilities()
                    .contains(Capabilities::IS_SM)
        });
        match port {
            Some(_) => {
                let new = Peer {
                    is_due: true,
                    blocks: true,
                    ..Peer::default()
                };
                self.peers.entry(guid).or_insert(new).is_surveyed = true;
                false
            }
            None => {
                let gone = self.peers.remove(&guid);
                self.has_news |= gone.is_some();
                gone.is_some_and(|it| it.is_surveyed)
            }
        }
    }

    pub(crate) fn guids(&self) -> Vec<Guid> {
        self.peers.keys().copied().collect()
    }

    /// Their jobs have ended unanswered.
    pub(crate) fn abandon(&mut self, guid: Guid) {
        self.peers
            .entry(guid)
            .and_modify(|peer| (peer.is_due, peer.is_being_asked) = (true, false));
    }

    /// Has every one asked again; if it `blocks`, before anything is written.
    pub(crate) fn canvass(&mut self, blocks: bool) {
        for peer in self.peers.values_mut() {
            (peer.is_due, peer.blocks) = (
                peer.is_due || blocks || !peer.is_being_asked,
                peer.blocks || blocks,
            );
            if blocks {
                peer.consultation = Consultation::Due;
            }
        }
    }

    /// Says whether it is known.
    pub(crate) fn ask(&mut self, guid: Guid) -> bool {
        self.peers
            .get_mut(&guid)
            .map(|peer| peer.is_due = true)
            .is_some()
    }

    pub(crate) fn forget_all(&mut self) {
        self.peers.clear();
    }

    /// Those that are due, which count as being asked if `can_ask`.
    pub(crate) fn take_due(&mut self, can_ask: impl Fn(Guid) -> bool) -> Vec<Guid> {
        let due = self
            .peers
            .iter_mut()
            .filter(|(guid, peer)| peer.is_due && !peer.is_being_asked && can_ask(**guid));
        let take = |(&guid, peer): (&Guid, &mut Peer)| {
            (peer.is_due, peer.is_being_asked) = (false, true);
            guid
        };
        due.map(take).collect()
    }

    pub(crate) fn blocks(&self) -> bool {
        self.peers.values().any(|peer| peer.blocks)
    }

    pub(crate) fn is_asking(&self) -> bool {
        self.peers
            .values()
            .any(|peer| peer.is_due || peer.is_being_asked)
    }

    /// Writing need not wait for a late manager whose own port names another as master.
    pub(crate) fn excuse(&mut self, model: &Model, guid: Guid) {
        let info = model
            .find_port(guid)
            .map(|port| model.info(port))
            .unwrap_or_default();
        let is_ruled = !info.lid().is_unicast() || info.master_sm_lid() != info.lid();
        self.peers
            .entry(guid)
            .and_modify(|peer| peer.blocks &= !is_ruled);
    }

    /// `ruler` is this manager, if it is the subnet's master.
    pub(crate) fn hear(
        &mut self,
        model: &Model,
        policy: &Policy,
        guid: Guid,
        heard: Heard,
        ruler: Option<SmInfo>,
    ) -> Answer {
        let answer = match heard {
            Heard::Manager(info) if trusts(&policy.config, &info) => Answer::Manager {
                info: info.with_sm_key(0),
                trusts_us: [0, policy.config.sm_key.expose()].contains(&info.sm_key()),
            },
            Heard::Manager(info) => Answer::Foreign(info.with_sm_key(0)),
            Heard::Silence { holds_its_port } => Answer::Silent { holds_its_port },
            Heard::Nobody => Answer::Nobody,
        };
        let (Some(peer), Some(port)) = (self.peers.get_mut(&guid), model.find_port(guid)) else {
            return answer;
        };
        let essence = |answer: Answer| {
            (
                std::mem::discriminant(&answer),
                answer.info().map(|info| info.state()),
            )
        };
        let is_as_before = peer.answer.replace(answer).map(essence) == Some(essence(answer));
        (peer.place, peer.lid) = (model.place(policy, port), model.info(port).lid());
        (peer.is_being_asked, peer.has_declined) = (false, false);
        (peer.blocks, peer.given_up) = (peer.blocks && peer.is_due, peer.given_up && is_as_before);
        if let (Answer::Manager { info, .. }, false) = (answer, is_as_before) {
            log::info!(
                "the manager at {} is {}, with priority {}",
                peer.place,
                info.state(),
                info.priority()
            );
            self.met
                .entry(guid)
                .or_insert(ruler.is_some_and(|own| rank(&info) > rank(&own)));
        }
        if !self.is_fellow(guid) {
            (self.peers.entry(guid)).and_modify(|peer| peer.consultation = Consultation::Due);
        }
        self.has_news = true;
        answer
    }

    /// Starts afresh with the model, but remembers who was waited for in vain.
    pub(crate) fn restart(&mut self) {
        for peer in self.peers.values_mut() {
            (peer.is_due, peer.is_being_asked, peer.blocks) = (true, false, true);
            (peer.consultation, peer.is_surveyed) = (Consultation::Due, false);
        }
    }

    /// Those that share this manager's key, and now count as being consulted.
    pub(crate) fn take_unconsulted(&mut self) -> Vec<Guid> {
        let due = self.peers.iter_mut().filter(|(_, peer)| {
            peer.consultation == Consultation::Due
                && matches!(peer.answer, Some(Answer::Manager { trusts_us, .. }) if trusts_us)
        });
        let take = |(&guid, peer): (&Guid, &mut Peer)| {
            peer.consultation = Consultation::Begun;
            guid
        };
        due.map(take).collect()
    }

    pub(crate) fn note_consulted(&mut self, guid: Guid) {
        let peer = self.peers.get_mut(&guid);
        if let Some(peer) = peer.filter(|it| it.consultation == Consultation::Begun) {
            peer.consultation = Consultation::Done;
        }
    }

    pub(crate) fn is_consulting(&self) -> bool {
        (self.peers.values()).any(|peer| peer.consultation == Consultation::Begun)
    }

    /// A silent one stays a fellow, since it may only be slow.
    pub(crate) fn is_fellow(&self, guid: Guid) -> bool {
        match self.answer(guid) {
            Some(Answer::Manager { trusts_us, .. }) => trusts_us,
            Some(Answer::Silent { .. }) => true,
            _ => false,
        }
    }

    pub(crate) fn name(&self, guid: Guid) -> String {
        (self.peers.get(&guid)).map_or(guid.to_string(), |peer| peer.place.to_string())
    }

    pub(crate) fn answer(&self, guid: Guid) -> Option<Answer> {
        self.peers.get(&guid)?.answer
    }

    pub(crate) fn give_up_on(&mut self, guid: Guid) {
        self.peers
            .entry(guid)
            .and_modify(|peer| peer.given_up = true);
    }

    pub(crate) fn note_declined(&mut self, guid: Guid) {
        self.peers
            .entry(guid)
            .and_modify(|peer| peer.has_declined = true);
    }

    /// The state in which the manager at that port last answered.
    pub(crate) fn state(&self, guid: Guid) -> Option<SmState> {
        Some(self.answer(guid)?.info()?.state())
    }

    /// The trusted managers in that state that pass `test`, the highest first.
    fn in_state(&self, state: SmState, test: impl Fn(&Peer) -> bool) -> Vec<SmInfo> {
        let trusted = self.peers.values().filter_map(|peer| match peer.answer {
            Some(Answer::Manager { info, .. }) if info.state() == state && test(peer) => Some(info),
            _ => None,
        });
        let mut managers: Vec<_> = trusted.collect();
        managers.sort_by_key(|info| Reverse(rank(info)));
        managers
    }

    pub(crate) fn standbys(&self) -> Vec<Guid> {
        let standbys = self.in_state(SmState::STANDBY, |_| true);
        standbys.iter().map(SmInfo::guid).collect()
    }

    pub(crate) fn has_undecided(&self) -> bool {
        !self.in_state(SmState::DISCOVERING, |_| true).is_empty()
    }

    /// Another master, or else the highest manager that outranks this one. Like OpenSM, a master
    /// does not wait for one that is discovering to become a standby.
    pub(crate) fn rival(&self, own: &SmInfo) -> Option<SmInfo> {
        let mut higher = self.in_state(SmState::STANDBY, |peer| !peer.has_declined);
        higher.extend(self.in_state(SmState::DISCOVERING, |peer| {
            !peer.has_declined && !peer.given_up
        }));
        let higher = higher
            .into_iter()
            .filter(|info| rank(info) > rank(own))
            .max_by_key(rank);
        let masters = self.in_state(SmState::MASTER, |peer| !peer.given_up);
        masters.first().copied().or(higher)
    }

    /// A silent manager that some port names as its master.
    pub(crate) fn busy_master(&self, model: &Model) -> Option<Guid> {
        let is_named = |lid: Lid| {
            lid.is_unicast()
                && model
                    .end_ports()
                    .any(|(_, port)| port.info.last().master_sm_lid() == lid)
        };
        let is_busy = |peer: &Peer| {
            matches!(peer.answer, Some(Answer::Silent { .. }))
                && !peer.given_up
                && is_named(peer.lid)
        };
        self.peers
            .iter()
            .find(|(_, peer)| is_busy(peer))
            .map(|(&guid, _)| guid)
    }

    /// Whom a discovering manager must stand by for.
    pub(crate) fn leader(&self, model: &Model, own: &SmInfo) -> Option<Guid> {
        let discovering = self.in_state(SmState::DISCOVERING, |peer| !peer.given_up);
        let higher = discovering
            .into_iter()
            .filter(|info| rank(info) > rank(own));
        let mut leaders = self
            .in_state(SmState::MASTER, |_| true)
            .into_iter()
            .chain(higher);
        leaders
            .next()
            .map(|info| info.guid())
            .or_else(|| self.busy_master(model))
    }

    fn answers(&self) -> impl Iterator<Item = (&Peer, SmInfo)> {
        self.peers
            .values()
            .filter_map(|peer| Some((peer, peer.answer?.info()?)))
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

    pub(crate) fn known_managers(&self, model: &Model, own: SmInfo) -> Vec<KnownManager> {
        let known = |info: SmInfo| {
            Some(KnownManager {
                lid: model.info(model.find_port(info.guid())?).lid(),
                info,
            })
        };
        let others = self.answers().map(|(_, info)| info);
        [own].into_iter().chain(others).filter_map(known).collect()
    }

    pub(crate) fn problems(&self, config: &Config) -> impl Iterator<Item = Problem> {
        let is_open = config.sm_key.is_public() && config.allowed_sm_guids.is_none();
        self.peers.iter().filter_map(move |(guid, peer)| {
            let is_listed = (config.allowed_sm_guids.as_ref()).is_none_or(|allowed| allowed.contains(guid));
            let (kind, text, cure) = match peer.answer? {
                Answer::Foreign(_) if !is_listed => (ProblemKind::ForeignManager, "a manager that is not in allowed_sm_guids runs here, and is ignored", "stop it, or list its GUID"),
                Answer::Foreign(_) => (ProblemKind::ForeignManager, "a manager with another SM_Key runs here, and is ignored", "stop it, or give both one sm_key"),
                Answer::Manager { info, .. } if peer.given_up && info.state() == SmState::MASTER => (ProblemKind::ForeignManager, "a lower master runs here and does not hand over", "stop it"),
                Answer::Manager { .. } if is_open && self.met.get(guid) == Some(&true) => (
                    ProblemKind::UnknownManager,
                    "an unknown manager has appeared here, and outranks this one with the SM_Key that everyone knows",
                    "if it is not yours, stop it; set sm_key or allowed_sm_guids on every manager",
                ),
                _ => return None,
            };
            Some(Problem::new(kind, Some(peer.place.clone()), text, cure))
        })
    }
}
