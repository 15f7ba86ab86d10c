//! Better routes for few writes: a switch changes its port only for a clear gain.

use super::{Plan, Stranded};
use crate::fabric::{Exit, Target};
use crate::tables::Entries;
use crate::tree::Tree;

/// What a changed entry must gain, against sharing a link with one flow.
const LEAST_GAIN: f32 = 0.1;

impl Plan<'_> {
    /// Moves the routes to `target` where others are cheaper, and says whether it did.
    pub(crate) fn polish(
        &mut self,
        target: &Target,
        [old, new]: &mut [Tree; 2],
    ) -> Result<bool, Stranded> {
        let graph = self.graph;
        let shunned = self.shunned(target, new);
        self.remove_load(target, old);
        let (loads, moving) = (
            &self.loads[usize::from(target.offset)],
            LEAST_GAIN * graph.all_hosts as f32,
        );
        let price = |index: usize| {
            let channel = graph.channels[index];
            let moved = if old.next[channel.from()] == index as u32 {
                0.0
            } else {
                moving
            };
            self.price(index, loads[index]) + shunned[channel.to()] + moved
        };
        new.clear(target.switch);
        let is_complete = new.complete(graph, &self.ranks, |channel, _| price(channel));
        new.count_flows(graph);
        let cost = |tree: &Tree| -> f64 {
            tree.flows()
                .map(|(channel, flow)| f64::from(price(channel)) * f64::from(flow))
                .sum()
        };
        let is_better = is_complete && cost(new) < cost(old);
        self.add_load(target, old);
        // A switch that carries none of these routes gains nothing by a change.
        let used = new.flows().filter(|each| each.1 > 0);
        let pins: Vec<Exit> = used
            .map(|(channel, _)| graph.channels[channel].exit())
            .collect();
        if !is_better
            || pins
                .iter()
                .all(|pin| self.tables.port(pin.switch, target.lid) == pin.port)
        {
            return Ok(false);
        }
        self.pin(target, &pins, new).map(|()| true)
    }
}
