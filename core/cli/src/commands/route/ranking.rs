//! `--rank`: the switches by the cost of losing each.

use std::fmt;

use rsm_routing::{Loss, Routing, rank};
use rsm_wire::Printable;
use serde::Serialize;

use super::rounded;

#[derive(Serialize)]
pub(super) struct Ranking(Vec<Row>);

#[derive(Serialize)]
struct Row {
    switch: String,
    guid: String,
    hosts_cut_off: usize,
    bandwidth_kept: f64,
    worst_leaf: Option<String>,
    worst_leaf_bandwidth_kept: f64,
}

impl Ranking {
    pub(super) fn new(routing: &Routing) -> Self {
        let name = |switch: usize| Printable(&routing.fabric.switches[switch].name).to_string();
        let row = |loss: Loss| Row {
            switch: name(loss.switch),
            guid: routing.fabric.switches[loss.switch].guid.to_string(),
            hosts_cut_off: loss.hosts_cut_off,
            bandwidth_kept: rounded(loss.bandwidth),
            worst_leaf: loss.worst_leaf.map(|leaf| name(leaf.0)),
            worst_leaf_bandwidth_kept: rounded(loss.worst_leaf.map_or(1.0, |leaf| leaf.1)),
        };
        Self(rank(routing).into_iter().map(row).collect())
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .0
            .iter()
            .map(|row| row.switch.chars().count())
            .fold("Without".len(), usize::max);
        writeln!(
            f,
            "\n{:width$}  Hosts cut off  Bandwidth  Worst-hit leaf",
            "Without"
        )?;
        for row in &self.0 {
            writeln!(
                f,
                "{:width$}  {:13}  {:8.1}%  {:5.1}% {}",
                row.switch,
                row.hosts_cut_off,
                100.0 * row.bandwidth_kept,
                100.0 * row.worst_leaf_bandwidth_kept,
                row.worst_leaf.as_deref().unwrap_or("")
            )?;
        }
        Ok(())
    }
}
