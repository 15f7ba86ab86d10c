//! PathRecord and MultiPathRecord.

use rsm_topology::{End, Node, Topology};
use rsm_wire::*;

use crate::query::{all, get, records, table};
use crate::rig::{LEAF_0, Rig, TENANTS, policy};

const GIDS: u64 = 0xC;
const LIDS: u64 = 0x30;
const PKEY: u64 = 0x2000;
const SL: u64 = 0x8000;

/// Switches in a row with these links between them. Host n is on switch n, by a 12x XDR link.
fn chain(links: &[(Width, Speed)], options: &str) -> Rig {
    let (mut fabric, count) = (Topology::default(), links.len() + 1);
    for index in 0..2 * count {
        let node_type = if index < count {
            NodeType::ADAPTER
        } else {
            NodeType::SWITCH
        };
        fabric
            .nodes
            .push(Node::new(node_type, "", Guid(16 * index as u64 + 16), 3));
    }
    let switch = |index, port| End {
        node: count + index,
        port,
    };
    for node in 0..count {
        fabric.link(
            End { node, port: 1 },
            switch(node, 1),
            Width::X12,
            Speed::XDR,
        );
    }
    for (index, &(width, speed)) in links.iter().enumerate() {
        fabric.link(switch(index, 2), switch(index + 1, 3), width, speed);
    }
    Rig::on(fabric, policy(options, "", ""))
}

#[test]
fn the_rate_is_the_slowest_link_s_and_not_the_lowest_code() {
    let links = [
        (Width::X1, Speed::SDR),
        (Width::X2, Speed::HDR),
        (Width::X4, Speed::EDR),
        (Width::X4, Speed::NDR),
        (Width::X4, Speed::XDR),
        (Width::X12, Speed::QDR),
        (Width::X4, Speed::FDR),
    ];
    let mut rig = chain(&links, "");
    for (from, to, code) in [
        (0, 4, 2),
        (1, 2, 16),
        (1, 4, 16),
        (3, 4, 21),
        (3, 5, 21),
        (4, 5, 23),
        (4, 6, 10),
        (5, 7, 12),
    ] {
        assert_eq!(rig.path(from, to).unwrap().rate().0, code, "{from} to {to}");
        assert_eq!(rig.path(to, from).unwrap().rate().0, code, "{to} to {from}");
    }
}

#[test]
fn an_old_host_gets_a_rate_that_it_knows() {
    let links = [(Width::X4, Speed::NDR)];
    let mut rig = chain(&links, "use_original_extended_sa_rates_only TRUE");
    assert_eq!(rig.path(0, 1).unwrap().rate().mbps(), 300_000);
    for (last, mbps) in [(10, 120_000), (18, 300_000), (22, 400_000), (63, 400_000)] {
        let mut rig = chain(&links, &format!("max_rate_enum {last}"));
        assert_eq!(rig.path(0, 1).unwrap().rate().mbps(), mbps);
    }
    let mut rig = chain(&[(Width::X1, Speed::HDR)], "max_rate_enum 18");
    assert_eq!(rig.path(0, 1).unwrap().rate().mbps(), 40_000);
    let mut rig = chain(&links, "");
    rig.port(0, 1)
        .info
        .set_capabilities2(Capabilities2::EXTENDED_SPEEDS_2);
    rig.publish();
    assert_eq!(rig.path(0, 1).unwrap().rate().mbps(), 300_000);
}

#[test]
fn the_mtu_is_the_smallest_on_the_route() {
    let mut rig = chain(&[(Width::X4, Speed::EDR); 2], "");
    rig.port(5, 3).info.set_mtu_cap(Mtu::B512);
    rig.publish();
    assert_eq!(rig.path(0, 1).unwrap().mtu(), Mtu::B4096);
    assert_eq!(rig.path(0, 2).unwrap().mtu(), Mtu::B512);
}

#[test]
fn selectors_lower_a_value_or_refuse_the_path() {
    let mut rig = Rig::new();
    let pair = rig.pair(1, 6);
    let rates = [
        (Selector::LESS, 16, Ok(9)),
        (Selector::EXACTLY, 7, Ok(7)),
        (Selector::GREATER, 12, Ok(16)),
        (Selector::BEST, 2, Ok(16)),
        (Selector::GREATER, 16, Err(Status::NO_RECORDS)),
        (Selector::EXACTLY, 10, Err(Status::NO_RECORDS)),
        (Selector::EXACTLY, 63, Err(Status::REQUEST_INVALID)),
    ];
    for (selector, code, expected) in rates {
        let path = rig.one(
            1,
            get(
                GIDS | 0xC_0000,
                pair.with_rate_selector(selector).with_rate(Rate(code)),
            ),
        );
        assert_eq!(
            path.map(|path| path.rate().0),
            expected,
            "{selector} {code}"
        );
    }
    let asked = pair
        .with_mtu_selector(Selector::LESS)
        .with_mtu(Mtu::B2048)
        .with_lifetime_selector(Selector::LESS)
        .with_lifetime(10);
    let path = rig.one(1, get(GIDS | 0x33_0000, asked)).unwrap();
    assert_eq!(
        (path.mtu(), path.mtu_selector(), path.lifetime()),
        (Mtu::B1024, Selector::EXACTLY, 9)
    );
}

#[test]
fn ports_are_named_by_gid_or_lid_or_left_open() {
    let mut rig = Rig::new();
    let path = rig.path(1, 6).unwrap();
    assert_eq!(rig.one(1, get(LIDS, path)), Ok(path));
    assert_eq!(rig.one(1, get(LIDS | GIDS, path)), Ok(path));
    assert_eq!(
        rig.one(1, get(LIDS | GIDS, path.with_source_lid(rig.lid(2)))),
        Err(Status::REQUEST_INVALID)
    );
    assert_eq!(
        rig.one(1, get(LIDS, path.with_source_lid(Lid(999)))),
        Err(Status::NO_RECORDS)
    );
    let nobody = Gid::new(Gid::DEFAULT_PREFIX, Guid(5));
    assert_eq!(
        rig.one(1, get(GIDS, path.with_destination_gid(nobody))),
        Err(Status::NO_RECORDS)
    );
    assert_eq!(rig.count(1, table(GIDS, path.with_source_gid(nobody))), 0);
    assert_eq!(rig.count(1, table(0x8, path)), 14);
    assert_eq!(rig.count(1, all::<PathRecord>()), 14 * 14);
    assert_eq!(rig.one(1, get(0x8, path)), Err(Status::TOO_MANY_RECORDS));
}

#[test]
fn with_an_lmc_paths_that_keep_apart_come_first() {
    let mut rig = Rig::with("lmc 2", "");
    let paths = rig.ask(1, table(GIDS, rig.pair(1, 6))).unwrap();
    let offsets = |path: &PathRecord| {
        (
            path.source_lid().0 % 4,
            path.destination_lid().0 % 4,
            path.preference(),
        )
    };
    assert_eq!(paths.len(), 16);
    assert_eq!(
        Vec::from_iter(paths[..5].iter().map(offsets)),
        [(0, 0, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0), (0, 1, 2)]
    );
    assert_eq!(
        rig.ask(1, table(GIDS | 0x1000, rig.pair(1, 6).with_path_count(3)))
            .unwrap(),
        paths[..3]
    );
    assert_eq!(
        rig.one(1, get(LIDS, paths[9])),
        Ok(paths[9].with_preference(0))
    );
}

#[test]
fn a_broken_route_is_no_path_and_a_one_way_route_is_not_reversible() {
    let mut rig = Rig::new();
    let mut table = rig.switch(LEAF_0).table.to_vec();
    table[usize::from(rig.lid(6).0)] = NO_ROUTE;
    rig.switch(LEAF_0).table = table.into();
    rig.publish();
    assert_eq!(rig.path(1, 6), Err(Status::NO_RECORDS));
    assert!(!rig.path(6, 1).unwrap().reversible());
    assert_eq!(
        rig.one(6, get(GIDS | 0x800, rig.pair(6, 1).with_reversible(true))),
        Err(Status::NO_RECORDS)
    );
}

#[test]
fn a_path_needs_a_shared_partition_with_a_full_member() {
    let mut rig = Rig::with("", TENANTS);
    assert_eq!(rig.path(1, 2).unwrap().pkey(), PKey(0x8011));
    assert_eq!(rig.path(4, 3).unwrap().pkey().base(), PKey(0x22));
    assert_eq!(rig.path(1, 0).unwrap().pkey().base(), PKey(0x7FFF));
    assert_eq!(rig.path(1, 3), Err(Status::NO_RECORDS));
    assert_eq!(
        rig.one(1, get(GIDS | PKEY, rig.pair(1, 2).with_pkey(PKey::DEFAULT))),
        Err(Status::NO_RECORDS)
    );
    assert_eq!(
        rig.one(1, get(GIDS, rig.pair(3, 4))),
        Err(Status::NO_RECORDS),
        "of strangers"
    );
}

const QOS_POLICY: &str = "
    port-groups\n port-group\n name: Storage\n port-name: h6/P1\n end-port-group\n end-port-groups
    qos-levels
      qos-level\n name: DEFAULT\n sl: 1\n end-qos-level
      qos-level\n name: Bulk\n sl: 2\n mtu-limit: 3\n rate-limit: 6\n packet-life: 12\n end-qos-level
      qos-level\n name: Quick\n sl: 3\n pkey: 0x7fff\n end-qos-level
    end-qos-levels
    qos-match-rules
      qos-match-rule\n destination: Storage\n qos-level-name: Bulk\n end-qos-match-rule
      qos-match-rule\n qos-class: 7-9\n qos-level-name: Quick\n end-qos-match-rule
    end-qos-match-rules
    qos-ulps\n any, service-id 0x77 : 5\n end-qos-ulps";

fn with_qos() -> Rig {
    let partitions = "Default=0x7fff:ALL=full; blue=0x11:ALL=full;";
    Rig::generated("ft2:4", policy("qos TRUE", partitions, QOS_POLICY))
}

#[test]
fn the_qos_policy_decides_sl_mtu_rate_lifetime_and_partition() {
    let mut rig = with_qos();
    let values = |path: PathRecord| {
        (
            path.sl(),
            path.mtu().0,
            path.rate().0,
            path.lifetime(),
            path.pkey().0,
        )
    };
    assert_eq!(rig.path(1, 6).map(values), Ok((2, 3, 6, 12, 0x8011)));
    assert_eq!(rig.path(6, 1).map(values), Ok((1, 5, 16, 18, 0x8011)));
    let asked = rig.pair(1, 2).with_qos_class(8).with_service_id(0x77);
    assert_eq!(
        rig.one(1, get(GIDS | 0x4000, asked)).map(values),
        Ok((3, 5, 16, 18, 0xFFFF))
    );
    assert_eq!(rig.one(1, get(GIDS | 0x3, asked)).unwrap().sl(), 5);
    assert_eq!(
        rig.one(1, get(GIDS | SL, asked.with_sl(4))),
        Err(Status::NO_RECORDS)
    );

    rig.reload(policy("qos TRUE", "Default=0x7fff,sl=6:ALL=full;", ""));
    assert_eq!(rig.path(1, 6).map(values), Ok((6, 5, 16, 18, 0xFFFF)));
}

#[test]
fn the_lane_that_routing_needs_goes_before_the_policy() {
    let mut rig = with_qos();
    rig.switch(LEAF_0).service_levels = Some([7; 64].into());
    rig.publish();
    assert_eq!(rig.path(1, 6).unwrap().sl(), 7);
}

#[test]
fn an_sl_that_a_port_drops_is_not_offered() {
    let mut rig = Rig::new();
    let lanes = std::array::from_fn(|sl| if sl == 4 { SlToVl::DROP } else { 0 });
    rig.port(LEAF_0, 2).sl_to_vl = Some(SlToVl::new(lanes));
    rig.publish();
    assert_eq!(
        rig.one(6, get(GIDS | SL, rig.pair(6, 1).with_sl(3)))
            .unwrap()
            .sl(),
        3
    );
    assert_eq!(
        rig.one(6, get(GIDS | SL, rig.pair(6, 1).with_sl(4))),
        Err(Status::NO_RECORDS)
    );
}

#[test]
fn another_subnet_is_reached_through_a_router() {
    let abroad = Gid::new(0xFEC0 << 48, Guid(9));
    let mut rig = Rig::new();
    let query = get(GIDS, rig.pair(1, 1).with_destination_gid(abroad));
    assert_eq!(rig.one(1, query), Err(Status::NO_RECORDS));
    rig.fabric.nodes[7].node_type = NodeType::ROUTER;
    rig.restore();
    let path = rig.one(1, query).unwrap();
    assert_eq!(
        (
            path.destination_gid(),
            path.destination_lid(),
            path.hop_limit()
        ),
        (abroad, rig.lid(7), 255)
    );
}

fn multipath(
    rig: &mut Rig,
    count: u8,
    sources: &[usize],
    destinations: &[usize],
) -> Result<Vec<(u16, u16)>, Status> {
    let header = SaHeader::request(Method::GET_MULTI, AttributeId::MULTI_PATH_RECORD, 0x18_0040);
    let record = MultiPathRecord::default()
        .with_path_count(count)
        .with_source_count(sources.len() as u8)
        .with_destination_count(destinations.len() as u8);
    let mut mad = [header.as_ref(), record.as_ref()].concat();
    mad.extend(
        sources
            .iter()
            .chain(destinations)
            .flat_map(|&host| rig.gid(host).0.to_be_bytes()),
    );
    rig.deliver(1, &mad);
    let paths = records::<PathRecord>(&rig.reply())?;
    Ok(paths
        .iter()
        .map(|path| (path.source_lid().0 - 1, path.destination_lid().0 - 1))
        .collect())
}

#[test]
fn multipath_gives_pairs_that_share_no_port_first() {
    let mut rig = Rig::new();
    assert_eq!(
        multipath(&mut rig, 3, &[1, 2], &[5, 6]),
        Ok(vec![(1, 5), (2, 6), (1, 6)])
    );
    assert_eq!(
        multipath(&mut rig, 3, &[1, 2], &[]),
        Err(Status::INSUFFICIENT_COMPONENTS)
    );
    let hosts = [0, 1, 2, 3, 4, 5, 6, 7];
    assert_eq!(
        multipath(&mut rig, 127, &hosts, &hosts).unwrap().len(),
        64,
        "a request of two packets"
    );
}

#[test]
fn a_limited_member_has_a_path_to_itself_and_none_to_its_like() {
    let mut rig = Rig::with("", "Default=0x7fff : ALL=limited, SELF=full;");
    assert_eq!(rig.path(5, 5).unwrap().pkey(), PKey(0x7FFF));
    for (pkey, count) in [(0x7FFF, 1), (0xFFFF, 1), (0x8011, 0)] {
        let own = PathRecord::default()
            .with_source_lid(rig.lid(5))
            .with_destination_lid(rig.lid(5));
        assert_eq!(
            rig.count(5, table(0x2030, own.with_pkey(PKey(pkey)))),
            count
        );
    }
    assert_eq!(rig.path(5, 6), Err(Status::NO_RECORDS));
}
