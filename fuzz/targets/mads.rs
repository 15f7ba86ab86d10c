//! MADs into the dispatcher of a whole manager that has brought a small fabric up. They reach the
//! SA's records, ClassPortInfo, SMInfo and traps. No receiver may fail, and no wrapper may be lost.
#![no_main]

use std::sync::Arc;
use std::time::Duration;

use rsm_config::Policy;
use rsm_daemon::{BUILT_IN, Output, Stack};
use rsm_engine::{Count, Registry};
use rsm_manager::Setup;
use rsm_topology::Topology;
use rsm_vendor_sim::{ClientId, Simulator};
use rsm_wire::{Address, Gid, Header, Lid, SmState};

struct Subnet {
    simulator: Simulator,
    client: ClientId,
    stack: Stack,
}

thread_local! {
    /// Checking the plugins is slow, and never depends on the input.
    static REGISTRY: Registry = Registry::new(BUILT_IN).unwrap();
}

impl Subnet {
    fn up() -> Self {
        let topology = Topology::load("ft2:2").unwrap();
        let end = topology.default_end().unwrap();
        let mut simulator = Simulator::new(topology, 0);
        let policy = Policy::from_texts(Default::default(), &Default::default()).unwrap();
        let setup = Setup {
            policy: Arc::new(policy),
            ..Setup::default()
        };
        let stack = REGISTRY
            .with(|registry| Stack::new(setup, registry, 0, Duration::ZERO))
            .unwrap();
        let client = simulator.attach(end);
        for binding in stack.bindings() {
            simulator.bind(client, &binding).unwrap();
        }
        let mut subnet = Self {
            simulator,
            client,
            stack,
        };
        subnet.run(Duration::from_secs(2));
        assert_eq!(subnet.stack.manager().status().role, SmState::MASTER);
        subnet
    }

    fn run(&mut self, time: Duration) {
        let Self {
            simulator,
            client,
            stack,
        } = self;
        let end = simulator.now() + time;
        loop {
            let now = simulator.now();
            stack.advance(now);
            while let Some(output) = stack.poll_output(now) {
                match output {
                    Output::Plan(job) => stack.handle_planned(now, job.run()),
                    Output::SetIsSm(on) => simulator.set_is_sm(*client, on).unwrap(),
                    Output::Store { serial, .. } => stack.handle_stored(now, serial, true),
                    Output::Duty(_) | Output::Event(_) => {}
                }
            }
            while let Some(transmit) = stack.poll_transmit() {
                // The kernel refuses the reply to a request whose route is nonsense.
                let _ = simulator.send(*client, transmit.to, transmit.mad, transmit.reply_within);
            }
            match simulator.take(*client) {
                Some(delivery) if delivery.expired => stack.handle_expired(now, &delivery.bytes),
                Some(delivery) => stack.handle_mad(now, delivery.address, &delivery.bytes),
                None => match stack
                    .poll_timeout()
                    .into_iter()
                    .chain(simulator.poll_timeout())
                    .min()
                {
                    Some(next) if next <= end => simulator.advance(next),
                    _ => return simulator.advance(end),
                },
            }
        }
    }

    /// Guessing a port's GID would take the fuzzer too long, so `@` and a digit stand for one.
    fn expand(&self, mut bytes: &[u8]) -> Vec<u8> {
        let mut mad = Vec::new();
        while let [byte, rest @ ..] = bytes {
            bytes = rest;
            if let (b'@', [node @ b'0'..=b'1', rest @ ..]) = (byte, rest) {
                let end = rsm_topology::End {
                    node: usize::from(node - b'0'),
                    port: 1,
                };
                mad.extend(
                    Gid::new(
                        Gid::DEFAULT_PREFIX,
                        self.simulator.attributes(end).port_guid,
                    )
                    .0
                    .to_be_bytes(),
                );
                bytes = rest;
            } else {
                mad.push(*byte);
            }
        }
        mad
    }
}

// A record is a sender, a pause, a length, and that many bytes of a MAD.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut subnet, mut data) = (Subnet::up(), data);
    while let [sender, pause, len, rest @ ..] = data {
        let bytes;
        (bytes, data) = rest.split_at(
            rest.len()
                .min(usize::from(*len) + (usize::from(sender & 0x40) << 2)),
        );
        let mut mad = subnet.expand(bytes);
        if sender & 0x80 == 0 {
            mad.resize(mad.len().max(256), 0);
        }
        let _ = rsm_wire::describe(&mad);
        let lid = Lid(u16::from(sender & 7));
        let from = if Header::read_padded(&mad).class().is_smp() {
            Address::smp(lid)
        } else {
            Address::gsi(lid)
        };
        subnet.stack.handle_mad(subnet.simulator.now(), from, &mad);
        subnet.run(Duration::from_millis(u64::from(*pause) * 10));
    }
    assert_eq!(subnet.stack.engine().counters().get(Count::PluginErrors), 0);
    let is_at_rest = (0..600).any(|_| {
        subnet.run(Duration::from_millis(100));
        subnet.stack.engine().pool().in_use() == 0
    });
    assert!(is_at_rest);
});
