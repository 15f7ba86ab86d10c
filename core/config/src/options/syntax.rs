//! How each type of value is written.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use rsm_wire::{Guid, Rate};

use super::habits::{self, Habit};
use crate::key::Key;
use crate::qos::LaneWeight;
use crate::text::{self, Parsed, quoted};

/// OpenSM's word for "not set".
pub(super) const NULL: &str = "(null)";

pub(super) trait Syntax<T> {
    const HABIT: Option<Habit> = None;

    fn parse(&self, text: &str) -> Parsed<T>;
    fn show(&self, value: &T) -> String;
}

/// A number in a range, shown in decimal.
pub(super) struct Number(pub(super) RangeInclusive<u64>);

impl<T: TryFrom<u64> + ToString> Syntax<T> for Number {
    fn parse(&self, text: &str) -> Parsed<T> {
        text::number_in(text, self.0.clone())
    }

    fn show(&self, value: &T) -> String {
        value.to_string()
    }
}

/// 64 bits, shown in hex. They may be a key, so no message repeats them.
pub(super) struct Bits;

impl Syntax<u64> for Bits {
    fn parse(&self, text: &str) -> Parsed<u64> {
        text::number(text).ok_or_else(|| "expected 0x and up to 16 hex digits".to_owned())
    }

    fn show(&self, value: &u64) -> String {
        format!("{value:#018x}")
    }
}

impl Syntax<Key> for Bits {
    fn parse(&self, text: &str) -> Parsed<Key> {
        self.parse(text).map(Key::new)
    }

    fn show(&self, value: &Key) -> String {
        self.show(&value.expose())
    }
}

/// Port GUIDs, where 0 stands for an empty list.
pub(super) struct Guids;

impl Syntax<Vec<Guid>> for Guids {
    fn parse(&self, text: &str) -> Parsed<Vec<Guid>> {
        let guids = words(text).map(|word| PortGuid.parse(word).transpose());
        guids.flatten().collect()
    }

    fn show(&self, value: &Vec<Guid>) -> String {
        let guids: Vec<_> = value.iter().map(Guid::to_string).collect();
        if guids.is_empty() {
            "0".to_owned()
        } else {
            guids.join(",")
        }
    }
}

/// A code for OperationalVLs. To a port 0 means "no change", and no port has more than 5.
pub(super) struct LaneLimit;

impl Syntax<Option<u8>> for LaneLimit {
    fn parse(&self, text: &str) -> Parsed<Option<u8>> {
        let code: Option<u8> = Or(Number(0..=255), NULL).parse(text)?;
        Ok(code.filter(|&code| code != 0).map(|code| code.min(5)))
    }

    fn show(&self, value: &Option<u8>) -> String {
        Or(Number(0..=255), NULL).show(value)
    }
}

/// A rate's code. One that names no rate, such as NVIDIA's default of 63, is no limit.
pub(super) struct RateLimit;

impl Syntax<Option<Rate>> for RateLimit {
    fn parse(&self, text: &str) -> Parsed<Option<Rate>> {
        let code: u8 = text::number_in(text, 0..=255)?;
        Ok(Rate::all().find(|rate| rate.0 == code))
    }

    fn show(&self, value: &Option<Rate>) -> String {
        value.map_or(63, |rate| rate.0).to_string()
    }
}

/// NVIDIA's way to switch a feature: 0 leaves it alone, 1 is off and 2 is on.
pub(super) struct Feature;

impl Syntax<Option<bool>> for Feature {
    fn parse(&self, text: &str) -> Parsed<Option<bool>> {
        let code: u8 = text::number_in(text, 0..=2)?;
        Ok((code != 0).then_some(code == 2))
    }

    fn show(&self, value: &Option<bool>) -> String {
        value.map_or(0, |is_on| 1 + u8::from(is_on)).to_string()
    }
}

/// A port's GUID, where 0 names none.
pub(super) struct PortGuid;

impl Syntax<Option<Guid>> for PortGuid {
    fn parse(&self, text: &str) -> Parsed<Option<Guid>> {
        if text.contains(',') {
            return Err(
                "one rsm manages one port; give one GUID, and start an rsm for each".to_owned(),
            );
        }
        match text::number(text) {
            Some(0) => Ok(None),
            _ => text::guid(text).map(Some),
        }
    }

    fn show(&self, value: &Option<Guid>) -> String {
        value.unwrap_or_default().to_string()
    }
}

pub(super) struct Switch;

impl Syntax<bool> for Switch {
    const HABIT: Option<Habit> = Some(habits::switch);

    fn parse(&self, text: &str) -> Parsed<bool> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(format!("{} is neither TRUE nor FALSE", quoted(text))),
        }
    }

    fn show(&self, value: &bool) -> String {
        if *value { "TRUE" } else { "FALSE" }.to_owned()
    }
}

/// A value that may be left out, and the word that says so.
pub(super) struct Or<S>(pub(super) S, pub(super) &'static str);

impl<T, S: Syntax<T>> Syntax<Option<T>> for Or<S> {
    const HABIT: Option<Habit> = S::HABIT;

    fn parse(&self, text: &str) -> Parsed<Option<T>> {
        match text == self.1 || text.eq_ignore_ascii_case(NULL) {
            true => Ok(None),
            false => self.0.parse(text).map(Some),
        }
    }

    fn show(&self, value: &Option<T>) -> String {
        value
            .as_ref()
            .map_or_else(|| self.1.to_owned(), |value| self.0.show(value))
    }
}

pub(super) struct Text;

impl Syntax<String> for Text {
    fn parse(&self, text: &str) -> Parsed<String> {
        Ok(text.to_owned())
    }

    fn show(&self, value: &String) -> String {
        value.clone()
    }
}

impl Syntax<PathBuf> for Text {
    fn parse(&self, text: &str) -> Parsed<PathBuf> {
        Ok(text.into())
    }

    fn show(&self, value: &PathBuf) -> String {
        value.display().to_string()
    }
}

/// The items of a list that commas or spaces divide.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text::items(text).flat_map(str::split_whitespace)
}

/// Routing engines, in the order to try them.
pub(super) struct Names;

impl Syntax<Vec<String>> for Names {
    fn parse(&self, text: &str) -> Parsed<Vec<String>> {
        let names = words(text).filter(|name| !name.eq_ignore_ascii_case(NULL));
        Ok(names.map(str::to_owned).collect())
    }

    fn show(&self, value: &Vec<String>) -> String {
        if value.is_empty() {
            NULL.to_owned()
        } else {
            value.join(",")
        }
    }
}

/// Which way a switch's port checks P_Keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// On packets that come in and on those that go out.
    Both,
    /// On packets that come in.
    In,
    /// On packets that go out.
    Out,
    /// On none.
    Off,
}

impl Enforcement {
    /// Whether packets that come in are checked.
    pub fn inbound(self) -> bool {
        matches!(self, Self::Both | Self::In)
    }

    /// Whether packets that go out are checked.
    pub fn outbound(self) -> bool {
        matches!(self, Self::Both | Self::Out)
    }
}

pub(super) struct Direction;

impl Syntax<Enforcement> for Direction {
    const HABIT: Option<Habit> = Some(habits::enforcement);

    fn parse(&self, text: &str) -> Parsed<Enforcement> {
        use Enforcement::{Both, In, Off, Out};
        let found = [Both, In, Out, Off]
            .into_iter()
            .find(|way| self.show(way).eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("{} is none of both, in, out and off", quoted(text)))
    }

    fn show(&self, value: &Enforcement) -> String {
        format!("{value:?}").to_lowercase()
    }
}

/// A VL arbitration table: `LANE:WEIGHT,...`.
pub(super) struct Weights;

impl Syntax<Vec<LaneWeight>> for Weights {
    const HABIT: Option<Habit> = Some(habits::weights);

    fn parse(&self, text: &str) -> Parsed<Vec<LaneWeight>> {
        let parts: Vec<_> = text.split(':').map(str::trim).collect();
        let closed_up = parts.join(":");
        if words(&closed_up).count() > 64 {
            return Err("an arbitration table holds at most 64 entries".to_owned());
        }
        let entry = |entry: &str| match entry.split_once(':') {
            Some((lane, weight)) => Ok(LaneWeight {
                lane: text::number_in(lane, 0..=14)?,
                weight: text::number_in(weight, 0..=255)?,
            }),
            None => Err(format!(
                "{} is not LANE:WEIGHT, such as 0:64",
                quoted(entry)
            )),
        };
        words(&closed_up).map(entry).collect()
    }

    fn show(&self, value: &Vec<LaneWeight>) -> String {
        let entries: Vec<_> = value
            .iter()
            .map(|entry| format!("{}:{}", entry.lane, entry.weight))
            .collect();
        if entries.is_empty() {
            "0:0".to_owned()
        } else {
            entries.join(",")
        }
    }
}

/// The lane of each SL. Those left out get lane 0.
pub(super) struct Lanes;

impl Syntax<[u8; 16]> for Lanes {
    const HABIT: Option<Habit> = Some(habits::sl_to_vl);

    fn parse(&self, text: &str) -> Parsed<[u8; 16]> {
        let mut lanes = [0; 16];
        for (sl, lane) in words(text).enumerate() {
            *lanes
                .get_mut(sl)
                .ok_or("there are only 16 SLs to give a lane")? = text::number_in(lane, 0..=15)?;
        }
        Ok(lanes)
    }

    fn show(&self, value: &[u8; 16]) -> String {
        value.map(|lane| lane.to_string()).join(",")
    }
}
