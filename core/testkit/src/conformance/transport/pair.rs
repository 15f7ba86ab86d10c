//! What takes two ports that are cabled to each other.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rsm_engine::{ErrorKind, Port, PortAttributes};
use rsm_plugin::{Binding, Received};
use rsm_wire::*;

use super::host::{
    DIRECTED, Host, MOMENT, ask, get, id_of, next, optional, post, refusal, wait_until,
};
use crate::conformance::suite::{Check, Subject, checks, skip};

pub(super) const CHECKS: &[Check] = checks![
    attributes_follow_the_device,
    a_reply_retraces_its_request,
    smps_for_a_manager_arrive_on_both_classes,
    only_bound_requests_arrive,
    a_vendor_class_is_told_by_its_oui,
    two_vendors_share_a_class,
    a_binding_has_one_holder,
    long_messages_arrive_whole_and_exact,
];

const LIDS: [Lid; 2] = [Lid(0x11), Lid(0x122)];
const SA: Binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);
const VENDOR: Binding = Binding::new(Class(0x31), 1);
const OUIS: [u32; 3] = [0x00_1405, 0x00_02C9, 0x00_066A];

fn pair(subject: &Subject) -> Result<(Host, Host)> {
    let near = Host::first(subject)?;
    let far = ask(
        &*near.open(&[DIRECTED])?,
        get(AttributeId::NODE_INFO, &near.way_out()?),
    )?;
    let (far, transport) = (
        NodeInfo::read_padded(&far).port_guid(),
        near.transport.clone(),
    );
    match transport
        .ports()?
        .into_iter()
        .find(|port| port.port_guid == far)
    {
        Some(listed) => Ok((near, Host { transport, listed })),
        None => skip("the first port is not cabled to another of the transport's own"),
    }
}

/// An SA message without what a transport may rewrite: half of the transaction ID, and the RMPP header.
fn compared(message: &[u8]) -> [Option<&[u8]>; 3] {
    [
        message.get(..8),
        message.get(12..Header::SIZE),
        message.get(RmppHeader::SIZE..),
    ]
}

fn query(method: Method, id: u32) -> SaHeader {
    SaHeader::request(method, AttributeId::PATH_RECORD, 0x30).with_transaction_id(id.into())
}

/// It leaves the link Active for the checks that follow.
fn attributes_follow_the_device(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    let (port, way_out) = (near.open(&[DIRECTED])?, near.way_out()?);
    for state in [PortState::ARMED, PortState::ACTIVE] {
        for (path, lid) in [&[][..], &way_out].into_iter().zip(LIDS) {
            let request = get(AttributeId::PORT_INFO, path);
            let held = PortInfo::from(ask(&*port, request)?);
            let info = (held.unchanging().with_lid(lid))
                .with_master_sm_lid(Lid(0x300))
                .with_master_sm_sl(3)
                .with_gid_prefix(Gid::DEFAULT_PREFIX)
                .with_state(if held.state() < state {
                    state
                } else {
                    PortState::NO_CHANGE
                });
            ask(&*port, request.with_method(Method::SET).with_payload(info))?;
        }
    }
    let now = port.attributes()?;
    ensure!(
        (now.state, now.lid, now.sm_lid, now.sm_sl) == (PortState::ACTIVE, LIDS[0], Lid(0x300), 3)
    );
    ensure!(now.gid_prefix == Gid::DEFAULT_PREFIX);
    let is_renewed =
        |port: &PortAttributes| (port.port_guid, port.lid) == (far.listed.port_guid, LIDS[1]);
    ensure!(
        far.transport.ports()?.iter().any(is_renewed),
        "the far port is listed with an old LID"
    );

    let keys = [PKey::DEFAULT, PKey(0x8011)];
    let request = get(AttributeId::PKEY_TABLE, &[]).with_method(Method::SET);
    ask(&*port, request.with_payload(PKeyBlock::from_iter(keys)))?;
    ensure!(
        optional(port.pkeys())?.starts_with(&keys),
        "the P_Key table is an old one"
    );
    Ok(())
}

fn a_reply_retraces_its_request(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    let (client, server) = (
        near.open(&[SA])?,
        far.open(&[SA.with_methods(&[Method::GET])])?,
    );
    let gid = |host: &Host| Gid::new(Gid::DEFAULT_PREFIX, host.listed.port_guid);
    let route = GlobalRoute {
        gid: gid(&far),
        hop_limit: 1,
        ..GlobalRoute::default()
    };
    for global in [None, Some(route)] {
        let mut to = Address::gsi(LIDS[1]);
        (to.sl, to.global) = (2, global);
        post(&*client, &to, Mad::join(query(Method::GET, 7), [0xA5; 200]))?;
        let (from, request) = next(&*server)?;
        ensure!((from.lid, from.qp, from.sl) == (LIDS[0], 1, 2));
        ensure!(from.global.map(|route| route.gid) == global.map(|_| gid(&near)));
        ensure!(
            id_of(&request) == 7 && request.ends_with(&[0xA5; 200]),
            "the request has changed"
        );

        let reply = SaHeader::read_padded(&request).reply(Status::NO_RECORDS);
        // The first answers nobody, and the second is padded on its way.
        post(
            &*server,
            &from,
            reply.with_transaction_id(!reply.transaction_id()),
        )?;
        post(&*server, &from, reply)?;
        let (from, arrived) = next(&*client)?;
        ensure!(from.lid == LIDS[1]);
        ensure!(
            compared(&arrived) == compared(Mad::join(reply, []).as_ref()),
            "what arrives is not the reply, padded to 256 bytes"
        );
    }
    Ok(())
}

fn smps_for_a_manager_arrive_on_both_classes(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    let bindings = [
        DIRECTED,
        Binding::new(Class::SUBNET_LID_ROUTED, Smp::VERSION),
    ];
    let asker = near.open(&bindings)?;
    let manager = far.open(&bindings.map(|binding| binding.with_methods(&[Method::GET])))?;
    for (to, request) in [
        (
            Address::DIRECTED,
            get(AttributeId::SM_INFO, &near.way_out()?),
        ),
        (
            Address::smp(LIDS[1]),
            Smp::lid_routed(Method::GET, AttributeId::SM_INFO, 0),
        ),
    ] {
        post(&*asker, &to, request)?;
        let ((from, arrived), info) = (next(&*manager)?, SmInfo::default().with_priority(9));
        post(
            &*manager,
            &from,
            Smp::read_padded(&arrived)
                .reply(Status::SUCCESS)
                .with_payload(info),
        )?;
        let reply = Smp::read_padded(&next(&*asker)?.1);
        ensure!((reply.class(), SmInfo::read_padded(&reply.data())) == (request.class(), info));
    }
    Ok(())
}

fn only_bound_requests_arrive(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    let (client, server, to) = (near.open(&[SA])?, far.open(&[])?, Address::gsi(LIDS[1]));
    // The second binding replaces the first.
    for (id, taken, other) in [
        (10, Method::GET, Method::SET),
        (20, Method::SET, Method::GET),
    ] {
        server.bind(&SA.with_methods(&[taken]))?;
        for refused in [query(other, id), query(taken, id + 1).with_class_version(1)] {
            post(&*client, &to, refused)?;
            let reply =
                Header::read_padded(&next(&*client).context("a Get or Set that nobody takes")?.1);
            ensure!(
                (reply.method(), reply.status()) == (Method::GET_RESPONSE, Status::BAD_ATTRIBUTE)
            );
        }
        post(&*client, &to, query(Method::DELETE, id + 2))?;
        post(&*client, &to, query(taken, id + 3))?;
        ensure!(
            id_of(&next(&*server)?.1) == id + 3,
            "a request arrives that is not bound"
        );
    }
    Ok(())
}

fn vendor(oui: u32) -> Binding {
    VENDOR.with_oui(oui).with_methods(&[Method::SEND])
}

/// Sends a message with each of [`OUIS`], of which those `expected` must arrive.
fn send_each_oui(near: &Host, server: &dyn Port, expected: &[u32]) -> Result<()> {
    let client = near.open(&[VENDOR.with_oui(OUIS[0])])?;
    let mad = (Mad::default().with_base_version(1).with_class(VENDOR.class))
        .with_class_version(VENDOR.version)
        .with_method(Method::SEND);
    for oui in OUIS {
        client.send(
            &Address::gsi(LIDS[1]),
            mad.with_oui(oui).as_ref(),
            Duration::ZERO,
        )?;
    }
    for &oui in expected {
        let arrived = oui_of(&next(server)?.1);
        ensure!(
            arrived == oui,
            "OUI {arrived:#08x} arrives in place of {oui:#08x}"
        );
    }
    Ok(())
}

fn a_vendor_class_is_told_by_its_oui(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    send_each_oui(
        &near,
        &*far.open(&[vendor(OUIS[0]), vendor(OUIS[2])])?,
        &OUIS[2..],
    )
}

fn two_vendors_share_a_class(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    let server = far.open(&[vendor(OUIS[0])])?;
    optional(server.bind_beside(&vendor(OUIS[2])))?;
    send_each_oui(&near, &*server, &[OUIS[0], OUIS[2]])?;
    server.bind(&vendor(OUIS[2]))?;
    send_each_oui(&near, &*server, &OUIS[2..]).context("after `bind`")
}

fn a_binding_has_one_holder(subject: &Subject) -> Result<()> {
    let (_, far) = pair(subject)?;
    for binding in [SA, DIRECTED].map(|binding| binding.with_methods(&[Method::GET])) {
        let (holder, rival) = (far.open(&[binding])?, far.open(&[])?);
        ensure!(refusal(rival.bind(&binding)) == Some(ErrorKind::Busy));
        optional(holder.unbind(binding.class, binding.version))?;
        rival.bind(&binding).context("after `unbind`")?;
        drop(rival);
        holder.bind(&binding).context("after `close`")?;
    }
    Ok(())
}

fn long_messages_arrive_whole_and_exact(subject: &Subject) -> Result<()> {
    let (near, far) = pair(subject)?;
    let (client, server) = (
        near.open(&[SA])?,
        far.open(&[SA.with_methods(&[Method::GET_MULTI])])?,
    );
    let message = |header: SaHeader, length: usize| {
        let data = (0..length).map(|index| (index % 251) as u8);
        Vec::from_iter(
            header
                .with_rmpp_active(true)
                .as_ref()
                .iter()
                .copied()
                .chain(data),
        )
    };
    for (id, length) in (100..).zip([0, 64, 200, 201, 400, 40_000]) {
        let request = message(query(Method::GET_MULTI, id), length);
        post(&*client, &Address::gsi(LIDS[1]), &request)?;
        let (mut from, mut arrived) = next(&*server)?;
        // A segment that is sent again for a late ACK looks like a retry of the request before.
        while id_of(&arrived) == id - 1 {
            (from, arrived) = next(&*server)?;
        }
        ensure!(
            compared(&arrived) == compared(&request),
            "a request of {} bytes has changed",
            request.len()
        );

        let table = message(
            SaHeader::read_padded(&arrived).reply(Status::SUCCESS),
            16 * length,
        );
        let len = table.len();
        post(&*server, &from, &table)?;
        if len > MAD_SIZE {
            wait_until("the length of a reply that does not fit", || {
                Ok(client.receive(&mut vec![0; len - 1], MOMENT)? == Received::TooLarge { len })
            })?;
        }
        ensure!(
            compared(&next(&*client)?.1) == compared(&table),
            "a reply of {len} bytes has changed"
        );
    }
    Ok(())
}
