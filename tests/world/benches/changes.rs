//! What a change costs the whole manager in time and memory, against its simpler twin. Times
//! include the simulator's.
//!
//! `cargo bench -p rsm-world --bench changes -- [join|groups|file|dry-run]... [FABRIC...]`

mod heap;

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rsm_config::{Config, Policy};
use rsm_topology::End;
use rsm_vendor_sim::Conditions;
use rsm_wire::PKey;
use rsm_world::{World, broadcast, group, ms, policy, secs};

use heap::{HELD, PEAK};

/// A trial's name, its code and its own fabrics.
type Trial = (&'static str, fn(&str), &'static [&'static str]);

const TRIALS: [Trial; 4] = [
    ("join", join, &["ft3:8", "ft3:32"]),
    ("groups", groups, &["ft3:12", "ft3:26"]),
    ("file", file, &["ft3:12", "ft3:24"]),
    ("dry-run", dry_run, &["ft3:16", "ft3:36"]),
];
const QUIET: &str = "sweep_interval 0";
const GROUPS: u16 = 8192;
/// Each time is the median of this many.
const SAMPLES: usize = 9;

fn cold(spec: &str) -> World {
    let mut world = World::cold(spec);
    world.sim.set_conditions(Conditions::default());
    world.is_watched = false;
    world
}

/// Starts a manager. Returns the most that the heap then grew by in MiB, the policy included.
fn start(world: &mut World, dry_run: bool, policy: impl FnOnce() -> Arc<Policy>) -> f64 {
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    world.install(world.end("h0"), policy());
    world.managers[0].dry_run = dry_run;
    world.launch(0);
    world.run(secs(5));
    let sweep = world.managers[0].sweeps().last();
    assert!(sweep.is_some_and(|sweep| sweep.whole), "it is not up");
    (PEAK.load(Relaxed) - before) as f64 / f64::from(1 << 20)
}

fn up(spec: &str) -> (World, f64) {
    let mut world = cold(spec);
    let peak = start(&mut world, false, || policy(QUIET, ""));
    (world, peak)
}

fn hosts(world: &World) -> Vec<End> {
    let ends = world.end_ports().into_iter();
    ends.filter(|end| end.port != 0).collect()
}

/// The milliseconds that a change and its repair take. Each sample has its own number, and
/// `undo` is not timed.
fn median_ms(
    world: &mut World,
    change: impl Fn(&mut World, usize),
    undo: impl Fn(&mut World, usize),
) -> f64 {
    let mut times = [0.0; SAMPLES];
    for (sample, time) in times.iter_mut().enumerate() {
        let start = Instant::now();
        change(world, sample);
        world.run(ms(100));
        *time = 1e3 * start.elapsed().as_secs_f64();
        undo(world, sample);
        // A link that changes more often counts as flapping.
        world.run(secs(20));
    }
    times.sort_by(f64::total_cmp);
    times[SAMPLES / 2]
}

fn compare(trial: &str, spec: &str, unit: &str, [plain, other]: [f64; 2]) {
    let ratio = other / plain;
    println!("| {trial} | `{spec}` | {other:.2} {unit} | {plain:.2} {unit} | {ratio:.2} |");
}

/// A join of the broadcast group, which all other hosts are in.
fn join(spec: &str) {
    let (mut world, _) = up(spec);
    let (hosts, mgid) = (hosts(&world), broadcast(PKey::DEFAULT));
    let late = Vec::from_iter((0..SAMPLES).map(|sample| hosts[sample * hosts.len() / SAMPLES]));
    for &host in hosts.iter().filter(|host| !late.contains(host)) {
        world.join(host, mgid, true);
    }
    world.run(secs(20));
    let join = |world: &mut World, sample: usize| world.join(late[sample], mgid, true);
    let time = median_ms(&mut world, join, |_, _| {});
    assert!(hosts.iter().all(|&host| world.mlid(host, mgid).is_some()));
    println!("| A join | `{spec}` | {time:.3} ms | | |");
}

/// Each group has two members on one leaf, so none uses the cable.
fn groups(spec: &str) {
    let (mut world, _) = up(spec);
    let (cable, _) = world.sim.fabric().topology().cables().last().unwrap();
    let repair = |world: &mut World| {
        let pull = |world: &mut World, _| _ = world.sim.pull(cable);
        median_ms(world, pull, |world, _| _ = world.sim.restore(cable))
    };
    let plain = repair(&mut world);
    let hosts = hosts(&world);
    let leaf = |host: End| world.sim.fabric().peer(host).unwrap().node;
    let pairs = Vec::from_iter(
        hosts
            .windows(2)
            .filter(|pair| leaf(pair[0]) == leaf(pair[1])),
    );
    let groups = || (0..GROUPS).map(group).zip(pairs.iter().cycle());
    for (mgid, pair) in groups() {
        pair.iter().for_each(|&host| world.join(host, mgid, true));
        world.run(ms(1));
    }
    world.run(secs(20));
    assert!(groups().all(|(mgid, pair)| world.mlid(pair[1], mgid).is_some()));
    let times = [plain, repair(&mut world)];
    compare(
        "One cable with 8,192 groups, and with none",
        spec,
        "ms",
        times,
    );
}

/// A host goes away and returns.
fn host_event(world: &mut World) -> f64 {
    let host = hosts(world).pop().unwrap();
    let bounce = |world: &mut World, _| {
        world.sim.pull(host);
        world.run(ms(100));
        world.sim.restore(host);
    };
    median_ms(world, bounce, |_, _| {})
}

fn file(spec: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lfts");
    let (mut world, plain_peak) = up(spec);
    let routing = world.managers[0].stack().manager().routing().unwrap();
    rsm_routing::dump(&routing, &mut BufWriter::new(File::create(&path).unwrap())).unwrap();
    let plain_time = host_event(&mut world);

    let mut world = cold(spec);
    let peak = start(&mut world, false, || {
        let options = format!(
            "{QUIET}\npartition_config_file (null)\nrouting_engine file\nlfts_file {}",
            path.display()
        );
        Arc::new(Policy::load(Config::parse(&options).unwrap()).unwrap())
    });
    assert_eq!(world.managers[0].status().routing.unwrap().engine, "file");
    let times = [plain_time, host_event(&mut world)];
    compare(
        "Memory of `-R file`, and of computed routes",
        spec,
        "MiB",
        [plain_peak, peak],
    );
    compare(
        "A host event under `-R file`, and without",
        spec,
        "ms",
        times,
    );
}

fn dry_run(spec: &str) {
    let peaks = [
        up(spec).1,
        start(&mut cold(spec), true, || policy(QUIET, "")),
    ];
    compare(
        "Memory of a cold dry run, and of bring-up",
        spec,
        "MiB",
        peaks,
    );
}

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1));
    // Cargo passes this for `cargo bench`, and not for `cargo test --benches`.
    if !words.iter().any(|word| word == "--bench") {
        return;
    }
    let words = words.iter().map(String::as_str);
    let (fabrics, names): (Vec<_>, Vec<_>) =
        (words.filter(|word| !word.starts_with('-'))).partition(|word| word.contains(':'));
    let known = TRIALS.map(|(name, ..)| name);
    assert!(
        names.iter().all(|name| known.contains(name)),
        "the trials are {known:?}"
    );
    println!("| Trial | Fabric | Cost | Its twin's | Ratio |\n| --- | --- | ---: | ---: | ---: |");
    for (name, run, own) in TRIALS {
        if names.is_empty() || names.contains(&name) {
            let specs = if fabrics.is_empty() { own } else { &fabrics };
            specs.iter().for_each(|spec| run(spec));
        }
    }
}
