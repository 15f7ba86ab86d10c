//! Order, fairness and bounds, when hosts ask for much.

use std::time::Duration;

use rsm_engine::DropReason;
use rsm_subnet::{NodeId, Port};
use rsm_wire::*;

use crate::query::{all, delete, get, records, set, table};
use crate::rig::{Rig, mgid, policy};
use crate::services::{NAMED, service};

#[test]
fn one_client_s_writes_take_effect_in_order() {
    for is_behind_a_table in [false, true] {
        let mut rig = Rig::new();
        let (member, offer) = (rig.member(1, mgid(1), 1), service(&rig, 1, 7));
        let writes = [
            set(0x130C7, member).mad(),
            delete(0x10003, member).mad(),
            set(NAMED, offer).mad(),
            delete(NAMED, offer).mad(),
        ];
        let first = is_behind_a_table.then(|| all::<NodeRecord>().mad());
        let requests = first.into_iter().chain(writes.into_iter().cycle().take(20));
        let sent: Vec<_> = requests
            .map(|mad| (rig.send(1, mad), Status::SUCCESS))
            .collect();
        let replies = rig
            .replies()
            .into_iter()
            .map(|(_, reply)| Header::read(&reply).unwrap());
        // A join's reply waits for its tree. A leave that overtook its join would be refused.
        let mut replies =
            Vec::from_iter(replies.map(|reply| (reply.transaction_id(), reply.status())));
        replies.sort_by_key(|&(id, _)| id);
        assert_eq!(replies, sent);
        assert_eq!(
            (rig.sa.counters().groups, rig.sa.counters().services),
            (1, 0)
        );
    }
}

#[test]
fn a_path_does_not_wait_for_another_host_s_tables() {
    let mut rig = Rig::new();
    for _ in 0..1000 {
        rig.send(1, all::<PathRecord>().mad());
    }
    rig.send(2, get(0xC, rig.pair(2, 6)).mad());
    rig.send(3, all::<NodeRecord>().mad());
    let askers =
        |replies: Vec<(Lid, Vec<u8>)>| Vec::from_iter(replies.into_iter().map(|(lid, _)| lid));
    assert_eq!(askers(rig.replies_so_far()), [rig.lid(2)]);
    let later = askers(rig.replies());
    assert_eq!((later.len(), later[1]), (257, rig.lid(3)));
    assert_eq!(
        rig.engine.counters().dropped(DropReason::OverShare),
        1000 - 256
    );
}

#[test]
fn a_path_that_may_take_long_to_find_waits_for_a_worker() {
    let abroad = Gid::new(0xFEC0 << 48, Guid(9));
    for (options, destination) in [("lmc 7", None), ("", Some(abroad))] {
        let mut rig = Rig::with(options, "");
        let pair = rig
            .pair(1, 6)
            .with_destination_gid(destination.unwrap_or(rig.gid(6)));
        rig.send(1, get(0xC, pair).mad());
        assert_eq!((rig.replies_so_far().len(), rig.replies().len()), (0, 1));
    }
}

#[test]
fn a_request_that_has_waited_too_long_is_shed() {
    let mut rig = Rig::new();
    rig.send(1, all::<NodeRecord>().mad());
    rig.now += Duration::from_secs(60);
    assert_eq!(rig.replies(), []);
    assert_eq!(rig.engine.counters().dropped(DropReason::Stale), 1);
}

#[test]
fn a_table_that_is_too_large_is_refused() {
    let mut rig = Rig::with("lmc 7", "");
    assert_eq!(rig.ask(1, all::<PathRecord>()), Err(Status::NO_RESOURCES));
    assert_eq!(rig.sa.counters().over_limit, 1);
    assert_eq!(
        rig.count(1, table(0x1000, PathRecord::default().with_path_count(1))),
        14 * 14
    );

    // A switch of 254 ports has a mebibyte of these records.
    let mut rig = Rig::generated("torus:33", policy("", "", ""));
    for (switch, _) in rig.fabric.switches() {
        let ports = &mut rig.nodes[NodeId(switch as u32)].ports;
        ports.resize(255, Some(Port::default()));
    }
    rig.publish();
    assert_eq!(rig.ask(1, all::<SlToVlRecord>()), Err(Status::NO_RESOURCES));
}

#[test]
fn a_thousand_hosts_get_their_paths_while_a_leaf_fails_and_one_floods() {
    const HOSTS: usize = 1024;
    const FLOODER: usize = 500;
    let mut rig = Rig::generated("ft3:16", policy("", "", ""));
    let leaf = rig.fabric.find("leaf15_7").unwrap();
    let (mut lost, mut random) = (0..0, fastrand::Rng::with_seed(1));
    for round in 0..100 {
        if round == 50 {
            lost = HOSTS - 8..HOSTS;
            lost.clone().chain([leaf]).for_each(|node| rig.remove(node));
        }
        for _ in 0..600 {
            rig.send(FLOODER, get(0xC, rig.pair(FLOODER, 0)).mad());
        }
        rig.replies_so_far();
        for host in (0..HOSTS).filter(|host| *host != FLOODER && !lost.contains(host)) {
            let peer = random.usize(..HOSTS);
            rig.send(host, get(0xC, rig.pair(host, peer)).mad());
            let [(_, reply)] = rig.replies_so_far().try_into().expect("an answer at once");
            let found = records::<PathRecord>(&reply).map(|paths| paths[0].destination_lid());
            assert_eq!(found.ok(), (!lost.contains(&peer)).then(|| rig.lid(peer)));
        }
        assert!(rig.replies().len() <= 256);
        assert_eq!(rig.engine.pool().in_use(), 0);
    }
    assert!(rig.engine.counters().dropped(DropReason::OverShare) > 30_000);
}
