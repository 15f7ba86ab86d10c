//! The agent as a receiver plugin, on the device hook of the host's port.

use std::time::Duration;

use parking_lot::Mutex;
use rsm_plugin::{Claim, Error, ErrorKind, Options, Port, Receiver, Reply, Request, Result};
use rsm_wire::{
    Address, AttributeId, Capabilities, Class, Lid, Method, NodeDescription, PortInfo, Smp, Status,
};

use crate::stand_in::StandIn;
use crate::{Agent, Attribute, Device, Outcome, Refusal, bad_m_key_notice};

const ATTRIBUTES: [AttributeId; 7] = [
    AttributeId::NODE_INFO,
    AttributeId::NODE_DESCRIPTION,
    AttributeId::GUID_INFO,
    AttributeId::PORT_INFO,
    AttributeId::PKEY_TABLE,
    AttributeId::SL_TO_VL_TABLE,
    AttributeId::VL_ARBITRATION_TABLE,
];

const CLAIMS: [Claim; 2 * ATTRIBUTES.len()] = {
    const fn claim(index: usize) -> Claim {
        let class = [Class::SUBNET_LID_ROUTED, Class::SUBNET_DIRECTED][index % 2];
        let methods = &[Method::GET, Method::SET];
        Claim::new(class, Smp::VERSION, methods, ATTRIBUTES[index / 2])
    }
    let mut claims = [claim(0); _];
    let mut index = 1;
    while index < claims.len() {
        claims[index] = claim(index);
        index += 1;
    }
    claims
};

/// Somebody who guesses keys must not be able to flood the manager through us.
const TRAP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Sma {
    host_name: String,
    description: Option<NodeDescription>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    agent: Agent,
    stand_in: Option<StandIn>,
    last_trap: Option<Duration>,
}

impl Receiver for Sma {
    const CLAIMS: &'static [Claim] = &CLAIMS;

    fn new(options: &Options) -> Result<Self> {
        let host_name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Ok(Self {
            host_name: host_name.trim().to_owned(),
            description: options.get("description").map(NodeDescription::new),
            state: Mutex::default(),
        })
    }

    fn receive(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        let port = request.port();
        let port = port.ok_or_else(|| Error::other("the agent needs an open port"))?;
        let smp = Smp::from(request.mad());
        let state = &mut *self.state.lock();
        if state.stand_in.is_none() && !has_hook(port) {
            log::warn!(
                "this transport gives an agent no access to the device, so what a manager sets \
                 is kept only in memory"
            );
            state.stand_in = Some(StandIn::new(&port.attributes()?, port.pkeys()?));
        }
        let mut device = Hooked {
            sma: self,
            port,
            stand_in: state.stand_in.as_mut(),
        };
        match state.agent.answer(request.time(), &smp, &mut device) {
            Outcome::Done(answer) => reply.set(answer),
            Outcome::Refused(answer, refusal) => {
                let (method, attribute) = (smp.method(), smp.attribute());
                log::debug!("refused {method} of attribute {attribute}: {refusal}");
                reply.set(answer)
            }
            Outcome::BadKey => {
                let now = request.time();
                if (state.last_trap).is_none_or(|last| now >= last + TRAP_INTERVAL) {
                    state.last_trap = Some(now);
                    // An error returned from here would be answered, and this SMP must not be.
                    if let Err(error) = device.report_bad_key(request.from().lid, &smp, now) {
                        log::debug!("trap 256 was not sent: {error}");
                    }
                }
                Ok(())
            }
            Outcome::Ignored => Ok(()),
        }
    }
}

fn has_hook(port: &dyn Port) -> bool {
    let probe = port.read_device(AttributeId::NODE_INFO, 0);
    !probe.is_err_and(|error| error.kind() == ErrorKind::Unsupported)
}

/// The host's port as a device. The node's description is ours, since only we know the host's name.
struct Hooked<'a> {
    sma: &'a Sma,
    port: &'a dyn Port,
    stand_in: Option<&'a mut StandIn>,
}

impl Hooked<'_> {
    fn description(&self) -> Result<NodeDescription> {
        if let Some(description) = self.sma.description {
            return Ok(description);
        }
        let port = self.port.attributes()?;
        let text = format!("{} {} {}", self.sma.host_name, port.adapter, port.node_guid);
        Ok(NodeDescription::new(text.trim_start()))
    }

    fn report_bad_key(&mut self, offender: Lid, smp: &Smp, now: Duration) -> Result<()> {
        let port = self.port.attributes()?;
        let info = self.read(AttributeId::PORT_INFO, port.number.into());
        let info = PortInfo::from(info.map_err(|refusal| Error::other(refusal.reason))?);
        if !info.capabilities().contains(Capabilities::TRAP) {
            return Ok(());
        }
        let trap = Smp::lid_routed(Method::TRAP, AttributeId::NOTICE, 0)
            .with_transaction_id(now.as_secs())
            .with_payload(bad_m_key_notice(port.node_type, info.lid(), offender, smp));
        let manager = Address::smp(info.master_sm_lid());
        self.port.send(&manager, trap.as_bytes(), Duration::ZERO)
    }
}

impl Device for Hooked<'_> {
    fn read(&mut self, attribute: AttributeId, modifier: u32) -> Result<Attribute, Refusal> {
        if attribute == AttributeId::NODE_DESCRIPTION {
            return self.description().map(|text| text.0).map_err(refusal);
        }
        match &mut self.stand_in {
            Some(stand_in) => stand_in.read(attribute, modifier),
            None => self.port.read_device(attribute, modifier).map_err(refusal),
        }
    }

    fn write(
        &mut self,
        attribute: AttributeId,
        modifier: u32,
        data: &Attribute,
    ) -> Result<(), Refusal> {
        match &mut self.stand_in {
            Some(stand_in) => stand_in.write(attribute, modifier, data),
            None => (self.port.write_device(attribute, modifier, data)).map_err(refusal),
        }
    }
}

fn refusal(error: Error) -> Refusal {
    log::debug!("the device hook failed: {error}");
    match error.kind() {
        ErrorKind::Unsupported => Refusal::UNSUPPORTED,
        ErrorKind::Busy | ErrorKind::TimedOut => Refusal {
            status: Status::BUSY,
            reason: "the device is busy",
        },
        _ => Refusal::invalid("the device refused"),
    }
}
