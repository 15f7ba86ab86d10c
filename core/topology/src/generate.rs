//! Fabrics from specs such as `ft3:24` or `torus:4x4x4,cut=0.02,seed=7`.

use std::collections::HashMap;

use rsm_wire::{NodeType, Speed, Width};

use crate::error::quoted;
use crate::model::GuidCounter;
use crate::sample::Sampler;
use crate::{End, Error, MAX_NODES, MAX_PORTS, MAX_PORTS_IN_ALL, Node, Topology};

pub(crate) const FORMS: &str = "ft2:RADIX, ft3:RADIX, torus:AxBxC, \
    dragonfly:SWITCHES,HOSTS,GLOBAL_LINKS or random:SWITCHES,LINKS,HOSTS";

type Built<T = ()> = Result<T, String>;

/// Whether the text names one of the shapes, whatever its numbers are.
pub(crate) fn is_spec(text: &str) -> bool {
    text.split_once(':').is_some_and(|(shape, _)| {
        ["ft2", "ft3", "torus", "dragonfly", "random"]
            .iter()
            .any(|known| shape.eq_ignore_ascii_case(known))
    })
}

impl Topology {
    /// Builds the fabric of a spec. Hosts come first, as `h0`, `h1` and so on; links are 4x EDR.
    pub fn generate(spec: &str) -> Result<Self, Error> {
        build(&spec.to_ascii_lowercase()).map_err(|problem| Error::Spec {
            spec: spec.escape_debug().to_string(),
            problem,
        })
    }
}

fn build(spec: &str) -> Built<Topology> {
    let (shape, arguments) = spec.split_once(':').unwrap_or((spec, ""));
    let (mut numbers, mut cut, mut seed) = (Vec::new(), 0.0, 0);
    for word in arguments.split([',', 'x']).map(str::trim) {
        match word.split_once('=') {
            Some(("cut", value)) => {
                let fraction = value.parse().ok().filter(|f| (0.0..=1.0).contains(f));
                cut = fraction.ok_or("cut must be a fraction from 0 to 1")?;
            }
            Some(("seed", value)) => {
                seed = value.parse().map_err(|_| "seed must be a whole number")?;
            }
            Some(_) => return Err(format!("{} is not cut= or seed=", quoted(word))),
            None => match word.parse::<u32>() {
                Ok(number) => numbers.push(number as usize),
                Err(_) => return Err(format!("{} is not a size; use {FORMS}", quoted(word))),
            },
        }
    }

    let mut plan = Plan::default();
    match (shape, numbers.as_slice()) {
        ("ft2", &[radix @ (2..)]) => plan.two_level_tree(radix)?,
        ("ft3", &[radix @ (2..)]) => plan.three_level_tree(radix)?,
        ("ft2" | "ft3", _) => return Err("a fat tree takes one radix, of 2 or more".into()),
        ("torus", sizes) if !sizes.is_empty() && !sizes.contains(&0) => plan.torus(sizes)?,
        ("torus", _) => return Err("a torus takes sizes of 1 or more, as in torus:4x4x4".into()),
        ("dragonfly", &[switches @ (1..), hosts, global @ (1..)]) => {
            plan.dragonfly(switches, hosts, global)?;
        }
        ("dragonfly", _) => {
            return Err(
                "a dragonfly takes switches a group (1 or more), hosts a switch, \
                and global links a switch (1 or more), as in dragonfly:8,4,4"
                    .into(),
            );
        }
        ("random", &[switches @ (2..), degree @ (2..), hosts]) => {
            plan.random(switches, degree, hosts)?;
        }
        ("random", _) => {
            return Err("a random graph takes switches (2 or more), links a switch \
                (2 or more), and hosts a switch, as in random:64,6,4"
                .into());
        }
        _ => return Err(format!("unknown shape; use {FORMS}")),
    }
    Ok(plan.finish(cut, seed))
}

/// Cables in the order of laying, each on the next free port. Switches appear when first named,
/// and every step checks the limits, so a huge spec fails before it costs anything.
#[derive(Default)]
struct Plan {
    /// Each switch's name and the ports used so far.
    switches: Vec<(String, u8)>,
    by_name: HashMap<String, usize>,
    /// The switch port of each host.
    hosts: Vec<End>,
    trunks: Vec<(End, End)>,
}

fn too_many_nodes() -> String {
    format!("the fabric would have more than {MAX_NODES} nodes")
}

impl Plan {
    fn next_port(&mut self, switch: &str) -> Built<End> {
        let node = self.by_name.get(switch).copied().unwrap_or_else(|| {
            self.by_name.insert(switch.to_owned(), self.switches.len());
            self.switches.push((switch.to_owned(), 0));
            self.switches.len() - 1
        });
        if self.switches.len() + self.hosts.len() >= MAX_NODES {
            return Err(too_many_nodes());
        }
        if 2 * (self.hosts.len() + self.trunks.len()) >= MAX_PORTS_IN_ALL {
            return Err(format!(
                "the fabric would have more than {MAX_PORTS_IN_ALL} ports"
            ));
        }
        let used = &mut self.switches[node].1;
        if *used == MAX_PORTS {
            return Err(format!("{switch} would need more than {MAX_PORTS} ports"));
        }
        *used += 1;
        Ok(End { node, port: *used })
    }

    fn add_hosts(&mut self, switch: &str, count: usize) -> Built {
        for _ in 0..count {
            let end = self.next_port(switch)?;
            self.hosts.push(end);
        }
        Ok(())
    }

    fn trunk(&mut self, a: &str, b: &str) -> Built {
        let ends = (self.next_port(a)?, self.next_port(b)?);
        self.trunks.push(ends);
        Ok(())
    }

    fn two_level_tree(&mut self, radix: usize) -> Built {
        for leaf in (0..radix).map(|leaf| format!("leaf{leaf}")) {
            self.add_hosts(&leaf, radix / 2)?;
            for spine in 0..radix / 2 {
                self.trunk(&leaf, &format!("spine{spine}"))?;
            }
        }
        Ok(())
    }

    fn three_level_tree(&mut self, radix: usize) -> Built {
        let half = radix / 2;
        for pod in 0..radix {
            for leaf in (0..half).map(|leaf| format!("leaf{pod}_{leaf}")) {
                self.add_hosts(&leaf, half)?;
                for spine in 0..half {
                    self.trunk(&leaf, &format!("spine{pod}_{spine}"))?;
                }
            }
            for spine in 0..half {
                for core in (0..half).map(|core| format!("core{spine}_{core}")) {
                    self.trunk(&format!("spine{pod}_{spine}"), &core)?;
                }
            }
        }
        Ok(())
    }

    fn torus(&mut self, sizes: &[usize]) -> Built {
        const MAX_AXES: usize = 16;
        if sizes.len() > MAX_AXES {
            return Err(format!("a torus has at most {MAX_AXES} dimensions"));
        }
        let points = sizes.iter().try_fold(1, |points: usize, &size| {
            points.checked_mul(size).filter(|&all| all <= MAX_NODES)
        });
        let points = points.ok_or_else(too_many_nodes)?;
        let stride = |axis: usize| sizes[axis + 1..].iter().product::<usize>();
        let coordinate = |point: usize, axis: usize| point / stride(axis) % sizes[axis];
        let names: Vec<String> = (0..points)
            .map(|point| {
                let place = (0..sizes.len()).map(|axis| coordinate(point, axis).to_string());
                format!("sw{}", place.collect::<Vec<_>>().join("_"))
            })
            .collect();
        for name in &names {
            self.add_hosts(name, 2)?;
        }
        for axis in (0..sizes.len()).filter(|&axis| sizes[axis] > 1) {
            for (point, name) in names.iter().enumerate() {
                let here = coordinate(point, axis);
                let next = point - here * stride(axis) + (here + 1) % sizes[axis] * stride(axis);
                self.trunk(name, &names[next])?;
            }
        }
        Ok(())
    }

    fn dragonfly(&mut self, switches: usize, hosts: usize, global: usize) -> Built {
        let groups = switches.saturating_mul(global).saturating_add(1);
        if groups.saturating_mul(switches) > MAX_NODES {
            return Err(too_many_nodes());
        }
        let name = |group: usize, switch: usize| format!("g{group}_{switch}");
        let pairs =
            |count: usize| (0..count).flat_map(move |a| (a + 1..count).map(move |b| (a, b)));
        for group in 0..groups {
            for switch in 0..switches {
                self.add_hosts(&name(group, switch), hosts)?;
            }
            for (a, b) in pairs(switches) {
                self.trunk(&name(group, a), &name(group, b))?;
            }
        }
        pairs(groups)
            .try_for_each(|(a, b)| self.trunk(&name(a, (b - 1) / global), &name(b, a / global)))
    }

    /// Overlays random rings, so that the graph is regular and connected.
    fn random(&mut self, switches: usize, degree: usize, hosts: usize) -> Built {
        if switches > MAX_NODES {
            return Err(too_many_nodes());
        }
        let names: Vec<String> = (0..switches).map(|index| format!("sw{index}")).collect();
        for name in &names {
            self.add_hosts(name, hosts)?;
        }
        let mut random = Sampler::new(switches as u64 * 1000 + degree as u64);
        for _ in 0..degree / 2 {
            let ring = random.sample(switches, switches);
            for (place, &switch) in ring.iter().enumerate() {
                self.trunk(&names[switch], &names[ring[(place + 1) % switches]])?;
            }
        }
        Ok(())
    }

    fn finish(self, cut: f64, seed: u64) -> Topology {
        let mut topology = Topology::default();
        let mut guids = GuidCounter::first_for(NodeType::ADAPTER);
        for host in 0..self.hosts.len() {
            let guid = guids.take(NodeType::ADAPTER, 1);
            let node = Node::new(NodeType::ADAPTER, &format!("h{host}"), guid, 1);
            topology.nodes.push(node);
        }
        let mut guids = GuidCounter::first_for(NodeType::SWITCH);
        for (name, ports) in &self.switches {
            let guid = guids.take(NodeType::SWITCH, *ports);
            let node = Node::new(NodeType::SWITCH, name, guid, *ports);
            topology.nodes.push(node);
        }
        let after_hosts = |end: End| End {
            node: end.node + self.hosts.len(),
            ..end
        };
        for (node, &switch) in self.hosts.iter().enumerate() {
            let host = End { node, port: 1 };
            topology.link(host, after_hosts(switch), Width::X4, Speed::EDR);
        }
        for &(a, b) in &self.trunks {
            topology.link(after_hosts(a), after_hosts(b), Width::X4, Speed::EDR);
        }
        let trunks: Vec<End> = self.trunks.iter().map(|&(a, _)| after_hosts(a)).collect();
        topology.cut_among(&trunks, cut, seed);
        topology
    }
}
