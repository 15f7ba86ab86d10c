//! `--svg`.

use std::collections::HashMap;
use std::io::{self, Write};

use rsm_routing::{Exit, Fabric, Peer, Quality};
use rsm_wire::Printable;

use super::placement::{Spot, WIDTH, place};
use super::report::{Report, cables};

const INK: &str = "#1f2933";
const FAINT_INK: &str = "#616e7c";
/// The width of a letter of a switch's name.
const LETTER: f64 = 6.7;
const LONGEST_NAME: usize = 22;

struct Band {
    /// The highest load in it, where a host's own cable has 1.
    limit: f64,
    colour: &'static str,
    label: &'static str,
}

const BANDS: [Band; 7] = [
    Band {
        limit: 0.0,
        colour: "#b8c0c8",
        label: "idle",
    },
    Band {
        limit: 0.5,
        colour: "#86b6e2",
        label: "up to 0.5",
    },
    Band {
        limit: 1.05,
        colour: "#2f6db5",
        label: "up to 1.05",
    },
    Band {
        limit: 1.5,
        colour: "#e9b13a",
        label: "up to 1.5",
    },
    Band {
        limit: 2.5,
        colour: "#e2661a",
        label: "up to 2.5",
    },
    Band {
        limit: f64::INFINITY,
        colour: "#a3122b",
        label: "more",
    },
    Band {
        limit: f64::INFINITY,
        colour: "#000000",
        label: "removed",
    },
];
const FIRST_OVERLOADED: usize = 3;
const REMOVED: usize = 6;

/// `whole` is the fabric before any removal, and `figures` are those of `fabric`.
pub(super) fn draw(
    out: &mut impl Write,
    report: &Report,
    whole: &Fabric,
    fabric: &Fabric,
    figures: &Quality,
) -> io::Result<()> {
    let placement = place(whole);
    let names = names(whole, &placement.spots);
    let reach = |is_above: bool| {
        let named = names.iter().zip(&placement.spots);
        let upright = named.filter(|(name, spot)| {
            !lies_flat(name, spot) && spot.outward.is_some_and(|angle| (angle < 0.0) == is_above)
        });
        upright
            .map(|(name, _)| name.chars().count() as f64 * LETTER)
            .fold(16.0, f64::max)
    };
    let top = 136.0 + reach(true);
    let height = (top + placement.height + reach(false) + 28.0).round();
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{INK}">"#
    )?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let bands = sort_into_bands(whole, fabric, figures);
    heading(out, report, &bands)?;

    writeln!(out, r#"<g transform="translate(0 {top:.0})">"#)?;
    let all: usize = bands.iter().map(Vec::len).sum();
    for (index, cables) in bands.iter().enumerate().filter(|each| !each.1.is_empty()) {
        // The more cables there are the fainter each is, but the few that matter stay strong.
        let crowd = if index < FIRST_OVERLOADED {
            all
        } else {
            cables.len() + all / 100
        };
        let strength = (60.0 / crowd as f64).sqrt().clamp(0.03, 1.0);
        let (width, opacity) = (0.4 + 1.4 * strength, (1.4 * strength).min(0.95));
        let style = match index {
            REMOVED => r#"stroke-width="1.8" stroke-dasharray="6 4""#.to_owned(),
            _ => format!(r#"stroke-width="{width:.2}" stroke-opacity="{opacity:.2}""#),
        };
        writeln!(
            out,
            r#"<g fill="none" stroke="{}" {style}>"#,
            BANDS[index].colour
        )?;
        for &ends in cables {
            cable(
                out,
                whole,
                &placement.spots,
                ends,
                placement.tiers.is_empty(),
            )?;
        }
        writeln!(out, "</g>")?;
    }
    for (tier, (y, count)) in placement.tiers.iter().enumerate() {
        let name = if tier == 0 {
            "leaves".to_owned()
        } else {
            format!("tier {}", tier + 1)
        };
        writeln!(out, r#"<text x="24" y="{y:.0}">{name}</text>"#)?;
        writeln!(
            out,
            r#"<text x="24" y="{:.0}" fill="{FAINT_INK}">{count}</text>"#,
            y + 16.0
        )?;
    }
    for ((owner, spot), name) in whole.switches.iter().zip(&placement.spots).zip(&names) {
        let (width, tall) = ((0.7 * spot.room).min(22.0), 10.0);
        let colour = if fabric.find(owner.guid).is_some() {
            INK
        } else {
            "white"
        };
        let (x, y) = (spot.x - width / 2.0, spot.y - tall / 2.0);
        let edge = if width > 4.0 || colour != INK {
            INK
        } else {
            "none"
        };
        writeln!(
            out,
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{tall}" fill="{colour}" stroke="{edge}"><title>{}, {} hosts</title></rect>"#,
            escaped(&owner.to_string()),
            owner.hosts()
        )?;
        label(out, name, spot)?;
    }
    writeln!(out, "</g>\n</svg>")
}

/// By the load in the busier direction.
fn sort_into_bands(
    whole: &Fabric,
    fabric: &Fabric,
    figures: &Quality,
) -> [Vec<[Exit; 2]>; BANDS.len()] {
    let lids = |peer: &Peer| match peer {
        Peer::Host { lmc, .. } => 1u64 << lmc,
        _ => 0,
    };
    let own_load: u64 = fabric
        .switches
        .iter()
        .flat_map(|each| &each.ports)
        .map(lids)
        .sum();
    let load = |exit: Exit| {
        let (switch, port) = (
            fabric.find(whole.switches[exit.switch].guid)?,
            usize::from(exit.port),
        );
        let is_there = fabric.switches[switch].ports[port] != Peer::None;
        is_there.then(|| figures.link_loads[switch][port] as f64 / own_load.max(1) as f64)
    };
    let mut bands = BANDS.map(|_| Vec::new());
    for ends in cables(whole) {
        let busier = load(ends[0])
            .zip(load(ends[1]))
            .map(|(there, back)| there.max(back));
        let band = busier.and_then(|load| BANDS.iter().position(|band| load <= band.limit));
        bands[band.unwrap_or(REMOVED)].push(ends);
    }
    bands
}

fn heading(out: &mut impl Write, report: &Report, bands: &[Vec<[Exit; 2]>]) -> io::Result<()> {
    let title = escaped(&report.fabric);
    let sound = if report.sound { "sound" } else { "NOT SOUND" };
    writeln!(
        out,
        r#"<text x="24" y="36" font-size="20" font-weight="bold">{title}</text>"#
    )?;
    writeln!(
        out,
        r#"<text x="24" y="58">{}. Engine {}: {sound}, with {:.0}% of a link for each flow of a random permutation.</text>"#,
        report.size(),
        escaped(&report.engine),
        100.0 * report.random_bandwidth
    )?;
    writeln!(
        out,
        r#"<text x="24" y="84" fill="{FAINT_INK}">Cables by their load when all hosts talk to all, where a host's own cable has 1:</text>"#
    )?;
    let mut x = 24.0;
    for (index, (band, cables)) in BANDS.iter().zip(bands).enumerate() {
        if index == REMOVED && cables.is_empty() {
            continue;
        }
        let dashes = if index == REMOVED { "6 4" } else { "none" };
        let text = format!("{} ({})", band.label, cables.len());
        writeln!(
            out,
            r#"<path d="M{x:.0} 102h26" stroke="{}" stroke-width="4" stroke-dasharray="{dashes}"/>"#,
            band.colour
        )?;
        writeln!(out, r#"<text x="{:.0}" y="106">{text}</text>"#, x + 32.0)?;
        x += 56.0 + 7.0 * text.len() as f64;
    }
    Ok(())
}

/// Parallel cables bow apart, and those within a tier arch away from its names.
fn cable(
    out: &mut impl Write,
    fabric: &Fabric,
    spots: &[Spot],
    [near, far]: [Exit; 2],
    is_ring: bool,
) -> io::Result<()> {
    let (a, b) = (&spots[near.switch], &spots[far.switch]);
    let is_twin = |peer: &&Peer| matches!(peer, Peer::Switch { index, .. } if *index == far.switch);
    let ports = &fabric.switches[near.switch].ports;
    let place = ports[..usize::from(near.port)]
        .iter()
        .filter(is_twin)
        .count() as f64;
    let twins = ports.iter().filter(is_twin).count() as f64;
    let (dx, dy) = (b.x - a.x, b.y - a.y);
    let length = dx.hypot(dy).max(1.0);
    let bow = (place - (twins - 1.0) / 2.0) * (40.0 / twins).min(7.0);
    let arch = if dy == 0.0 && !is_ring {
        let side = if a.y == 0.0 { -1.0 } else { 1.0 };
        side * (length / 3.0).min(160.0)
    } else {
        0.0
    };
    write!(out, r#"<path d="M{:.1} {:.0}"#, a.x, a.y)?;
    if bow != 0.0 || arch != 0.0 {
        let (x, y) = (
            a.x + dx / 2.0 - bow * dy / length,
            a.y + dy / 2.0 + bow * dx / length - arch,
        );
        write!(out, "Q{x:.1} {y:.1}")?;
    }
    writeln!(out, r#" {:.1} {:.0}"/>"#, b.x, b.y)
}

/// The name to show beside each switch, or an empty one where names would touch.
fn names(fabric: &Fabric, spots: &[Spot]) -> Vec<String> {
    let mut names = vec![String::new(); spots.len()];
    let mut from_the_left: Vec<usize> = (0..spots.len()).collect();
    from_the_left.sort_by(|&a, &b| spots[a].x.total_cmp(&spots[b].x));
    let mut namesakes: HashMap<&str, usize> = HashMap::new();
    for switch in &fabric.switches {
        *namesakes.entry(&switch.name).or_default() += 1;
    }
    let mut taken: Vec<&Spot> = Vec::new();
    for switch in from_the_left {
        let (spot, owner) = (&spots[switch], &fabric.switches[switch]);
        let name = match namesakes[&*owner.name] {
            1 => short_name(&owner.name),
            _ => owner.guid.to_string(),
        };
        let apart = if spot.room < 12.0 { 36.0 } else { 0.0 };
        let is_clear = taken
            .iter()
            .all(|other| (other.x - spot.x).hypot(other.y - spot.y) >= apart);
        if is_clear && (spot.outward.is_some() || lies_flat(&name, spot)) {
            taken.push(spot);
            names[switch] = name;
        }
    }
    names
}

/// Managed switches call themselves `MF0;NAME:MODEL/U1`. Long names differ most at the end.
fn short_name(description: &str) -> String {
    let own = description
        .split_once(';')
        .map_or(description, |(_, rest)| {
            let is_whole_box = |(_, model): &(&str, &str)| model.matches('/').count() < 2;
            rest.split_once(':')
                .filter(is_whole_box)
                .map_or(rest, |(name, _)| name)
        });
    let letters: Vec<char> = Printable(own.trim()).to_string().chars().collect();
    match letters.len().checked_sub(LONGEST_NAME) {
        Some(excess @ 1..) => ['…'].iter().chain(&letters[excess + 1..]).collect(),
        _ => letters.into_iter().collect(),
    }
}

fn lies_flat(name: &str, spot: &Spot) -> bool {
    (name.chars().count() + 1) as f64 * LETTER < spot.room
}

fn label(out: &mut impl Write, name: &str, spot: &Spot) -> io::Result<()> {
    if name.is_empty() {
        return Ok(());
    }
    let (x, y) = (spot.x, spot.y);
    let position = match spot.outward {
        Some(angle) if !lies_flat(name, spot) => {
            let is_leftward = angle.abs() > 90.0 || angle == 90.0;
            let (turn, start, anchor) = if is_leftward {
                (angle - 180.0, -11, "end")
            } else {
                (angle, 11, "start")
            };
            format!(
                r#"transform="translate({x:.1} {y:.1}) rotate({turn:.0})" x="{start}" y="4" text-anchor="{anchor}""#
            )
        }
        outward => {
            let y = if outward.is_some_and(|angle| angle < 0.0) {
                y - 11.0
            } else {
                y + 19.0
            };
            format!(
                r#"x="{x:.1}" y="{y:.1}" text-anchor="middle" stroke="white" stroke-width="3" paint-order="stroke""#
            )
        }
    };
    writeln!(
        out,
        r#"<text {position} font-size="11">{}</text>"#,
        escaped(name)
    )
}

/// For text that is already free of control characters.
fn escaped(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    text.replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}
