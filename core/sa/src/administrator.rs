//! The SA as its host sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use rsm_config::Policy;
use rsm_engine::{Claim, Engine, Outcome, Request as Incoming, Wrapper};
use rsm_subnet::PassiveLock;
use rsm_wire::{Address, Class, Guid, GuidInfo, Lid, Mad, Notice, SaHeader, Status};

use crate::counters::{Counters, Tallies};
use crate::end_port::EndPort;
use crate::handlers::{HANDLERS, Handler};
use crate::multicast::RefusedJoin;
use crate::registry::Registry;
use crate::reply::Reply;
use crate::request::Request;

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
/// Call [`Self::poll_output`] until it gives `None` after each input, and at [`Self::poll_timeout`].
#[derive(Clone)]
pub struct Sa(Arc<Shared>);

struct Shared {
    subnet: PassiveLock,
    policy: RwLock<Arc<Policy>>,
    is_master: AtomicBool,
    registry: RwLock<Registry>,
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
            registry: RwLock::default(),
            tallies: Tallies::default(),
        }))
    }

    /// Starts or stops answering. Each change forgets what hosts have registered.
    pub fn set_master(&self, is_master: bool) {
        let mut registry = self.0.registry.write();
        if self.0.is_master.swap(is_master, Ordering::Relaxed) == is_master {
            return;
        }
        registry.reset();
        if is_master {
            registry.follow_subnet(self.0.subnet.current());
            registry.follow_policy(&self.policy());
        }
    }

    /// Takes note of the snapshot that is now in the passive lock.
    pub fn handle_published(&self) {
        if self.is_master() {
            self.0
                .registry
                .write()
                .follow_subnet(self.0.subnet.current());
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
                sa.answer(handler, incoming, reply)
            };
            engine.add_handler(&name, &[claim], Arc::new(receiver))?;
        }
        let sa = self.clone();
        engine.set_gate(class, move |incoming| sa.admits(incoming));
        Ok(())
    }

    fn admits(&self, incoming: &Incoming<'_>) -> bool {
        if !self.is_master() {
            self.0.tallies.not_master.bump();
            return false;
        }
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

    fn answer(&self, handler: &Handler, incoming: &Incoming<'_>, reply: &mut Wrapper) -> Outcome {
        let (header, policy) = (SaHeader::read_padded(incoming.mad), self.policy());
        let payload = incoming.mad.get(SaHeader::SIZE..).unwrap_or_default();
        // The role or the key may have changed while the request was queued.
        if incoming.may_block && !self.admits(incoming) {
            return Outcome::Done;
        }
        if !incoming.may_block && handler.is_large(&header, payload, &policy.config) {
            return Outcome::Defer;
        }
        let subnet = self.0.subnet.current();
        let mut reply = Reply::new(header, reply);
        let outcome = match EndPort::by_lid(&subnet, incoming.from.lid) {
            _ if header.base_version() != 1 => Err(Status::BAD_VERSION),
            None => Err(Status::REQUEST_INVALID),
            Some(requester) => {
                let request = Request {
                    now: incoming.now,
                    from: &incoming.from,
                    header,
                    payload,
                    requester,
                    has_key: header.sm_key() != 0
                        && header.sm_key() == policy.config.sa_key.expose(),
                    subnet: &subnet,
                    policy: &policy,
                };
                handler.answer(&request, &self.0.registry, &mut reply)
            }
        };
        self.count(&header, &incoming.from, reply.finish(outcome));
        Outcome::Done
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

    /// When [`Self::poll_output`] next has work, which may be in the past.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.0.registry.read().next_due()
    }

    pub fn poll_output(&self, now: Duration) -> Option<Output> {
        // Without work it takes no write lock, and so does not wait for a worker's large table.
        self.poll_timeout().filter(|&due| due <= now)?;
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

    /// The joins that were refused in the last five minutes, and have not succeeded since.
    pub fn refused_joins(&self, now: Duration) -> Vec<RefusedJoin> {
        self.0.registry.read().refusals.recent(now)
    }

    fn is_master(&self) -> bool {
        self.0.is_master.load(Ordering::Relaxed)
    }

    fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.0.policy.read())
    }
}
