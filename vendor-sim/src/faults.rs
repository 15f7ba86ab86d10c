//! What can go wrong with the wire and with a device.

use std::time::Duration;

use rsm_wire::{AttributeId, Guid, Lid, NodeInfo, NodeType, PortInfo, Smp, SwitchInfo};

/// How the fabric treats every packet that leaves its node. The default is perfect and instant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    /// The share of packets that vanish, from 0 to 1.
    pub loss: f64,
    /// The share of packets that arrive twice, from 0 to 1.
    pub duplication: f64,
    /// The least time from sender to receiver.
    pub delay: Duration,
    /// Each packet takes up to this much longer, which reorders them.
    pub jitter: Duration,
    /// How long an agent takes for one SMP. While it works, [`Self::AGENT_BACKLOG`] more can
    /// wait, and the rest are lost: VL15 has no flow control.
    pub agent_time: Duration,
}

impl Conditions {
    pub const AGENT_BACKLOG: u32 = 4;
}

/// A way in which one device misbehaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its agent neither answers nor sends traps. A switch still forwards.
    Silent,
    /// It answers each Set of the attribute with "invalid value".
    Refuses(AttributeId),
    /// It answers each Set of the attribute with success, and changes nothing.
    Forgets(AttributeId),
    /// It neither answers a Set of the attribute nor obeys it.
    Ignores(AttributeId),
    /// The switch advertises MulticastFDBTop, and refuses each SwitchInfo that would change it.
    RefusesMulticastTop,
    /// The switch advertises SL-to-VL Sets for all ports at once, and refuses them.
    RefusesWildcards,
    /// Its answers are false.
    Lies(Lie),
    /// It sends a new trap at this interval, although nothing has happened.
    Babbles(Duration),
    /// It never sends a trap.
    LosesTraps,
    /// It has this node GUID, and port GUIDs that follow from it as its own do.
    HasGuid(Guid),
    /// It poses as QDR unless bit 31 of the PortInfo modifier is set.
    HidesExtendedSpeeds,
}

/// What a lying device says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lie {
    /// That it was entered by a port above its port count.
    PortNumber,
    /// That it is of a type that does not exist.
    NodeType,
    /// That its GUIDs are zero.
    ZeroGuid,
    /// That its LinearFDBTop is above the unicast range until it is set, as some real switches do.
    LinearTop,
    /// Its replies are about another attribute than the request.
    WrongAttribute,
    /// Its replies hold random data.
    Noise,
}

impl Fault {
    /// Alters an agent's true reply.
    pub(crate) fn distort(self, reply: &mut Smp, random: &mut fastrand::Rng) {
        let data = reply.data();
        let node = NodeInfo::read_padded(&data);
        *reply = match (self, reply.attribute()) {
            (Self::Lies(Lie::PortNumber), AttributeId::NODE_INFO) => {
                reply.with_payload(node.with_local_port(node.port_count().saturating_add(1)))
            }
            (Self::Lies(Lie::NodeType), AttributeId::NODE_INFO) => {
                reply.with_payload(node.with_node_type(NodeType(9)))
            }
            (Self::Lies(Lie::ZeroGuid), AttributeId::NODE_INFO) => {
                reply.with_payload(node.with_node_guid(Guid(0)).with_port_guid(Guid(0)))
            }
            (Self::HasGuid(guid), AttributeId::NODE_INFO) => {
                let step = node.port_guid().0.wrapping_sub(node.node_guid().0);
                let port_guid = Guid(guid.0.wrapping_add(step));
                reply.with_payload(node.with_node_guid(guid).with_port_guid(port_guid))
            }
            (Self::Lies(Lie::LinearTop), AttributeId::SWITCH_INFO) => {
                let info = SwitchInfo::read_padded(&data);
                if info.linear_fdb_top() != Lid(0) {
                    return;
                }
                reply.with_payload(info.with_linear_fdb_top(Lid::PERMISSIVE))
            }
            (Self::Lies(Lie::WrongAttribute), AttributeId(id)) => {
                reply.with_attribute(AttributeId(id ^ 1))
            }
            (Self::Lies(Lie::Noise), _) => reply.with_data(data.map(|_| random.u8(..))),
            (Self::HidesExtendedSpeeds, AttributeId::PORT_INFO)
                if reply.modifier() & PortInfo::EXTENDED_SPEEDS_MODIFIER == 0 =>
            {
                let info = PortInfo::from(data);
                reply.with_payload(info.with_speed_ext_active(0).with_speed_ext2_active(0))
            }
            _ => return,
        };
    }
}
