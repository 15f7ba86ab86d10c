//! Seeded storms. `RSM_SEEDS=17` replays one seed, and `RSM_SEEDS=0..10000` runs many.

use std::collections::BTreeSet;
use std::ops::{AddAssign, Range};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rsm_world::{Chaos, Judged, Schism, Trials, logged, quietly};

fn seeds(usual: &str) -> Range<u64> {
    let text = std::env::var("RSM_SEEDS").unwrap_or(usual.into());
    let number = |text: &str| -> u64 {
        text.trim()
            .parse()
            .expect("RSM_SEEDS is SEED or FIRST..END")
    };
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Names the last seed of a thread that has begun no other for a minute, since a hang prints nothing.
fn name_hangs(begun: &Receiver<u64>) {
    let mut last = 0;
    loop {
        match begun.recv_timeout(Duration::from_secs(60)) {
            Ok(seed) => last = seed,
            Err(RecvTimeoutError::Timeout) => eprintln!("seed {last} is still running"),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Runs the seeds on every core, prints what `sum_up` makes of those that pass, and fails if any fails.
fn run_seeds<T, Tally: Default + Send>(
    seeds: Range<u64>,
    run: fn(u64) -> T,
    add: impl Fn(&mut Tally, T) + Sync,
    sum_up: impl Fn(&Tally) -> String,
) -> Tally {
    let (next, totals) = (
        AtomicU64::new(seeds.start),
        Mutex::<(Tally, BTreeSet<u64>)>::default(),
    );
    let is_replay = seeds.end - seeds.start == 1;
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let (begin, begun) = mpsc::channel();
                scope.spawn(move || name_hangs(&begun));
                let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for seed in taken.take_while(|seed| seeds.contains(seed)) {
                    begin.send(seed).unwrap();
                    let run = || run(seed);
                    match if is_replay { Ok(run()) } else { quietly(run) } {
                        Ok(outcome) => add(&mut totals.lock().unwrap().0, outcome),
                        Err(failure) => {
                            eprintln!("seed {seed}: {failure}");
                            totals.lock().unwrap().1.insert(seed);
                        }
                    }
                }
            });
        }
    });
    let (tally, failures) = totals.into_inner().unwrap();
    println!("seeds {seeds:?}: {}", sum_up(&tally));
    assert!(
        failures.is_empty(),
        "{} seeds fail; replay one with RSM_SEEDS=SEED RUST_LOG=debug: {failures:?}",
        failures.len(),
    );
    tally
}

/// What the storms that passed add up to.
#[derive(Default)]
struct Tally {
    events: u64,
    repairs: u64,
    seconds: u64,
    judged: Judged,
    worst_balance: Option<f64>,
}

impl Tally {
    fn add(&mut self, chaos: Chaos) {
        self.events += chaos.events;
        self.repairs += chaos.repairs;
        self.seconds += chaos.world.now().as_secs();
        self.judged += chaos.world.judged;
        let worst = self.worst_balance.unwrap_or(1.0);
        self.worst_balance = Some(worst.min(chaos.worst_balance));
    }
}

#[test]
fn every_storm_ends_in_a_sound_fabric() {
    run_seeds(seeds("0..300"), Chaos::run, Tally::add, |tally| {
        format!(
            "{} events and {} timed repairs in {} virtual seconds; worst balance {:.2}; {:?}",
            tally.events,
            tally.repairs,
            tally.seconds,
            tally.worst_balance.unwrap_or(1.0),
            tally.judged
        )
    });
}

#[test]
fn no_schism_loses_an_acknowledged_order() {
    let seeds = seeds("0..60");
    let is_a_sample = seeds.end - seeds.start >= 60;
    let trials = run_seeds(seeds, Schism::run, Trials::add_assign, |it| {
        format!("{it:?}")
    });
    assert!(
        !is_a_sample
            || trials
                .acknowledged
                .min(trials.conflicts)
                .min(trials.first_writes)
                > 0
    );
}

/// Each once showed a rare fault. They follow another course whenever the manager's timing changes.
#[test]
fn the_seeds_of_rare_faults_pass() {
    for seed in [
        542, 1304, 1822, 2734, 3627, 3687, 8625, 24_269, 26_973, 28_916, 41_482, 50_160, 75_875,
        77_317, 78_477, 79_271, 81_791, 82_241, 90_034, 91_216, 91_676, 92_089, 92_112, 93_325,
    ] {
        assert_eq!(quietly(|| Chaos::run(seed)).err(), None, "storm {seed}");
    }
    for seed in [674, 5358, 7050, 7446] {
        assert_eq!(quietly(|| Schism::run(seed)).err(), None, "schism {seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let run = |seed| {
        let world = Chaos::run(seed).world;
        (
            world.now(),
            world.sim.counters().clone(),
            world.lids(),
            world.routes(),
            logged(""),
        )
    };
    for seed in 0..8 {
        assert!(run(seed) == run(seed), "seed {seed} took two courses");
    }
    assert!(run(0) != run(1));
}
