//! The SA as its host sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rsm_config::Policy;
use rsm_engine::{Claim, Engine, Outcome, Request as Incoming, Wrapper};
use rsm_replica::{Key, Log};
use rsm_subnet::PassiveLock;
use rsm_wire::{
    Address, AttributeId, Class, Guid, GuidInfo, Lid, Mad, McMemberRecord, Method, Notice,
    SaHeader, Status,
};

use crate::counters::{Counters, Tallies};
use crate::end_port::EndPort;
use crate::handlers::{HANDLERS, Handler};
use crate::limits::LONGEST_WAIT;
use crate::multicast::{Groups, RefusedJoin};
use crate::registry::Registry;
use crate::reply::Reply;
use crate::request::Request;
use crate::saved::Heir;
use crate::waiting::{LateReply, Parked, Waiting};

/// Work that the SA needs done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "each is taken apart at once")]
pub enum Output {
    /// One port's place in a multicast LID's tree has changed. With no member, the LID is free.
    Member {
        mlid: Lid,
        port: Guid,
        /// False for a port that only sends, and `None` for one that has left.
        receives: Option<bool>,
    },
    /// A block of a port's GUID table has changed.
    AliasGuids {
        port: Guid,
        block: u8,
        guids: GuidInfo,
    },
    /// A request to send, with a transaction ID and retries. [`Sa::handle_report_end`] must follow.
    Report { port: Guid, to: Address, mad: Mad },
}

/// Subnet administration. Clones share one SA, and any thread may answer a request.
///
/// Call [`Self::poll_reply`] and [`Self::poll_output`] until they give `None` after each input, and
/// at [`Self::poll_timeout`].
#[derive(Clone)]
pub struct Sa(Arc<Shared>);

struct Shared {
    subnet: PassiveLock,
    policy: RwLock<Arc<Policy>>,
    is_master: AtomicBool,
    is_changing: AtomicBool,
    is_paused: AtomicBool,
    registry: RwLock<Registry>,
    waiting: Mutex<Waiting>,
    /// By LID: whether it has asked anything of this master.
    heard: Box<[AtomicBool]>,
    tallies: Tallies,
}

impl Sa {
    /// For ClassPortInfo: multicast, MultiPathRecord, and matching by CapabilityMask bits.
    pub const CAPABILITY_MASK: u16 = 0x0200 | 0x0400 | 0x2000;

    /// For ClassPortInfo: QoS, MulticastFDBTop, alias GUIDs, whole PortInfoRecords, extended
    /// speeds, matching by CapabilityMask2 bits, send-only full members, 2x, HDR and NDR.
    pub const CAPABILITY_MASK_2: u32 =
        0x2 | 0x8 | 0x20 | 0x40 | 0x80 | 0x400 | 0x1000 | 0x2000 | 0x8000 | 0x2_0000;

    /// An SA that is silent until [`Self::set_master`].
    pub fn new(subnet: PassiveLock, policy: Arc<Policy>) -> Self {
        Self(Arc::new(Shared {
            subnet,
            policy: RwLock::new(policy),
            is_master: AtomicBool::new(false),
            is_changing: AtomicBool::new(false),
            is_paused: AtomicBool::new(false),
            registry: RwLock::default(),
            waiting: Mutex::default(),
            heard: (0..Lid::FIRST_MULTICAST.0).map(|_| false.into()).collect(),
            tallies: Tallies::default(),
        }))
    }

    /// Starts or stops answering. Each change forgets what hosts have registered.
    pub fn set_master(&self, is_master: bool) {
        self.change_role(is_master, None);
    }

    /// Starts answering, with the registrations that are in the log. [`Self::settle`] must follow.
    pub fn take_over(&self, log: &Log, heir: &mut dyn Heir) {
        self.change_role(true, Some((log, heir)));
    }

    fn change_role(&self, is_master: bool, mut estate: Option<(&Log, &mut dyn Heir)>) {
        let mut registry = self.0.registry.write();
        if self.0.is_master.swap(is_master, Ordering::Relaxed) == is_master {
            return;
        }
        registry.reset();
        *self.0.waiting.lock() = Waiting::default();
        if is_master {
            (self.0.heard.iter()).for_each(|heard| heard.store(false, Ordering::Relaxed));
            if let Some((log, heir)) = &mut estate {
                registry.restore(log, *heir);
            }
            registry.follow_subnet(self.0.subnet.current());
            registry.follow_policy(&self.policy());
            if let Some((log, heir)) = estate {
                let sa_key = self.policy().config.sa_key;
                (registry.subscriptions).restore(log, sa_key, |port| heir.is_in_use(port));
            }
        }
    }

    /// The first sweep has ended, so the snapshot shows every port that is there. Returns the others
    /// that were in groups, which must be told to register again if they do come.
    pub fn settle(&self) -> Vec<Guid> {
        self.0.registry.write().settle(&self.0.subnet.current())
    }

    /// While a master hands over it is silent, or its heir would miss what it granted.
    pub fn set_paused(&self, is_paused: bool) {
        self.0.is_paused.store(is_paused, Ordering::Relaxed);
    }

    pub fn has_unsaved(&self) -> bool {
        self.0.registry.read().has_unsaved()
    }

    /// Writes what has changed into the log.
    pub fn save(&self, log: &mut Log) {
        self.0.registry.write().save(log, &self.policy());
    }

    /// Has the next save put right what others have written under these keys, if this is the master.
    pub fn restate<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        if self.is_master() {
            let mut registry = self.0.registry.write();
            keys.into_iter().for_each(|key| registry.restate(key));
        }
    }

    /// Replaces the log's groups by another SA's table of members.
    pub fn mirror(&self, table: &[McMemberRecord], log: &mut Log) {
        Groups::mirror(log, table, &self.0.subnet.current());
    }

    /// Takes note of the snapshot that is now in the passive lock.
    pub fn handle_published(&self) {
        if self.is_master() {
            self.0
                .registry
                .write()
                .follow_subnet(self.0.subnet.current());
            self.0.waiting.lock().has_news = true;
        }
    }

    /// While the manager writes, a request that would be refused waits for the next snapshots.
    pub fn set_changing(&self, is_changing: bool) {
        if self.0.is_changing.swap(is_changing, Ordering::Relaxed) && !is_changing {
            self.0.waiting.lock().has_news = true;
        }
    }

    /// Passes a device's trap on to its subscribers.
    pub fn handle_trap(&self, notice: Notice) {
        let subnet = self.0.subnet.current();
        self.0
            .registry
            .write()
            .subscriptions
            .forward(&subnet, notice);
    }

    /// Takes the word that the Report to `port` was answered, or has used up its tries.
    pub fn handle_report_end(&self, port: Guid, was_answered: bool) {
        let outbox = &mut self.0.registry.write().subscriptions.outbox;
        outbox.finish(port, was_answered);
    }

    pub fn reload(&self, policy: Arc<Policy>) {
        if self.is_master() {
            let mut registry = self.0.registry.write();
            registry.follow_policy(&policy);
            if policy.config.sa_key != self.policy().config.sa_key {
                registry.subscriptions.end_trust();
            }
        }
        *self.0.policy.write() = policy;
    }

    /// Makes each record a receiver. The whole class, plugins included, is then silent unless this
    /// manager is master and the request has the right SA_Key or none.
    pub fn register<T>(&self, engine: &mut Engine<T>) -> rsm_engine::Result<()> {
        let class = Class::SUBNET_ADMINISTRATION;
        for handler in HANDLERS {
            let name = format!("SA {}", handler.attribute.name(class).unwrap_or_default());
            let claim = Claim::new(class, SaHeader::VERSION, handler.methods, handler.attribute);
            let sa = self.clone();
            let receiver = move |incoming: &Incoming<'_>, reply: &mut Wrapper| {
                sa.receive(handler, incoming, reply)
            };
            engine.add_handler(&name, &[claim], Arc::new(receiver))?;
        }
        let sa = self.clone();
        engine.set_gate(class, move |incoming| sa.admits(incoming));
        Ok(())
    }

    fn admits(&self, incoming: &Incoming<'_>) -> bool {
        if !self.is_master() || self.0.is_paused.load(Ordering::Relaxed) {
            self.0.tallies.not_master.bump();
            return false;
        }
        (self
            .0
            .heard
            .get(usize::from(incoming.from.lid.0))
            .into_iter())
        .for_each(|heard| heard.store(true, Ordering::Relaxed));
        let key = SaHeader::read_padded(incoming.mad).sm_key();
        if key == 0 || key == self.0.policy.read().config.sa_key.expose() {
            return true;
        }
        let (count, lid) = (self.0.tallies.bad_key.bump(), incoming.from.lid);
        if count.is_power_of_two() {
            log::warn!("dropped an SA request with a wrong SA_Key from LID {lid} ({count} so far)");
        }
        false
    }

    fn receive(
        &self,
        handler: &'static Handler,
        incoming: &Incoming<'_>,
        reply: &mut Wrapper,
    ) -> Outcome {
        let (header, policy) = (SaHeader::read_padded(incoming.mad), self.policy());
        let payload = incoming.mad.get(SaHeader::SIZE..).unwrap_or_default();
        // The role or the key may have changed while the request was queued.
        if incoming.may_block && !self.admits(incoming) {
            return Outcome::Done;
        }
        let is_large = handler.is_large(&header, payload, &policy.config);
        if !incoming.may_block && is_large {
            return Outcome::Defer;
        }
        let since = (!is_large).then_some(incoming.now);
        if let Some(tree) = self.answer(handler, incoming, since, &policy, reply) {
            let message = std::mem::replace(reply, Wrapper::new(incoming.from));
            self.0.waiting.lock().replies.push_back(LateReply {
                message,
                tree: Some(tree),
            });
        }
        Outcome::Done
    }

    /// Leaves `message` empty if the request is dropped or waits, which it may do `since` some time.
    /// For a join that is granted, it returns the group.
    fn answer(
        &self,
        handler: &'static Handler,
        incoming: &Incoming<'_>,
        since: Option<Duration>,
        policy: &Policy,
        message: &mut Wrapper,
    ) -> Option<Lid> {
        let (header, from) = (SaHeader::read_padded(incoming.mad), incoming.from);
        let park = |since| Parked {
            handler,
            from,
            mad: incoming.mad.to_vec(),
            since,
        };
        let is_write = matches!(header.method(), Method::SET | Method::DELETE);
        let is_changing = self.0.is_changing.load(Ordering::Relaxed);
        let mut since =
            since.filter(|&since| (is_changing || is_write) && incoming.now < since + LONGEST_WAIT);
        if let Some(then) = since {
            let waiting = &mut *self.0.waiting.lock();
            // A port's joins and leaves keep their order. One that finds no room is sent again.
            if is_write && waiting.holds_any_of(from.lid) {
                if waiting.has_room(from.lid) {
                    waiting.park(park(then));
                }
                return None;
            }
            since.take_if(|_| {
                !is_changing || header.method() == Method::DELETE || !waiting.has_room(from.lid)
            });
        }
        let subnet = self.0.subnet.current();
        // Its port may be Active unbeknown. A host takes an error as final, but repeats after silence.
        let Some(requester) = EndPort::by_lid(&subnet, from.lid) else {
            match since {
                Some(since) => self.0.waiting.lock().park(park(since)),
                None => _ = self.0.tallies.unknown_lid.bump(),
            }
            return None;
        };
        let mut reply = Reply::new(header, message);
        let outcome = if header.base_version() != 1 {
            Err(Status::BAD_VERSION)
        } else {
            let request = Request {
                now: incoming.now,
                from: &from,
                header,
                payload: incoming.mad.get(SaHeader::SIZE..).unwrap_or_default(),
                requester,
                has_key: header.sm_key() != 0 && header.sm_key() == policy.config.sa_key.expose(),
                may_wait: since.is_some(),
                subnet: &subnet,
                policy,
            };
            handler.answer(&request, &self.0.registry, &mut reply)
        };
        if let Some(since) = since.filter(|_| outcome.is_err() || reply.is_empty()) {
            message.resize(0);
            self.0.waiting.lock().park(park(since));
            return None;
        }
        let status = reply.finish(outcome);
        self.count(&header, &from, status);
        let is_join =
            (header.method(), header.attribute()) == (Method::SET, AttributeId::MC_MEMBER_RECORD);
        (is_join && status == Status::SUCCESS)
            .then(|| McMemberRecord::read_padded(&message.bytes()[SaHeader::SIZE..]).mlid())
    }

    /// The next reply that was not given at once.
    pub fn poll_reply(&self, now: Duration) -> Option<LateReply> {
        let parked = self.0.waiting.lock().take_due(now);
        for Parked {
            handler,
            from,
            mad,
            since,
        } in parked
        {
            let incoming = Incoming {
                mad: &mad,
                from,
                now,
                may_block: false,
            };
            let mut message = Wrapper::new(from);
            let tree = self.answer(
                handler,
                &incoming,
                Some(since),
                &self.policy(),
                &mut message,
            );
            if !message.bytes().is_empty() {
                self.0
                    .waiting
                    .lock()
                    .replies
                    .push_back(LateReply { message, tree });
            }
        }
        self.0.waiting.lock().replies.pop_front()
    }

    fn count(&self, header: &SaHeader, from: &Address, status: Status) {
        let tallies = &self.0.tallies;
        tallies.answered.bump();
        if matches!(status, Status::SUCCESS | Status::NO_RECORDS) {
            return;
        }
        tallies.errors.bump();
        let over_limit = (status == Status::NO_RESOURCES).then(|| tallies.over_limit.bump());
        let is_news = over_limit.is_some_and(u64::is_power_of_two);
        let level = if is_news {
            log::Level::Warn
        } else {
            log::Level::Debug
        };
        let record = header
            .attribute()
            .name(header.class())
            .unwrap_or("an unknown record");
        let cause = if over_limit.is_some() {
            ", since it is over one of the SA's limits"
        } else {
            ""
        };
        log::log!(
            level,
            "answered {}({record}) from LID {} with \"{status}\"{cause}",
            header.method(),
            from.lid
        );
    }

    /// When there is next work, which may be in the past.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let registry = self.0.registry.read().next_due();
        registry
            .into_iter()
            .chain(self.0.waiting.lock().due())
            .min()
    }

    pub fn poll_output(&self, now: Duration) -> Option<Output> {
        // Without work it takes no write lock, and so does not wait for a worker's large table.
        self.0
            .registry
            .read()
            .next_due()
            .filter(|&due| due <= now)?;
        self.0.registry.write().poll_output(now)
    }

    pub fn counters(&self) -> Counters {
        let (tallies, registry) = (&self.0.tallies, self.0.registry.read());
        Counters {
            answered: tallies.answered.get(),
            errors: tallies.errors.get(),
            over_limit: tallies.over_limit.get(),
            dropped_bad_key: tallies.bad_key.get(),
            dropped_not_master: tallies.not_master.get(),
            dropped_unknown_lid: tallies.unknown_lid.get(),
            joins_refused: registry.refusals.total,
            reports_sent: registry.subscriptions.queued,
            reports_dropped: registry.subscriptions.dropped,
            groups: registry.groups.len(),
            group_capacity: registry.groups.capacity(),
            members: registry.groups.member_count(),
            services: registry.services.len(),
            subscriptions: registry.subscriptions.len(),
            alias_guids: registry.aliases.len(),
        }
    }

    /// The multicast groups that a port has joined, each with its LID.
    pub fn groups_of(&self, port: Guid) -> Vec<(rsm_wire::Gid, rsm_wire::Lid)> {
        self.0.registry.read().groups.of_port(port)
    }

    /// Those of them that it inherited from a log which may be out of date, and has not seen made again.
    pub fn doubted_groups_of(&self, port: Guid) -> Vec<rsm_wire::Gid> {
        let doubted = self.0.registry.read().groups.doubted_of(port);
        doubted.into_iter().map(|(mgid, _)| mgid).collect()
    }

    /// The joins that were refused in the last five minutes, and have not succeeded since.
    pub fn refused_joins(&self, now: Duration) -> Vec<RefusedJoin> {
        self.0.registry.read().refusals.recent(now)
    }

    /// The port at that LID has left, and its registrations with it.
    pub fn forget_hearing(&self, lid: Lid) {
        (self.0.heard.get(usize::from(lid.0)).into_iter())
            .for_each(|heard| heard.store(false, Ordering::Relaxed));
    }

    /// The port has had another master meanwhile, through which it may have left any group.
    pub fn doubt(&self, port: Guid) {
        self.0.registry.write().groups.doubt(port);
    }

    /// Whether a request has come from that LID since this manager became master, and the port came.
    pub fn has_heard(&self, lid: Lid) -> bool {
        (self.0.heard.get(usize::from(lid.0))).is_some_and(|heard| heard.load(Ordering::Relaxed))
    }

    pub fn is_master(&self) -> bool {
        self.0.is_master.load(Ordering::Relaxed)
    }

    fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.0.policy.read())
    }
}
