//! What UFM's reads return.

use rsm_config::{Config, Key};
use rsm_daemon::api::{HostPort, Member, Partition};
use rsm_wire::{Guid, PKey, PortState};
use serde_json::{Value, json};

/// What a query asks to have added.
#[derive(Clone, Copy)]
pub(super) struct Flags {
    guids: bool,
    qos: bool,
}

impl Flags {
    pub(super) fn of(query: &str) -> Self {
        let is_set = |flag: &str| {
            let mut fields = form_urlencoded::parse(query.as_bytes());
            fields.any(|(name, value)| name == flag && value.eq_ignore_ascii_case("true"))
        };
        Self {
            guids: is_set("guids_data"),
            qos: is_set("qos_conf"),
        }
    }
}

/// The first release of UFM that says what all ports have of the default partition.
pub(super) fn version() -> Value {
    json!({ "ufm_release_version": concat!("6.19.0-rsm-", env!("CARGO_PKG_VERSION")) })
}

/// UFM gives the keys themselves. Its clients only ask whether they are the defaults.
pub(super) fn options(config: &Config) -> Value {
    let keys = [
        config.m_key.unwrap_or(Key::NONE),
        config.sm_key,
        config.sa_key,
    ];
    let mut stand_ins = (0..=u64::MAX).rev().map(Key::new);
    let stand_in = stand_ins.find(|it| !keys.contains(it)).unwrap_or_default();
    let shown = |key: Key, default: Key| {
        format!(
            "{:#018x}",
            if key.is_public() { default } else { stand_in }.expose()
        )
    };
    json!({
        "subnet_prefix": format!("{:#018x}", config.subnet_prefix),
        "m_key": shown(keys[0], Key::NONE),
        "sm_key": shown(keys[1], Key::WELL_KNOWN),
        "sa_key": shown(keys[2], Key::WELL_KNOWN),
        "m_key_per_port": false,
    })
}

/// Clients compare GUIDs as text, and one inserts colons by position.
fn guid(guid: Guid) -> String {
    format!("{:016x}", guid.0)
}

fn key(partition: &Partition) -> String {
    format!("{:#x}", partition.pkey.0.0)
}

pub(super) fn port(port: &HostPort) -> Value {
    let state = match port.state {
        PortState::ACTIVE => "Active",
        PortState::ARMED => "Armed",
        PortState::INIT => "Initialize",
        _ => "Down",
    };
    json!({
        "guid": guid(port.port_guid),
        "name": format!("{}_{}", guid(port.port_guid), port.place.port),
        "dname": port.place.name,
        "systemID": guid(port.system_guid),
        "system_name": port.server,
        "lid": port.lid,
        "logical_state": state,
        "physical_state": if state == "Down" { "Polling" } else { "Link Up" },
    })
}

/// With neither flag, it is a list of keys.
pub(super) fn list(all: &[Partition], flags: Flags) -> Value {
    match flags.guids || flags.qos {
        true => all
            .iter()
            .map(|it| (key(it), partition(it, flags)))
            .collect(),
        false => all.iter().map(key).collect(),
    }
}

pub(super) fn partition(partition: &Partition, flags: Flags) -> Value {
    let is_default = partition.pkey.0 == PKey::DEFAULT.base();
    let name = match &*partition.name {
        _ if is_default => "management".into(),
        "" => format!("api_pkey_{}", key(partition)),
        name => name.into(),
    };
    let mut reply = json!({ "partition": name, "ip_over_ib": partition.ipoib });
    if flags.guids {
        let member = |it: &Member| json!({ "guid": guid(it.port_guid), "index0": it.index0, "membership": it.membership });
        reply["guids"] = partition.members.iter().map(member).collect();
    }
    if flags.qos {
        reply["qos_conf"] = json!({
            // UFM knows no smaller one.
            "mtu_limit": partition.mtu.max(2048) >> 10,
            "service_level": partition.sl,
            "rate_limit": f64::from(partition.mbps) / 1e3,
        });
    }
    let mut classes = partition.classes.iter();
    let of_hosts = classes.rfind(|it| matches!(&*it.class, "ALL" | "ALL_CAS"));
    if let Some(class) = of_hosts.filter(|_| is_default) {
        (reply["membership"], reply["index0"]) = (json!(class.membership), json!(true));
    }
    reply
}
