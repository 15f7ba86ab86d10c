//! Runs one world through many events, and fails if the heap grows.
//!
//! `cargo bench -p rsm-world --bench memory -- [EVENTS [SEED]]`

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rsm_world::Chaos;

const READINGS: u64 = 10;
/// What the later readings may exceed the earlier ones by. Over half of 100,000 events, a leak of
/// two bytes an event is more.
const SLACK: usize = 64 << 10;

static HELD: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: each call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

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
