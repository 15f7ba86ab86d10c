//! Seeded storms. `RSM_SEEDS=17` replays one seed, and `RSM_SEEDS=0..10000` runs many.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use rsm_world::{Chaos, Judged, logged, quietly};

fn seeds() -> Range<u64> {
    let text = std::env::var("RSM_SEEDS").unwrap_or("0..300".into());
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

/// What the seeds that passed add up to, and which failed.
#[derive(Default)]
struct Tally {
    events: u64,
    repairs: u64,
    seconds: u64,
    judged: Judged,
    worst_balance: Option<f64>,
    failures: BTreeSet<u64>,
}

impl Tally {
    fn add(&mut self, seed: u64, outcome: Result<Chaos, String>) {
        match outcome {
            Ok(chaos) => {
                self.events += chaos.events;
                self.repairs += chaos.repairs;
                self.seconds += chaos.world.now().as_secs();
                self.judged += chaos.world.judged;
                let worst = self.worst_balance.unwrap_or(1.0);
                self.worst_balance = Some(worst.min(chaos.worst_balance));
            }
            Err(failure) => {
                eprintln!("seed {seed}: {failure}");
                self.failures.insert(seed);
            }
        }
    }
}

#[test]
fn every_storm_ends_in_a_sound_fabric() {
    let seeds = seeds();
    let (next, tally) = (AtomicU64::new(seeds.start), Mutex::<Tally>::default());
    let is_replay = seeds.end - seeds.start == 1;
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for seed in taken.take_while(|seed| seeds.contains(seed)) {
                    let run = || Chaos::run(seed);
                    let outcome = if is_replay { Ok(run()) } else { quietly(run) };
                    tally.lock().unwrap().add(seed, outcome);
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    println!(
        "seeds {seeds:?}: {} events and {} timed repairs in {} virtual seconds; worst balance {:.2}; {:?}",
        tally.events,
        tally.repairs,
        tally.seconds,
        tally.worst_balance.unwrap_or(1.0),
        tally.judged
    );
    assert!(
        tally.failures.is_empty(),
        "{} seeds fail; replay one with RSM_SEEDS=SEED RUST_LOG=debug: {:?}",
        tally.failures.len(),
        tally.failures
    );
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
