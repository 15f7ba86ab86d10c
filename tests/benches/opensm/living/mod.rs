//! What a change costs in a fabric that is up.

mod hosts;
pub(crate) mod routes;
mod stage;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rsm_tests::Manager;
use rsm_topology::{End, Topology};
use rsm_vendor_sim::{Change, Fabric, Fault, Hop, Simulator};
use rsm_wire::{Gid, PKey};

use crate::trials::Contender;
use hosts::{BROADCAST, Joins, own_group};
use stage::Stage;

/// With no periodic sweep and no round of counters, all the work is the change's.
const QUIET: &str = "sweep_interval 0\nperfmgr FALSE";
const BOOT_GAP: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Living {
    /// One cable pulled, in a calm fabric and beside four silent switches
    Silent,
    /// One host added to a partition
    Partition,
    /// SIGHUP and a reload that change nothing, with QoS
    Sighup,
    /// One host added to one of 1,000 partitions
    Tenants,
    /// A takeover, with a group for each host
    Takeover,
    /// A restart, with no groups and with one for each host
    Restart,
    /// Each host joins the broadcast group in turn
    Join,
    /// All hosts boot, in random order
    Boot,
}

/// What was measured, its unit and its value. Less is better.
pub(crate) type Figure = (&'static str, &'static str, f64);

impl Living {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Silent => "One cable pulled",
            Self::Partition => "One host added to a partition",
            Self::Sighup => "Nothing changed, with QoS",
            Self::Tenants => "One host added, among 1,000 partitions",
            Self::Takeover => "Takeover with a group for each host",
            Self::Restart => "Restart",
            Self::Join => "Each host joins",
            Self::Boot => "Boot storm",
        }
    }

    pub(crate) fn run(self, fabric: &Topology, contender: &Contender) -> Vec<Figure> {
        let stage = &Stage::new(fabric, contender);
        match self {
            Self::Silent => beside_silence(stage),
            Self::Partition => add_member(stage, 1),
            Self::Sighup => change_nothing(stage),
            Self::Tenants => add_member(stage, 1000),
            Self::Takeover => take_over(stage),
            Self::Restart => restart(stage),
            Self::Join => join(stage),
            Self::Boot => boot(stage),
        }
    }
}

fn way(fabric: &Fabric, (from, to): (End, End)) -> Option<Vec<Hop>> {
    let lid = fabric.port(to).info().lid();
    fabric.trace(from, lid, 0, PKey::DEFAULT).ok()
}

/// Pulls the first uplink of the host's leaf. Returns the milliseconds until every pair of hosts
/// that used it talks again.
fn repair(stage: &Stage, host: End) -> f64 {
    let leaf = stage.fabric.port(host).link.unwrap().peer.node;
    let links = stage.fabric.nodes[leaf].links();
    let (uplinks, neighbours): (Vec<_>, Vec<_>) =
        links.partition(|(_, link)| stage.fabric.nodes[link.peer.node].is_switch());
    let (port, all) = (uplinks[0].0, stage.hosts());
    let cable = End { node: leaf, port };
    let (mut broken, pulled) = stage.with(move |sim| {
        let near = neighbours.iter().map(|(_, link)| link.peer);
        let pairs =
            near.flat_map(|near| all.iter().flat_map(move |&far| [(near, far), (far, near)]));
        let crosses = |hop: &Hop| hop.from == cable || hop.to == cable;
        let uses = |pair: &_| way(sim.fabric(), *pair).is_some_and(|way| way.iter().any(crosses));
        let broken = Vec::from_iter(pairs.filter(uses));
        assert!(!broken.is_empty(), "no route uses the cable");
        sim.pull(cable);
        (broken, Instant::now())
    });
    stage.until(move |sim| {
        while broken
            .pop_if(|pair| way(sim.fabric(), *pair).is_some())
            .is_some()
        {}
        broken
            .is_empty()
            .then(|| 1e3 * pulled.elapsed().as_secs_f64())
    })
}

fn beside_silence(stage: &Stage) -> Vec<Figure> {
    let switches = stage.fabric.switches();
    let cores = switches.filter(|(_, node)| node.name.starts_with("core"));
    let cores = Vec::from_iter(cores.map(|(index, _)| index));
    assert!(cores.len() >= 16, "this trial needs ft3:8 or larger");
    let (_manager, hosts) = (stage.up(""), stage.hosts());
    // The pulls span a sweep interval, as the delay depends on what the manager is waiting for.
    let slowest = |twelfths: Range<usize>| {
        let times = twelfths.map(|twelfth| {
            thread::sleep(Duration::from_millis(2500));
            repair(stage, hosts[twelfth * hosts.len() / 12])
        });
        times.fold(0.0, f64::max)
    };
    let calm = slowest(1..6);
    stage.with(move |sim| {
        let last = cores.iter().rev().take(4);
        last.for_each(|&core| sim.inject(core, Fault::Silent));
    });
    vec![
        ("slowest of five", "ms", calm),
        (
            "the same, beside four silent switches",
            "ms",
            slowest(6..11),
        ),
    ]
}

/// Each partition has two hosts, until the first gets a third.
fn add_member(stage: &Stage, partitions: usize) -> Vec<Figure> {
    let hosts = stage.hosts();
    let guid = |index: usize| stage.fabric.port(hosts[index % hosts.len()]).guid;
    let mut tenants = String::new();
    for index in 0..partitions {
        let (key, one, other) = (index + 1, guid(2 * index + 1), guid(2 * index + 2));
        writeln!(tenants, "t{key}={key:#x} : {one}=full, {other}=full ;").unwrap();
    }
    stage.set_partitions(&tenants);
    let manager = stage.up(QUIET);
    stage.set_partitions(&tenants.replacen(" ;", &format!(", {}=full ;", guid(3)), 1));
    let newcomer = hosts[3];
    let cost = stage.cost(|| {
        stage.reload(&manager);
        stage.until(move |sim| sim.pkeys(newcomer).contains(&PKey(0x8001)).then_some(()));
        stage.wait_idle(&manager);
    });
    vec![("SMPs", "", cost.smps)]
}

fn change_nothing(stage: &Stage) -> Vec<Figure> {
    let manager = stage.up(&format!("{QUIET}\nqos TRUE"));
    let sighup = stage.cost(|| {
        manager.process.signal(libc::SIGHUP);
        stage.wait_idle(&manager);
    });
    let reload = stage.cost(|| {
        stage.reload(&manager);
        stage.wait_idle(&manager);
    });
    vec![
        ("SMPs of SIGHUP", "", sighup.smps),
        ("SMPs of a reload", "", reload.smps),
    ]
}

/// The hosts join one after the other, and never ask again.
fn join_in_turn(stage: &Stage, manager: &Manager, group: fn(End) -> Gid) {
    let (mut hosts, mut joins) = (stage.hosts().into_iter(), Joins::default());
    stage.until(move |sim| {
        joins.poll(sim);
        assert_eq!(joins.refused, 0, "a join was refused");
        if joins.are_done() {
            let Some(host) = hosts.next() else {
                return Some(());
            };
            joins.ask(sim, host, group(host));
        }
        None
    });
    stage.wait_idle(manager);
}

fn take_over(stage: &Stage) -> Vec<Figure> {
    // OpenSM's own polling would take most of a minute to miss the master.
    let config = format!("{QUIET}\nsminfo_polling_timeout 1000\npolling_retry_number 4");
    let mut master = stage.up(&format!("{config}\nsm_priority 5"));
    join_in_turn(stage, &master, own_group);
    let mut standby = stage.start(stage.hosts().pop().unwrap(), &config);
    stage.wait_idle(&standby);
    stage.wait_idle(&master);
    assert!(!standby.log().contains("SUBNET UP"), "it took over early");
    let cost = stage.cost(|| {
        master.process.kill();
        stage.wait_up(&mut standby);
    });
    vec![("SMPs", "", cost.smps)]
}

fn restart(stage: &Stage) -> Vec<Figure> {
    let restart = |manager: &mut Manager| {
        manager.process.kill();
        stage.cost(|| *manager = stage.up(QUIET))
    };
    let mut manager = stage.up(QUIET);
    let plain = restart(&mut manager);
    join_in_turn(stage, &manager, own_group);
    let after_groups = restart(&mut manager);
    vec![
        ("SMPs, with no groups", "", plain.smps),
        ("Sets, with no groups", "", plain.sets),
        ("Sets, after a group for each host", "", after_groups.sets),
    ]
}

/// The time that the process's threads have run. Its `stat` file counts only whole ticks.
fn processor_ms(manager: &Manager) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", manager.process.id())).unwrap();
    let nanoseconds = threads.filter_map(|thread| {
        let line = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        line.split(' ').next()?.parse::<f64>().ok()
    });
    nanoseconds.sum::<f64>() / 1e6
}

fn join(stage: &Stage) -> Vec<Figure> {
    let manager = stage.up(QUIET);
    let before = processor_ms(&manager);
    let cost = stage.cost(|| join_in_turn(stage, &manager, |_| BROADCAST));
    let (time, joins) = (processor_ms(&manager) - before, stage.hosts().len() as f64);
    vec![
        ("processor time of a join", "ms", time / joins),
        ("SMPs of a join", "", cost.smps / joins),
    ]
}

fn boot(stage: &Stage) -> Vec<Figure> {
    let mut off = stage.hosts().split_off(1);
    fastrand::Rng::with_seed(0).shuffle(&mut off);
    let nodes = Vec::from_iter(off.iter().map(|host| host.node));
    stage.with(move |sim| nodes.iter().for_each(|&node| sim.power_off(node)));
    // Without periodic sweeps, OpenSM can overlook a host for good.
    let manager = stage.up("perfmgr FALSE");
    let (mut inactive, mut joins) = (BTreeSet::new(), Joins::default());
    let start = stage.with(|sim| {
        sim.keep_journal();
        sim.now()
    });
    let mut next = start;
    let storm = move |sim: &mut Simulator| {
        while let Some(host) = off.pop_if(|_| next <= sim.now()) {
            sim.reset(host.node);
            inactive.insert(host);
            next += BOOT_GAP;
        }
        while let Some(change) = sim.poll_change() {
            if let Change::Activated(port) | Change::SawData(port) = change
                && inactive.remove(&port)
            {
                joins.ask(sim, port, BROADCAST);
            }
        }
        joins.poll(sim);
        let is_over = off.is_empty() && inactive.is_empty() && joins.are_done();
        is_over.then(|| (sim.now() - start, joins.refused))
    };
    let mut outcome = Default::default();
    let cost = stage.cost(|| {
        outcome = stage.until(storm);
        stage.wait_idle(&manager);
    });
    let (took, refused) = outcome;
    vec![
        ("time until all have joined", "s", took.as_secs_f64()),
        ("SMPs", "", cost.smps),
        ("joins refused", "", refused.into()),
    ]
}
