//! The switches as a graph of one-way channels, in flat arrays.

use std::ops::Range;

use crate::fabric::islands;
use crate::{Exit, Fabric, Peer};

/// Stands for no channel.
pub(crate) const NONE: u32 = u32::MAX;

/// One direction of a cable between two different switches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Channel {
    pub(crate) from: u32,
    pub(crate) to: u32,
    /// The other direction.
    pub(crate) back: u32,
    /// The output port at `from`.
    pub(crate) port: u8,
}

impl Channel {
    pub(crate) fn from(self) -> usize {
        self.from as usize
    }

    pub(crate) fn to(self) -> usize {
        self.to as usize
    }

    pub(crate) fn back(self) -> usize {
        self.back as usize
    }

    pub(crate) fn exit(self) -> Exit {
        Exit {
            switch: self.from(),
            port: self.port,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Graph {
    /// Those that enter one switch lie together, since searches run from a destination outwards.
    pub(crate) channels: Vec<Channel>,
    /// By channel.
    pub(crate) mbps: Vec<u32>,
    /// The median of those.
    pub(crate) usual_mbps: u32,
    /// By channel: how many times longer than a usual link it takes to carry a packet.
    pub(crate) slowness: Vec<f32>,
    /// By channel: how many flows' company it is like for one flow to be alone on it. This is 0
    /// unless it is slower than both the usual host and the fastest link.
    pub(crate) drag: Vec<f32>,
    /// By switch: its hosts that carry weight.
    pub(crate) hosts: Vec<u32>,
    pub(crate) all_hosts: u32,
    /// By switch; equal where cables join two.
    pub(crate) islands: Vec<usize>,
    first_in: Vec<usize>,
    /// The channel behind each port, in rows of `stride`.
    by_port: Vec<u32>,
    stride: usize,
}

impl Graph {
    pub(crate) fn new(fabric: &Fabric) -> Self {
        let widths = fabric.switches.iter().map(|switch| switch.ports.len());
        let stride = widths.max().unwrap_or(0) + 1;
        let mut by_port = vec![NONE; fabric.switches.len() * stride];
        let (mut first_in, mut channels, mut speeds) = (vec![0], Vec::new(), Vec::new());
        let (mut arrivals, mut host_speeds) = (Vec::new(), Vec::new());
        for (to, switch) in fabric.switches.iter().enumerate() {
            for (number, peer) in switch.peers() {
                if let Peer::Switch { index, port, rate } = peer
                    && index != to
                {
                    by_port[index * stride + usize::from(port)] = channels.len() as u32;
                    channels.push(Channel {
                        from: index as u32,
                        to: to as u32,
                        back: NONE,
                        port,
                    });
                    arrivals.push(to * stride + usize::from(number));
                    speeds.push(rate.mbps());
                } else if let Peer::Host { rate, .. } = peer {
                    host_speeds.push(rate.mbps());
                }
            }
            first_in.push(channels.len());
        }
        for (channel, arrival) in channels.iter_mut().zip(arrivals) {
            channel.back = by_port[arrival];
        }
        let fastest = speeds.iter().copied().max().unwrap_or(0);
        let (usual_mbps, flow_mbps) = (median(speeds.clone()), median(host_speeds).min(fastest));
        // A rate that has no figure counts as the usual one.
        let times = |whole: u32, mbps: u32| {
            if whole.min(mbps) == 0 {
                1.0
            } else {
                whole as f32 / mbps as f32
            }
        };
        let hosts: Vec<u32> = fabric.switches.iter().map(|each| each.weight()).collect();
        Self {
            channels,
            slowness: speeds.iter().map(|&mbps| times(usual_mbps, mbps)).collect(),
            drag: speeds
                .iter()
                .map(|&mbps| times(flow_mbps, mbps).max(1.0) - 1.0)
                .collect(),
            mbps: speeds,
            usual_mbps,
            all_hosts: hosts.iter().sum(),
            hosts,
            islands: islands(fabric),
            first_in,
            by_port,
            stride,
        }
    }

    pub(crate) fn switches(&self) -> usize {
        self.hosts.len()
    }

    #[inline]
    pub(crate) fn entering(&self, switch: usize) -> Range<usize> {
        self.first_in[switch]..self.first_in[switch + 1]
    }

    #[inline]
    pub(crate) fn leaving(&self, switch: usize) -> impl Iterator<Item = usize> + '_ {
        let entering = &self.channels[self.entering(switch)];
        entering.iter().map(|channel| channel.back())
    }

    /// With one entry for each cable.
    pub(crate) fn neighbours(&self, switch: usize) -> impl Iterator<Item = usize> + '_ {
        let entering = &self.channels[self.entering(switch)];
        entering.iter().map(|channel| channel.from())
    }

    /// The channel that leaves by this port, or [`NONE`].
    #[inline]
    pub(crate) fn behind(&self, switch: usize, port: u8) -> u32 {
        self.by_port[switch * self.stride + usize::from(port).min(self.stride - 1)]
    }

    /// By channel: the one that leaves by the same port in another graph of the same switches.
    pub(crate) fn counterparts(&self, other: &Self) -> Vec<Option<usize>> {
        let found = self
            .channels
            .iter()
            .map(|channel| other.behind(channel.from(), channel.port));
        found
            .map(|at| (at != NONE).then_some(at as usize))
            .collect()
    }

    /// The channels that are slower in another graph of the same switches, or not there at all.
    pub(crate) fn slower_in(&self, other: &Self) -> Vec<usize> {
        let counterparts = self.counterparts(other);
        let is_slower =
            |&at: &usize| counterparts[at].is_none_or(|there| other.mbps[there] < self.mbps[at]);
        (0..counterparts.len()).filter(is_slower).collect()
    }

    /// Hops from the nearest of `starts`; `u32::MAX` where there is no way.
    pub(crate) fn distances(&self, starts: &[usize]) -> Vec<u32> {
        let mut distances = vec![u32::MAX; self.switches()];
        let mut queue = starts.to_vec();
        for &start in starts {
            distances[start] = 0;
        }
        let mut done = 0;
        while let Some(&at) = queue.get(done) {
            done += 1;
            for next in self.neighbours(at) {
                if distances[next] == u32::MAX {
                    distances[next] = distances[at] + 1;
                    queue.push(next);
                }
            }
        }
        distances
    }
}

fn median(mut values: Vec<u32>) -> u32 {
    match values.len() {
        0 => 0,
        count => *values.select_nth_unstable(count / 2).1,
    }
}
