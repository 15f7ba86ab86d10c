//! Names that fit in a picture.

use std::collections::HashSet;

use rsm_wire::Printable;

use super::Spot;
use crate::Topology;
use crate::survey::finding::{grouped, tally};
use crate::survey::view::Survey;

/// From this length, what a whole tier's names begin with is left out.
const LONG: usize = 14;
const LONGEST: usize = 22;

/// A key by which leaf9 comes before leaf10.
pub(super) fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let pieces = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |piece: &[u8]| {
        (
            piece.iter().filter(|it| it.is_ascii_digit()).count(),
            piece.to_vec(),
        )
    };
    pieces.map(key).collect()
}

/// The whole words that all these begin with, and the mark after the last.
fn stem<'a>(names: impl IntoIterator<Item = &'a String>) -> &'a str {
    let common = |a: &'a str, b: &'a str| {
        let same = a.chars().zip(b.chars()).take_while(|(a, b)| a == b);
        &a[..same.map(|(letter, _)| letter.len_utf8()).sum()]
    };
    let all = names
        .into_iter()
        .map(String::as_str)
        .reduce(common)
        .unwrap_or_default();
    &all[..all.rfind(['-', '_', '/', ' ']).map_or(0, |at| at + 1)]
}

fn plain_name(fabric: &Topology, node: usize) -> String {
    let (node, short) = (&fabric.nodes[node], fabric.nodes[node].short_name());
    match short.starts_with('"') {
        true => Printable(node.label()).to_string(),
        false => short,
    }
}

/// What these switches' names begin with, such as `core3`.
pub(super) fn family_name(survey: &Survey<'_>, switches: &[usize]) -> String {
    let names = Vec::from_iter(switches.iter().map(|&id| plain_name(survey.fabric, id)));
    let stem = stem(&names);
    stem[..stem.len().saturating_sub(1)].to_owned()
}

/// Empties the names unless they tell their owners apart.
pub(super) fn if_distinct(mut names: Vec<String>) -> Vec<String> {
    if HashSet::<&String>::from_iter(&names).len() < names.len() {
        names.iter_mut().for_each(String::clear);
    }
    names
}

/// Sets are numbered as their switches' names number them, or else from 1.
pub(super) fn numbered(survey: &Survey<'_>, noun: &str, sets: &[Vec<usize>]) -> Vec<String> {
    let number = |set: &Vec<usize>| {
        let name = family_name(survey, set);
        name[name
            .trim_end_matches(|letter: char| letter.is_ascii_digit())
            .len()..]
            .to_owned()
    };
    let own = if_distinct(sets.iter().map(number).collect());
    let are_numbered = own.iter().all(|number| !number.is_empty());
    let name = |(index, own): (usize, String)| match are_numbered {
        true => format!("{noun} {own}"),
        false => format!("{noun} {}", index + 1),
    };
    own.into_iter().enumerate().map(name).collect()
}

pub(super) fn give(fabric: &Topology, spots: &mut [Spot]) {
    for mut tier in grouped(spots.iter_mut().map(|spot| (spot.tier, spot))).into_values() {
        let names = Vec::from_iter(tier.iter().map(|spot| plain_name(fabric, spot.node)));
        let is_long = names.len() > 1 && names.iter().any(|name| name.len() > LONG);
        let skipped = if is_long { stem(&names).len() } else { 0 };
        for (spot, name) in tier.iter_mut().zip(&names) {
            spot.label = shortened(&name[skipped..], LONGEST);
        }
    }
    // The end of a GUID nearly always tells namesakes apart, and the whole of it always does.
    for digits in [6, 16] {
        let counts = tally(spots.iter().map(|spot| spot.label.clone()));
        for spot in spots.iter_mut().filter(|spot| counts[&spot.label] > 1) {
            let guid = format!("{:016x}", fabric.nodes[spot.node].guid.0);
            let name = plain_name(fabric, spot.node);
            let start = String::from_iter(name.chars().take(LONGEST - digits - 1));
            spot.label = format!("{} {}", start.trim_end(), &guid[16 - digits..]);
        }
    }
}

/// Names differ most at the end, and a maker's words at the start.
fn shortened(name: &str, most: usize) -> String {
    match name.chars().count().checked_sub(most) {
        Some(1..) if name.contains(' ') => name.chars().take(most - 1).chain(['…']).collect(),
        Some(excess @ 1..) => "…".chars().chain(name.chars().skip(excess + 1)).collect(),
        _ => name.into(),
    }
}
