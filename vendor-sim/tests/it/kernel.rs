//! The rules of the kernel's MAD layer.

use std::time::Duration;

use rsm_plugin::{Binding, ErrorKind};
use rsm_vendor_sim::ClientId;
use rsm_wire::{
    Address, AttributeId, Capabilities, Class, GlobalRoute, Header, Lid, Mad, Method, Notice, PKey,
    PKeyBlock, SaHeader, Smp, Status, TrapNumber,
};

use crate::bench::{A, B, Bench, PATHS, WAIT, directed};

const SA: Binding = Binding::new(Class::SUBNET_ADMINISTRATION, 2);
const TO_SERVER: Address = Address::gsi(Lid(1));

/// An SA on `A`, and its client on `B`.
fn served(binding: Binding) -> (Bench, ClientId, ClientId) {
    let mut bench = Bench::active();
    let [server, client] = [A, B].map(|end| bench.sim.attach(end));
    let takes = binding.with_methods(&[Method::GET_TABLE]);
    bench.sim.bind(server, &takes).unwrap();
    bench.sim.bind(client, &binding).unwrap();
    (bench, server, client)
}

fn query(method: Method) -> Mad {
    let header = SaHeader::request(method, AttributeId::NODE_RECORD, 0);
    Mad::join(header.with_transaction_id(0xAAAA_AAAA_0000_0007), [])
}

fn table(request: &[u8], length: usize) -> Vec<u8> {
    let header = SaHeader::read_padded(request).reply(Status::SUCCESS);
    let mut table = header.with_rmpp_active(true).as_bytes().to_vec();
    table.extend((SaHeader::SIZE..length).map(|index| index as u8));
    table
}

#[test]
fn a_long_reply_arrives_whole_and_once() {
    for length in [56, 120, 100_056] {
        let (mut bench, server, client) = served(SA);
        let sim = &mut bench.sim;
        let query = query(Method::GET_TABLE);
        sim.send(client, &TO_SERVER, query.as_ref(), WAIT).unwrap();
        let request = sim.take(server).unwrap();
        let id = Header::read_padded(&request.bytes).transaction_id();
        assert!(id as u32 == 7 && id != query.transaction_id());
        let table = table(&request.bytes, length);
        for _ in 0..2 {
            (sim.send(server, &request.address, &table, Duration::ZERO)).unwrap();
        }
        assert_eq!(sim.take(client).unwrap().bytes[36..], table[36..]);
        sim.advance(WAIT);
        assert_eq!(sim.take(client), None);
    }
}

#[test]
fn a_reply_is_delivered_only_while_its_request_waits() {
    let (mut bench, server, client) = served(SA);
    let (sim, query) = (&mut bench.sim, query(Method::GET_TABLE));
    sim.send(client, &TO_SERVER, query.as_ref(), WAIT).unwrap();
    let again = sim.send(client, &TO_SERVER, query.as_ref(), WAIT);
    assert_eq!(again.unwrap_err().kind(), ErrorKind::Busy);
    let request = sim.take(server).unwrap();
    let reply = table(&request.bytes, 56);
    let mut with_grh = request.address;
    with_grh.global = Some(GlobalRoute::default());
    sim.send(server, &with_grh, &reply, Duration::ZERO).unwrap();
    assert_eq!((sim.take(client), sim.poll_timeout()), (None, Some(WAIT)));

    sim.advance(WAIT);
    let expiry = sim.take(client).unwrap();
    assert_eq!((expiry.expired, expiry.bytes.len()), (true, 24));
    (sim.send(client, &TO_SERVER, query.as_ref(), Duration::ZERO)).unwrap();
    (sim.send(server, &request.address, &reply, Duration::ZERO)).unwrap();
    assert_eq!(sim.take(client), None);
}

#[test]
fn a_program_that_runs_rmpp_itself_sees_each_segment() {
    let mut raw = SA;
    raw.rmpp = false;
    let (mut bench, server, client) = served(raw);
    let sim = &mut bench.sim;
    (sim.send(client, &TO_SERVER, query(Method::GET_TABLE).as_ref(), WAIT)).unwrap();
    let request = sim.take(server).unwrap();
    let (segment, whole) = (table(&request.bytes, 256), table(&request.bytes, 257));
    for _ in 0..2 {
        (sim.send(server, &request.address, &segment, Duration::ZERO)).unwrap();
        assert_eq!(sim.take(client).unwrap().bytes, segment);
    }
    assert!((sim.send(server, &request.address, &whole, Duration::ZERO)).is_err());
}

#[test]
fn a_method_has_one_owner_on_a_port_until_it_goes() {
    let (mut bench, server, client) = served(SA);
    let sim = &mut bench.sim;
    let (rival, takes) = (sim.attach(A), SA.with_methods(&[Method::GET_TABLE]));
    assert_eq!(sim.bind(rival, &takes).unwrap_err().kind(), ErrorKind::Busy);
    sim.bind(client, &takes).unwrap();
    sim.detach(server);
    sim.bind(rival, &takes).unwrap();
    assert_eq!(sim.bind(server, &SA).unwrap_err().kind(), ErrorKind::Closed);
    for class in [0, 0x30, 0x50] {
        assert!(sim.bind(rival, &Binding::new(Class(class), 1)).is_err());
    }
}

#[test]
fn the_kernel_refuses_a_get_that_nobody_takes_and_drops_the_rest() {
    let (mut bench, _, client) = served(SA);
    let sim = &mut bench.sim;
    (sim.send(client, &TO_SERVER, query(Method::GET).as_ref(), WAIT)).unwrap();
    let reply = Header::read_padded(&sim.take(client).unwrap().bytes);
    assert_eq!(reply.status(), Status::BAD_ATTRIBUTE);
    (sim.send(client, &TO_SERVER, query(Method::DELETE).as_ref(), WAIT)).unwrap();
    assert_eq!(sim.take(client), None);
}

#[test]
fn two_limited_members_cannot_talk() {
    let (mut bench, server, client) = served(SA);
    for (keys, index) in [([0x8011, 0xFFFF], Some(1)), ([0x8011, 0x7FFF], None)] {
        bench.set(
            A.node,
            AttributeId::PKEY_TABLE,
            0,
            PKeyBlock::from_iter(keys.map(PKey)),
        );
        bench.set(
            B.node,
            AttributeId::PKEY_TABLE,
            0,
            PKeyBlock::from_iter([PKey(0x7FFF)]),
        );
        let query = query(Method::GET_TABLE);
        (bench
            .sim
            .send(client, &TO_SERVER, query.as_ref(), Duration::ZERO))
        .unwrap();
        let request = bench.sim.take(server);
        assert_eq!(request.and_then(|got| got.address.pkey_index), index);
    }
    assert_eq!(bench.port(A.node, 1).p_key_violations(), 1);
}

#[test]
fn is_sm_has_one_holder_and_is_reported_by_trap_144() {
    let mut bench = Bench::routed();
    let [first, second] = [B, B].map(|end| bench.sim.attach(end));
    bench.sim.set_is_sm(first, true).unwrap();
    assert!(bench.sim.set_is_sm(second, true).is_err());
    bench.sim.detach(second);
    bench.sim.detach(first);
    let reported = bench.drain().into_iter().map(|trap| {
        let notice = Notice::read_padded(&Smp::read_padded(&trap.bytes).data());
        assert_eq!(
            (notice.trap(), notice.subject_lid()),
            (TrapNumber(144), Lid(4))
        );
        notice.new_capabilities().contains(Capabilities::IS_SM)
    });
    assert_eq!(Vec::from_iter(reported), [true, false]);
}

#[test]
fn a_program_gets_only_sm_info_unless_the_port_has_no_agent() {
    let mut bench = Bench::routed();
    let program = bench.sim.attach(B);
    let binding = Binding::new(Class::SUBNET_DIRECTED, 1).with_methods(&[Method::GET]);
    bench.sim.bind(program, &binding).unwrap();
    let answers = |bench: &mut Bench, attribute| {
        bench.post(
            Address::DIRECTED,
            directed(Method::GET, attribute, 0, PATHS[3]),
        );
        let request = bench.sim.take(program);
        if let Some(request) = &request {
            let reply = Smp::read_padded(&request.bytes).reply(Status::SUCCESS);
            assert_eq!(reply.hop_pointer(), 4);
            (bench
                .sim
                .send(program, &request.address, reply.as_ref(), Duration::ZERO))
            .unwrap();
        }
        assert_eq!(bench.drain().len(), 1);
        request.is_some()
    };
    assert!(answers(&mut bench, AttributeId::SM_INFO));
    assert!(!answers(&mut bench, AttributeId::NODE_INFO));
    assert!(bench.sim.read_device(B, AttributeId::NODE_INFO, 0).is_err());
    bench.sim.remove_agent(B);
    assert!(answers(&mut bench, AttributeId::NODE_INFO));
    assert!(bench.sim.read_device(B, AttributeId::NODE_INFO, 0).is_ok());
}

#[test]
fn a_program_has_only_so_many_waits_and_can_abandon_one() {
    let (mut bench, _, client) = served(SA);
    let sim = &mut bench.sim;
    let nowhere = Address::gsi(Lid(9));
    let request = |id| query(Method::GET_TABLE).with_transaction_id(id);
    let refused = (0..=200_000).find(|&id| {
        sim.send(client, &nowhere, request(id).as_ref(), WAIT)
            .is_err()
    });
    assert_eq!(refused, Some(200_000));
    sim.abandon(client, request(7).as_ref());
    sim.send(client, &nowhere, request(7).as_ref(), 2 * WAIT)
        .unwrap();
    sim.advance(WAIT);
    assert_eq!(std::iter::from_fn(|| sim.take(client)).count(), 199_999);
}
