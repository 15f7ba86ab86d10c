//! Values, from the SDK's types to the ABI's and back.

use std::time::{Duration, SystemTime};

use rsm_wire::{
    Address, Class, Gid, GlobalRoute, Guid, Lid, NodeType, PhysicalState, PortState, Printable,
    Rate, SmState,
};

use super::{Growable, c_string, field_of, text_at, text_of};
use crate::abi::*;
use crate::{
    Binding, Error, ErrorKind, Event, EventKind, LinkEnd, LinkLayer, Peer, PortAttributes, Result,
};

const STATUSES: [(ErrorKind, RsmStatus); 9] = [
    (ErrorKind::Invalid, RSM_ERROR_INVALID),
    (ErrorKind::NotFound, RSM_ERROR_NOT_FOUND),
    (ErrorKind::Unavailable, RSM_ERROR_UNAVAILABLE),
    (ErrorKind::Busy, RSM_ERROR_BUSY),
    (ErrorKind::Denied, RSM_ERROR_DENIED),
    (ErrorKind::Unsupported, RSM_ERROR_UNSUPPORTED),
    (ErrorKind::TimedOut, RSM_ERROR_TIMED_OUT),
    (ErrorKind::Closed, RSM_ERROR_CLOSED),
    (ErrorKind::Panicked, RSM_ERROR_PANICKED),
];

/// The status that stands for a kind of error.
pub fn status_of(kind: ErrorKind) -> RsmStatus {
    STATUSES
        .iter()
        .find(|pair| pair.0 == kind)
        .map_or(RSM_ERROR_OTHER, |pair| pair.1)
}

/// The kind of error that a status stands for.
pub fn kind_of(status: RsmStatus) -> ErrorKind {
    STATUSES
        .iter()
        .find(|pair| pair.1 == status)
        .map_or(ErrorKind::Other, |pair| pair.0)
}

/// Refuses a bit that is not `known`, since to ignore it would give less than was asked for.
pub fn check_flags(owner: &str, flags: u64, known: u64) -> Result<()> {
    match flags & !known {
        0 => Ok(()),
        bits => Err(Error::new(
            ErrorKind::Unsupported,
            format!("{owner}.flags holds an unknown bit ({bits:#x}); it may need a later rsm"),
        )),
    }
}

impl From<Address> for RsmAddress {
    #[inline]
    fn from(address: Address) -> Self {
        let global = address.global.unwrap_or_default();
        Self {
            gid: global.gid.0.to_be_bytes(),
            qp: address.qp,
            q_key: address.q_key,
            flow_label: global.flow_label,
            lid: address.lid.0,
            pkey_index: address.pkey_index.unwrap_or(0),
            sl: address.sl,
            path_bits: address.path_bits,
            has_pkey_index: address.pkey_index.is_some().into(),
            has_grh: address.global.is_some().into(),
            gid_index: global.gid_index,
            hop_limit: global.hop_limit,
            traffic_class: global.traffic_class,
            reserved: [0; _],
        }
    }
}

impl From<RsmAddress> for Address {
    #[inline]
    fn from(raw: RsmAddress) -> Self {
        let mut address = Self::smp(Lid(raw.lid));
        address.qp = raw.qp;
        address.q_key = raw.q_key;
        address.sl = raw.sl;
        address.path_bits = raw.path_bits;
        address.pkey_index = (raw.has_pkey_index != 0).then_some(raw.pkey_index);
        address.global = (raw.has_grh != 0).then(|| GlobalRoute {
            gid: Gid(u128::from_be_bytes(raw.gid)),
            gid_index: raw.gid_index,
            hop_limit: raw.hop_limit,
            traffic_class: raw.traffic_class,
            flow_label: raw.flow_label,
        });
        address
    }
}

impl From<&PortAttributes> for RsmPortAttributes {
    fn from(port: &PortAttributes) -> Self {
        Self {
            node_guid: port.node_guid.0,
            port_guid: port.port_guid.0,
            gid_prefix: port.gid_prefix,
            adapter_index: port.adapter_index,
            capability_mask: port.capability_mask,
            lid: port.lid.0,
            sm_lid: port.sm_lid.0,
            number: port.number,
            node_type: port.node_type.0,
            link_layer: match port.link_layer {
                LinkLayer::InfiniBand => RSM_LINK_INFINIBAND,
                LinkLayer::Ethernet => RSM_LINK_ETHERNET,
                LinkLayer::Other => RSM_LINK_OTHER,
            },
            state: port.state.0,
            physical_state: port.physical_state.0,
            lmc: port.lmc,
            sm_sl: port.sm_sl,
            rate: port.rate.0,
            adapter: field_of(&port.adapter),
            issm_path: field_of(&port.issm_path),
            ..Self::empty()
        }
    }
}

impl From<RsmPortAttributes> for PortAttributes {
    fn from(raw: RsmPortAttributes) -> Self {
        Self {
            adapter: text_of(&raw.adapter),
            adapter_index: raw.adapter_index,
            number: raw.number,
            node_guid: Guid(raw.node_guid),
            port_guid: Guid(raw.port_guid),
            node_type: NodeType(raw.node_type),
            link_layer: match raw.link_layer {
                RSM_LINK_INFINIBAND => LinkLayer::InfiniBand,
                RSM_LINK_ETHERNET => LinkLayer::Ethernet,
                _ => LinkLayer::Other,
            },
            state: PortState(raw.state),
            physical_state: PhysicalState(raw.physical_state),
            lid: Lid(raw.lid),
            lmc: raw.lmc,
            sm_lid: Lid(raw.sm_lid),
            sm_sl: raw.sm_sl,
            capability_mask: raw.capability_mask,
            gid_prefix: raw.gid_prefix,
            rate: Rate(raw.rate),
            issm_path: text_of(&raw.issm_path),
        }
    }
}

impl From<&Binding> for RsmBinding {
    fn from(binding: &Binding) -> Self {
        Self {
            methods: [binding.methods as u64, (binding.methods >> 64) as u64],
            oui: binding.oui,
            mgmt_class: binding.class.0,
            class_version: binding.version,
            flags: if binding.rmpp { RSM_BIND_RMPP } else { 0 },
            ..Self::empty()
        }
    }
}

/// Refuses a flag that this release does not know.
pub fn checked_binding(raw: RsmBinding) -> Result<Binding> {
    check_flags("RsmBinding", raw.flags.into(), RSM_BIND_RMPP.into()).map(|()| raw.into())
}

impl From<RsmBinding> for Binding {
    fn from(raw: RsmBinding) -> Self {
        Self {
            class: Class(raw.mgmt_class),
            version: raw.class_version,
            methods: u128::from(raw.methods[1]) << 64 | u128::from(raw.methods[0]),
            oui: raw.oui,
            rmpp: raw.flags & RSM_BIND_RMPP != 0,
        }
    }
}

impl From<Peer> for RsmPeer {
    fn from(peer: Peer) -> Self {
        let none = Self {
            guid: 0,
            switch_index: 0,
            lid: 0,
            lmc: 0,
            kind: RSM_PEER_NONE,
            port: 0,
            rate: 0,
            reserved: [0; _],
        };
        match peer {
            Peer::None => none,
            Peer::Switch { index, port, rate } => Self {
                kind: RSM_PEER_SWITCH,
                switch_index: index as u32,
                port,
                rate: rate.0,
                ..none
            },
            Peer::Host {
                guid,
                lid,
                lmc,
                rate,
            } => Self {
                kind: RSM_PEER_HOST,
                guid: guid.0,
                lid: lid.0,
                lmc,
                rate: rate.0,
                ..none
            },
        }
    }
}

impl From<RsmPeer> for Peer {
    fn from(raw: RsmPeer) -> Self {
        let rate = Rate(raw.rate);
        match raw.kind {
            RSM_PEER_SWITCH => Self::Switch {
                index: raw.switch_index as usize,
                port: raw.port,
                rate,
            },
            RSM_PEER_HOST => Self::Host {
                guid: Guid(raw.guid),
                lid: Lid(raw.lid),
                lmc: raw.lmc,
                rate,
            },
            _ => Self::None,
        }
    }
}

/// Lends `body` an event as C sees it.
pub fn with_raw_event<T>(
    event: &Event,
    subnet: *const RsmSubnet,
    body: impl FnOnce(&RsmEvent) -> T,
) -> T {
    let (text, topic) = (
        c_string(&Printable(&event.text).to_string()),
        c_string(&event.topic),
    );
    let time = event.time.duration_since(SystemTime::UNIX_EPOCH);
    body(&RsmEvent {
        text: text.as_ptr(),
        subnet,
        wall_time_ns: time.unwrap_or_default().as_nanos() as u64,
        topic: topic.as_ptr(),
        ..event_to_raw(event.kind)
    })
}

fn event_to_raw(kind: EventKind) -> RsmEvent {
    let plain = |kind| RsmEvent {
        kind,
        ..RsmEvent::empty()
    };
    let link = |kind, near: LinkEnd, far: LinkEnd| RsmEvent {
        guid: near.node.0,
        port: near.port,
        peer_guid: far.node.0,
        peer_port: far.port,
        ..plain(kind)
    };
    let port = |kind, guid: Guid, lid: Lid| RsmEvent {
        guid: guid.0,
        lid: lid.0,
        ..plain(kind)
    };
    let nowhere = LinkEnd {
        node: Guid(0),
        port: 0,
    };
    let placed = |kind, near: Option<_>, far: Option<_>| {
        link(kind, near.unwrap_or(nowhere), far.unwrap_or(nowhere))
    };
    match kind {
        EventKind::Problem(near, far) => placed(RSM_EVENT_PROBLEM, near, far),
        EventKind::ProblemEnded(near, far) => placed(RSM_EVENT_PROBLEM_ENDED, near, far),
        EventKind::Note(near, far) => placed(RSM_EVENT_NOTE, near, far),
        EventKind::SubnetUp => plain(RSM_EVENT_SUBNET_UP),
        EventKind::LinkUp(near, far) => link(RSM_EVENT_LINK_UP, near, far),
        EventKind::LinkDown(near, far) => link(RSM_EVENT_LINK_DOWN, near, far),
        EventKind::PortUp(guid, lid) => port(RSM_EVENT_PORT_UP, guid, lid),
        EventKind::PortDown(guid, lid) => port(RSM_EVENT_PORT_DOWN, guid, lid),
        EventKind::Trap(notice) => RsmEvent {
            lid: notice.issuer_lid().0,
            notice: *notice.as_bytes(),
            ..plain(RSM_EVENT_TRAP)
        },
        EventKind::Role(role) => RsmEvent {
            role: role.0,
            ..plain(RSM_EVENT_ROLE)
        },
        EventKind::Missed(missed) => RsmEvent {
            missed,
            ..plain(RSM_EVENT_MISSED)
        },
        EventKind::Other => plain(RSM_EVENT_OTHER),
    }
}

/// # Safety
/// Its strings are null or live.
pub(super) unsafe fn event_from_raw(raw: &RsmEvent) -> Event {
    // SAFETY: the caller's promise.
    let (text, topic) = unsafe { (text_at(raw.text), text_at(raw.topic)) };
    Event {
        time: SystemTime::UNIX_EPOCH + Duration::from_nanos(raw.wall_time_ns),
        topic: topic.into_owned(),
        ..Event::new(kind_of_event(raw), text)
    }
}

fn kind_of_event(raw: &RsmEvent) -> EventKind {
    let end = |node, port| LinkEnd {
        node: Guid(node),
        port,
    };
    let (near, far) = (end(raw.guid, raw.port), end(raw.peer_guid, raw.peer_port));
    let known = |end: LinkEnd| (end.node != Guid(0)).then_some(end);
    match raw.kind {
        RSM_EVENT_PROBLEM => EventKind::Problem(known(near), known(far)),
        RSM_EVENT_PROBLEM_ENDED => EventKind::ProblemEnded(known(near), known(far)),
        RSM_EVENT_NOTE => EventKind::Note(known(near), known(far)),
        RSM_EVENT_SUBNET_UP => EventKind::SubnetUp,
        RSM_EVENT_LINK_UP => EventKind::LinkUp(near, far),
        RSM_EVENT_LINK_DOWN => EventKind::LinkDown(near, far),
        RSM_EVENT_PORT_UP => EventKind::PortUp(Guid(raw.guid), Lid(raw.lid)),
        RSM_EVENT_PORT_DOWN => EventKind::PortDown(Guid(raw.guid), Lid(raw.lid)),
        RSM_EVENT_TRAP => EventKind::Trap(raw.notice.into()),
        RSM_EVENT_ROLE => EventKind::Role(SmState(raw.role)),
        RSM_EVENT_MISSED => EventKind::Missed(raw.missed),
        _ => EventKind::Other,
    }
}
