//! What losing each switch would cost, estimated without routing the fabric again.
//!
//! The flows of some random permutations keep their routes, but for those that crossed the lost
//! switch, which are scattered over the shortest paths that remain.

use rayon::prelude::*;
use rsm_wire::Lid;

use crate::fabric::Target;
use crate::graph::Graph;
use crate::layout::trace;
use crate::shortest::{Shortest, scatter};
use crate::tree::BARRED;
use crate::{Fabric, Intent, Routing, cut_off};

/// About this many flows are followed, in at most `PERMUTATIONS`.
const FLOWS: usize = 1 << 18;
const PERMUTATIONS: usize = 256;

/// The cost of losing one switch. Bandwidths are shares of what the same flows had before.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// An index into [`crate::Fabric::switches`].
    pub switch: usize,
    /// How many hosts lose their way to most of the others.
    pub hosts_cut_off: usize,
    /// That of all the flows that still arrive.
    pub bandwidth: f64,
    /// The switch whose hosts' flows lose the most, and their bandwidth.
    pub worst_leaf: Option<(usize, f64)>,
}

/// One flow, and its route in the whole fabric.
struct Sample {
    source: usize,
    target: Target,
    path: Vec<usize>,
    share: f64,
}

/// Every switch, the costliest first: by the hosts that are cut off, then by the worst-hit leaf.
pub fn rank(routing: &Routing) -> Vec<Loss> {
    let site = &routing.memory.site;
    let (graph, mut hosts) = (&site.graph, site.targets.clone());
    hosts.retain(|each| each.is_weighty && each.offset == 0);
    let (mut random, mut partners) = (fastrand::Rng::with_seed(1), hosts.clone());
    let permutation = |_| {
        random.shuffle(&mut partners);
        let sample = |(host, &target): (&Target, &Target)| {
            let mut path = Vec::new();
            trace(graph, &routing.tables, host.switch, &target, &mut path).then_some(Sample {
                source: host.switch,
                target,
                path,
                share: 0.0,
            })
        };
        let mut samples: Vec<Sample> = hosts.iter().zip(&partners).filter_map(sample).collect();
        let shares = shares(
            graph,
            &Vec::from_iter(samples.iter().map(|each| &each.path[..])),
        );
        samples
            .iter_mut()
            .zip(shares)
            .for_each(|(sample, share)| sample.share = share);
        samples
    };
    let rounds = FLOWS.div_ceil(hosts.len().max(1)).min(PERMUTATIONS);
    let rounds: Vec<Vec<Sample>> = (0..rounds).map(permutation).collect();
    // The side with fewer hosts counts as cut off, wherever the manager is.
    let fabric = Fabric::new(routing.fabric.switches.clone(), Lid(0));
    let mut losses: Vec<Loss> = (0..graph.switches())
        .into_par_iter()
        .map(|lost| lose(routing, &fabric, &rounds, lost))
        .collect();
    let worst = |loss: &Loss| loss.worst_leaf.map_or(1.0, |leaf| leaf.1);
    losses.sort_by(|a, b| {
        b.hosts_cut_off
            .cmp(&a.hosts_cut_off)
            .then(worst(a).total_cmp(&worst(b)))
    });
    losses
}

fn shares(graph: &Graph, paths: &[&[usize]]) -> Vec<f64> {
    let mut loads = vec![0u32; graph.channels.len()];
    paths
        .iter()
        .copied()
        .flatten()
        .for_each(|&channel| loads[channel] += 1);
    let share = |path: &&[usize]| {
        f64::from(
            path.iter()
                .map(|&channel| loads[channel])
                .max()
                .unwrap_or(1),
        )
        .recip()
    };
    paths.iter().map(share).collect()
}

fn lose(routing: &Routing, fabric: &Fabric, rounds: &[Vec<Sample>], lost: usize) -> Loss {
    let graph = &routing.memory.site.graph;
    let mut ranks = vec![0; graph.channels.len()];
    graph
        .leaving(lost)
        .for_each(|channel| ranks[channel] = BARRED);
    let ends_there = |sample: &Sample| sample.source == lost || sample.target.switch == lost;
    let gone = graph.entering(lost);
    let crosses = |sample: &Sample| sample.path.iter().any(|channel| gone.contains(channel));

    let mut moved = Vec::new();
    for (round, samples) in rounds.iter().enumerate() {
        let broken = samples
            .iter()
            .enumerate()
            .filter(|(_, sample)| !ends_there(sample) && crosses(sample));
        moved.extend(broken.map(|(place, sample)| (sample.target.switch, (round, place), None)));
    }
    moved.sort_unstable();
    let mut ways = Shortest::new(graph);
    for group in moved.chunk_by_mut(|a, b| a.0 == b.0) {
        ways.search(graph, &ranks, group[0].0);
        for (home, (round, place), path) in group {
            let Sample { source, target, .. } = rounds[*round][*place];
            let next = |at: usize| {
                let choices = ways.choices(graph, at);
                let choice = choices.get(scatter(
                    u64::from(target.lid) << 32 | at as u64,
                    choices.len(),
                ));
                choice.map(|&channel| channel as usize)
            };
            let steps: Vec<usize> =
                std::iter::successors(next(source), |&at| next(graph.channels[at].to())).collect();
            *path = steps
                .last()
                .is_some_and(|&last| graph.channels[last].to() == *home)
                .then_some(steps);
        }
    }
    moved.sort_unstable_by_key(|each| each.1);

    // By switch: what its hosts' flows get, and got.
    let (mut sums, mut moved) = (vec![[0.0; 2]; graph.switches()], moved.iter().peekable());
    for (round, samples) in rounds.iter().enumerate() {
        let remaining = samples.iter().enumerate().filter_map(|(place, sample)| {
            match moved.next_if(|each| each.1 == (round, place)) {
                Some((_, _, path)) => Some((sample, &path.as_ref()?[..])),
                None => (!ends_there(sample)).then_some((sample, &sample.path[..])),
            }
        });
        let (samples, paths): (Vec<&Sample>, Vec<&[usize]>) = remaining.unzip();
        for (sample, share) in samples.into_iter().zip(shares(graph, &paths)) {
            for end in [sample.source, sample.target.switch] {
                sums[end] = [sums[end][0] + share, sums[end][1] + sample.share];
            }
        }
    }
    let leaves = sums.iter().enumerate().filter(|(_, sum)| sum[1] > 0.0);
    let [now, before] = [0, 1].map(|at| sums.iter().map(|sum| sum[at]).sum::<f64>());
    let intent = Intent {
        drained_switches: [routing.fabric.switches[lost].guid].into(),
        ..Intent::default()
    };
    Loss {
        switch: lost,
        hosts_cut_off: cut_off(fabric, &intent).len(),
        bandwidth: if before > 0.0 { now / before } else { 1.0 },
        worst_leaf: leaves
            .map(|(leaf, sum)| (leaf, sum[0] / sum[1]))
            .min_by(|a, b| a.1.total_cmp(&b.1)),
    }
}
