//! An SA that is master, and hosts that ask it. A host is its node's index; the manager is on 0.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rsm_config::{Config, Policy, Texts};
use rsm_engine::{Engine, Limits};
use rsm_sa::{Output, Sa};
use rsm_subnet::{Member, NodeId, Nodes, PassiveLock, Port, Subnet};
use rsm_topology::Topology;
use rsm_wire::*;

use crate::query::{PRIVATE_KEY, Query, Record, delete, get, records, set};
use crate::snapshot;

/// On `ft2:4`: hosts 1 and 2 are in blue, 3 and 4 in red, and only the manager sees everybody.
pub(crate) const TENANTS: &str = "
    Default=0x7fff : ALL=limited, SELF=full;
    blue=0x11, ipoib : 0x100003=full, 0x100005=full;
    red=0x22, ipoib : 0x100007=full, 0x100009=limited;";

/// In `ft2:4`, which has hosts 0 to 7, two on each leaf.
pub(crate) const LEAF_0: usize = 8;

pub(crate) const BROADCAST: Gid = Gid(0xFF12_401B_FFFF_0000_0000_0000_FFFF_FFFF);

pub(crate) fn mgid(number: u32) -> Gid {
    Gid(0xFF12_BEEF << 96 | u128::from(number))
}

pub(crate) fn policy(options: &str, partitions: &str, qos_policy: &str) -> Arc<Policy> {
    let texts = Texts {
        partitions,
        qos_policy,
        ..Texts::default()
    };
    Arc::new(Policy::from_texts(Config::parse(options).unwrap(), &texts).unwrap())
}

pub(crate) struct Rig {
    pub sa: Sa,
    pub engine: Engine<()>,
    pub now: Duration,
    pub fabric: Topology,
    /// Changes count from the next [`Rig::publish`].
    pub nodes: Nodes,
    pub managers: Vec<rsm_subnet::KnownManager>,
    /// What the SA has said of each multicast LID.
    trees: BTreeMap<Lid, BTreeMap<Guid, bool>>,
    lock: PassiveLock,
    lmc: u8,
    sent: u64,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with("", "")
    }

    /// With an SA_Key that [`Query::trusted`] knows.
    pub(crate) fn keyed() -> Self {
        Self::with(&format!("sa_key {PRIVATE_KEY:#x}"), "")
    }

    pub(crate) fn with(options: &str, partitions: &str) -> Self {
        Self::generated("ft2:4", policy(options, partitions, ""))
    }

    pub(crate) fn generated(spec: &str, policy: Arc<Policy>) -> Self {
        Self::on(Topology::generate(spec).unwrap(), policy)
    }

    pub(crate) fn on(fabric: Topology, policy: Arc<Policy>) -> Self {
        let lock = PassiveLock::default();
        let mut rig = Self {
            nodes: snapshot::nodes(&fabric, &policy),
            lmc: policy.config.lmc,
            engine: Engine::new(Limits::default(), 0, Some(lock.clone())),
            sa: Sa::new(lock.clone(), policy),
            now: Duration::ZERO,
            managers: Vec::new(),
            trees: BTreeMap::new(),
            sent: 0,
            fabric,
            lock,
        };
        rig.sa.register(&mut rig.engine).unwrap();
        rig.publish();
        rig.sa.set_master(true);
        rig
    }

    pub(crate) fn publish(&mut self) {
        let mut subnet = Subnet::new(
            self.nodes.clone(),
            Some(NodeId(0).port(1)),
            Gid::DEFAULT_PREFIX,
        );
        subnet.managers.clone_from(&self.managers);
        self.lock.publish(Arc::new(subnet));
        self.sa.handle_published();
    }

    /// Takes a new policy, and publishes the P_Keys that it gives.
    pub(crate) fn reload(&mut self, policy: Arc<Policy>) {
        self.nodes = snapshot::nodes(&self.fabric, &policy);
        self.sa.reload(policy);
        self.publish();
    }

    pub(crate) fn remove(&mut self, node: usize) {
        self.nodes.remove(NodeId(node as u32));
        self.publish();
    }

    /// Brings back every node that was removed.
    pub(crate) fn restore(&mut self) {
        self.reload(Arc::default());
    }

    pub(crate) fn port(&mut self, node: usize, number: u8) -> &mut Port {
        self.nodes
            .port_mut(NodeId(node as u32).port(number))
            .unwrap()
    }

    pub(crate) fn switch(&mut self, node: usize) -> &mut rsm_subnet::Switch {
        self.nodes[NodeId(node as u32)].switch.as_mut().unwrap()
    }

    pub(crate) fn lid(&self, node: usize) -> Lid {
        snapshot::lid(node, self.lmc)
    }

    pub(crate) fn guid(&self, node: usize) -> Guid {
        self.fabric.nodes[node].ports[1].guid
    }

    pub(crate) fn gid(&self, node: usize) -> Gid {
        Gid::new(Gid::DEFAULT_PREFIX, self.guid(node))
    }

    /// Hands a message to the dispatcher as it is. Work that it queues waits for [`Rig::replies`].
    pub(crate) fn deliver(&mut self, host: usize, mad: &[u8]) {
        let from = Address::gsi(self.lid(host));
        assert_eq!(self.engine.handle_mad(self.now, from, mad), None);
    }

    /// The same, under a new transaction ID, which it returns.
    pub(crate) fn send(&mut self, host: usize, mad: Mad) -> u64 {
        self.sent += 1;
        self.deliver(host, mad.with_transaction_id(self.sent).as_bytes());
        self.sent
    }

    /// The replies that needed no worker.
    pub(crate) fn replies_so_far(&mut self) -> Vec<(Lid, Vec<u8>)> {
        let next = || {
            self.engine
                .poll_transmit()
                .map(|reply| (reply.to.lid, reply.mad.to_vec()))
        };
        let prompt = Vec::from_iter(std::iter::from_fn(next));
        let late = std::iter::from_fn(|| self.sa.poll_reply(self.now));
        let late = late.map(|reply| (reply.message.address.lid, reply.message.bytes().to_vec()));
        prompt.into_iter().chain(late).collect()
    }

    pub(crate) fn replies(&mut self) -> Vec<(Lid, Vec<u8>)> {
        self.engine.advance(self.now);
        self.replies_so_far()
    }

    #[track_caller]
    pub(crate) fn reply(&mut self) -> Vec<u8> {
        let [(_, reply)] = self.replies().try_into().expect("one reply");
        reply
    }

    #[track_caller]
    pub(crate) fn ask<R: Record>(
        &mut self,
        host: usize,
        query: Query<R>,
    ) -> Result<Vec<R>, Status> {
        let id = self.send(host, query.mad());
        let reply = self.reply();
        let header = Header::read(&reply).unwrap();
        assert_eq!(
            (header.transaction_id(), header.method()),
            (id, query.header.method().response())
        );
        records(&reply)
    }

    #[track_caller]
    pub(crate) fn one<R: Record>(&mut self, host: usize, query: Query<R>) -> Result<R, Status> {
        let [record] = self.ask(host, query)?.try_into().expect("one record");
        Ok(record)
    }

    #[track_caller]
    pub(crate) fn count<R: Record>(&mut self, host: usize, query: Query<R>) -> usize {
        self.ask(host, query).unwrap().len()
    }

    /// All that the SA wants done within the next second. Subscribers answer at once.
    pub(crate) fn outputs(&mut self) -> Vec<Output> {
        self.now += Duration::from_secs(1);
        let outputs = std::iter::from_fn(|| self.sa.poll_output(self.now));
        let obey = |output: &Output| match *output {
            Output::Report { port, .. } => self.sa.handle_report_end(port, true),
            Output::Member {
                mlid,
                port,
                receives,
            } => {
                let tree = self.trees.entry(mlid).or_default();
                let before = tree.remove(&port);
                assert_ne!(before, receives, "no change");
                tree.extend(receives.map(|receives| (port, receives)));
            }
            Output::AliasGuids { .. } => {}
        };
        outputs.inspect(obey).collect()
    }

    /// The trees that have changed.
    pub(crate) fn trees(&mut self) -> BTreeMap<Lid, Vec<Member>> {
        let outputs = self.outputs();
        let member = |(&port, &receives): (&Guid, &bool)| Member { port, receives };
        let changed = outputs.into_iter().filter_map(|output| match output {
            Output::Member { mlid, .. } => {
                Some((mlid, self.trees[&mlid].iter().map(member).collect()))
            }
            _ => None,
        });
        changed.collect()
    }

    /// Between two nodes, by GID.
    pub(crate) fn pair(&self, from: usize, to: usize) -> PathRecord {
        PathRecord::default()
            .with_source_gid(self.gid(from))
            .with_destination_gid(self.gid(to))
    }

    #[track_caller]
    pub(crate) fn path(&mut self, from: usize, to: usize) -> Result<PathRecord, Status> {
        self.one(from, get(0xC, self.pair(from, to)))
    }

    /// With all that it takes to create the group in the default partition.
    pub(crate) fn member(&self, host: usize, mgid: Gid, state: u8) -> McMemberRecord {
        McMemberRecord::default()
            .with_mgid(mgid)
            .with_port_gid(self.gid(host))
            .with_join_state(state)
            .with_pkey(PKey::DEFAULT)
            .with_q_key(0x0B1B)
    }

    #[track_caller]
    pub(crate) fn join(
        &mut self,
        host: usize,
        mgid: Gid,
        state: u8,
    ) -> Result<McMemberRecord, Status> {
        self.one(host, set(0x130C7, self.member(host, mgid, state)))
    }

    #[track_caller]
    pub(crate) fn leave(
        &mut self,
        host: usize,
        mgid: Gid,
        state: u8,
    ) -> Result<McMemberRecord, Status> {
        self.one(host, delete(0x10003, self.member(host, mgid, state)))
    }

    /// What the log says of the last join that was refused.
    #[track_caller]
    pub(crate) fn refusal(&self) -> String {
        self.sa.refused_joins(self.now).last().unwrap().to_string()
    }
}
