//! Which link waits for which. A packet that holds one link while it asks for the next makes a
//! turn, and a cycle of turns is a credit loop.

use crate::{Exit, Fabric, Peer};

/// For each output port, the set of ports by which its packets leave the next switch.
#[derive(Clone, Debug)]
pub(crate) struct Turns {
    /// The row of each switch's port 0.
    first: Vec<usize>,
    words: usize,
    bits: Vec<u64>,
}

impl Turns {
    pub(crate) fn new(fabric: &Fabric) -> Self {
        let (mut first, mut widest) = (vec![0], 1);
        for (at, switch) in fabric.switches.iter().enumerate() {
            first.push(first[at] + switch.ports.len());
            widest = widest.max(switch.ports.len());
        }
        let words = widest.div_ceil(64);
        let bits = vec![0; first[fabric.switches.len()] * words];
        Self { first, words, bits }
    }

    fn row(&self, exit: Exit) -> usize {
        self.first[exit.switch] + usize::from(exit.port)
    }

    #[inline]
    pub(crate) fn insert(&mut self, held: Exit, next: u8) {
        let word = self.row(held) * self.words + usize::from(next / 64);
        self.bits[word] |= 1 << (next % 64);
    }

    pub(crate) fn forget(&mut self, held: Exit) {
        let first = self.row(held) * self.words;
        self.bits[first..][..self.words].fill(0);
    }

    /// The ports that follow `held`.
    pub(crate) fn after(&self, held: Exit) -> impl Iterator<Item = u8> + '_ {
        let words = &self.bits[self.row(held) * self.words..][..self.words];
        words.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            let rests = rests.take_while(|&rest| rest != 0);
            rests.map(move |rest| (index as u32 * 64 + rest.trailing_zeros()) as u8)
        })
    }

    /// Whether it has every turn of another set for the same fabric.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.bits
            .iter()
            .zip(&other.bits)
            .all(|(word, other)| other & !word == 0)
    }

    /// Adds the turns of another set for the same fabric.
    pub(crate) fn merge(&mut self, other: &Self) {
        for (word, more) in self.bits.iter_mut().zip(&other.bits) {
            *word |= more;
        }
    }

    /// The links of one credit loop, in order; empty if there is none.
    pub(crate) fn find_loop(&self, fabric: &Fabric) -> Vec<Exit> {
        #[derive(Clone, Copy, PartialEq)]
        enum Mark {
            New,
            Open,
            Done,
        }
        let next_switch = |exit: Exit| match fabric.switches[exit.switch].peer(exit.port) {
            Peer::Switch { index, .. } => Some(index),
            _ => None,
        };
        let mut marks = vec![Mark::New; self.bits.len() / self.words];
        let mut stack = Vec::new();
        for (switch, owner) in fabric.switches.iter().enumerate() {
            for (port, _) in owner.peers() {
                let mut visit = Some(Exit { switch, port });
                while let Some(exit) = visit.take() {
                    match (marks[self.row(exit)], next_switch(exit)) {
                        (Mark::New, Some(far)) => {
                            marks[self.row(exit)] = Mark::Open;
                            stack.push((exit, far, self.after(exit)));
                        }
                        (Mark::Open, _) => {
                            let path = stack.iter().map(|frame| frame.0);
                            return path.skip_while(|&each| each != exit).collect();
                        }
                        _ => {}
                    }
                    while let Some((held, far, ports)) = stack.last_mut() {
                        let mut exits = ports.map(|port| Exit { switch: *far, port });
                        visit = exits.find(|&exit| marks[self.row(exit)] != Mark::Done);
                        if visit.is_some() {
                            break;
                        }
                        marks[self.row(*held)] = Mark::Done;
                        stack.pop();
                    }
                }
            }
        }
        Vec::new()
    }
}
