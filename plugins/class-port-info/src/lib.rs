//! The receiver for the SA's ClassPortInfo, which every host asks for when its port comes up.
//!
//! | Option | Meaning | Default |
//! | --- | --- | --- |
//! | `transaction_timeout` | Milliseconds; sets RespTimeValue | 200 |
//! | `sa_capability_mask`, `sa_capability_mask2` | All that the SA behind it implements | 0 |
//! | `disable_multicast` | Withdraws the multicast capabilities | false |
//! | `qos` | Without it, the QoS capability is withdrawn | false |
#![forbid(unsafe_code)]

#[cfg(test)]
mod tests;

use std::sync::{PoisonError, RwLock};

use rsm_plugin::wire::{Address, AttributeId, Class, ClassPortInfo, Mad, Method, SaHeader, Status};
use rsm_plugin::{Claim, Error, Options, Plugin, Receiver, Reply, Request, Result};

/// The `class-port-info` receiver.
pub static PLUGIN: Plugin = Plugin::receiver::<Responder>(
    c"class-port-info",
    c"Tells hosts what the SA can do, and how long it may take",
);

/// In CapabilityMask.
const UD_MULTICAST: u16 = 0x0200;
/// In CapabilityMask2.
const QOS: u32 = 0x0002;
/// In CapabilityMask2: MulticastFDBTop, multicast ServiceRecords and send-only full members.
const MULTICAST_EXTRAS: u32 = 0x0008 | 0x0100 | 0x1000;

struct Responder(RwLock<ClassPortInfo>);

impl Receiver for Responder {
    // Only Get is served. The others are claimed so that they get the SA's own status for it.
    const CLAIMS: &[Claim] = &[Claim::new(
        Class::SUBNET_ADMINISTRATION,
        SaHeader::VERSION,
        &[
            Method::GET,
            Method::SET,
            Method::GET_TABLE,
            Method::GET_TRACE_TABLE,
            Method::GET_MULTI,
            Method::DELETE,
        ],
        AttributeId::CLASS_PORT_INFO,
    )];
    const NEVER_BLOCKS: bool = true;

    fn new(options: &Options) -> Result<Self> {
        Ok(Self(RwLock::new(class_port_info(options)?)))
    }

    fn reconfigure(&self, options: &Options) -> Result<()> {
        let info = class_port_info(options)?;
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = info;
        Ok(())
    }

    fn receive(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        let header = SaHeader::read_padded(request.bytes());
        if header.method() != Method::GET {
            return reply.set(header.reply(Status::REQUEST_INVALID));
        }
        let info = *self.0.read().unwrap_or_else(PoisonError::into_inner);
        reply.set(Mad::join(header.reply(Status::SUCCESS), info))
    }
}

fn class_port_info(options: &Options) -> Result<ClassPortInfo> {
    let mut mask: u16 = options.number("sa_capability_mask")?.unwrap_or(0);
    let mut mask2: u32 = options.number("sa_capability_mask2")?.unwrap_or(0);
    if mask2 >> 27 != 0 {
        return Err(Error::invalid(format!(
            "option sa_capability_mask2={mask2:#x}: the field has 27 bits"
        )));
    }
    if options.flag("disable_multicast")? {
        mask &= !UD_MULTICAST;
        mask2 &= !MULTICAST_EXTRAS;
    }
    if !options.flag("qos")? {
        mask2 &= !QOS;
    }
    // No redirection and no trap destination: their GIDs and LIDs stay zero.
    Ok(ClassPortInfo::default()
        .with_base_version(1)
        .with_class_version(SaHeader::VERSION)
        .with_capability_mask(mask)
        .with_capability_mask2(mask2)
        .with_response_time(response_time(
            options.number("transaction_timeout")?.unwrap_or(200),
        ))
        .with_redirect_qp(1)
        .with_redirect_q_key(Address::GSI_Q_KEY)
        .with_trap_q_key(Address::GSI_Q_KEY))
}

/// The smallest n from 8 to 31 for which 4.096 us x 2^n, in whole milliseconds, covers the timeout.
fn response_time(timeout_ms: u64) -> u8 {
    (8..31)
        .find(|n| (4096_u64 << n) / 1_000_000 >= timeout_ms)
        .unwrap_or(31)
}
