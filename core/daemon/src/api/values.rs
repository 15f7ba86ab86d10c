//! The small values that answers share.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use rsm_wire::{Guid, Printable, SmState};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{As, DeserializeFromStr, DisplayFromStr, FromInto, SerializeDisplay};

/// GUIDs are strings in JSON, since many readers hold numbers in 53 bits.
#[derive(JsonSchema)]
#[schemars(inline, with = "String", description = "")]
pub(super) struct AsText;

impl AsText {
    pub(super) fn serialize<S: Serializer>(
        value: &impl fmt::Display,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_str(value)
    }

    pub(super) fn deserialize<'de, T, D>(from: D) -> Result<T, D::Error>
    where
        T: FromStr<Err: fmt::Display>,
        D: Deserializer<'de>,
    {
        As::<DisplayFromStr>::deserialize(from)
    }
}

/// A port, named so that an operator can walk to it.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Place {
    pub name: String,
    /// 0, and null in JSON, for a node that is known only by its name in a plan.
    #[serde(with = "As::<FromInto<KnownGuid>>")]
    #[schemars(with = "Option<String>")]
    pub node_guid: Guid,
    /// 0 for a switch as a whole.
    pub port: u8,
}

#[derive(Serialize, Deserialize)]
struct KnownGuid(#[serde(with = "As::<Option<DisplayFromStr>>")] Option<Guid>);

impl From<Guid> for KnownGuid {
    fn from(guid: Guid) -> Self {
        Self(Some(guid).filter(|guid| guid.0 != 0))
    }
}

impl From<KnownGuid> for Guid {
    fn from(known: KnownGuid) -> Self {
        known.0.unwrap_or(Guid(0))
    }
}

impl Place {
    /// `name` is raw text.
    pub(crate) fn new(name: &str, node_guid: Guid, port: u8) -> Self {
        let name = Printable(name).to_string();
        Self {
            name,
            node_guid,
            port,
        }
    }
}

impl From<&rsm_manager::Place> for Place {
    fn from(place: &rsm_manager::Place) -> Self {
        Self::new(&place.name, place.node, place.port)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match (self.node_guid, self.port) {
            (Guid(0), 0) => write!(f, "\"{name}\""),
            (Guid(0), port) => write!(f, "\"{name}\" port {port}"),
            (guid, port) => write!(f, "\"{name}\" ({guid}) port {port}"),
        }
    }
}

/// The numbers are those of SMInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    NotActive = 0,
    Discovering = 1,
    Standby = 2,
    Master = 3,
    /// Another manager reports a state that the specification lacks.
    Unknown = 15,
}

impl From<SmState> for Role {
    fn from(state: SmState) -> Self {
        match state {
            SmState::NOT_ACTIVE => Self::NotActive,
            SmState::DISCOVERING => Self::Discovering,
            SmState::STANDBY => Self::Standby,
            SmState::MASTER => Self::Master,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SmState(*self as u8).name().unwrap_or("unknown"))
    }
}

/// A moment by the wall clock, written to the millisecond as in RFC 3339.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(with = "String", extend("format" = "date-time"))]
pub struct Time(pub jiff::Timestamp);

impl Time {
    pub fn now() -> Self {
        Self(SystemTime::now().try_into().unwrap_or_default())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// To the microsecond, which keeps the JSON short.
pub(super) fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}
