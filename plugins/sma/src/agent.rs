//! Answers one SMP from a device.

use std::time::Duration;

use rsm_wire::{
    AttributeId, Capabilities, Class, GuidInfo, Lid, Method, NodeInfo, NodeType, Notice, PKeyBlock,
    PortInfo, Smp, Status, SwitchInfo, TrapNumber,
};

use crate::m_key::{Access, Lease};
use crate::port_info::{Role, merged};
use crate::{Attribute, Device, Refusal};

/// The agent of one adapter port, or of one switch. It has no clock: the caller gives the time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agent {
    lease: Lease,
}

/// What became of an SMP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It succeeded, and this is the reply.
    Done(Smp),
    /// It changed nothing, and this is the reply.
    Refused(Smp, Refusal),
    /// It has the wrong M_Key. There is no reply, and the manager is owed [`bad_m_key_notice`].
    BadKey,
    /// It is no request, so there is no reply.
    Ignored,
}

impl Agent {
    /// Serves a request of either SMP class.
    pub fn answer(&mut self, now: Duration, smp: &Smp, device: &mut impl Device) -> Outcome {
        let method = smp.method();
        if method.is_response() || matches!(method, Method::TRAP | Method::SEND) {
            return Outcome::Ignored;
        }
        let refuse = |refusal: Refusal| Outcome::Refused(smp.reply(refusal.status), refusal);
        if let Err(refusal) = check_header(smp) {
            return refuse(refusal);
        }
        let (target, access) = match self.authorise(now, smp, device) {
            Ok((_, Access::Denied)) => return Outcome::BadKey,
            Ok(allowed) => allowed,
            Err(refusal) => return refuse(refusal),
        };
        let modifier = match target.modifier(smp, device) {
            Ok(modifier) => modifier,
            Err(refusal) => return refuse(refusal),
        };
        let written = match method {
            Method::SET => target.set(smp, modifier, device),
            _ => Ok(()),
        };
        // Even a refused Set is answered with the attribute as it stands.
        let mut data = match device.read(smp.attribute(), modifier) {
            Ok(data) => data,
            Err(refusal) => return refuse(written.err().unwrap_or(refusal)),
        };
        if smp.attribute() == AttributeId::PORT_INFO {
            let info = PortInfo::from(data);
            // The key of one adapter port says nothing of another's.
            let foreign = !target.is_switch() && modifier != target.own_port();
            if access == Access::KeyHidden || foreign && info.m_key_protection() != 0 {
                data = *info.with_m_key(0).as_bytes();
            }
        }
        match written {
            Ok(()) => Outcome::Done(smp.reply(Status::SUCCESS).with_data(data)),
            Err(refusal) => Outcome::Refused(smp.reply(refusal.status).with_data(data), refusal),
        }
    }

    /// Checks only the M_Key, for an SMP that somebody else serves: SMInfo, or a TrapRepress.
    pub fn admits(&mut self, now: Duration, smp: &Smp, device: &mut impl Device) -> bool {
        self.authorise(now, smp, device)
            .is_ok_and(|(_, access)| access != Access::Denied)
    }

    fn authorise(
        &mut self,
        now: Duration,
        smp: &Smp,
        device: &mut impl Device,
    ) -> Result<(Target, Access), Refusal> {
        let mut target = Target {
            node: NodeInfo::read_padded(&device.read(AttributeId::NODE_INFO, 0)?),
            owner: PortInfo::default(),
        };
        let before = PortInfo::from(device.read(AttributeId::PORT_INFO, target.own_port())?);
        target.owner = before;
        let access = self.lease.check(now, smp, &mut target.owner);
        if target.owner != before {
            let (port, info) = (target.own_port(), target.owner.as_bytes());
            device.write(AttributeId::PORT_INFO, port, info)?;
        }
        Ok((target, access))
    }
}

fn check_header(smp: &Smp) -> Result<(), Refusal> {
    if smp.base_version() != 1 || smp.class_version() != Smp::VERSION {
        return Err(Refusal {
            status: Status::BAD_VERSION,
            reason: "the base and class versions must be 1",
        });
    }
    if !matches!(smp.method(), Method::GET | Method::SET) {
        return Err(Refusal {
            status: Status::BAD_METHOD,
            reason: "an agent takes only Get and Set",
        });
    }
    Ok(())
}

/// The node that an SMP has reached.
struct Target {
    node: NodeInfo,
    /// The port that holds the M_Key and the capability masks.
    owner: PortInfo,
}

impl Target {
    fn is_switch(&self) -> bool {
        self.node.node_type() == NodeType::SWITCH
    }

    fn own_port(&self) -> u32 {
        if self.is_switch() {
            0
        } else {
            self.node.local_port().into()
        }
    }

    /// The modifier in the form that the device takes, if it is in range.
    fn modifier(&self, smp: &Smp, device: &mut impl Device) -> Result<u32, Refusal> {
        let modifier = smp.modifier();
        match smp.attribute() {
            AttributeId::NODE_INFO | AttributeId::NODE_DESCRIPTION => {
                Refusal::unless(modifier == 0, "the modifier must be 0")?;
            }
            AttributeId::GUID_INFO => {
                let blocks = u32::from(self.owner.guid_cap()).div_ceil(GuidInfo::ENTRIES as u32);
                Refusal::unless(modifier < blocks, "the block is past GUIDCap")?;
            }
            AttributeId::PORT_INFO => return self.port_number(modifier),
            AttributeId::PKEY_TABLE => {
                // Only a switch has a port number in the upper half.
                let modifier = modifier & if self.is_switch() { !0 } else { 0xFFFF };
                Refusal::unless(
                    self.pkeys_in_block(modifier, device)? > 0,
                    "the block is past the P_Key table",
                )?;
                return Ok(modifier);
            }
            _ => {}
        }
        Ok(modifier)
    }

    fn port_number(&self, mut modifier: u32) -> Result<u32, Refusal> {
        if (self.owner.capabilities()).contains(Capabilities::EXTENDED_SPEEDS) {
            modifier &= !PortInfo::EXTENDED_SPEEDS_MODIFIER;
        }
        Refusal::unless(
            modifier <= self.node.port_count().into(),
            "the node has no such port",
        )?;
        Ok(match modifier {
            0 => self.own_port(),
            port => port,
        })
    }

    /// How many entries of the block that `modifier` names exist.
    fn pkeys_in_block(&self, modifier: u32, device: &mut impl Device) -> Result<usize, Refusal> {
        let capacity = match modifier >> 16 {
            0 => self.node.partition_cap(),
            port if port <= self.node.port_count().into() => {
                switch_info(device)?.partition_enforcement_cap()
            }
            _ => 0,
        };
        let before = usize::from(modifier as u16) * PKeyBlock::ENTRIES;
        Ok(usize::from(capacity).saturating_sub(before))
    }

    fn set(&self, smp: &Smp, modifier: u32, device: &mut impl Device) -> Result<(), Refusal> {
        let sent = smp.data();
        let data = match smp.attribute() {
            AttributeId::NODE_INFO | AttributeId::NODE_DESCRIPTION => {
                return Err(Refusal::UNSUPPORTED);
            }
            AttributeId::GUID_INFO => self.merged_guids(sent.into(), modifier)?,
            AttributeId::PORT_INFO => self.merged_port(&sent.into(), modifier, device)?,
            AttributeId::PKEY_TABLE => {
                let keys = PKeyBlock::from(sent).entries();
                let kept = keys.take(self.pkeys_in_block(modifier, device)?);
                *kept.collect::<PKeyBlock>().as_bytes()
            }
            _ => sent,
        };
        device.write(smp.attribute(), modifier, &data)
    }

    fn merged_guids(&self, sent: GuidInfo, block: u32) -> Result<Attribute, Refusal> {
        let capacity = usize::from(self.owner.guid_cap());
        if capacity <= 1 {
            return Err(Refusal::UNSUPPORTED);
        }
        let room = capacity - block as usize * GuidInfo::ENTRIES;
        let mut guids: GuidInfo = sent.entries().take(room).collect();
        if block == 0 {
            guids.set(0, self.node.port_guid());
        }
        Ok(*guids.as_bytes())
    }

    fn merged_port(
        &self,
        wanted: &PortInfo,
        port: u32,
        device: &mut impl Device,
    ) -> Result<Attribute, Refusal> {
        let role = if !self.is_switch() {
            Refusal::unless(
                port == self.own_port(),
                "an adapter's port can only be set through that port",
            )?;
            Role::End
        } else if port != 0 {
            Role::SwitchExternal
        } else if switch_info(device)?.enhanced_port0() {
            Role::End
        } else {
            Role::BasePort0
        };
        let present = device.read(AttributeId::PORT_INFO, port)?.into();
        Ok(*merged(present, wanted, role, &self.owner)?.as_bytes())
    }
}

fn switch_info(device: &mut impl Device) -> Result<SwitchInfo, Refusal> {
    let data = device.read(AttributeId::SWITCH_INFO, 0)?;
    Ok(SwitchInfo::read_padded(&data))
}

/// Trap 256, from the port with the LID `issuer`, about an SMP from `offender`.
pub fn bad_m_key_notice(node_type: NodeType, issuer: Lid, offender: Lid, smp: &Smp) -> Notice {
    const SECURITY: u8 = 2;
    const ROOM_FOR_HOPS: usize = 30;
    let mut details = [0; 54];
    details[6] = smp.method().0;
    details[8..10].copy_from_slice(&smp.attribute().0.to_be_bytes());
    details[10..14].copy_from_slice(&smp.modifier().to_be_bytes());
    details[14..22].copy_from_slice(&smp.m_key().to_be_bytes());
    if smp.class() == Class::SUBNET_DIRECTED {
        let truncated = usize::from(smp.hop_count()) >= ROOM_FOR_HOPS;
        details[4..6].copy_from_slice(&smp.dr_slid().0.to_be_bytes());
        details[23] = 0x80 | u8::from(truncated) << 6 | smp.hop_count() & 0x3F;
        details[24..].copy_from_slice(&smp.return_path()[..ROOM_FOR_HOPS]);
    }
    Notice::generic(TrapNumber::BAD_M_KEY, SECURITY, node_type.0.into(), issuer)
        .with_details(details)
        .with_subject_lid(offender)
}
