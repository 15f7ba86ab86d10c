//! Many SMPs in one call: a caller's own list, or those that discover a fabric.

use std::collections::{BTreeMap, HashMap};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_config::{Config, Key, Policy};
use rsm_engine::{Driver, Retry};
use rsm_manager::{BadSmp, Courier, Manager, Output, Ticket};
use rsm_plugin::Binding;
use rsm_plugin::abi::*;
use rsm_subnet::PassiveLock;
use rsm_wire::{Address, AttributeId, Class, MAD_SIZE, Method, Smp, Status};

use crate::exchange::Fate;
use crate::ffi::{require, required};
use crate::port::{OpenPort, RsmPort};
use crate::send::{Delivery, RsmSend};
use crate::snapshot::Snapshot;
use crate::status::{Outcome, RSM_ERROR_REJECTED, entry, fail};

/// The most SMPs in one call of `rsm_port_request_all`.
pub const RSM_MOST_SMPS: usize = 4194304;

/// Whatever has SMPs to send, and no socket or clock.
trait Sender {
    fn poll_output(&mut self, now: Duration) -> Option<Output>;
    fn poll_timeout(&self) -> Option<Duration>;
    fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>);
    fn is_done(&self) -> bool;
}

impl Sender for Courier {
    fn poll_output(&mut self, now: Duration) -> Option<Output> {
        self.poll_output(now)
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.poll_timeout()
    }

    fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>) {
        self.handle_reply(now, ticket, reply);
    }

    fn is_done(&self) -> bool {
        self.replies().is_some()
    }
}

impl Sender for Manager {
    fn poll_output(&mut self, now: Duration) -> Option<Output> {
        self.advance(now);
        self.poll_output()
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.poll_timeout()
    }

    fn handle_reply(&mut self, now: Duration, ticket: Ticket, reply: Option<&[u8]>) {
        self.handle_reply(now, ticket, reply);
    }

    fn is_done(&self) -> bool {
        self.left_out().is_some()
    }
}

fn drive(port: &OpenPort, sender: &mut impl Sender) -> Outcome {
    for class in [Class::SUBNET_DIRECTED, Class::SUBNET_LID_ROUTED] {
        port.bind_client(&Binding::new(class, Smp::VERSION))?;
    }
    let (start, mut errand) = (Instant::now(), port.exchange.errand());
    let (mut tickets, mut ids) = (BTreeMap::new(), HashMap::new());
    loop {
        while let Some(output) = sender.poll_output(start.elapsed()) {
            match output {
                Output::Request {
                    ticket,
                    to,
                    smp,
                    timeout,
                    retries,
                } => {
                    let id = errand.ask(to, smp.as_bytes(), Retry::new(timeout, retries))?;
                    tickets.insert(id, ticket);
                    ids.insert(ticket, id);
                }
                Output::Cancel(ticket) => {
                    let id = ids.remove(&ticket);
                    id.iter().for_each(|id| _ = tickets.remove(id));
                    id.into_iter().for_each(|id| errand.cancel(id));
                }
                _ => {}
            }
        }
        if sender.is_done() {
            return Ok(());
        }
        let due = sender.poll_timeout().unwrap_or(Duration::MAX);
        let mut wait = due.saturating_sub(start.elapsed());
        for _ in 0..Driver::BURST {
            let Some((id, message)) = errand.next(std::mem::take(&mut wait))? else {
                break;
            };
            if let Some(ticket) = tickets.remove(&id) {
                let reply = matches!(message.fate, Fate::Arrived).then_some(&message.mad[..]);
                sender.handle_reply(start.elapsed(), ticket, reply);
            }
        }
    }
}

/// The manager's options that `how` stands for, and where LID-routed SMPs go.
///
/// # Safety
/// `how` keeps the header's rules for pointers.
unsafe fn terms(port: &OpenPort, how: *const RsmSend) -> Outcome<(Config, Address)> {
    let smp = Smp::lid_routed(Method::GET, AttributeId::NODE_INFO, 0);
    // SAFETY: the caller's promise.
    let Delivery { to, retry } = unsafe { Delivery::new(port, smp.as_bytes(), how) }?;
    let Some(retry) = retry else {
        return fail(
            RSM_ERROR_INVALID,
            "this call waits for replies, so RSM_SEND_NO_REPLY has no use",
        );
    };
    let config = Config {
        transaction_timeout: retry.timeout.as_millis().try_into().unwrap_or(u32::MAX),
        transaction_retries: retry.retries,
        ..Config::default()
    };
    Ok((config, to))
}

/// Sends `count` SMPs, which lie 256 bytes apart in `mads`, and waits for them all. Each is a Get or
/// a Set; LID-routed ones go where `how` says. It keeps as many in flight as the fabric takes: 4 to
/// a device and 64 in all, and fewer after a loss. So they may land in any order.
///
/// A reply replaces its request, and `results[n]` is `RSM_OK`, `RSM_ERROR_REJECTED` if the reply's
/// status is not 0, or `RSM_ERROR_TIMED_OUT`. After a timeout, that device's other SMPs time out
/// unsent. The call returns the first result that is not `RSM_OK`, with both arrays written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_request_all(
    port: Option<&RsmPort>,
    how: *const RsmSend,
    mads: *mut u8,
    count: usize,
    results: *mut RsmStatus,
) -> RsmStatus {
    entry(|| {
        require!(port);
        let mads = required(std::ptr::NonNull::new(mads), "mads")?.cast::<[u8; MAD_SIZE]>();
        let results = required(std::ptr::NonNull::new(results), "results")?;
        if count > RSM_MOST_SMPS {
            return fail(
                RSM_ERROR_INVALID,
                format!("one call takes {RSM_MOST_SMPS} SMPs, not {count}"),
            );
        }
        let port = port.0.without_engine()?;
        // SAFETY: the header's rules for pointers.
        let ((config, to), mads) = unsafe {
            (
                terms(port, how)?,
                std::slice::from_raw_parts_mut(mads.as_ptr(), count),
            )
        };
        let requests = mads.iter().map(|&mad| Smp::from(mad)).collect();
        let mut courier = Courier::new(&config, requests, to).or_else(|BadSmp(place)| {
            fail(
                RSM_ERROR_INVALID,
                format!("MAD {place} is no Get or Set of an SMP of up to 63 hops"),
            )
        })?;
        drive(port, &mut courier)?;
        let mut outcome = Ok(());
        for (place, reply) in courier
            .replies()
            .unwrap_or_default()
            .iter()
            .enumerate()
            .rev()
        {
            let (result, why) = match reply.map(|reply| reply.status()) {
                Some(Status::SUCCESS) => (RSM_OK, None),
                Some(status) => (RSM_ERROR_REJECTED, Some(format!("was refused: {status}"))),
                None => (RSM_ERROR_TIMED_OUT, Some("got no reply".into())),
            };
            reply
                .iter()
                .for_each(|reply| mads[place] = *reply.as_bytes());
            // SAFETY: the header's rules for pointers; there is a reply for each of `count`.
            unsafe { results.add(place).write(result) };
            outcome = why.map_or(outcome, |why| fail(result, format!("SMP {place} {why}")));
        }
        outcome
    })
}

/// Discovers the fabric with directed Gets, as rsm does, and changes nothing. `how` gives the
/// timeout and the retries, and `m_key` is the key to show, or 0. The result is for
/// `rsm_snapshot_free`, and has no forwarding tables. `left_out` counts the cables whose far device
/// is silent, tells untruths or has another's GUID; each is named in a warning.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_port_discover(
    port: Option<&RsmPort>,
    how: *const RsmSend,
    m_key: u64,
    snapshot: Option<&mut MaybeUninit<*const RsmSubnet>>,
    left_out: Option<&mut MaybeUninit<usize>>,
) -> RsmStatus {
    entry(|| {
        require!(port, snapshot, left_out);
        let (port, mut policy) = (port.0.without_engine()?, Policy::default());
        // SAFETY: the header's rules for pointers.
        policy.config = unsafe { terms(port, how) }?.0;
        policy.config.m_key = (m_key != 0).then(|| Key::new(m_key));
        let lock = PassiveLock::default();
        let mut surveyor = Manager::surveyor(Arc::new(policy), lock.clone());
        drive(port, &mut surveyor)?;
        let (subnet, places) = (lock.current(), surveyor.left_out().unwrap_or_default());
        if subnet.local.is_none() {
            return fail(
                RSM_ERROR_UNAVAILABLE,
                "the port has no link, or does not answer",
            );
        }
        places
            .iter()
            .for_each(|place| log::warn!("the device at {place} is left out"));
        left_out.write(places.len());
        snapshot.write(Snapshot::export(subnet));
        Ok(())
    })
}
