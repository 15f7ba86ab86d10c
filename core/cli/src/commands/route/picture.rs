//! `--svg`.

use std::io::{self, Write};

use rsm_routing::{Exit, Fabric, Peer, Quality};

use super::placement::{Placement, Spot};
use super::report::{Report, cables};

const INK: &str = "#1f2933";
const FAINT_INK: &str = "#616e7c";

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
    placement: &Placement,
    whole: &Fabric,
    fabric: &Fabric,
    figures: &Quality,
) -> io::Result<()> {
    let (top, width) = (124.0, placement.width.round());
    let height = (top + placement.height).round();
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="{INK}">"#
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
        for &(ends, load) in cables {
            cable(out, whole, placement, ends, load)?;
        }
        writeln!(out, "</g>")?;
    }
    for (text, x, y) in &placement.captions {
        let text = escaped(text);
        writeln!(
            out,
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="middle" fill="{FAINT_INK}">{text}</text>"#
        )?;
    }
    for (owner, spot) in whole.switches.iter().zip(&placement.spots) {
        let style = match fabric.find(owner.guid) {
            Some(_) => r##"fill="#eef1f5""##,
            None => r#"fill="white" stroke-width="1.8" stroke-dasharray="3 2""#,
        };
        let Spot {
            x,
            y,
            width,
            height,
            ..
        } = *spot;
        let turn = if height > width { " rotate(-90)" } else { "" };
        let (long, short) = (width.max(height), width.min(height));
        writeln!(
            out,
            r#"<g transform="translate({x:.1} {y:.1}){turn}"><title>{}, {} hosts</title><rect x="{:.1}" y="{:.1}" width="{long:.1}" height="{short:.1}" rx="3" stroke="{INK}" {style}/><text y="4" text-anchor="middle" font-size="11">{}</text></g>"#,
            escaped(&owner.to_string()),
            owner.hosts(),
            -long / 2.0,
            -short / 2.0,
            escaped(&spot.label),
        )?;
    }
    writeln!(out, "</g>\n</svg>")
}

/// Its ends, and the load in its busier direction unless it is removed.
type Loaded = ([Exit; 2], Option<f64>);

fn sort_into_bands(
    whole: &Fabric,
    fabric: &Fabric,
    figures: &Quality,
) -> [Vec<Loaded>; BANDS.len()] {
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
        bands[band.unwrap_or(REMOVED)].push((ends, busier));
    }
    bands
}

fn heading(out: &mut impl Write, report: &Report, bands: &[Vec<Loaded>]) -> io::Result<()> {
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

/// Parallel cables bow apart, and one that would pass through other switches arches round them.
fn cable(
    out: &mut impl Write,
    fabric: &Fabric,
    placement: &Placement,
    [near, far]: [Exit; 2],
    load: Option<f64>,
) -> io::Result<()> {
    let (a, b) = (&placement.spots[near.switch], &placement.spots[far.switch]);
    let is_twin = |peer: &&Peer| matches!(peer, Peer::Switch { index, .. } if *index == far.switch);
    let ports = &fabric.switches[near.switch].ports;
    let place = ports[..usize::from(near.port)]
        .iter()
        .filter(is_twin)
        .count() as f64;
    let twins = ports.iter().filter(is_twin).count() as f64;
    let ([from, to], arch) = placement.course(a, b);
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    let length = dx.hypot(dy).max(1.0);
    let bow = (place - (twins - 1.0) / 2.0) * (40.0 / twins).min(7.0) + arch;
    write!(out, r#"<path d="M{:.0} {:.0}"#, from.0, from.1)?;
    if bow != 0.0 {
        let (x, y) = (
            from.0 + dx / 2.0 + bow * dy / length,
            from.1 + dy / 2.0 - bow * dx / length,
        );
        write!(out, "Q{x:.0} {y:.0}")?;
    }
    let load = load.map_or("removed".into(), |load| format!("load {load:.2}"));
    let title = format!(
        "{}:{} to {}:{}, {load}",
        a.label, near.port, b.label, far.port
    );
    writeln!(
        out,
        r#" {:.0} {:.0}"><title>{}</title></path>"#,
        to.0,
        to.1,
        escaped(&title)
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
