//! The log of links and switches that come and go. It gathers them, so that one fault is one warning.

use std::collections::BTreeSet;

use rsm_wire::Printable;

use super::listed;
use crate::api::{Event, Place};

/// The links that one line names.
const LINE: usize = 16;

#[derive(Default)]
pub(crate) struct LinkLog {
    down: Vec<[Place; 2]>,
    up: Vec<[Place; 2]>,
    lost_switches: Vec<Place>,
}

fn cable([near, far]: &[Place; 2]) -> String {
    format!("{near} to {far}")
}

impl LinkLog {
    pub(crate) fn note(&mut self, event: &Event) {
        match event {
            Event::Link { ends, up: true } => self.up.push(ends.clone()),
            Event::Link { ends, up: false } => self.down.push(ends.clone()),
            Event::Port {
                place, up: false, ..
            } if place.port == 0 => self.lost_switches.push(place.clone()),
            _ => {}
        }
    }

    pub(crate) fn flush(&mut self) {
        let Self {
            down,
            up,
            mut lost_switches,
        } = std::mem::take(self);
        lost_switches.sort();
        let names = lost_switches
            .iter()
            .map(|it| format!("\"{}\" ({})", Printable(&it.name), it.node));
        match lost_switches.len() {
            0 => {}
            1 => log::warn!("lost the switch {}", listed(names, 1)),
            count => log::warn!("lost {count} switches: {}", listed(names, count)),
        }
        let lost = BTreeSet::from_iter(lost_switches.iter().map(|place| place.node));
        let (explained, alone): (Vec<_>, Vec<_>) = down
            .iter()
            .partition(|ends| ends.iter().any(|end| lost.contains(&end.node)));
        // Every lost link is named, several to a line if there are many.
        for links in [alone, explained] {
            for links in links.chunks(if links.len() > LINE { LINE } else { 1 }) {
                log::info!(
                    "link down: {}",
                    Vec::from_iter(links.iter().copied().map(cable)).join("; ")
                );
            }
        }
        up.iter()
            .take(LINE)
            .for_each(|ends| log::info!("link up: {}", cable(ends)));
        if let more @ 1.. = up.len().saturating_sub(LINE) {
            log::info!("{more} more links came up");
        }
    }
}
