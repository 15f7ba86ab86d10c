//! SMPs on their way: what a job asks, and how many are on the wire.

mod courier;
mod window;

use rsm_wire::{Address, AttributeId, DirectedPath, Method, Smp, Status};

pub use courier::{BadSmp, Courier};
pub(crate) use window::{Progress, Share, Window};

/// How to reach a device's agent.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    /// `None` for a manager that is reached by `address` alone.
    pub(crate) path: Option<DirectedPath>,
    pub(crate) address: Address,
    pub(crate) m_key: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) attribute: AttributeId,
    pub(crate) modifier: u32,
    /// `None` for a Get.
    pub(crate) value: Option<[u8; 64]>,
}

/// Requests to one device, which may be answered in any order. After a silence no more are sent.
pub(crate) struct Batch {
    pub(crate) target: Target,
    pub(crate) requests: Vec<Request>,
    /// Whether to do without retries, as the key is only a guess.
    pub(crate) is_hasty: bool,
}

/// Why a request brought no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Unsent,
    Silent,
    Refused(Status),
}

pub(crate) type Answer = Result<[u8; 64], Failure>;

impl Target {
    pub(crate) fn directed(path: DirectedPath, m_key: u64) -> Self {
        Self {
            path: Some(path),
            address: Address::DIRECTED,
            m_key,
        }
    }

    fn smp(&self, request: &Request) -> Smp {
        let Request {
            attribute,
            modifier,
            value,
        } = *request;
        let method = value.map_or(Method::GET, |_| Method::SET);
        let smp = match &self.path {
            Some(path) => Smp::directed(method, attribute, modifier, path),
            None => Smp::lid_routed(method, attribute, modifier),
        };
        smp.with_m_key(self.m_key)
            .with_data(value.unwrap_or([0; 64]))
    }
}

impl Request {
    pub(crate) fn get(attribute: AttributeId, modifier: u32) -> Self {
        Self {
            attribute,
            modifier,
            value: None,
        }
    }

    pub(crate) fn set(attribute: AttributeId, modifier: u32, value: impl AsRef<[u8]>) -> Self {
        let value = Some(Smp::default().with_payload(value).data());
        Self {
            attribute,
            modifier,
            value,
        }
    }
}
