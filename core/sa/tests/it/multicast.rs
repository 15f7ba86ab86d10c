//! Groups, their members and their LIDs.

use rsm_sa::Output;
use rsm_subnet::Member;
use rsm_topology::{End, Node, Topology};
use rsm_wire::*;

use crate::query::{all, get, set, table};
use crate::rig::{BROADCAST, LEAF_0, Rig, TENANTS, mgid, policy};
use crate::snapshot::MLIDS;

const FIRST_FREE: Lid = Lid(0xC001);

fn tree(rig: &Rig, members: &[(usize, bool)]) -> Vec<Member> {
    let member = |&(host, receives)| Member {
        port: rig.guid(host),
        receives,
    };
    members.iter().map(member).collect()
}

#[test]
fn an_mlid_is_freed_when_the_last_state_goes() {
    let mut rig = Rig::new();
    for number in 0..1500 {
        assert_eq!(rig.join(1, mgid(number), 9).unwrap().mlid(), FIRST_FREE);
        rig.leave(1, mgid(number), 1).unwrap();
        assert_eq!(rig.sa.counters().groups, 2);
        rig.leave(1, mgid(number), 8).unwrap();
    }
    assert_eq!(rig.sa.counters().groups, 1);
    assert_eq!(rig.trees(), [(FIRST_FREE, vec![])].into());
}

#[test]
fn only_full_and_non_members_receive() {
    let mut rig = Rig::new();
    for (host, state) in [(1, 1), (2, 2), (3, 4), (4, 8)] {
        rig.join(host, mgid(1), state).unwrap();
    }
    let members = tree(&rig, &[(1, true), (2, true), (3, false), (4, false)]);
    assert_eq!(rig.trees(), [(FIRST_FREE, members)].into());
}

#[test]
fn non_members_neither_create_a_group_nor_keep_it() {
    let mut rig = Rig::new();
    for state in [2, 4] {
        assert_eq!(rig.join(2, mgid(1), state), Err(Status::REQUEST_INVALID));
        assert!(rig.refusal().contains("let a full member join first"));
    }
    rig.join(1, mgid(1), 1).unwrap();
    rig.join(2, mgid(1), 2).unwrap();
    assert_eq!(rig.sa.refused_joins(rig.now), []);
    rig.leave(1, mgid(1), 1).unwrap();
    assert_eq!(
        (rig.sa.counters().groups, rig.sa.counters().members),
        (1, 0)
    );
}

#[test]
fn a_tree_changes_only_when_its_members_do() {
    let mut rig = Rig::new();
    rig.join(1, BROADCAST, 1).unwrap();
    rig.join(1, mgid(1), 1).unwrap();
    assert_eq!(rig.trees().len(), 2);
    rig.join(1, mgid(1), 1).unwrap();
    rig.join(1, mgid(1), 2).unwrap();
    rig.publish();
    assert_eq!(rig.sa.poll_timeout(), None);
    rig.join(5, mgid(1), 1).unwrap();
    assert_eq!(
        rig.trees(),
        [(FIRST_FREE, tree(&rig, &[(1, true), (5, true)]))].into()
    );
}

#[test]
fn a_join_hands_out_one_member_at_once_however_large_the_group() {
    let mut rig = Rig::generated("ft2:32", policy("", "", ""));
    for host in 0..512 {
        rig.join(host, BROADCAST, 1).unwrap();
        let outputs = Vec::from_iter(std::iter::from_fn(|| rig.sa.poll_output(rig.now)));
        let (mlid, port, receives) = (Lid(0xC000), rig.guid(host), Some(true));
        assert_eq!(
            outputs,
            [Output::Member {
                mlid,
                port,
                receives
            }]
        );
    }
}

#[test]
fn a_slow_port_is_refused_with_both_rates_and_the_cure() {
    let mut fabric = Topology::default();
    fabric.nodes.extend(
        [("a", 0x10), ("b\u{1b}[2J", 0x20)]
            .map(|(name, guid)| Node::new(NodeType::ADAPTER, name, Guid(guid), 1)),
    );
    fabric.link(
        End { node: 0, port: 1 },
        End { node: 1, port: 1 },
        Width::X1,
        Speed::SDR,
    );
    let mut rig = Rig::on(fabric, policy("", "", ""));
    assert_eq!(rig.join(1, BROADCAST, 1), Err(Status::REQUEST_INVALID));
    let line = rig.refusal();
    let cause = "the port's rate is 2.5 Gb/s and the group's is 10 Gb/s";
    assert!(
        line.contains(cause) && line.contains("`rate=2` on partition 0x7fff"),
        "{line}"
    );
    assert!(!line.contains('\u{1b}'));

    rig.reload(policy("", "Default=0x7fff,ipoib,rate=2:ALL=full;", ""));
    assert_eq!(rig.join(1, BROADCAST, 1).unwrap().rate(), Rate(2));
}

#[test]
fn a_small_mtu_is_refused_and_new_groups_suit_it() {
    let mut rig = Rig::new();
    rig.port(LEAF_0, 2).info.set_mtu_cap(Mtu::B1024);
    rig.publish();
    assert_eq!(rig.join(1, BROADCAST, 1), Err(Status::REQUEST_INVALID));
    assert!(
        rig.refusal()
            .contains("MTU is 1024 and the group's is 2048; set `mtu=3`")
    );
    assert_eq!(rig.join(5, mgid(1), 1).unwrap().mtu(), Mtu::B1024);
    rig.port(LEAF_0, 2).info.set_mtu_cap(Mtu::B4096);
    rig.publish();
    assert_eq!(rig.join(5, mgid(2), 1).unwrap().mtu(), Mtu::B4096);
}

#[test]
fn a_join_must_agree_with_its_group_unless_the_options_say_otherwise() {
    for (options, expected) in [
        ("", Err(Status::REQUEST_INVALID)),
        ("mcgroup_join_validation FALSE", Ok(0x0B1B)),
    ] {
        let mut rig = Rig::with(options, "");
        let joined = rig.one(1, set(0x10087, rig.member(1, BROADCAST, 1).with_q_key(5)));
        assert_eq!(joined.map(|group| group.q_key()), expected);
    }
    let ip_group = Gid(0xFF12_401B_FFFF << 80 | 9);
    for (options, expected) in [
        ("", Err(Status::REQUEST_INVALID)),
        ("ipoib_mcgroup_creation_validation FALSE", Ok(5)),
    ] {
        let mut rig = Rig::with(options, "");
        let created = rig.one(1, set(0x130C7, rig.member(1, ip_group, 1).with_q_key(5)));
        assert_eq!(created.map(|group| group.q_key()), expected);
    }
}

#[test]
fn the_sa_chooses_an_mgid_for_each_join_that_has_none() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| rig.join(1, Gid(0), 1).unwrap().mgid());
    assert_ne!(first, second);
    assert_eq!(first.0 >> 96, 0xFF12_A01B);
    rig.join(2, first, 1).unwrap();
    assert_eq!(
        rig.join(1, Gid(0xFE80 << 112 | 1), 1),
        Err(Status::REQUEST_INVALID)
    );
}

#[test]
fn a_join_stays_within_its_partition() {
    let mut rig = Rig::with("", TENANTS);
    let blue = Gid(0xFF12_401B_8011 << 80 | 0xFFFF_FFFF);
    let join = |rig: &mut Rig, host, mgid| rig.one(host, set(0x10003, rig.member(host, mgid, 1)));
    assert_eq!(join(&mut rig, 1, blue).unwrap().pkey(), PKey(0x8011));
    assert_eq!(join(&mut rig, 3, blue), Err(Status::REQUEST_INVALID));
    assert!(rig.refusal().contains("not in partition 0x0011"));
    assert_eq!(rig.ask(3, table(1, rig.member(3, blue, 0))), Ok(vec![]));
    assert_eq!(
        join(&mut rig, 1, BROADCAST),
        Err(Status::INSUFFICIENT_COMPONENTS)
    );
    assert!(rig.refusal().contains("add the flag `ipoib`"));
}

#[test]
fn members_go_with_their_port_or_its_key() {
    let mut rig = Rig::with("", "Default=0x7fff,ipoib:ALL=full; blue=0x11:ALL=full;");
    rig.join(1, BROADCAST, 1).unwrap();
    rig.join(2, BROADCAST, 1).unwrap();
    rig.one(
        2,
        set(0x130C7, rig.member(2, mgid(1), 1).with_pkey(PKey(0x8011))),
    )
    .unwrap();
    rig.trees();

    rig.reload(policy("", "", ""));
    assert_eq!(rig.trees(), [(FIRST_FREE, vec![])].into());
    rig.remove(1);
    assert_eq!(
        rig.trees(),
        [(Lid(0xC000), tree(&rig, &[(2, true)]))].into()
    );
}

#[test]
fn a_group_that_the_file_no_longer_names_lasts_as_long_as_its_members() {
    let mut rig = Rig::with(
        "",
        "Default=0x7fff,ipoib:\nmgid=ff12:beef::1,Q_Key=0xb1b\nmgid=ff15::2,scope=5\nALL=full;",
    );
    let global = rig
        .one(1, get(1, rig.member(1, Gid(0xFF15 << 112 | 2), 0)))
        .unwrap();
    assert_eq!((global.scope(), global.hop_limit()), (5, 255));
    rig.join(1, mgid(1), 1).unwrap();
    rig.reload(policy("", "", ""));
    assert_eq!(rig.count(0, all::<McMemberRecord>()), 2);
    rig.leave(1, mgid(1), 1).unwrap();
    assert_eq!(rig.count(0, all::<McMemberRecord>()), 1);
}

#[test]
fn solicited_node_groups_can_share_an_mlid() {
    let solicited = |host: u128| Gid(0xFF12_601B_FFFF << 80 | 0x1_FF00_0000 | host);
    for (options, second) in [
        ("", Lid(0xC002)),
        ("consolidate_ipv6_snm_req TRUE", FIRST_FREE),
    ] {
        let mut rig = Rig::with(options, "");
        assert_eq!(rig.join(1, solicited(1), 1).unwrap().mlid(), FIRST_FREE);
        assert_eq!(rig.join(2, solicited(2), 1).unwrap().mlid(), second);
        rig.leave(1, solicited(1), 1).unwrap();
        assert_eq!(rig.trees()[&second], tree(&rig, &[(2, true)]));
    }
}

#[test]
fn one_host_cannot_use_up_the_mlids() {
    let mut rig = Rig::new();
    let mut numbers = 0..;
    let mut fill = |rig: &mut Rig, host| {
        let joins = numbers
            .by_ref()
            .map(|number| rig.join(host, mgid(number), 1));
        joins
            .take_while(|joined| *joined != Err(Status::NO_RESOURCES))
            .count()
    };
    assert_eq!(fill(&mut rig, 1), 256);
    assert!(
        rig.refusal()
            .contains("joined 256 multicast LIDs, the most for one node")
    );
    rig.join(1, BROADCAST, 1).unwrap();
    assert_eq!([2, 3, 4].map(|host| fill(&mut rig, host)), [256, 256, 255]);
    assert!(rig.refusal().contains("all 1024 multicast LIDs"));
    assert_eq!(rig.sa.counters().groups, usize::from(MLIDS));
    rig.leave(1, mgid(0), 1).unwrap();
    assert_eq!(fill(&mut rig, 1), 1);
}

#[test]
fn a_group_has_a_path() {
    let mut rig = Rig::new();
    let path = rig
        .one(1, get(0xC, rig.pair(1, 1).with_destination_gid(BROADCAST)))
        .unwrap();
    assert_eq!(
        (path.source_lid(), path.destination_lid()),
        (rig.lid(1), Lid(0xC000))
    );
    assert_eq!((path.mtu(), path.rate()), (Mtu::B2048, Rate(3)));
}

#[test]
fn multicast_can_be_turned_off() {
    let mut rig = Rig::with("disable_multicast TRUE", "");
    assert_eq!(rig.join(1, BROADCAST, 1), Err(Status::REQUEST_INVALID));
    assert!(rig.refusal().contains("disable_multicast"));
    assert_eq!(rig.sa.counters().groups, 0);
}

#[test]
fn groups_that_share_an_mlid_count_once_up_to_a_limit_of_their_own() {
    let mut rig = Rig::with("consolidate_ipv6_snm_req TRUE", "");
    let solicited = |host: u128| Gid(0xFF12_601B_FFFF << 80 | 0x1_FF00_0000 | host);
    let joins = (0..).map_while(|host| rig.join(1, solicited(host), 8).ok());
    assert_eq!(
        joins.filter(|group| group.mlid() == FIRST_FREE).count(),
        65_536
    );
    assert!(rig.refusal().contains("joined 65536 groups"));
    assert_eq!(
        rig.trees(),
        [(FIRST_FREE, tree(&rig, &[(1, false)]))].into()
    );
    rig.remove(1);
    assert_eq!(
        (rig.sa.counters().groups, rig.sa.counters().members),
        (1, 0)
    );
}

#[test]
fn no_group_has_a_rate_that_the_options_rule_out() {
    // 40, 50, 80 and 100 Gb/s have the codes 7, 20, 9 and 16.
    for (options, named, created) in [
        ("", 20, 16),
        ("max_rate_enum 18", 7, 16),
        ("use_original_extended_sa_rates_only TRUE", 7, 16),
        ("max_rate_enum 10", 7, 9),
    ] {
        let mut rig = Rig::with(options, "Default=0x7fff,ipoib,rate=20:ALL=full;");
        let rates = [BROADCAST, mgid(1)].map(|group| rig.join(1, group, 1).unwrap().rate());
        assert_eq!(rates, [Rate(named), Rate(created)], "{options}");
    }
}
