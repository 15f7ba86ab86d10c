//! Steady flows and error rates. They make no packets, and only move the ports' counters.

use std::collections::BTreeMap;
use std::time::Duration;

use rsm_topology::End;
use rsm_wire::{Counter, PKey};

use crate::{Hop, Simulator};

/// Counters move in steps of at least this, so that a round of reads does not trace every flow anew.
const STEP: Duration = Duration::from_millis(10);
const PACKET_BYTES: f64 = 4096.0;
/// The ticks that a port waits in a second in which it can send nothing.
const TICKS: f64 = 2.5e8;

impl Simulator {
    /// Has a port's counter rise steadily. 0 ends that.
    pub fn set_count_rate(&mut self, end: End, counter: Counter, per_second: f64) {
        self.accrue();
        self.load.rates.insert((end, counter), per_second);
    }

    /// Offers so many Gb/s from one end port to another, along the tables that the switches hold
    /// whenever counters are read. 0 ends that.
    pub fn set_flow(&mut self, from: End, to: End, gbps: f64) {
        self.accrue();
        match gbps > 0.0 {
            true => self.load.flows.insert((from, to), gbps * 1e9 / 8.0),
            false => self.load.flows.remove(&(from, to)),
        };
    }

    pub fn end_flows(&mut self) {
        self.accrue();
        self.load.flows.clear();
    }

    /// Brings the counters up to the present.
    pub(crate) fn accrue(&mut self) {
        let elapsed = self.now - self.load.counted_until;
        if elapsed < STEP {
            return;
        }
        self.load.counted_until = self.now;
        let mut rates = self.rates_of_flows();
        for (&key, rate) in &self.load.rates {
            *rates.entry(key).or_default() += rate;
        }
        for ((end, counter), rate) in rates {
            let owed = self.load.fractions.entry((end, counter)).or_default();
            *owed += rate * elapsed.as_secs_f64();
            self.fabric.port_mut(end).count(counter, *owed as u64);
            *owed = owed.fract();
        }
    }

    /// Flows share a full link in proportion. That link sends all the time, and those before it wait.
    fn rates_of_flows(&self) -> BTreeMap<(End, Counter), f64> {
        let (fabric, mut offered) = (&self.fabric, BTreeMap::<End, f64>::new());
        let route = |(&(from, to), &bytes): (&(End, End), &f64)| {
            let hops = fabric.trace(from, fabric.port(to).info.lid(), 0, PKey::DEFAULT);
            Some((hops.ok()?, bytes))
        };
        let routes = Vec::from_iter(self.load.flows.iter().filter_map(route));
        for (hops, bytes) in &routes {
            hops.iter()
                .for_each(|hop| *offered.entry(hop.from).or_default() += bytes);
        }
        let share_of = |hop: &Hop| {
            let (info, owner) = (
                &fabric.port(hop.from).info,
                &fabric.port(fabric.owner(hop.from)).info,
            );
            let mbps = info.width_active().lanes() * info.speed(owner).mbps();
            (f64::from(mbps) * 1e6 / 8.0 / offered[&hop.from]).min(1.0)
        };
        let mut rates = BTreeMap::<_, f64>::new();
        for (hops, bytes) in &routes {
            let shares = hops.iter().map(share_of).enumerate();
            // Of links that are as full, the last is where the queue begins.
            let (narrowest, share) = shares
                .rev()
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap_or((0, 1.0));
            let (words, packets) = (bytes * share / 4.0, bytes * share / PACKET_BYTES);
            for (place, hop) in hops.iter().enumerate() {
                for (end, counter, rate) in [
                    (hop.from, Counter::TransmitData, words),
                    (hop.to, Counter::ReceiveData, words),
                    (hop.from, Counter::TransmitPackets, packets),
                    (hop.to, Counter::ReceivePackets, packets),
                    (hop.from, Counter::UnicastTransmitPackets, packets),
                    (hop.to, Counter::UnicastReceivePackets, packets),
                ] {
                    *rates.entry((end, counter)).or_default() += rate;
                }
                if place < narrowest {
                    let wait = rates.entry((hop.from, Counter::TransmitWait)).or_default();
                    *wait = wait.max((1.0 - share) * TICKS);
                }
            }
        }
        rates
    }
}
