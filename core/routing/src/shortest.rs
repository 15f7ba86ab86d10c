//! All the shortest legal ways to one switch, which its LIDs then choose among.

use crate::graph::Graph;
use crate::tree::BARRED;

const UNSEEN: u32 = u32::MAX;

pub(crate) struct Shortest {
    pub(crate) home: usize,
    /// The switches that have a way, nearest first.
    pub(crate) order: Vec<u32>,
    /// By switch.
    pub(crate) distance: Vec<u32>,
    /// By switch: whether some way leads through it.
    pub(crate) relays: Vec<bool>,
    /// By switch: the hosts whose traffic it relays when all ways share alike, as of `spread`.
    pub(crate) transit: Vec<f32>,
    highest_rank: Vec<u32>,
    counts: Vec<u8>,
    /// Each switch's choices start where its entering channels do.
    choices: Vec<u32>,
}

impl Shortest {
    pub(crate) fn new(graph: &Graph) -> Self {
        let count = graph.switches();
        Self {
            home: 0,
            order: Vec::with_capacity(count),
            distance: vec![UNSEEN; count],
            relays: vec![false; count],
            transit: vec![0.0; count],
            highest_rank: vec![0; count],
            counts: vec![0; count],
            choices: vec![0; graph.channels.len()],
        }
    }

    pub(crate) fn search(&mut self, graph: &Graph, ranks: &[u32], home: usize) {
        self.home = home;
        self.distance.fill(UNSEEN);
        self.highest_rank.fill(0);
        self.counts.fill(0);
        self.order.clear();
        self.order.push(home as u32);
        (self.distance[home], self.highest_rank[home]) = (0, BARRED - 1);
        let mut done = 0;
        while let Some(&at) = self.order.get(done) {
            done += 1;
            let at = at as usize;
            // Once every switch is found, the farthest can lead to no other.
            if self.order.len() == self.distance.len()
                && self
                    .order
                    .last()
                    .is_some_and(|&last| self.distance[last as usize] == self.distance[at])
            {
                self.order[done - 1..]
                    .iter()
                    .for_each(|&far| self.relays[far as usize] = false);
                return;
            }
            let (distance, limit) = (self.distance[at] + 1, self.highest_rank[at]);
            let (entering, mut relays) = (graph.entering(at), false);
            let channels = graph.channels[entering.clone()].iter();
            for ((index, channel), &rank) in entering.clone().zip(channels).zip(&ranks[entering]) {
                let from = channel.from();
                if self.distance[from] < distance || rank > limit {
                    continue;
                }
                if self.distance[from] == UNSEEN {
                    self.distance[from] = distance;
                    self.order.push(channel.from);
                }
                let slot = graph.entering(from).start + usize::from(self.counts[from]);
                self.choices[slot] = index as u32;
                self.counts[from] += 1;
                self.highest_rank[from] = self.highest_rank[from].max(rank);
                relays = true;
            }
            self.relays[at] = relays;
        }
    }

    /// The channels by which a switch gets one hop nearer.
    #[inline]
    pub(crate) fn choices(&self, graph: &Graph, switch: usize) -> &[u32] {
        &self.choices[graph.entering(switch).start..][..usize::from(self.counts[switch])]
    }

    /// Sends one unit from every host along all ways alike, and tells `carry` of each channel's share.
    pub(crate) fn spread(&mut self, graph: &Graph, mut carry: impl FnMut(&Self, usize, f32)) {
        self.transit.fill(0.0);
        for place in (1..self.order.len()).rev() {
            let switch = self.order[place] as usize;
            let (start, count) = (graph.entering(switch).start, self.counts[switch]);
            let share = (self.transit[switch] + graph.hosts[switch] as f32) / f32::from(count);
            if share == 0.0 {
                continue;
            }
            for slot in start..start + usize::from(count) {
                let channel = self.choices[slot] as usize;
                self.transit[graph.channels[channel].to()] += share;
                carry(self, channel, share);
            }
        }
    }
}

/// One of `count` choices, the same each time for one `key`, and unrelated between keys.
#[inline]
pub(crate) fn scatter(key: u64, count: usize) -> usize {
    let mixed = (key ^ key >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x94D0_49BB_1331_11EB);
    (((mixed >> 32) * count as u64) >> 32) as usize
}
