//! What routes are worth in a fabric that is up: to jobs, and as they heal after a takeover. Every
//! figure comes from the tables in the simulated switches.

mod picture;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rsm_routing::{Job, Options, Pattern, Previous, fabric_of, job_bandwidths, quality, route};
use rsm_tests::{Manager, Run, rsm};
use rsm_topology::{End, Topology};
use rsm_vendor_sim::Simulator;

use super::QUIET;
use super::stage::Stage;
use crate::Pair;
use crate::trials::Contender;

/// Each fabric, and how many ring jobs fill it.
const FILLED: [(&str, usize); 3] = [("ft3:12", 5), ("ft2:24", 7), ("ft3:12,cut=0.02,seed=1", 5)];
const COLUMNS: [&str; 5] = [
    "OpenSM's default",
    "OpenSM -R ftree",
    "rsm, unannounced",
    "rsm job add",
    "rsm job replan",
];
const HEALED: &str = "ft3:12";
const WATCHED: Duration = Duration::from_secs(15);

/// A fabric, and the mean `flow_bandwidth` of its jobs under each of [`COLUMNS`].
type JobRow = (&'static str, [f64; 5]);

/// `random_bandwidth` from a takeover on.
struct Curve {
    /// By the seconds since rsm started.
    points: Vec<(f64, f64)>,
    cold: f64,
}

/// Returns Markdown and an SVG picture.
pub(crate) fn run([ftree, ours]: &Pair<Contender>) -> (String, String) {
    let plain = Contender {
        program: ftree.program.clone(),
        flags: &[],
        has_ctl: false,
    };
    let rows = FILLED.map(|(spec, count)| (spec, jobs(spec, count, [&plain, ftree], ours)));
    let curve = healing(&plain, ours);
    let mut text = format!("| Ring jobs | {} |\n", COLUMNS.join(" | "));
    text += &format!("| --- |{}\n", " ---: |".repeat(COLUMNS.len()));
    for ((spec, shares), (_, count)) in rows.iter().zip(FILLED) {
        let shares = shares.map(|share| format!("{share:.2}")).join(" | ");
        text += &format!("| {count} that fill `{spec}` | {shares} |\n");
    }
    let is_healed = |point: &&(f64, f64)| point.1 >= 0.97 * curve.cold;
    let (seconds, share) = curve.points.iter().find(is_healed).expect("no healing");
    text += &format!(
        "\n`{HEALED}`, taken over from OpenSM's default: {:.3} at first, {share:.3} after {seconds:.1} s; {:.3} from cold.\n",
        curve.points[0].1, curve.cold
    );
    text += &format!(
        "`rsm job add` of 512 hosts on `ft3:24`: {:.2} s.\n",
        time_to_add(ours)
    );
    (text, picture::draw(&rows, &curve))
}

/// The fabric with the LIDs that its ports hold, and its switches' tables.
fn read(sim: &mut Simulator) -> (rsm_routing::Fabric, Vec<Arc<[u8]>>) {
    let (devices, mut topology) = (sim.fabric(), sim.fabric().topology().clone());
    for (node, plan) in topology.nodes.iter_mut().enumerate() {
        let port = plan.management_port();
        plan.ports[usize::from(port)].lid = devices.port(End { node, port }).info().lid();
    }
    let mut switches = Vec::from_iter(topology.switches());
    switches.sort_by_key(|(_, plan)| plan.guid);
    let table = |&(node, _): &(usize, _)| devices.nodes()[node].unicast_table().into();
    let tables = switches.iter().map(table).collect();
    (fabric_of(&topology, 0).unwrap(), tables)
}

fn shuffled_hosts(fabric: &Topology) -> Vec<&str> {
    let mut names = Vec::from_iter(fabric.hosts().map(|(_, host)| host.name.as_str()));
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    names
}

fn order_job(manager: &Manager, words: &[&str]) {
    let mut command = rsm();
    command.env("RSM_RUNTIME_DIR", &manager.folder);
    command.arg("job").args(words).succeeds();
}

fn jobs(spec: &str, count: usize, peers: [&Contender; 2], ours: &Contender) -> [f64; 5] {
    eprintln!("jobs, {spec}");
    let fabric = Topology::generate(spec).unwrap();
    let hosts = shuffled_hosts(&fabric);
    let lists = hosts.chunks(hosts.len().div_ceil(count));
    let lists = Vec::from_iter(lists.map(|hosts| hosts.join(",")));
    let job =
        |list: &String| Job::of_hostlist(String::new(), &fabric, list, Pattern::Ring).unwrap();
    let jobs = Vec::from_iter(lists.iter().map(job));
    let measure = |stage: &Stage| {
        let (fabric, tables) = stage.with(read);
        let shares = job_bandwidths(&fabric, &tables, &jobs).unwrap();
        shares.iter().sum::<f64>() / shares.len() as f64
    };
    let [plain, ftree] = peers.map(|peer| {
        let stage = Stage::new(&fabric, peer);
        let _manager = stage.up(QUIET);
        measure(&stage)
    });
    let stage = Stage::new(&fabric, ours);
    let manager = stage.up(QUIET);
    let unannounced = measure(&stage);
    for (number, list) in lists.iter().enumerate() {
        order_job(&manager, &["add", &number.to_string(), list]);
    }
    let one_by_one = measure(&stage);
    order_job(&manager, &["replan"]);
    [plain, ftree, unannounced, one_by_one, measure(&stage)]
}

/// The median of five jobs on hosts chosen at random, from the command's start to its exit.
fn time_to_add(ours: &Contender) -> f64 {
    eprintln!("a job of 512 hosts");
    let fabric = Topology::generate("ft3:24").unwrap();
    let stage = Stage::new(&fabric, ours);
    let manager = stage.up(QUIET);
    let time = |hosts: &[&str]| {
        let start = Instant::now();
        order_job(&manager, &["add", "timed", &hosts.join(",")]);
        let seconds = start.elapsed().as_secs_f64();
        order_job(&manager, &["remove", "timed"]);
        seconds
    };
    let times = Vec::from_iter(shuffled_hosts(&fabric).chunks(512).take(5).map(time));
    crate::median(&times, |seconds| *seconds)
}

fn healing(peer: &Contender, ours: &Contender) -> Curve {
    eprintln!("healing, {HEALED}");
    let fabric = Topology::generate(HEALED).unwrap();
    let mut stage = Stage::new(&fabric, peer);
    stage.up(QUIET).process.terminate();
    stage.contender = ours;
    let mut samples = vec![(0.0, stage.with(read))];
    let manager = stage.start(stage.hosts()[0], QUIET);
    while manager.started.elapsed() < WATCHED {
        thread::sleep(Duration::from_millis(100));
        let sample = stage.with(read);
        if samples.last().is_some_and(|last| last.1 != sample) {
            samples.push((manager.started.elapsed().as_secs_f64(), sample));
        }
    }
    let bandwidth = |fabric, tables| quality(fabric, tables).unwrap().random_bandwidth;
    let cold = route(samples[0].1.0.clone(), Previous::None, &Options::default()).unwrap();
    let points = samples
        .iter()
        .map(|(at, (fabric, tables))| (*at, bandwidth(fabric, tables)));
    Curve {
        points: points.collect(),
        cold: bandwidth(&cold.fabric, &cold.tables),
    }
}
