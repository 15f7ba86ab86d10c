//! Which methods each record takes, who answers them, and which requests may be large.

use parking_lot::RwLock;
use rsm_config::Config;
use rsm_wire::{AttributeId, Method, PathRecord, SaHeader, Status};

use crate::matcher::Mask;
use crate::registry::Registry;
use crate::reply::{Outcome, Reply};
use crate::request::Request;
use crate::{devices, multicast, paths};

type Reader = fn(&Request<'_>, &mut Reply<'_>) -> Outcome;
type RegistryReader = fn(&Request<'_>, &RwLock<Registry>, &mut Reply<'_>) -> Outcome;
type Writer = fn(&mut Registry, &Request<'_>, &mut Reply<'_>) -> Outcome;

#[derive(Clone, Copy)]
enum Answer {
    Snapshot(Reader),
    Read(RegistryReader),
    Write(Writer),
}

pub(crate) struct Handler {
    pub attribute: AttributeId,
    pub methods: &'static [Method],
    answer: Answer,
    /// Any of these components keeps the work small.
    narrowed_by: u64,
}

const QUERIES: &[Method] = &[Method::GET, Method::GET_TABLE];

const fn device(attribute: AttributeId, reader: Reader, narrowed_by: u64) -> Handler {
    Handler {
        attribute,
        methods: QUERIES,
        answer: Answer::Snapshot(reader),
        narrowed_by,
    }
}

const fn read(attribute: AttributeId, reader: RegistryReader, narrowed_by: u64) -> Handler {
    Handler {
        attribute,
        methods: QUERIES,
        answer: Answer::Read(reader),
        narrowed_by,
    }
}

const fn write(attribute: AttributeId, methods: &'static [Method], writer: Writer) -> Handler {
    Handler {
        attribute,
        methods,
        answer: Answer::Write(writer),
        narrowed_by: 0,
    }
}

/// The dispatcher searches in order, so the most frequent come first.
pub(crate) static HANDLERS: &[Handler] = &[
    read(AttributeId::PATH_RECORD, paths::paths, 0),
    write(
        AttributeId::MC_MEMBER_RECORD,
        &[Method::SET],
        Registry::join,
    ),
    write(
        AttributeId::MC_MEMBER_RECORD,
        &[Method::DELETE],
        Registry::leave,
    ),
    read(
        AttributeId::MC_MEMBER_RECORD,
        |request, registry, reply| registry.read().groups.query(request, reply),
        multicast::PORT_GID,
    ),
    device(
        AttributeId::NODE_RECORD,
        devices::nodes,
        devices::LID | devices::NODE_GUID | devices::PORT_GUID,
    ),
    device(AttributeId::PORT_INFO_RECORD, devices::ports, devices::LID),
    device(AttributeId::LINK_RECORD, devices::links, devices::LID),
    device(
        AttributeId::SWITCH_INFO_RECORD,
        devices::switch_infos,
        devices::LID,
    ),
    device(
        AttributeId::LINEAR_FORWARDING_RECORD,
        devices::linear_tables,
        devices::LID,
    ),
    device(
        AttributeId::MULTICAST_FORWARDING_RECORD,
        devices::multicast_tables,
        devices::LID,
    ),
    device(
        AttributeId::SL_TO_VL_RECORD,
        devices::sl_to_vl_tables,
        devices::LID,
    ),
    device(
        AttributeId::VL_ARBITRATION_RECORD,
        devices::arbitration_tables,
        devices::LID,
    ),
    device(
        AttributeId::PKEY_TABLE_RECORD,
        devices::pkey_tables,
        devices::LID,
    ),
    device(AttributeId::SM_INFO_RECORD, devices::managers, devices::LID),
    read(
        AttributeId::GUID_INFO_RECORD,
        |request, registry, reply| devices::guid_tables(request, &registry.read().aliases, reply),
        devices::LID,
    ),
    write(
        AttributeId::GUID_INFO_RECORD,
        &[Method::SET, Method::DELETE],
        Registry::write_aliases,
    ),
    read(
        AttributeId::SERVICE_RECORD,
        |request, registry, reply| {
            let registry = registry.read();
            registry.services.query(request, &registry.aliases, reply)
        },
        0,
    ),
    write(
        AttributeId::SERVICE_RECORD,
        &[Method::SET],
        Registry::register_service,
    ),
    write(
        AttributeId::SERVICE_RECORD,
        &[Method::DELETE],
        Registry::delete_service,
    ),
    write(
        AttributeId::INFORM_INFO,
        &[Method::SET],
        Registry::subscribe,
    ),
    read(
        AttributeId::INFORM_INFO_RECORD,
        |request, registry, reply| registry.read().subscriptions.query(request, reply),
        0,
    ),
    Handler {
        methods: &[Method::GET_MULTI],
        ..read(AttributeId::MULTI_PATH_RECORD, paths::multipaths, 0)
    },
    // Claimed only so that the kernel passes the method on, and the requester gets an answer.
    Handler {
        methods: &[Method::GET_TRACE_TABLE],
        ..device(
            AttributeId::TRACE_RECORD,
            |_, _| Err(Status::BAD_ATTRIBUTE),
            u64::MAX,
        )
    },
];

impl Handler {
    pub(crate) fn answer(
        &self,
        request: &Request<'_>,
        registry: &RwLock<Registry>,
        reply: &mut Reply<'_>,
    ) -> Outcome {
        match self.answer {
            Answer::Snapshot(reader) => reader(request, reply),
            Answer::Read(reader) => reader(request, registry, reply),
            Answer::Write(writer) => writer(&mut registry.write(), request, reply),
        }
    }

    /// Whether the work may grow with the subnet. Writes never count, which keeps them in order.
    pub(crate) fn is_large(&self, header: &SaHeader, payload: &[u8], config: &Config) -> bool {
        let mask = Mask(header.component_mask());
        match self.answer {
            Answer::Write(_) => false,
            _ if self.attribute == AttributeId::PATH_RECORD => {
                paths::is_large(&PathRecord::read_padded(payload), mask, config)
            }
            _ => !mask.has_any(self.narrowed_by),
        }
    }
}
