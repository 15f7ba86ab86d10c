//! Requests through the dispatcher and the SA on one core, with no transport.
//!
//! `cargo bench -p rsm-sa --bench queries -- [FABRIC]`

#[path = "../tests/it/snapshot.rs"]
mod snapshot;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rsm_config::Policy;
use rsm_engine::{Engine, Limits};
use rsm_sa::Sa;
use rsm_subnet::{PassiveLock, Subnet};
use rsm_topology::Topology;
use rsm_wire::{
    Address, AttributeId, Gid, Header, Mad, McMemberRecord, Method, PKey, PathRecord, SaHeader,
    Status,
};

const BROADCAST: Gid = Gid(0xFF12_401B_FFFF_0000_0000_0000_FFFF_FFFF);

fn main() -> Result<(), Box<dyn Error>> {
    let fabric = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let fabric = Topology::load(fabric.as_deref().unwrap_or("ft3:24"))?;
    let (policy, lock) = (Arc::new(Policy::default()), PassiveLock::default());
    let mut nodes = snapshot::nodes(&fabric, &policy);
    let adapters = nodes.end_ports().filter(|(id, _)| id.number != 0);
    let hosts: Vec<_> = adapters
        .map(|(_, port)| {
            (
                Address::gsi(port.info.lid()),
                Gid::new(Gid::DEFAULT_PREFIX, port.guid),
            )
        })
        .collect();
    lock.publish(Arc::new(Subnet::new(
        nodes.clone(),
        None,
        Gid::DEFAULT_PREFIX,
    )));
    let sa = Sa::new(lock.clone(), policy);
    let mut engine = Engine::<()>::new(Limits::default(), 0, None);
    sa.register(&mut engine)?;
    sa.set_master(true);

    let (epoch, mut random) = (Instant::now(), fastrand::Rng::with_seed(1));
    let mut measure = |name: &str, expected: Status, request: &dyn Fn(Gid, Gid) -> Mad| {
        let (start, mut count) = (epoch.elapsed(), 0u32);
        let mut now = start;
        while now < start + Duration::from_secs(1) {
            let [(from, source), (_, destination)] =
                [(); 2].map(|()| hosts[random.usize(..hosts.len())]);
            engine.handle_mad(now, from, request(source, destination).as_bytes());
            engine.advance(now);
            let status = engine
                .poll_transmit()
                .map(|reply| Header::read_padded(reply.mad).status());
            assert_eq!(status, Some(expected), "{name}");
            while sa.poll_output(now).is_some() {}
            (now, count) = (epoch.elapsed(), count + 1);
        }
        report(name, (now - start) / count);
    };
    let ends = |source, destination| {
        let record = PathRecord::default().with_source_gid(source);
        record
            .with_destination_gid(destination)
            .with_path_count(1)
            .with_pkey(PKey::DEFAULT)
    };
    let path = |method, mask| SaHeader::request(method, AttributeId::PATH_RECORD, mask);
    measure(
        "one path, as IPoIB asks",
        Status::SUCCESS,
        &|source, destination| Mad::join(path(Method::GET, 0x340C), ends(source, destination)),
    );
    measure("paths to every port", Status::SUCCESS, &|source, _| {
        Mad::join(path(Method::GET_TABLE, 0x8), ends(source, source))
    });
    measure("every NodeRecord", Status::SUCCESS, &|_, _| {
        Mad::join(
            SaHeader::request(Method::GET_TABLE, AttributeId::NODE_RECORD, 0),
            [],
        )
    });
    if hosts.len() > 724 {
        measure(
            "refusing all pairs' paths",
            Status::NO_RESOURCES,
            &|_, _| Mad::join(path(Method::GET_TABLE, 0), []),
        );
    }

    // Every host joins the broadcast group and one of 512 others, and then leaves both.
    let shared_groups = u128::from(snapshot::MLIDS / 2);
    let (mut spent, mut rounds) = ([Duration::ZERO; 2], 0);
    while spent[0] < Duration::from_secs(1) {
        for (method, spent) in [Method::SET, Method::DELETE].into_iter().zip(&mut spent) {
            let header = SaHeader::request(method, AttributeId::MC_MEMBER_RECORD, 0x130C7);
            let start = Instant::now();
            for (number, &(from, gid)) in (0..).zip(&hosts) {
                for mgid in [BROADCAST, Gid((0xFF12 << 112) + number % shared_groups)] {
                    let record = McMemberRecord::default().with_mgid(mgid).with_port_gid(gid);
                    let record = record
                        .with_join_state(1)
                        .with_q_key(0x0B1B)
                        .with_pkey(PKey::DEFAULT);
                    let now = epoch.elapsed();
                    engine.handle_mad(now, from, Mad::join(header, record).as_bytes());
                    engine.advance(now);
                    // A join's answer is handed to the caller, which holds it for the tree.
                    let reply = match sa.poll_reply(now) {
                        Some(held) => Header::read(held.message.bytes())?,
                        None => Header::read(engine.poll_transmit().ok_or("no reply")?.mad)?,
                    };
                    assert_eq!(reply.status(), Status::SUCCESS);
                    assert!(sa.poll_output(now).is_some());
                }
            }
            *spent += start.elapsed();
        }
        rounds += 2 * hosts.len() as u32;
    }
    report("a join", spent[0] / rounds);
    report("a leave", spent[1] / rounds);

    let (switch, ..) = nodes.switches().next().ok_or("no switch")?;
    let mut spent = Duration::ZERO;
    for _ in 0..100 {
        nodes.port_mut(switch.port(0));
        // Held, so that the time to free it is not counted.
        let _last = lock.current();
        lock.publish(Arc::new(Subnet::new(
            nodes.clone(),
            None,
            Gid::DEFAULT_PREFIX,
        )));
        let start = Instant::now();
        sa.handle_published();
        spent += start.elapsed();
    }
    report("a snapshot with one change", spent / 100);
    Ok(())
}

fn report(name: &str, time: Duration) {
    println!("{name:<28} {time:>10.1?} each");
}
