//! What one port can show by itself, on any fabric.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rsm_engine::{ErrorKind, Port};
use rsm_plugin::{Binding, Received};
use rsm_wire::{
    Address, AttributeId, Capabilities, Class, Guid, MAD_SIZE, NodeInfo, PKey, PortInfo,
};

use super::host::{
    DIRECTED, Host, MOMENT, PATIENCE, ask, get, id_of, next, optional, post, refusal, wait_until,
};
use crate::conformance::suite::{Check, Subject, checks};

pub(super) const HARMLESS: &[Check] = checks![
    a_port_is_as_listed_and_no_other_opens,
    a_port_holds_the_default_partition,
    directed_requests_reach_their_node,
    silence_is_never_a_mad,
    what_cannot_be_sent_or_bound_is_refused,
    an_unbound_class_cannot_be_sent,
    any_thread_may_send_while_one_receives,
    a_wake_ends_one_wait,
];

pub(super) const OF_A_MANAGER: &[Check] = checks![is_sm_lasts_as_long_as_the_port];

fn a_port_is_as_listed_and_no_other_opens(subject: &Subject) -> Result<()> {
    let mut host = Host::first(subject)?;
    let (port, listed) = (host.open(&[DIRECTED])?, &host.listed);
    ensure!(
        port.attributes()? == *listed,
        "the open port differs from the listed one"
    );
    let node = NodeInfo::read_padded(&ask(&*port, get(AttributeId::NODE_INFO, &[]))?);
    ensure!((listed.node_guid, listed.port_guid) == (node.node_guid(), node.port_guid()));
    ensure!((listed.node_type, listed.number) == (node.node_type(), node.local_port()));
    if listed.number != 0 {
        let request = get(AttributeId::PORT_INFO, &[]).with_modifier(listed.number.into());
        let info = PortInfo::from(ask(&*port, request)?);
        ensure!((listed.state, listed.physical_state) == (info.state(), info.physical_state()));
    }
    (host.listed.number, host.listed.port_guid) = (254, Guid(0xDEAD));
    let refused = refusal(host.transport.open(&host.listed));
    ensure!(
        refused == Some(ErrorKind::NotFound),
        "a port that is not there gives {refused:?}, not NotFound"
    );
    Ok(())
}

fn a_port_holds_the_default_partition(subject: &Subject) -> Result<()> {
    let keys = optional(Host::first(subject)?.open(&[])?.pkeys())?;
    ensure!(
        keys.iter().any(|key| key.full() == PKey::DEFAULT),
        "its table has neither 0xffff nor 0x7fff"
    );
    Ok(())
}

fn directed_requests_reach_their_node(subject: &Subject) -> Result<()> {
    let host = Host::first(subject)?;
    let port = host.open(&[DIRECTED])?;
    let far = NodeInfo::read_padded(&ask(&*port, get(AttributeId::NODE_INFO, &host.way_out()?))?);
    ensure!(
        far.port_guid() != host.listed.port_guid,
        "the port itself answers for its neighbour"
    );
    Ok(())
}

fn silence_is_never_a_mad(subject: &Subject) -> Result<()> {
    let host = Host::first(subject)?;
    let (port, mut buffer) = (host.open(&[DIRECTED])?, [0; MAD_SIZE]);
    for wait in [Duration::ZERO, MOMENT] {
        let start = Instant::now();
        ensure!(port.receive(&mut buffer, wait)? == Received::Nothing);
        ensure!(
            start.elapsed() >= wait,
            "`receive` returns before its wait is over"
        );
    }
    let lost = get(AttributeId::NODE_INFO, &[host.way_out()?[0], 254]);
    port.send(&Address::DIRECTED, lost.as_ref(), MOMENT)?;
    match port.receive(&mut buffer, 10 * MOMENT)? {
        Received::Expired { len, .. } => ensure!(id_of(&buffer[..len]) == id_of(lost.as_ref())),
        Received::Nothing => {}
        _ => bail!("a message arrives for a request that leads nowhere"),
    }
    Ok(())
}

fn is_refused(port: &dyn Port, mad: &[u8]) -> bool {
    refusal(port.send(&Address::DIRECTED, mad, MOMENT)) == Some(ErrorKind::Invalid)
}

fn what_cannot_be_sent_or_bound_is_refused(subject: &Subject) -> Result<()> {
    let (port, probe) = (
        Host::first(subject)?.open(&[])?,
        get(AttributeId::NODE_INFO, &[]),
    );
    ensure!(
        is_refused(&*port, probe.as_ref()),
        "a class that is not bound must be Invalid"
    );
    port.bind(&DIRECTED)?;
    for mad in [
        &[],
        &probe.as_ref()[..23],
        &[probe.as_ref(), &[0]].concat()[..],
    ] {
        ensure!(
            is_refused(&*port, mad),
            "an SMP of {} bytes must be Invalid",
            mad.len()
        );
    }
    ask(&*port, probe)?;
    let mut without_rmpp = Binding::new(Class::PERFORMANCE, 1);
    without_rmpp.rmpp = true;
    for binding in [
        Binding::new(Class(0x60), 1),
        Binding::new(Class(0x30), 1),
        without_rmpp,
    ] {
        ensure!(
            refusal(port.bind(&binding)) == Some(ErrorKind::Invalid),
            "{binding:?} must be Invalid"
        );
    }
    Ok(())
}

fn an_unbound_class_cannot_be_sent(subject: &Subject) -> Result<()> {
    let port = Host::first(subject)?.open(&[DIRECTED])?;
    optional(port.unbind(DIRECTED.class, DIRECTED.version))?;
    ensure!(
        is_refused(&*port, get(AttributeId::NODE_INFO, &[]).as_ref()),
        "it must be Invalid"
    );
    Ok(())
}

/// They go to the local port, since a switch drops the SMPs that it has no room for. ibsim and its
/// client block each other for ever with a few hundred in flight.
fn any_thread_may_send_while_one_receives(subject: &Subject) -> Result<()> {
    let port = &*Host::first(subject)?.open(&[DIRECTED])?;
    let answered = thread::scope(|scope| {
        for first in [0, 25, 50, 75] {
            let probe = |id| get(AttributeId::NODE_INFO, &[]).with_transaction_id(id);
            scope.spawn(move || {
                (first..first + 25).try_for_each(|id| post(port, &Address::DIRECTED, probe(id)))
            });
        }
        (0..100)
            .map(|_| Ok(id_of(&next(port)?.1)))
            .collect::<Result<BTreeSet<_>>>()
    })?;
    ensure!(
        answered == (0..100).collect(),
        "the replies are not those to the 100 requests"
    );
    Ok(())
}

fn a_wake_ends_one_wait(subject: &Subject) -> Result<()> {
    let port = &*Host::first(subject)?.open(&[DIRECTED])?;
    let is_cut_short = |wait| -> Result<bool> {
        let start = Instant::now();
        ensure!(port.receive(&mut [0; MAD_SIZE], wait)? == Received::Nothing);
        Ok(start.elapsed() < wait)
    };
    optional(port.wake())?;
    ensure!(is_cut_short(PATIENCE)?, "a wake before the wait is lost");
    ensure!(!is_cut_short(MOMENT)?, "one wake ends two waits");
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(MOMENT);
            port.wake()
        });
        ensure!(is_cut_short(PATIENCE)?, "a wake during the wait is lost");
        Ok(())
    })
}

fn is_sm_lasts_as_long_as_the_port(subject: &Subject) -> Result<()> {
    let is_sm = |port: &dyn Port| -> Result<bool> {
        let info = PortInfo::from(ask(port, get(AttributeId::PORT_INFO, &[]))?);
        Ok(info.capabilities().contains(Capabilities::IS_SM))
    };
    let host = Host::first(subject)?;
    let port = host.open(&[DIRECTED])?;
    for on in [true, true, false, false, true] {
        optional(port.set_is_sm(on))?;
        wait_until("IsSM to follow", || Ok(is_sm(&*port)? == on))?;
    }
    drop(port);
    let port = host.open(&[DIRECTED])?;
    wait_until("IsSM to clear", || Ok(!is_sm(&*port)?))
}
