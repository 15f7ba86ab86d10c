//! What OpenSM makes of values that are not quite right. A file that it has run on keeps its
//! meaning here. Where the result is plainly not what was written, as with `lmc 9`, there is no
//! habit, and the line is refused.

use std::ops::RangeInclusive;

use crate::text;

/// Gives the value to take instead, if the one in the file is not to be read as it stands.
pub(super) type Habit = fn(&str) -> Option<String>;

/// Everything but `TRUE` is false.
pub(super) fn switch(value: &str) -> Option<String> {
    let is_plain = value == "TRUE"
        || ["false", "no", "off", "0"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(value));
    (!is_plain).then(|| "FALSE".to_owned())
}

pub(super) fn enforcement(value: &str) -> Option<String> {
    let is_plain = ["in", "out", "off"].contains(&value) || value.eq_ignore_ascii_case("both");
    (!is_plain).then(|| "both".to_owned())
}

/// A number outside `valid` stands for `instead`.
fn outside(value: &str, valid: &[RangeInclusive<u64>], instead: &str) -> Option<String> {
    let number = text::number(value)?;
    (!valid.iter().any(|range| range.contains(&number))).then(|| instead.to_owned())
}

pub(super) fn lanes(value: &str) -> Option<String> {
    outside(value, &[0..=5], "5")
}

pub(super) fn protection(value: &str) -> Option<String> {
    outside(value, &[0..=3], "2")
}

pub(super) fn retries(value: &str) -> Option<String> {
    outside(value, &[0..=255], "255")
}

pub(super) fn speed(value: &str) -> Option<String> {
    outside(value, &[0..=7, 15..=15], "15")
}

/// Versions that know NDR take up to 15.
pub(super) fn extended_speed(value: &str) -> Option<String> {
    outside(value, &[0..=15, 30..=31], "31")
}

pub(super) fn width(value: &str) -> Option<String> {
    outside(value, &[0..=31, 255..=255], "255")
}

pub(super) fn high_limit(value: &str) -> Option<String> {
    let is_below = value.parse::<i64>().is_ok_and(|limit| limit < -1);
    outside(value, &[0..=255], "-1").or_else(|| is_below.then(|| "-1".to_owned()))
}

/// A byte that is too large for its field is cut to the field's bits. That does what was meant only
/// if what is left is still at least `least`.
fn cut_to(value: &str, mask: u64, least: u64) -> Option<String> {
    let number = text::number(value).filter(|number| (mask + 1..=255).contains(number))?;
    (number & mask >= least).then(|| (number & mask).to_string())
}

/// From 20 on, a lifetime is for ever.
pub(super) fn lifetime(value: &str) -> Option<String> {
    cut_to(value, 31, 20)
}

pub(super) fn stall_count(value: &str) -> Option<String> {
    cut_to(value, 7, 7)
}

pub(super) fn threshold(value: &str) -> Option<String> {
    cut_to(value, 15, 15)
}

/// NVIDIA's version takes a list, and starts on the first.
pub(super) fn first_port(value: &str) -> Option<String> {
    value
        .split_once(',')
        .map(|(first, _)| first.trim().to_owned())
}

/// The numbers of a table, whatever divides them, and whether only `dividers` do.
fn table(value: &str, dividers: &str) -> Option<(Vec<u64>, bool)> {
    let is_divider = |c: char| !c.is_ascii_alphanumeric();
    let words = value.split(is_divider).filter(|word| !word.is_empty());
    let numbers: Vec<_> = words.map(text::number).collect::<Option<_>>()?;
    let is_plain = value
        .chars()
        .all(|c| !is_divider(c) || c.is_whitespace() || dividers.contains(c));
    (!value.starts_with(is_divider) && !numbers.is_empty() && !value.contains('-'))
        .then_some((numbers, is_plain))
}

/// Entries past 64 are dropped, lane 15 is lane 0, and a weight is cut to a byte.
pub(super) fn weights(value: &str) -> Option<String> {
    let (numbers, is_plain) = table(value, ",:")?;
    let pairs = numbers
        .chunks(2)
        .map(|pair| (pair[0], pair.get(1).copied().unwrap_or(0)));
    let fits = numbers.len() <= 128
        && numbers.len() == 2 * value.matches(':').count()
        && pairs
            .clone()
            .all(|(lane, weight)| lane < 15 && weight < 256);
    let entries = pairs
        .take(64)
        .map(|(lane, weight)| format!("{}:{}", lane % 15, weight % 256));
    (!is_plain || !fits).then(|| entries.collect::<Vec<_>>().join(","))
}

/// Entries past 16 are dropped, and a lane is cut to four bits.
pub(super) fn sl_to_vl(value: &str) -> Option<String> {
    let (numbers, is_plain) = table(value, ",")?;
    let fits = numbers.len() <= 16 && numbers.iter().all(|&lane| lane < 16);
    let lanes = numbers.iter().take(16).map(|lane| (lane % 16).to_string());
    (!is_plain || !fits).then(|| lanes.collect::<Vec<_>>().join(","))
}
