//! Partitions, as they are ordered and shown.

use rsm_topology::Servers;
use rsm_wire::{Guid, PKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::values::AsText;

/// A P_Key without its membership bit, written as `0x0011`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr, JsonSchema)]
#[schemars(with = "String")]
pub struct PartitionKey(pub PKey);

impl std::fmt::Display for PartitionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#06x}", self.0.0)
    }
}

impl std::str::FromStr for PartitionKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let digits = text.strip_prefix("0x").filter(|it| !it.starts_with('+'));
        let key = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let key = key.map(PKey).filter(|key| key.is_valid());
        key.map(|key| Self(key.base()))
            .ok_or("a P_Key is from 0x0001 to 0x7fff")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    /// It can talk only to full members.
    Limited,
    Full,
}

impl Membership {
    pub fn new(is_full: bool) -> Self {
        if is_full { Self::Full } else { Self::Limited }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Limited => "limited",
            Self::Full => "full",
        }
    }
}

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    /// A name or a key.
    pub partition: String,
    /// For a new partition. Without it, one is chosen.
    pub pkey: Option<PartitionKey>,
    /// Names, hostlists or GUIDs.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// Port GUIDs, which are taken as they are.
    #[serde(default)]
    pub ports: Vec<Joining>,
    /// For a new member, the default is full.
    pub membership: Option<Membership>,
    pub index0: Option<bool>,
    pub ipoib: Option<bool>,
    /// In bytes.
    pub mtu: Option<u32>,
    pub mbps: Option<u32>,
    pub sl: Option<u8>,
    /// Whether all other members that were ordered leave.
    #[serde(default)]
    pub replaces: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Joining {
    #[serde(with = "AsText")]
    pub port_guid: Guid,
    /// In place of the order's.
    pub membership: Option<Membership>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Removal {
    /// A name or a key.
    pub partition: String,
    /// Names, hostlists or GUIDs.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// Port GUIDs, which are taken as they are.
    #[serde(default)]
    pub ports: Vec<PortGuid>,
    /// Whether the partition goes with its last member.
    #[serde(default)]
    pub drops_empty: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PortGuid(#[serde(with = "AsText")] pub Guid);

/// What an admission or a removal did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Repartitioned {
    pub name: String,
    pub pkey: PartitionKey,
    /// Whether the ports that are in the fabric are known to hold their new keys.
    pub is_held: bool,
    /// Counts of ports.
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    /// Those of the ports named that are not in the fabric.
    pub absent: usize,
    pub warnings: Vec<String>,
    /// All of that, in lines.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Partition {
    /// It may be empty.
    pub name: String,
    pub pkey: PartitionKey,
    /// Whether the file, or the default policy, defines it; and whether an order does.
    pub is_in_file: bool,
    pub is_ordered: bool,
    pub ipoib: bool,
    /// Of its multicast groups.
    pub mtu: u32,
    pub mbps: u32,
    pub sl: u8,
    /// The file's words for many ports, such as `ALL`.
    pub classes: Vec<MemberClass>,
    /// Those of `members`.
    pub servers: Servers,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MemberClass {
    pub class: String,
    pub membership: Membership,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    #[serde(with = "AsText")]
    pub port_guid: Guid,
    /// Its node's, if it is in the fabric or is remembered.
    pub name: Option<String>,
    pub membership: Membership,
    pub index0: bool,
    /// Whether an order names it, and not only the file.
    pub is_ordered: bool,
    /// `None` on a manager that does not follow the fabric.
    pub state: Option<MemberState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemberState {
    HoldsKey,
    LacksKey,
    Absent,
}

/// Whether two hosts can talk, by the keys and routes that the fabric holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reach {
    pub can_talk: bool,
    /// The partitions in which they can.
    pub through: Vec<PartitionKey>,
    /// The answer and its reasons, in lines.
    pub text: String,
}

/// A port of an adapter.
#[derive(Clone, Debug)]
pub struct HostPort {
    pub place: super::Place,
    pub port_guid: Guid,
    pub system_guid: Guid,
    /// The name of its server, or else its GUID.
    pub server: String,
    pub lid: u16,
    pub state: rsm_wire::PortState,
}
