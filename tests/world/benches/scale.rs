//! Brings large fabrics up, pulls a cable, and checks the result. Times and memory include the
//! simulator's.
//!
//! `cargo bench -p rsm-world --bench scale -- [FABRIC...]`
//!
//! `lids:N` is a three-level fat tree that needs exactly N LIDs. Give fabrics in order of size, as
//! the peak of memory is the process's.

use std::time::Instant;

use rsm_manager::ProblemKind;
use rsm_topology::{End, Topology};
use rsm_vendor_sim::Conditions;
use rsm_wire::Lid;
use rsm_world::{World, secs};

const FABRICS: [&str; 5] = ["ft3:24", "ft3:36", "ft3:48", "lids:49151", "lids:49152"];

fn topology(name: &str) -> Topology {
    let Some(lids) = name.strip_prefix("lids:") else {
        return Topology::load(name).unwrap();
    };
    let lids: usize = lids.parse().unwrap();
    let radix = (4..)
        .step_by(2)
        .find(|radix| radix * radix * (radix + 5) / 4 >= lids)
        .unwrap();
    let mut topology = Topology::generate(&format!("ft3:{radix}")).unwrap();
    let (hosts, spare) = (topology.hosts().count(), topology.nodes.len() - lids);
    for node in hosts - spare..hosts {
        topology.unlink(End { node, port: 1 });
    }
    topology
}

fn peak_mib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

/// The seconds and the SMPs that the next virtual second takes.
fn cost(world: &mut World) -> (f64, u64) {
    let (start, smps) = (Instant::now(), world.sim.counters().all_smps());
    world.run(secs(1));
    (
        start.elapsed().as_secs_f64(),
        world.sim.counters().all_smps() - smps,
    )
}

fn main() {
    let mut names: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if names.is_empty() {
        names = FABRICS.map(String::from).into();
    }
    println!(
        "| Fabric | Switches | LIDs | Bring-up | SMPs | ns per switch and LID | Peak | One cable | SMPs |"
    );
    for name in names {
        let mut world = World::new(topology(&name), 0);
        world.sim.set_conditions(Conditions::default());
        world.is_watched = false;
        let own = world.sim.fabric().topology().default_end().unwrap();
        world.install(own, Default::default());
        world.launch(0);
        let (up, smps) = cost(&mut world);
        let status = world.managers[0].status();
        let (switches, lids) = (status.census.switches, status.census.lids);

        let reached = world.reach(own);
        let left_out = reached.iter().filter(|&&end| world.lid(end) == Lid(0));
        world.outcasts = left_out.map(|end| end.node).collect();
        assert_eq!(lids, reached.len().min(Lid::LAST_UNICAST.0.into()));
        let refusals = status
            .problems
            .iter()
            .filter(|problem| problem.kind == ProblemKind::OverLimit);
        assert_eq!(
            refusals.inspect(|problem| eprintln!("{problem}")).count(),
            reached.len() - lids
        );

        let (trunk, _) = world.sim.fabric().topology().cables().last().unwrap();
        world.sim.pull(trunk);
        let (repair, repair_smps) = cost(&mut world);
        let (each, peak) = (up * 1e9 / (switches * lids) as f64, peak_mib());
        world.check();
        println!(
            "| `{name}` | {switches} | {lids} | {up:.2} s | {smps} | {each:.0} | {peak} MiB | {repair:.2} s | {repair_smps} |"
        );
    }
}
