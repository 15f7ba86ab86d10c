//! Seeded storms. `RSM_SEEDS=17` replays one seed, and `RSM_SEEDS=0..10000` runs many.

use std::ops::Range;
use std::panic::catch_unwind;

use rsm_world::{Chaos, logged};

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

#[test]
fn every_storm_ends_in_a_sound_fabric() {
    const MOST_FAILURES: usize = 40;
    let (mut failed, mut events, mut seconds, mut balance) = (Vec::new(), 0, 0, 1f64);
    for seed in seeds() {
        match catch_unwind(|| Chaos::run(seed)) {
            Ok(chaos) => {
                events += chaos.events;
                seconds += chaos.world.now().as_secs();
                balance = balance.min(chaos.worst_balance);
            }
            Err(_) => {
                eprintln!("Replay the failure above with RSM_SEEDS={seed} RUST_LOG=debug\n");
                failed.push(seed);
            }
        }
        if failed.len() == MOST_FAILURES {
            break;
        }
    }
    println!(
        "seeds {:?}: {events} events in {seconds} virtual seconds; worst balance {balance:.2}",
        seeds()
    );
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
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
