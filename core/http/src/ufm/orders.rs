//! UFM's writes, as the daemon's requests.

use rsm_daemon::api::{
    Admission, Joining, Membership, PartitionKey, PortGuid, Removal, Request, WAIT_SECONDS,
};
use rsm_wire::{Guid, PKey};
use serde::Deserialize;

use crate::reply::Refusal;

/// That of any write. UFM's other fields mean nothing here.
#[derive(Deserialize)]
pub(super) struct Body {
    pkey: String,
    partition_name: Option<String>,
    guids: Option<Vec<String>>,
    membership: Option<Membership>,
    /// One for each GUID.
    memberships: Option<Vec<Membership>>,
    index0: Option<bool>,
    ip_over_ib: Option<bool>,
    /// In KiB.
    mtu_limit: Option<u8>,
    /// In Gb/s.
    rate_limit: Option<f64>,
    service_level: Option<u8>,
}

pub(super) fn key(text: &str) -> Result<PartitionKey, Refusal> {
    text.parse()
        .map_err(|why| Refusal::usage(format!("\"{text:.40}\": {why}")))
}

fn tenants_key(text: &str) -> Result<PartitionKey, Refusal> {
    match key(text)? {
        key if key.0 == PKey::DEFAULT.base() => Err(Refusal::usage(
            "this API does not change the default partition; give a key from 0x1 to 0x7ffe",
        )),
        key => Ok(key),
    }
}

fn guid(text: &str) -> Result<Guid, Refusal> {
    rsm_topology::guid_of(text.trim()).map(Guid).ok_or_else(|| {
        Refusal::usage(format!(
            "\"{text:.40}\" is no port GUID; give 16 hex digits"
        ))
    })
}

fn admit(admission: Admission) -> Request {
    Request::AddPartition {
        admission,
        wait_seconds: WAIT_SECONDS,
    }
}

fn remove(key: &str, ports: Vec<PortGuid>) -> Result<Request, Refusal> {
    Ok(Request::RemovePartition {
        removal: Removal {
            partition: tenants_key(key)?.to_string(),
            hosts: Vec::new(),
            ports,
            drops_empty: true,
        },
        wait_seconds: WAIT_SECONDS,
    })
}

pub(super) fn removing<'a>(
    key: &str,
    guids: impl Iterator<Item = &'a str>,
) -> Result<Request, Refusal> {
    let ports = guids.map(|text| guid(text).map(PortGuid));
    match ports.collect::<Result<Vec<_>, _>>()? {
        // To the daemon, that would be the whole partition.
        none if none.is_empty() => Err(Refusal::usage("`guids` is empty")),
        ports => remove(key, ports),
    }
}

pub(super) fn deleting(key: &str) -> Result<Request, Refusal> {
    remove(key, Vec::new())
}

impl Body {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        serde_json::from_slice(bytes)
            .map_err(|error| Refusal::usage(format!("in the body: {error}")))
    }

    pub(super) fn key(&self) -> Result<PartitionKey, Refusal> {
        tenants_key(&self.pkey)
    }

    fn guids(&self) -> Result<&[String], Refusal> {
        let guids = self.guids.as_deref();
        guids.ok_or_else(|| Refusal::usage("in the body: missing field `guids`"))
    }

    fn settings(&self) -> Result<Admission, Refusal> {
        Ok(Admission {
            partition: self.key()?.to_string(),
            mtu: self.mtu_limit.map(|kib| u32::from(kib) << 10),
            mbps: self.rate_limit.map(|gbps| (gbps * 1e3).round() as u32),
            sl: self.service_level,
            ..Admission::default()
        })
    }

    pub(super) fn adding(&self, replaces: bool) -> Result<Request, Refusal> {
        let (guids, each) = (self.guids()?, self.memberships.as_deref());
        if each.is_some_and(|each| each.len() != guids.len()) {
            return Err(Refusal::usage(
                "`memberships` needs one entry for each GUID",
            ));
        }
        let ports = guids.iter().enumerate().map(|(index, text)| {
            guid(text).map(|port_guid| Joining {
                port_guid,
                membership: each.map(|each| each[index]),
            })
        });
        Ok(admit(Admission {
            ports: ports.collect::<Result<_, _>>()?,
            membership: self.membership.or(Some(Membership::Full)),
            index0: self.index0.or(Some(false)),
            ipoib: self.ip_over_ib.or(Some(true)),
            replaces,
            ..self.settings()?
        }))
    }

    pub(super) fn making(&self) -> Result<Request, Refusal> {
        let settings = self.settings()?;
        Ok(admit(Admission {
            partition: self.partition_name.clone().unwrap_or(settings.partition),
            pkey: Some(self.key()?),
            ipoib: self.ip_over_ib.or(Some(true)),
            ..settings
        }))
    }

    pub(super) fn tuning(&self) -> Result<Request, Refusal> {
        self.settings().map(admit)
    }

    pub(super) fn removing(&self) -> Result<Request, Refusal> {
        removing(&self.pkey, self.guids()?.iter().map(String::as_str))
    }
}
