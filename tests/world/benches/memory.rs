//! Runs one world through many events, and fails if the heap grows.
//!
//! `cargo bench -p rsm-world --bench memory -- [EVENTS [SEED]]`

mod heap;

use std::sync::atomic::Ordering::Relaxed;

use rsm_world::Chaos;

use heap::HELD;

const READINGS: u64 = 10;
/// What the later readings may exceed the earlier ones by. Over half of 100,000 events, a leak of
/// two bytes an event is more.
const SLACK: usize = 64 << 10;

fn main() {
    let mut numbers = std::env::args().filter_map(|word| word.parse::<u64>().ok());
    let (events, seed) = (
        numbers.next().unwrap_or(100_000),
        numbers.next().unwrap_or(0),
    );
    let mut chaos = Chaos::new(seed);
    chaos.spares_processes = true;
    let readings = (1..=READINGS).map(|reading| {
        while chaos.events < events * reading / READINGS {
            chaos.storm();
            chaos.mend();
        }
        let held = HELD.load(Relaxed);
        println!("{:7} events: {} KiB", chaos.events, held >> 10);
        held
    });
    let readings: Vec<_> = readings.collect();
    let (earlier, later) = readings.split_at(readings.len() / 2);
    let [earlier, later] = [earlier, later].map(|half| half.iter().copied().max().unwrap());
    assert!(
        later <= earlier + SLACK,
        "the heap grew from {earlier} bytes to {later}"
    );
}
