//! How good routes are: hops, link load and the bandwidth left to a flow.

use std::sync::Arc;

use rayon::prelude::*;

use crate::fabric::{Target, targets};
use crate::verify::{Judge, MAX_HOPS, TASK_SIZE};
use crate::{Error, Fabric};

const PERMUTATIONS: usize = 100;
const SHIFTS: usize = 256;

/// Figures for the routes between hosts that carry weight, with all traffic on one lane and all links alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quality {
    pub hosts: usize,
    /// Hops count the switches on a route.
    pub max_hops: u32,
    pub mean_hops: f64,
    /// The most routes on one link between switches.
    pub busiest_link: u64,
    /// A flow's mean share of a link over 100 seeded random permutations of the hosts. Each flow
    /// gets 1 / the load of its busiest link.
    pub random_bandwidth: f64,
    /// The same over shift permutations in port GUID order.
    pub shift_bandwidth: f64,
    /// The most flows on one link in any of those shifts. 1 is the optimum.
    pub worst_shift_load: u32,
    /// The routes that leave by each port, by switch and port number; 0 where no switch is behind.
    pub link_loads: Vec<Vec<u64>>,
}

/// Measures `tables[switch][lid]`.
pub fn quality(fabric: &Fabric, tables: &[Arc<[u8]>]) -> Result<Quality, Error> {
    let mut hosts = targets(fabric)?;
    hosts.retain(|each| each.is_weighty);
    let judge = Judge::new(fabric, tables, None)?;
    Ok(add_bandwidths(count_routes(&judge, &hosts), &judge, &hosts))
}

/// The bandwidths of [`Quality`], without its other figures.
pub(crate) fn bandwidths(judge: &Judge, targets: &[Target]) -> Quality {
    add_bandwidths(Quality::default(), judge, targets)
}

fn add_bandwidths(mut quality: Quality, judge: &Judge, targets: &[Target]) -> Quality {
    let mut hosts = targets.to_vec();
    hosts.retain(|host| host.is_weighty && host.offset == 0);
    hosts.sort_by_key(|host| host.guid);
    let count = hosts.len();
    quality.hosts = count;

    let shifts: Vec<usize> = (1..count).step_by((count / SHIFTS) | 1).collect();
    let Some(&last) = shifts.last() else {
        return quality;
    };
    let shifted = |shift: usize| (0..count).map(move |host| ((host + shift) % count) as u16);
    let mut patterns: Vec<Vec<u16>> = shifts.iter().map(|&by| shifted(by).collect()).collect();
    let (mut partners, mut random): (Vec<u16>, _) = (shifted(last).collect(), LibcRandom::new());
    for _ in 0..PERMUTATIONS {
        for host in (1..count).rev() {
            partners.swap(host, random.next() as usize % (host + 1));
        }
        patterns.push(partners.clone());
    }
    let measure = |partners: &Vec<u16>| share(judge, &hosts, partners);
    let shares: Vec<(f64, u32)> = if count * patterns.len() < TASK_SIZE {
        patterns.iter().map(measure).collect()
    } else {
        patterns.par_iter().map(measure).collect()
    };
    let (shift, random) = shares.split_at(shifts.len());
    let mean = |of: &[(f64, u32)]| of.iter().map(|each| each.0).sum::<f64>() / of.len() as f64;
    quality.shift_bandwidth = mean(shift);
    quality.random_bandwidth = mean(random);
    quality.worst_shift_load = shift.iter().map(|each| each.1).max().unwrap_or(0);
    quality
}

fn count_routes(judge: &Judge, targets: &[Target]) -> Quality {
    let switches = &judge.fabric.switches;
    let mut loads: Vec<_> = switches.iter().map(|at| vec![0; at.ports.len()]).collect();
    let (mut walk, mut flow) = (judge.new_walk(), vec![0; switches.len()]);
    let weights = switches.iter().map(|switch| switch.weight()).enumerate();
    let sources: Vec<(usize, u32)> = weights.filter(|each| each.1 > 0).collect();
    let (mut pairs, mut hop_sum, mut max_hops) = (0, 0, 0);
    for target in targets {
        judge.walk(target, &mut walk);
        flow.fill(0);
        for &(source, hosts) in &sources {
            if let Some(hops) = walk.hops(source) {
                flow[source] = u64::from(hosts);
                pairs += flow[source];
                hop_sum += flow[source] * u64::from(hops + 1);
                max_hops = max_hops.max(hops + 1);
            }
        }
        for &switch in walk.arrived.iter().rev() {
            let port = walk.ports[switch];
            loads[switch][usize::from(port)] += flow[switch];
            if let Some(next) = judge.behind(switch, port) {
                flow[next] += flow[switch];
            }
        }
    }
    Quality {
        max_hops,
        mean_hops: hop_sum as f64 / pairs.max(1) as f64,
        busiest_link: loads.iter().flatten().copied().max().unwrap_or(0),
        link_loads: loads,
        ..Quality::default()
    }
}

/// The mean share and the worst load when each host sends to its partner.
fn share(judge: &Judge, hosts: &[Target], partners: &[u16]) -> (f64, u32) {
    let widths = judge.fabric.switches.iter().map(|at| at.ports.len());
    let stride = widths.max().unwrap_or(0);
    let mut load = vec![0u32; judge.fabric.switches.len() * stride];
    let (mut links, mut routes) = (Vec::new(), Vec::new());
    for (host, &partner) in hosts.iter().zip(partners) {
        let (target, start) = (&hosts[usize::from(partner)], links.len());
        let mut at = host.switch;
        let arrives = (0..MAX_HOPS).find_map(|_| {
            let port = judge.port(at, target.lid);
            let Some(next) = judge.behind(at, port) else {
                return Some((at, port) == (target.switch, target.port));
            };
            links.push(at * stride + usize::from(port));
            at = next;
            None
        });
        match arrives {
            Some(true) => routes.push(start..links.len()),
            _ => links.truncate(start),
        }
    }
    for &link in &links {
        load[link] += 1;
    }
    let (mut sum, mut worst) = (0.0, 1);
    for route in routes {
        let loads = links[route].iter().map(|&link| load[link]);
        let most = loads.max().unwrap_or(1);
        sum += 1.0 / f64::from(most);
        worst = worst.max(most);
    }
    (sum / hosts.len() as f64, worst)
}

/// The sequence of C's `random()` after `srandom(1)`, so that the figures equal those which the
/// test lab's judge reads from real switches.
struct LibcRandom {
    state: [u32; 31],
    at: usize,
}

impl LibcRandom {
    fn new() -> Self {
        let mut state = [1; 31];
        for index in 1..state.len() {
            state[index] = (u64::from(state[index - 1]) * 16807 % 0x7FFF_FFFF) as u32;
        }
        let mut random = Self { state, at: 0 };
        for _ in 0..310 {
            random.next();
        }
        random
    }

    fn next(&mut self) -> u32 {
        let front = (self.at + 3) % 31;
        self.state[front] = self.state[front].wrapping_add(self.state[self.at]);
        self.at = (self.at + 1) % 31;
        self.state[front] >> 1
    }
}

#[cfg(test)]
mod tests {
    use super::LibcRandom;

    #[test]
    fn the_sequence_is_that_of_the_c_library() {
        let mut random = LibcRandom::new();
        let first = [(); 3].map(|()| random.next());
        assert_eq!(first, [1_804_289_383, 846_930_886, 1_681_692_777]);
    }
}
