//! Sending and receiving under the kernel's rules.

use std::time::Duration;

use rsm_plugin::{Binding, ErrorKind, Port, Received, Transport};
use rsm_vendor_umad::UmadPort;
use rsm_wire::{
    Address, AttributeId, Class, DirectedPath, Gid, Lid, Mad, Method, SaHeader, Smp, Status,
};

use crate::mock::{Host, QP0, QP1, SM_DISABLED};

const NOW: Duration = Duration::ZERO;
const SOON: Duration = Duration::from_millis(200);
const ANYONE: [u8; 44] = [0; 44];

fn manager(host: &Host) -> UmadPort {
    let port = host.open();
    let methods = [Method::GET, Method::GET_TABLE, Method::GET_MULTI];
    for (class, version) in [
        (Class::SUBNET_DIRECTED, 1),
        (Class::SUBNET_ADMINISTRATION, 2),
    ] {
        port.bind(&Binding::new(class, version).with_methods(&methods))
            .unwrap();
    }
    port
}

fn probe(first_hop: u8, id: u64) -> Smp {
    let path = DirectedPath::through(&[first_hop, 9]).unwrap();
    Smp::directed(Method::GET, AttributeId::NODE_INFO, 0, &path).with_transaction_id(id)
}

fn query(method: Method) -> SaHeader {
    SaHeader::request(method, AttributeId::PATH_RECORD, 0)
        .with_transaction_id(0x1122_3344_5566_7788)
}

fn table(records: usize) -> Vec<u8> {
    let header = query(Method::GET_TABLE)
        .reply(Status::SUCCESS)
        .with_rmpp_active(true);
    let records = (0..records * 64).map(|index| index as u8);
    header.as_bytes().iter().copied().chain(records).collect()
}

#[track_caller]
fn next(port: &UmadPort) -> (Address, Vec<u8>) {
    let mut buffer = vec![0; 4096];
    match port.receive(&mut buffer, SOON).unwrap() {
        Received::Mad { from, len } => (from, buffer[..len].to_vec()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_request_is_sent_once_and_waits_for_its_reply() {
    let host = Host::plain();
    let port = manager(&host);
    port.send(
        &Address::DIRECTED,
        probe(2, 7).as_bytes(),
        Duration::from_micros(1),
    )
    .unwrap();
    let sent = host.take_sent().unwrap();
    assert_eq!(
        (sent.timeout_ms, sent.retries),
        (1, 0),
        "timeout 0 never gets a reply"
    );
    assert_eq!(
        sent.address[..13],
        [0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 0, 0, 0]
    );

    let reply = Smp::read(&sent.mad).unwrap().reply(Status::SUCCESS);
    assert!(host.deliver(0, sent.address, reply.as_bytes()));
    assert_eq!(next(&port), (Address::DIRECTED, reply.as_bytes().to_vec()));
}

#[test]
fn expiry_is_never_taken_for_a_request_and_frees_the_transaction_id() {
    let host = Host::plain();
    let port = manager(&host);
    let send = || port.send(&Address::DIRECTED, probe(2, 7).as_bytes(), SOON);
    send().unwrap();
    assert_eq!(send().unwrap_err().kind(), ErrorKind::Busy);
    host.expire();
    let mut buffer = [0; 256];
    assert_eq!(
        port.receive(&mut buffer, SOON).unwrap(),
        Received::Expired {
            to: Address::DIRECTED,
            len: 24
        }
    );
    assert_eq!(Mad::from(buffer).transaction_id() as u32, 7);
    send().unwrap();
}

#[test]
fn a_route_that_leaves_by_another_port_is_named() {
    let host = Host::plain();
    let error = manager(&host)
        .send(&Address::DIRECTED, probe(1, 7).as_bytes(), SOON)
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.message().contains("by port 2, not 1"), "{error}");
}

#[test]
fn a_reply_goes_to_the_whole_address_of_its_request() {
    let host = Host::plain();
    let port = manager(&host);
    let gid = 0xFE80_0000_0000_0001_0002_C903_0000_0042_u128;
    let head = [
        0, 0, 0x12, 0x34, 0, 0, 0, 0, 0x01, 0x02, 6, 3, 1, 4, 64, 0x28,
    ];
    let parts: [&[u8]; 5] = [
        &head,
        &gid.to_be_bytes(),
        &[0, 0x0A, 0xBC, 0xDE],
        &1_u16.to_ne_bytes(),
        &[0; 6],
    ];
    let mut address: [u8; 44] = parts.concat().try_into().unwrap();
    assert!(host.deliver(0, address, Mad::join(query(Method::GET), []).as_bytes()));

    let (from, _) = next(&port);
    assert_eq!(
        (from.lid, from.qp, from.sl, from.path_bits, from.pkey_index),
        (Lid(0x102), 0x1234, 6, 3, Some(1))
    );
    assert_eq!(
        from.global.map(|route| (route.gid, route.flow_label)),
        Some((Gid(gid), 0xA_BCDE))
    );
    let reply = query(Method::GET).reply(Status::NO_RECORDS);
    port.send(&from, reply.as_bytes(), SOON).unwrap();
    let sent = host.take_sent().unwrap();
    address[4..8].copy_from_slice(&Address::GSI_Q_KEY.to_be_bytes());
    assert_eq!((sent.address, sent.timeout_ms), (address, 0));
    assert_eq!(sent.mad, Mad::join(reply, []).as_bytes());
}

#[test]
fn the_default_partition_is_looked_up() {
    let host = Host::plain();
    manager(&host)
        .send(&Address::gsi(Lid(1)), query(Method::GET).as_bytes(), SOON)
        .unwrap();
    assert_eq!(
        host.take_sent().unwrap().address[36..38],
        2_u16.to_ne_bytes()
    );
}

#[test]
fn a_table_keeps_its_exact_length_and_its_windows_are_retried() {
    for records in [0, 1, 3, 4, 500] {
        let host = Host::plain();
        let port = manager(&host);
        port.send(&Address::gsi(Lid(9)), &table(records), NOW)
            .unwrap();
        let sent = host.take_sent().unwrap();
        assert_eq!(
            (sent.mad, sent.timeout_ms, sent.retries),
            (table(records), 0, 3)
        );

        // The client asks again, and then never acknowledges.
        port.send(&Address::gsi(Lid(9)), &table(records), NOW)
            .unwrap();
        host.expire();
        assert_eq!(port.receive(&mut [0; 256], NOW).unwrap(), Received::Nothing);
    }
}

#[test]
fn a_long_message_stays_queued_until_there_is_room() {
    let host = Host::plain();
    let port = manager(&host);
    let mut long = table(20);
    long[3] = Method::GET_MULTI.0;
    assert!(host.deliver(0, ANYONE, &long));
    assert!(host.deliver(0, ANYONE, probe(2, 1).as_bytes()));
    for room in [256, long.len() - 1] {
        assert_eq!(
            port.receive(&mut vec![0; room], SOON).unwrap(),
            Received::TooLarge { len: long.len() }
        );
    }
    assert_eq!(next(&port).1, long);
    assert_eq!(next(&port).1, probe(2, 1).as_bytes());
}

#[test]
fn a_signal_is_nothing_and_a_lost_adapter_closes_the_port() {
    let host = Host::plain();
    let port = manager(&host);
    host.fail_next(libc::EINTR);
    assert_eq!(port.receive(&mut [0; 256], NOW).unwrap(), Received::Nothing);
    host.fail_next(libc::EIO);
    assert_eq!(
        port.receive(&mut [0; 256], SOON).unwrap_err().kind(),
        ErrorKind::Closed
    );
    host.fail_next(libc::ENOMEM);
    let error = port
        .send(&Address::DIRECTED, probe(2, 1).as_bytes(), SOON)
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Other && error.message().contains("memory"),
        "{error}"
    );
}

#[test]
fn a_burst_costs_one_call_of_the_kernel_for_each_mad() {
    let host = Host::plain();
    let port = manager(&host);
    for id in 0..64 {
        port.send(&Address::DIRECTED, probe(2, id).as_bytes(), SOON)
            .unwrap();
        let reply = Smp::read(&host.take_sent().unwrap().mad)
            .unwrap()
            .reply(Status::SUCCESS);
        assert!(host.deliver(0, ANYONE, reply.as_bytes()));
    }
    for id in 0..64 {
        assert_eq!(
            Mad::read(&next(&port).1).unwrap().transaction_id() as u32,
            id
        );
    }
    assert_eq!(host.system_calls(), 128);
}

#[test]
fn queue_pairs_on_separate_devices_are_one_port_and_take_turns() {
    let host = Host::empty();
    host.add("mlx5_0", 1, "InfiniBand", SM_DISABLED, 0x51, QP1);
    host.add("smi0", 1, "InfiniBand", 0, 0x51, QP0);
    host.add("smi0", 2, "InfiniBand", 0, 0x51, QP0);
    let [listed] = &host.umad.ports().unwrap()[..] else {
        panic!("not one port")
    };
    assert_eq!((&*listed.adapter, listed.capability_mask), ("mlx5_0", 0));
    assert!(listed.issm_path.ends_with("/issm1"));

    let port = manager(&host);
    assert_eq!(port.attributes().unwrap(), *listed);
    port.send(&Address::DIRECTED, probe(1, 1).as_bytes(), SOON)
        .unwrap();
    port.send(&Address::gsi(Lid(1)), query(Method::GET).as_bytes(), SOON)
        .unwrap();
    assert_eq!([(); 2].map(|()| host.take_sent().unwrap().device), [1, 0]);

    for _ in 0..3 {
        assert!(host.deliver(0, ANYONE, query(Method::GET).as_bytes()));
    }
    for id in 0..2 {
        assert!(host.deliver(1, ANYONE, probe(1, id).as_bytes()));
    }
    assert_eq!(
        [(); 5].map(|()| next(&port).1[1]),
        [0x03, 0x81, 0x03, 0x81, 0x03]
    );
}
