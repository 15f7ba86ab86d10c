//! The records of nodes, ports and switches.

use std::sync::Arc;

use rsm_subnet::KnownManager;
use rsm_wire::*;

use crate::query::{all, get, table};
use crate::rig::{LEAF_0, Rig};

#[test]
fn a_node_is_found_by_any_of_its_names() {
    let mut rig = Rig::with("lmc 1", "");
    let by_lid = |lid| get(1, NodeRecord::default().with_lid(lid));
    let node = rig.one(1, by_lid(rig.lid(3))).unwrap();
    assert_eq!(
        (node.description().text(), node.info().port_guid()),
        ("h3".into(), rig.guid(3))
    );
    assert_eq!(rig.one(1, by_lid(Lid(rig.lid(3).0 + 1))), Ok(node));
    for mask in [1 << 7, 1 << 8, 1 << 14, 0x7FFF] {
        assert_eq!(rig.one(1, get(mask, node)), Ok(node), "{mask:#x}");
    }
    assert_eq!(rig.count(1, table(1 << 4, node)), 8, "by type");
    assert_eq!(rig.count(1, all::<NodeRecord>()), 14);
}

#[test]
fn a_get_needs_exactly_one_match_and_a_table_may_be_empty() {
    let mut rig = Rig::new();
    let nobody = NodeRecord::default().with_lid(Lid(99));
    assert_eq!(rig.one(1, get(1, nobody)), Err(Status::NO_RECORDS));
    assert_eq!(rig.one(1, get(0, nobody)), Err(Status::TOO_MANY_RECORDS));
    rig.send(1, table(1, nobody).mad());
    assert_eq!(rig.reply().len(), 56);
}

#[test]
fn what_is_not_served_gets_an_error() {
    let mut rig = Rig::new();
    let header = SaHeader::request(Method::GET, AttributeId::NODE_RECORD, 0);
    let requests = [
        (header.with_method(Method::SET), Status::BAD_ATTRIBUTE),
        (
            header.with_attribute(AttributeId(0x77)),
            Status::BAD_ATTRIBUTE,
        ),
        (
            header
                .with_method(Method::GET_TRACE_TABLE)
                .with_attribute(AttributeId::TRACE_RECORD),
            Status::BAD_ATTRIBUTE,
        ),
        (header.with_method(Method(0x44)), Status::BAD_ATTRIBUTE),
        (header.with_class_version(1), Status::BAD_VERSION),
    ];
    for (header, status) in requests {
        rig.send(1, Mad::join(header, []));
        assert_eq!(
            Header::read(&rig.reply()).unwrap().status(),
            status,
            "{header:?}"
        );
    }
}

#[test]
fn an_unknown_lid_gets_no_answer() {
    let mut rig = Rig::new();
    for method in [Method::GET, Method::GET_TABLE] {
        let header = SaHeader::request(method, AttributeId::NODE_RECORD, 0);
        rig.send(98, Mad::join(header, []));
        assert_eq!(rig.replies(), []);
    }
    assert_eq!(rig.sa.counters().dropped_unknown_lid, 2);
}

#[test]
fn the_modifier_matches_capabilities_by_their_bits() {
    let mut rig = Rig::new();
    let info = &mut rig.port(2, 1).info;
    info.set_capabilities(info.capabilities() | Capabilities::IS_SM);
    rig.publish();
    let wanted = PortInfo::default().with_capabilities(Capabilities::IS_SM);
    let mut query = table(1 << 7, PortInfoRecord::default().with_info(wanted));
    assert_eq!(rig.count(1, query), 0);
    query.header.set_modifier(1 << 31);
    assert_eq!(rig.one(1, query).unwrap().lid(), rig.lid(2));
}

#[test]
fn a_switch_has_a_record_for_each_port_and_link() {
    let mut rig = Rig::new();
    let leaf = rig.lid(LEAF_0);
    let ports = rig
        .ask(1, table(1, PortInfoRecord::default().with_lid(leaf)))
        .unwrap();
    assert_eq!(
        Vec::from_iter(ports.iter().map(PortInfoRecord::port)),
        [0, 1, 2, 3, 4]
    );
    assert_eq!(rig.one(1, get(3, ports[3])), Ok(ports[3]));

    let link = LinkRecord::default()
        .with_from_lid(leaf)
        .with_from_port(2)
        .with_to_lid(rig.lid(1))
        .with_to_port(1);
    assert_eq!(rig.count(1, table(1, link)), 4);
    assert_eq!(rig.one(1, get(3, link)), Ok(link));
    assert_eq!(rig.one(1, get(8, link)), Ok(link));
    assert_eq!(rig.count(1, all::<LinkRecord>()), 32);
}

#[test]
fn forwarding_tables_come_in_blocks() {
    let mut rig = Rig::with("lmc 3", "");
    let masks = MulticastBlock::from_iter([0b110]);
    rig.switch(LEAF_0).multicast = Arc::new([((1, 0), masks)].into());
    rig.publish();
    assert_eq!(rig.count(1, all::<SwitchInfoRecord>()), 6);

    let wanted = LinearForwardingRecord::default().with_lid(rig.lid(LEAF_0));
    assert_eq!(rig.count(1, table(1, wanted)), 2);
    let ports = rig.one(1, get(3, wanted)).unwrap().ports();
    assert_eq!([ports[0], ports[8], ports[23]], [NO_ROUTE, 1, 2]);

    let blocks = rig.ask(1, all::<MulticastForwardingRecord>()).unwrap();
    let found: Vec<_> = blocks
        .iter()
        .map(|record| (record.block(), record.masks()))
        .collect();
    assert_eq!(found, [(0, MulticastBlock::default()), (1, masks)]);
}

#[test]
fn lane_and_key_tables_are_those_of_the_port() {
    let mut rig = Rig::with("", "Default=0x7fff:ALL=full; blue=0x11:ALL=limited;");
    let (lanes, weights) = (SlToVl::new([3; 16]), VlArbitration::from_iter([0x0140]));
    rig.port(LEAF_0, 2).sl_to_vl = Some(lanes);
    rig.port(LEAF_0, 2).vl_arbitration = Some([(3, weights)].into());
    rig.publish();
    let leaf = rig.lid(LEAF_0);

    let wanted = SlToVlRecord::default()
        .with_lid(leaf)
        .with_input_port(4)
        .with_output_port(2);
    assert_eq!(rig.one(1, get(7, wanted)), Ok(wanted.with_lanes(lanes)));
    assert_eq!(rig.count(1, table(1, wanted)), 25);
    let wanted = VlArbitrationRecord::default()
        .with_lid(leaf)
        .with_port(2)
        .with_block(3);
    assert_eq!(rig.one(1, get(7, wanted)), Ok(wanted.with_table(weights)));

    let wanted = PKeyTableRecord::default().with_lid(rig.lid(1));
    let blocks = rig.ask(1, table(1, wanted).with_key(1)).unwrap();
    let keys: Vec<_> = blocks.iter().map(PKeyTableRecord::keys).collect();
    assert_eq!(
        keys,
        [
            PKeyBlock::from_iter([PKey::DEFAULT, PKey(0x11)]),
            PKeyBlock::default()
        ]
    );
    assert_eq!(blocks[1].as_bytes()[2..4], [1, 0], "as saquery reads it");
    let second = get(7, wanted.with_block(1).with_port(9));
    assert_eq!(rig.one(1, second.with_key(1)), Ok(blocks[1]));
    let wanted = VlArbitrationRecord::default().with_lid(rig.lid(1));
    assert_eq!(rig.one(1, get(7, wanted.with_block(1))).unwrap().port(), 1);
}

#[test]
fn managers_are_listed_without_their_key() {
    let mut rig = Rig::new();
    for (host, state) in [(0, SmState::MASTER), (5, SmState::STANDBY)] {
        let info = SmInfo::default()
            .with_guid(rig.guid(host))
            .with_state(state)
            .with_sm_key(7);
        rig.managers.push(KnownManager {
            lid: rig.lid(host),
            info,
        });
    }
    rig.publish();
    assert_eq!(rig.count(1, all::<SmInfoRecord>()), 2);
    let wanted = SmInfoRecord::default().with_info(SmInfo::default().with_state(SmState::STANDBY));
    let standby = rig.one(1, get(1 << 6, wanted).with_key(1)).unwrap();
    assert_eq!((standby.lid(), standby.info().sm_key()), (rig.lid(5), 0));
}
