//! The fabric's layout in pixels, with room for every label.

use rsm_routing::Fabric;
use rsm_topology::{Layout, Shape, Topology};

const LEAST_WIDTH: f64 = 1200.0;
const MARGIN: f64 = 84.0;
/// The width of a letter of a label, and the room that a line of them needs.
const LETTER: f64 = 6.7;
const LINE: f64 = 18.0;

#[derive(Clone, Default)]
pub(super) struct Spot {
    /// Its centre.
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) label: String,
}

#[derive(Default)]
pub(super) struct Placement {
    /// By switch.
    pub(super) spots: Vec<Spot>,
    /// The names of tiers, pods and rails, each with its centre.
    pub(super) captions: Vec<(String, f64, f64)>,
    pub(super) width: f64,
    pub(super) height: f64,
    shape: Shape,
    /// The distance between neighbours in a grid.
    pitch: f64,
}

pub(super) fn place(topology: &Topology, fabric: &Fabric) -> Placement {
    let layout = topology.survey().layout();
    let mut placement = match layout.shape {
        Shape::Tree => in_tiers(&layout),
        Shape::Grid | Shape::Rings => in_a_plane(&layout),
    };
    let mut by_switch = vec![Spot::default(); fabric.switches.len()];
    for (planned, spot) in layout.spots.iter().zip(placement.spots) {
        if let Some(switch) = fabric.find(topology.nodes[planned.node].guid) {
            by_switch[switch] = spot;
        }
    }
    placement.spots = by_switch;
    placement
}

fn label_width(spots: &[rsm_topology::Spot]) -> f64 {
    let letters = spots.iter().map(|spot| spot.label.chars().count()).max();
    LETTER * letters.unwrap_or(0) as f64 + 10.0
}

fn in_tiers(layout: &Layout) -> Placement {
    let tiers = Vec::from_iter(layout.spots.chunk_by(|a, b| a.tier == b.tier));
    let step = |tier: &[rsm_topology::Spot]| {
        tier.windows(2)
            .map(|pair| pair[1].x - pair[0].x)
            .fold(1.0, f64::min)
    };
    let span = tiers
        .iter()
        .map(|tier| LINE / step(tier))
        .fold(LEAST_WIDTH - MARGIN - 20.0, f64::max);
    let rise = (span / 8.0).clamp(150.0, 420.0);
    let mut placement = Placement {
        width: span + MARGIN + 20.0,
        ..Placement::default()
    };
    let (mut rows, mut y) = (Vec::new(), 30.0);
    for &tier in tiers.iter().rev() {
        let long = label_width(tier);
        let (width, height) = if long + 4.0 < span * step(tier) {
            (long, LINE + 2.0)
        } else {
            (LINE - 3.0, long)
        };
        let x = |spot: &rsm_topology::Spot| MARGIN + span * spot.x;
        let middle = y + height / 2.0;
        let spot = |spot| Spot {
            x: x(spot),
            y: middle,
            width,
            height,
            label: spot.label.clone(),
        };
        rows.push(Vec::from_iter(tier.iter().map(spot)));

        let mut name = |members: &[rsm_topology::Spot], text: &str, y| {
            let (left, right) = (x(&members[0]), x(&members[members.len() - 1]));
            if !text.is_empty() && LETTER * text.len() as f64 <= right - left + width + 2.0 * LINE {
                placement
                    .captions
                    .push((text.into(), (left + right) / 2.0, y));
            }
        };
        let (is_leaves, below) = (tier[0].tier == 1, y + height + LINE);
        for run in tier
            .chunk_by(|a, b| a.run == b.run)
            .filter(|_| is_leaves || rows.len() == 1)
        {
            name(
                run,
                &run[0].run_name,
                if is_leaves { below } else { y - 8.0 },
            );
        }
        for pod in tier.chunk_by(|a, b| a.pod == b.pod).filter(|_| is_leaves) {
            let rails = if pod[0].run_name.is_empty() {
                0.0
            } else {
                LINE
            };
            name(
                pod,
                pod[0].pod.map_or("", |pod| &layout.pods[pod]),
                below + rails,
            );
        }
        let own = if is_leaves {
            "leaves".into()
        } else {
            format!("tier {}", tier[0].tier)
        };
        placement.captions.push((own, MARGIN / 2.0, middle + 4.0));
        (placement.height, y) = (below + 2.0 * LINE, y + height + rise);
    }
    placement.spots = rows.into_iter().rev().flatten().collect();
    placement
}

fn in_a_plane(layout: &Layout) -> Placement {
    let width = label_width(&layout.spots);
    let most =
        |of: fn(&rsm_topology::Spot) -> f64| layout.spots.iter().map(of).fold(0.0, f64::max) + 1.0;
    let (columns, rows) = (most(|spot| spot.x), most(|spot| spot.y));
    let across = ((LEAST_WIDTH - 40.0) / columns)
        .min(170.0)
        .max(width + 16.0);
    let (down, left) = (
        0.7 * across,
        (LEAST_WIDTH - across * columns).max(40.0) / 2.0,
    );
    let spot = |spot: &rsm_topology::Spot| Spot {
        x: left + across * (spot.x + 0.5),
        y: 10.0 + down * (spot.y + 0.5),
        width,
        height: LINE + 2.0,
        label: spot.label.clone(),
    };
    Placement {
        spots: layout.spots.iter().map(spot).collect(),
        captions: Vec::new(),
        width: across * columns + 2.0 * left,
        height: down * rows + 30.0,
        shape: layout.shape,
        pitch: across,
    }
}

impl Placement {
    /// Where a cable between two switches begins and ends, and how far it arches.
    pub(super) fn course(&self, a: &Spot, b: &Spot) -> ([(f64, f64); 2], f64) {
        let (dx, dy) = (b.x - a.x, b.y - a.y);
        let (centres, side) = (
            [(a.x, a.y), (b.x, b.y)],
            if dx == 0.0 { -dy } else { dx }.signum(),
        );
        match self.shape {
            Shape::Tree if dy == 0.0 => (centres, side * (a.height + dx.abs() / 4.0).min(200.0)),
            Shape::Tree => {
                let edge =
                    |spot: &Spot, way: f64| (spot.x, spot.y + way.signum() * spot.height / 2.0);
                ([edge(a, dy), edge(b, -dy)], 0.0)
            }
            Shape::Grid if dx.hypot(dy) > 1.3 * self.pitch => (centres, side * 0.6 * self.pitch),
            Shape::Grid | Shape::Rings => (centres, 0.0),
        }
    }
}
