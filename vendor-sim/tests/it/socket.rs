//! The served simulator, with clients that misbehave.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rsm_plugin::{Binding, Options, Port, Received, Transport};
use rsm_topology::Topology;
use rsm_vendor_sim::Simulator;
use rsm_vendor_sim::socket::{Console, Server, SocketPort, SocketTransport};
use rsm_wire::{Address, AttributeId, Class, Method};

use crate::bench::directed;

const PATIENCE: Duration = Duration::from_secs(60);
/// A frame's length, the kind that greets, and the protocol's version.
const GREETING: [u8; 9] = [5, 0, 0, 0, 1, 1, 0, 0, 0];

fn with_server(test: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let server = Server::bind(&path).unwrap();
    let mut stopper = server.stopper().unwrap();
    let simulator = Simulator::new(Topology::generate("ft2:4").unwrap(), 0);
    let serving = thread::spawn(|| server.run(simulator));
    test(&path);
    stopper.write_all(&[0]).unwrap();
    serving.join().unwrap().unwrap();
}

fn open(path: &Path) -> SocketPort {
    let transport = SocketTransport::new(&Options::new().with("path", path.display())).unwrap();
    let port = transport.open(&transport.ports().unwrap()[0]).unwrap();
    port.bind(&Binding::new(Class::SUBNET_DIRECTED, 1)).unwrap();
    port
}

fn ask_neighbour(port: &SocketPort, id: u64, reply_within: Duration) {
    let get = directed(Method::GET, AttributeId::NODE_DESCRIPTION, 0, &[1]).with_transaction_id(id);
    port.send(&Address::DIRECTED, get.as_ref(), reply_within)
        .unwrap();
}

#[track_caller]
fn assert_answered(port: &SocketPort, id: u32) {
    let mut buffer = [0; 256];
    let received = port.receive(&mut buffer, PATIENCE).unwrap();
    assert!(matches!(received, Received::Mad { .. }), "{received:?}");
    assert_eq!(
        (&buffer[12..16], &buffer[64..70]),
        (&id.to_be_bytes()[..], &b"leaf0\0"[..])
    );
}

#[track_caller]
fn assert_served(port: &SocketPort) {
    ask_neighbour(port, 1, PATIENCE);
    assert_answered(port, 1);
}

#[test]
fn a_client_that_does_not_read_holds_nobody_up_and_loses_nothing() {
    const REQUESTS: u32 = 20_000;
    with_server(|path| {
        let slow = open(path);
        (0..REQUESTS).for_each(|id| ask_neighbour(&slow, id.into(), PATIENCE));
        assert_served(&open(path));
        (0..REQUESTS).for_each(|id| assert_answered(&slow, id));
    });
}

#[test]
fn a_client_that_stops_within_a_frame_holds_nobody_up() {
    with_server(|path| {
        let mut stuck = UnixStream::connect(path).unwrap();
        stuck.write_all(&GREETING[..6]).unwrap();
        assert_served(&open(path));
    });
}

#[test]
fn a_client_of_another_protocol_is_dropped() {
    with_server(|path| {
        let mut stranger = UnixStream::connect(path).unwrap();
        stranger.set_read_timeout(Some(PATIENCE)).unwrap();
        stranger.write_all(b"status\n").unwrap();
        assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
        assert_served(&open(path));
    });
}

#[test]
fn frames_of_random_bytes_harm_nobody_else() {
    with_server(|path| {
        let (bystander, mut random) = (open(path), fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let mut bytes = GREETING.to_vec();
            let length = random.u32(1..64);
            bytes.extend(length.to_le_bytes());
            bytes.push(random.u8(0..16));
            bytes.extend((1..length).map(|_| random.u8(..) >> random.u8(0..8)));
            let mut client = UnixStream::connect(path).unwrap();
            client.write_all(&bytes).unwrap();
            assert_served(&bystander);
        }
    });
}

#[test]
fn loss_and_delay_reach_the_clients() {
    with_server(|path| {
        let (console, port) = (Console::open(path).unwrap(), open(path));
        console.run("delay 10ms").unwrap();
        let start = Instant::now();
        assert_served(&port);
        assert!(start.elapsed() >= Duration::from_millis(20));

        console.run("loss 100%").unwrap();
        ask_neighbour(&port, 2, Duration::from_millis(30));
        let received = port.receive(&mut [0; 256], PATIENCE).unwrap();
        assert!(matches!(received, Received::Expired { .. }), "{received:?}");
    });
}

#[test]
fn a_resend_takes_the_place_of_its_request() {
    with_server(|path| {
        let (console, port) = (Console::open(path).unwrap(), open(path));
        console.run("loss 1").unwrap();
        ask_neighbour(&port, 1, 2 * PATIENCE);
        // The server has seen the request once it answers a later call.
        port.attributes().unwrap();
        console.run("loss 0").unwrap();
        assert_served(&port);
    });
}
