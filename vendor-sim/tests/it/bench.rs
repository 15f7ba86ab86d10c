//! Two hosts on two switches, and a manager's first steps by hand.

use std::time::Duration;

use rsm_plugin::Binding;
use rsm_topology::{End, Node, Topology};
use rsm_vendor_sim::{ClientId, Delivery, Simulator};
use rsm_wire::{
    Address, AttributeId, Class, DirectedPath, Guid, Lid, Method, NO_ROUTE, NodeType, PortInfo,
    PortState, Smp, Speed, Status, SwitchInfo, Width,
};

/// `A`:1 - 1:`LEFT`:2 - 3:`RIGHT`:4 - 1:`B`. Each node's LID is its index plus one.
pub(crate) const A: End = End { node: 0, port: 1 };
pub(crate) const LEFT: usize = 1;
pub(crate) const RIGHT: usize = 2;
pub(crate) const B: End = End { node: 3, port: 1 };
pub(crate) const TRUNK: End = End {
    node: LEFT,
    port: 2,
};
/// From `A`, by node.
pub(crate) const PATHS: [&[u8]; 4] = [&[], &[1], &[1, 2], &[1, 2, 4]];
pub(crate) const WAIT: Duration = Duration::from_millis(200);

pub(crate) struct Bench {
    pub(crate) sim: Simulator,
    /// On `A`. It takes traps.
    pub(crate) manager: ClientId,
    pub(crate) m_key: u64,
    sent: u64,
}

pub(crate) fn directed(method: Method, attribute: AttributeId, modifier: u32, path: &[u8]) -> Smp {
    let path = DirectedPath::through(path).unwrap();
    Smp::directed(method, attribute, modifier, &path)
}

impl Bench {
    pub(crate) fn cold(width: Width, speed: Speed) -> Self {
        let mut topology = Topology::default();
        topology.nodes.extend([
            Node::new(NodeType::ADAPTER, "a", Guid(0x10), 2),
            Node::new(NodeType::SWITCH, "left", Guid(0x20), 20),
            Node::new(NodeType::SWITCH, "right", Guid(0x30), 20),
            Node::new(NodeType::ADAPTER, "b", Guid(0x40), 2),
        ]);
        let end = |node, port| End { node, port };
        for (a, b) in [
            (A, end(LEFT, 1)),
            (TRUNK, end(RIGHT, 3)),
            (end(RIGHT, 4), B),
        ] {
            topology.link(a, b, width, speed);
        }
        Self::on(topology)
    }

    pub(crate) fn on(topology: Topology) -> Self {
        let mut sim = Simulator::new(topology, 1);
        let manager = sim.attach(A);
        let traps = Binding::new(Class::SUBNET_LID_ROUTED, 1).with_methods(&[Method::TRAP]);
        for binding in [traps, Binding::new(Class::SUBNET_DIRECTED, 1)] {
            sim.bind(manager, &binding).unwrap();
        }
        Self {
            sim,
            manager,
            m_key: 0,
            sent: 0,
        }
    }

    /// With LIDs and tables, and every link still in Init.
    pub(crate) fn routed() -> Self {
        let mut bench = Self::cold(Width::X4, Speed::EDR);
        for node in 0..4 {
            let lid = Lid(node as u16 + 1);
            let status = bench.edit(node, 0, |info| {
                info.with_lid(lid).with_master_sm_lid(Lid(1))
            });
            assert_eq!(status, Status::SUCCESS);
        }
        for (node, ports) in [(LEFT, [1, 0, 2, 2]), (RIGHT, [3, 3, 0, 4])] {
            let top = SwitchInfo::default().with_linear_fdb_top(Lid(4));
            bench.set(
                node,
                AttributeId::SWITCH_INFO,
                0,
                top.with_port_state_change(true),
            );
            bench.set_routes(node, ports);
        }
        bench
    }

    pub(crate) fn active() -> Self {
        let mut bench = Self::routed();
        for state in [PortState::ARMED, PortState::ACTIVE] {
            for (node, port) in [(0, 1), (1, 1), (1, 2), (2, 3), (2, 4), (3, 1)] {
                let status = bench.edit(node, port, |info| info.with_state(state));
                assert_eq!(status, Status::SUCCESS);
            }
        }
        bench
    }

    /// The ports for LIDs 1 to 4.
    pub(crate) fn set_routes(&mut self, node: usize, ports: [u8; 4]) {
        let mut block = [NO_ROUTE; 64];
        block[1..5].copy_from_slice(&ports);
        self.set(node, AttributeId::LINEAR_FORWARDING_TABLE, 0, block);
    }

    pub(crate) fn post(&mut self, to: Address, smp: Smp) {
        self.sent += 1;
        let smp = smp.with_transaction_id(self.sent).with_m_key(self.m_key);
        (self.sim.send(self.manager, &to, smp.as_bytes(), WAIT)).unwrap();
    }

    /// The reply, if it comes at once. Traps that have come meanwhile are dropped.
    pub(crate) fn ask(&mut self, to: Address, smp: Smp) -> Option<Smp> {
        self.post(to, smp);
        let all = self.drain().into_iter().filter(|got| !got.expired);
        all.map(|got| Smp::read_padded(&got.bytes))
            .find(|smp| smp.method() == Method::GET_RESPONSE)
    }

    pub(crate) fn drain(&mut self) -> Vec<Delivery> {
        std::iter::from_fn(|| self.sim.take(self.manager)).collect()
    }

    pub(crate) fn get(&mut self, node: usize, id: AttributeId, modifier: u32) -> Option<Smp> {
        self.ask(
            Address::DIRECTED,
            directed(Method::GET, id, modifier, PATHS[node]),
        )
    }

    pub(crate) fn set(
        &mut self,
        node: usize,
        attribute: AttributeId,
        modifier: u32,
        data: impl AsRef<[u8]>,
    ) -> Status {
        let smp = directed(Method::SET, attribute, modifier, PATHS[node]).with_payload(data);
        self.ask(Address::DIRECTED, smp).unwrap().status()
    }

    pub(crate) fn port(&mut self, node: usize, modifier: u32) -> PortInfo {
        let reply = self.get(node, AttributeId::PORT_INFO, modifier).unwrap();
        assert_eq!(reply.status(), Status::SUCCESS);
        reply.data().into()
    }

    pub(crate) fn edit(
        &mut self,
        node: usize,
        port: u32,
        change: impl FnOnce(PortInfo) -> PortInfo,
    ) -> Status {
        let info = change(self.port(node, port).unchanging());
        self.set(node, AttributeId::PORT_INFO, port, info)
    }

    pub(crate) fn reaches(&mut self, lid: u16) -> bool {
        let smp = Smp::lid_routed(Method::GET, AttributeId::NODE_INFO, 0);
        self.ask(Address::smp(Lid(lid)), smp).is_some()
    }

    pub(crate) fn wait(&mut self, time: Duration) {
        self.sim.advance(self.sim.now() + time);
    }
}
