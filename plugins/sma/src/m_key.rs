//! M_Key protection and its lease (IBA vol. 1, 14.2.4).

use std::time::Duration;

use rsm_wire::{Method, PortInfo, Smp};

/// What an SMP's M_Key entitles it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Full,
    /// A Get that sees the M_Key as zero.
    KeyHidden,
    /// No reply.
    Denied,
}

/// The timer that lets a new manager in when the key's holder has gone.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lease {
    ends: Option<Duration>,
}

impl Lease {
    /// Judges `smp`, and updates the protection level and the violation count in `port`.
    pub(crate) fn check(&mut self, now: Duration, smp: &Smp, port: &mut PortInfo) -> Access {
        if self.ends.take_if(|ends| *ends <= now).is_some() {
            port.set_m_key_protection(0);
        }
        if port.m_key() == 0 || port.m_key() == smp.m_key() {
            self.ends = None;
            return Access::Full;
        }
        match (smp.method(), port.m_key_protection()) {
            (Method::GET, 0) => Access::Full,
            (Method::GET, 1) => Access::KeyHidden,
            _ => {
                port.set_m_key_violations(port.m_key_violations().saturating_add(1));
                let period = Duration::from_secs(port.m_key_lease_period().into());
                if !period.is_zero() {
                    self.ends.get_or_insert(now + period);
                }
                Access::Denied
            }
        }
    }
}
