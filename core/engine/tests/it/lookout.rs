//! Waits that another thread ends, on a transport that has no `wake`.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rsm_engine::{Lookout, Port, Waker, receive_whole};
use rsm_plugin::Received;

use crate::support::{Cable, PATIENCE, get, host};

const MOMENT: Duration = Duration::from_millis(20);

fn watched() -> (Arc<Cable>, Arc<Lookout>, Waker) {
    let (cable, waker) = (Cable::new(), Waker::default());
    let port = Lookout::new(Arc::clone(&cable) as _, waker.clone());
    (cable, port, waker)
}

fn is_cut_short(port: &Lookout, wait: Duration) -> bool {
    let start = Instant::now();
    assert_eq!(port.receive(&mut [0; 256], wait), Ok(Received::Nothing));
    start.elapsed() < wait
}

#[test]
fn a_wake_before_or_during_a_wait_ends_that_one() {
    let (_, port, waker) = watched();
    waker.wake();
    assert!(is_cut_short(&port, PATIENCE) && !is_cut_short(&port, MOMENT));
    thread::spawn(move || {
        thread::sleep(MOMENT);
        waker.wake();
    });
    assert!(is_cut_short(&port, PATIENCE) && !is_cut_short(&port, MOMENT));
}

#[test]
fn no_message_is_lost_or_out_of_order_among_wakes() {
    let (cable, port, waker) = watched();
    let message = |id: u64| {
        get(1, id)
            .as_bytes()
            .repeat(1 + usize::from(id.is_multiple_of(7)))
    };
    thread::spawn(move || {
        let mut random = fastrand::Rng::with_seed(1);
        for id in 0..100 {
            thread::sleep(Duration::from_micros(random.u64(..3000)));
            waker.wake();
            cable.deliver(host(1), message(id));
        }
    });
    let (mut buffer, mut next, start) = (Vec::new(), 0, Instant::now());
    while next < 100 {
        assert!(start.elapsed() < PATIENCE, "message {next} is lost");
        if let Received::Mad { len, .. } = receive_whole(&*port, &mut buffer, PATIENCE).unwrap() {
            assert_eq!(buffer[..len], message(next));
            next += 1;
        }
    }
}

#[test]
fn a_port_that_is_being_watched_is_closed_with_its_lookout() {
    let (cable, port, _waker) = watched();
    port.keep_watch(|_| {});
    is_cut_short(&port, Duration::ZERO);
    drop(port);
    assert_eq!(Arc::strong_count(&cable), 1);
}
