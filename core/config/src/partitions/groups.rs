//! The multicast groups that a partition's definition asks for.

use std::net::Ipv6Addr;

use rsm_wire::{Gid, Mtu, PKey, Rate};

use crate::text::{self, Parsed, quoted};

/// IPoIB's broadcast group (RFC 4391), before its scope and P_Key are filled in.
const BROADCAST: Gid = Gid(0xFF10_401B_0000_0000_0000_0000_FFFF_FFFF);
const IPOIB_QKEY: u32 = 0x0B1B;
const LINK_LOCAL: u8 = 2;
const SCOPE_SHIFT: u32 = 112;
const PKEY_SHIFT: u32 = 80;

/// In the order in which OpenSM tries a shortened name.
pub(super) const GROUP_FLAGS: [&str; 7] =
    ["mtu", "rate", "scope", "Q_Key", "TClass", "sl", "FlowLabel"];

/// A multicast group that exists before anyone joins, and stays when all have left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// Its address.
    pub mgid: Gid,
    /// Its partition, with the membership bit set.
    pub pkey: PKey,
    /// Its Q_Key.
    pub qkey: u32,
    /// The MTU that members must support.
    pub mtu: Mtu,
    /// The rate that members must support.
    pub rate: Rate,
    /// Its service level.
    pub sl: u8,
    /// Its scope, as in the address.
    pub scope: u8,
    /// Its traffic class.
    pub traffic_class: u8,
    /// Its flow label.
    pub flow_label: u32,
}

impl Group {
    /// In bytes, where none is given.
    pub const DEFAULT_MTU: u32 = 2048;
    /// The rate, where none is given.
    pub const DEFAULT_MBPS: u32 = 10_000;

    /// Whether it is the one that IPoIB needs.
    pub fn is_broadcast(&self) -> bool {
        is_broadcast(self.mgid)
    }

    /// The routers that its packets may cross.
    pub fn hop_limit(&self) -> u8 {
        if self.scope == LINK_LOCAL { 0 } else { u8::MAX }
    }
}

/// The flags that shape a group. A partition's are the defaults for its `mgid` lines.
#[derive(Clone, Copy)]
pub(super) struct GroupFlags {
    qkey: Option<u32>,
    mtu: Mtu,
    rate: Rate,
    pub(super) sl: u8,
    /// A bit for each scope.
    scopes: u16,
    traffic_class: u8,
    flow_label: u32,
}

impl Default for GroupFlags {
    fn default() -> Self {
        Self {
            qkey: None,
            mtu: Mtu::B2048,
            rate: Rate::at_most(Group::DEFAULT_MBPS),
            sl: 0,
            scopes: 0,
            traffic_class: 0,
            flow_label: 0,
        }
    }
}

fn is_broadcast(mgid: Gid) -> bool {
    mgid.0 & !(0xF << SCOPE_SHIFT | 0xFFFF << PKEY_SHIFT) == BROADCAST.0
}

pub(super) fn mgid(text: &str) -> Parsed<Gid> {
    let gid = text.parse().map(|address: Ipv6Addr| Gid(address.to_bits()));
    gid.ok().filter(|gid| gid.is_multicast()).ok_or_else(|| {
        format!(
            "{} is not a multicast GID, such as ff12:401b::1",
            quoted(text)
        )
    })
}

impl GroupFlags {
    /// Sets the flag `name`, which is one of [`GROUP_FLAGS`].
    pub(super) fn set(&mut self, name: &str, value: &str) -> Parsed<()> {
        let set = match name {
            "mtu" => text::mtu(value).map(|mtu| self.mtu = mtu),
            "rate" => text::rate(value).map(|rate| self.rate = rate),
            "scope" => text::number_in(value, 1..=15).map(|scope: u8| self.scopes |= 1 << scope),
            "Q_Key" => text::number_in(value, 0..=0xFFFF_FFFF).map(|qkey| self.qkey = Some(qkey)),
            "TClass" => text::number_in(value, 0..=255).map(|class| self.traffic_class = class),
            "sl" => text::number_in(value, 0..=15).map(|sl| self.sl = sl),
            _ => text::number_in(value, 0..=0xF_FFFF).map(|label| self.flow_label = label),
        };
        set.map_err(|why| format!("{name}: {why}"))
    }

    /// What an `mgid` line starts from. OpenSM hands down all but the traffic class.
    pub(super) fn inherited(self) -> Self {
        Self {
            traffic_class: 0,
            ..self
        }
    }

    /// IPoIB's broadcast groups. Hosts look for the link-local one whatever other scopes there are.
    pub(super) fn broadcast_groups(&self, key: PKey) -> Parsed<Vec<Group>> {
        Self {
            scopes: self.scopes | 1 << LINK_LOCAL,
            ..*self
        }
        .groups(BROADCAST, key, self)
    }

    /// The groups at `mgid`, one for each scope, in the partition that has `key` and `partition`.
    pub(super) fn groups(&self, mut mgid: Gid, key: PKey, partition: &Self) -> Parsed<Vec<Group>> {
        let is_ip = matches!((mgid.0 >> 96) as u16, 0x401B | 0x601B);
        if is_ip {
            let written = PKey((mgid.0 >> PKEY_SHIFT) as u16);
            if written.0 != 0 && written.base() != key {
                return Err(format!(
                    "{mgid} holds the P_Key {written}, but its partition's is {key}; write 0 there"
                ));
            }
            if !is_broadcast(mgid) && (self.mtu, self.rate) != (partition.mtu, partition.rate) {
                return Err(format!(
                    "the IP group {mgid} must have its partition's MTU and rate, {} and {}; set them on the partition",
                    partition.mtu, partition.rate
                ));
            }
            mgid.0 |= u128::from(key.full().0) << PKEY_SHIFT;
        }
        let scopes = if self.scopes == 0 {
            1 << LINK_LOCAL
        } else {
            self.scopes
        };
        let group = |scope: u8| Group {
            mgid: Gid(mgid.0 & !(0xF << SCOPE_SHIFT) | u128::from(scope) << SCOPE_SHIFT),
            pkey: key.full(),
            qkey: self
                .qkey
                .filter(|&qkey| qkey != 0)
                .unwrap_or(if is_ip { IPOIB_QKEY } else { 0 }),
            mtu: self.mtu,
            rate: self.rate,
            sl: self.sl,
            scope,
            traffic_class: self.traffic_class,
            flow_label: self.flow_label,
        };
        Ok((0..16)
            .filter(|scope| scopes >> scope & 1 == 1)
            .map(group)
            .collect())
    }
}
