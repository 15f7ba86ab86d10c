//! A request through the pool, the dispatcher and the ClassPortInfo receiver, built in and loaded:
//! `cargo bench -p rsm-tests --bench dispatch`. It fails if a target is missed.

use std::ffi::c_void;
use std::hint::black_box;
use std::process::ExitCode;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rsm_engine::{Engine, Limits, Options, Registry};
use rsm_subnet::PassiveLock;
use rsm_wire::{Address, AttributeId, Lid, Mad, Method, SaHeader};

/// Short rounds in turns, of which the median counts, so that other load hits both sides alike.
const ROUNDS: usize = 501;
const REQUESTS: u32 = 10_000;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

/// Puts a counter before glibc's allocator. A `#[global_allocator]` would not see a loaded library.
macro_rules! counted {
    ($($name:ident = $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            unsafe extern "C" {
                fn $real($($argument: $type),*) -> *mut c_void;
            }
            ALLOCATIONS.fetch_add(1, Relaxed);
            // SAFETY: the caller keeps the contract that both functions share.
            unsafe { $real($($argument),*) }
        }
    )*};
}

counted! {
    malloc = __libc_malloc(size: usize);
    calloc = __libc_calloc(count: usize, size: usize);
    realloc = __libc_realloc(old: *mut c_void, size: usize);
}

fn engine(registry: &Registry) -> Engine<()> {
    let mut engine = Engine::new(Limits::default(), 0, Some(PassiveLock::default()));
    engine
        .add_receiver(
            registry
                .receiver("class-port-info", &Options::new())
                .unwrap(),
        )
        .unwrap();
    // The first requests size the tables.
    round(&mut engine);
    engine
}

/// Requests a second, from 1,024 hosts.
#[inline(never)]
fn round(engine: &mut Engine<()>) -> f64 {
    let header = SaHeader::request(Method::GET, AttributeId::CLASS_PORT_INFO, 0);
    let (mut request, start) = (Mad::join(header, []), Instant::now());
    for id in 0..REQUESTS {
        request.set_transaction_id(id.into());
        let from = Address::gsi(Lid(1 + id as u16 % 1024));
        engine.handle_mad(Duration::ZERO, from, black_box(request.as_bytes()));
        let reply = engine.poll_transmit().unwrap().mad;
        assert_eq!(black_box(reply)[3..6], [0x81, 0, 0]);
    }
    f64::from(REQUESTS) / start.elapsed().as_secs_f64()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> ExitCode {
    // SAFETY: the name is a C string.
    let seen_by_libraries = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"malloc".as_ptr()) };
    assert_eq!(
        seen_by_libraries, malloc as *mut c_void,
        "allocations would not be counted"
    );

    let mut registry = Registry::new(rsm_daemon::BUILT_IN).unwrap();
    let mut built_in = engine(&registry);
    registry
        .load(&rsm_tests::plugin("class-port-info"))
        .unwrap();
    let mut loaded = engine(&registry);

    let mut rates = Vec::with_capacity(ROUNDS);
    let before = ALLOCATIONS.load(Relaxed);
    rates.extend((0..ROUNDS).map(|_| (round(&mut built_in), round(&mut loaded))));
    let allocations = ALLOCATIONS.load(Relaxed) - before;

    let rate = median(rates.iter().map(|rates| rates.1));
    let ratio = median(rates.iter().map(|rates| rates.1 / rates.0));
    println!(
        "built in     {:.2} million requests a second",
        median(rates.iter().map(|rates| rates.0)) / 1e6
    );
    println!(
        "loaded       {:.2} million requests a second (target: 1)",
        rate / 1e6
    );
    println!("ratio        {ratio:.3} (target: 0.95)");
    println!(
        "allocations  {allocations} in {} requests (target: 0)",
        2 * ROUNDS * REQUESTS as usize
    );
    if allocations == 0 && rate >= 1e6 && ratio >= 0.95 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
