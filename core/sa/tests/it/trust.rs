//! The SA_Key, and what partitions let a host see.

use rsm_wire::*;

use crate::query::{Query, all, delete, get, set, table};
use crate::rig::{BROADCAST, Rig, TENANTS, mgid, policy};
use crate::services::{NAMED, service};
use crate::subscriptions::{heard, interest};

const PUBLIC_KEYS: [u64; 3] = [0, 1, 1 << 56];

#[test]
fn a_wrong_key_gets_no_answer_of_any_kind() {
    let mut rig = Rig::with("sa_key 0x77", "");
    let query = all::<NodeRecord>();
    rig.send(1, query.with_key(1).mad());
    rig.send(1, query.with_key(1).mad().with_attribute(AttributeId(0x99)));
    assert_eq!(rig.replies(), []);
    assert_eq!(rig.sa.counters().dropped_bad_key, 2);
    assert_eq!(
        [0, 0x77].map(|key| rig.count(1, query.with_key(key))),
        [14, 14]
    );
}

#[test]
fn a_queued_request_is_judged_by_the_key_and_role_at_its_turn() {
    let mut rig = Rig::keyed();
    rig.send(1, all::<NodeRecord>().trusted().mad());
    rig.sa.reload(policy("sa_key 2", "", ""));
    assert_eq!(rig.replies(), []);
    rig.send(1, all::<NodeRecord>().mad());
    rig.sa.set_master(false);
    assert_eq!(rig.replies(), []);
}

#[test]
fn a_standby_is_silent_and_a_new_master_starts_empty() {
    let mut rig = Rig::new();
    rig.join(1, mgid(1), 1).unwrap();
    rig.sa.set_master(false);
    rig.send(1, get(0xC, rig.pair(1, 2)).mad());
    assert_eq!((rig.replies(), rig.outputs()), (vec![], vec![]));
    rig.sa.set_master(true);
    assert_eq!(
        rig.one(1, all::<McMemberRecord>()).unwrap().mgid(),
        BROADCAST
    );
    assert_eq!(rig.sa.counters().dropped_not_master, 1);
}

#[test]
fn an_m_key_can_be_neither_read_nor_guessed_without_trust() {
    let mut rig = Rig::keyed();
    rig.port(2, 1).info.set_m_key(0x5EC);
    rig.publish();
    let wanted = PortInfoRecord::default()
        .with_lid(rig.lid(2))
        .with_info(PortInfo::default().with_m_key(0x5EC));
    assert_eq!(rig.one(1, get(1, wanted)).unwrap().info().m_key(), 0);
    assert_eq!(rig.one(1, get(1 | 8, wanted)), Err(Status::NO_RECORDS));
    assert_eq!(
        rig.one(1, get(1 | 8, wanted).trusted())
            .unwrap()
            .info()
            .m_key(),
        0x5EC
    );
}

#[test]
fn a_zero_sa_key_trusts_nobody() {
    let mut rig = Rig::with("sa_key 0", "");
    assert_eq!(
        rig.ask(1, all::<PKeyTableRecord>()),
        Err(Status::REQUEST_INVALID)
    );
}

#[test]
fn a_tenant_sees_only_ports_that_it_can_talk_to() {
    let mut rig = Rig::with("", TENANTS);
    let seen = [0, 1, 2].map(|host| rig.lid(host));
    for key in [0, 1] {
        let nodes = rig.ask(1, all::<NodeRecord>().with_key(key)).unwrap();
        assert_eq!(Vec::from_iter(nodes.iter().map(NodeRecord::lid)), seen);
    }
    assert_eq!(rig.count(1, all::<PortInfoRecord>()), 3);
    assert_eq!(rig.count(1, all::<LinkRecord>()), 0);
    assert_eq!(rig.count(1, all::<SwitchInfoRecord>()), 0);
    assert_eq!(rig.count(1, all::<PathRecord>()), 9);
    let stranger = rig
        .one(0, get(1, NodeRecord::default().with_lid(rig.lid(3))))
        .unwrap();
    for mask in [1, 1 << 7, 1 << 8, 1 << 14] {
        assert_eq!(rig.one(1, get(mask, stranger)), Err(Status::NO_RECORDS));
    }
}

#[test]
fn members_are_listed_only_with_the_sa_key() {
    let mut rig = Rig::new();
    let members = [1, 2].map(|host| rig.join(host, BROADCAST, 1).unwrap());
    let query = table(1, members[0]);
    assert_eq!(rig.ask(3, query.with_key(1)).unwrap(), members);
    assert_eq!(
        rig.one(3, query),
        Ok(members[0].with_port_gid(Gid(0)).with_join_state(0))
    );
}

#[test]
fn joining_or_leaving_for_another_port_needs_trust() {
    let mut rig = Rig::keyed();
    for group in [BROADCAST, mgid(1)] {
        let other = rig.member(2, group, 1);
        assert_eq!(rig.one(1, set(0x130C7, other)), Err(Status::DENIED));
        assert!(
            rig.one(1, set(0x130C7, other).trusted())
                .unwrap()
                .proxy_join()
        );
        assert_eq!(rig.one(1, delete(0x10003, other)), Err(Status::DENIED));
        rig.one(1, delete(0x10003, other).trusted()).unwrap();
    }
}

#[test]
fn a_private_key_also_guards_groups_that_the_sa_names() {
    for (options, allowed) in [("", true), ("sa_key 0x77", false)] {
        let mut rig = Rig::with(options, "");
        let joined = rig.one(1, set(0x130C7, rig.member(2, Gid(0), 1)));
        assert_eq!(joined.err(), (!allowed).then_some(Status::DENIED));
    }
}

#[test]
fn a_key_that_everyone_knows_shows_no_secret() {
    for key in PUBLIC_KEYS {
        let mut rig = Rig::with(&format!("sa_key {key:#x}"), "");
        rig.port(2, 1).info.set_m_key(0x5EC);
        rig.port(2, 1).pkeys = Some([PKey::DEFAULT, PKey(0x8011)].into());
        rig.publish();
        rig.one(2, set(NAMED | 0x20, service(&rig, 2, 7).with_key(99)))
            .unwrap();
        rig.one(2, set(0, interest(128))).unwrap();

        let port = PortInfoRecord::default().with_lid(rig.lid(2));
        assert_eq!(
            rig.one(1, get(1, port).with_key(key))
                .unwrap()
                .info()
                .m_key(),
            0
        );
        assert_eq!(
            rig.one(1, all::<ServiceRecord>().with_key(key))
                .unwrap()
                .key(),
            0
        );
        assert_eq!(
            rig.one(1, all::<InformInfoRecord>().with_key(key))
                .unwrap()
                .info()
                .qp(),
            0
        );
        let block = PKeyTableRecord::default().with_lid(rig.lid(2));
        let block = rig.one(1, get(3, block).with_key(key)).ok();
        let shared = (key != 0).then(|| PKeyBlock::from_iter([PKey::DEFAULT]));
        assert_eq!(block.map(|block| block.keys()), shared);

        let violations = set(0, interest(257)).with_key(key);
        assert_eq!(rig.one(1, violations), Err(Status::REQUEST_INVALID));
        rig.one(1, set(0, interest(0xFFFF)).with_key(key)).unwrap();
        rig.sa
            .handle_trap(Notice::generic(TrapNumber(257), 2, 1, rig.lid(5)));
        assert_eq!(heard(&mut rig), []);
    }
}

#[test]
fn a_key_that_everyone_knows_changes_nothing_of_another_port_s() {
    for key in PUBLIC_KEYS {
        let mut rig = Rig::with(&format!("sa_key {key:#x}"), "");
        let (member, offer) = (rig.member(2, BROADCAST, 1), service(&rig, 2, 7));
        let alias = GuidInfoRecord::default().with_lid(rig.lid(2));
        rig.one(2, set(0x130C7, member)).unwrap();
        rig.one(2, set(NAMED, offer)).unwrap();
        rig.one(2, set(0x23, alias)).unwrap();
        rig.outputs();
        for method in [Method::SET, Method::DELETE] {
            let statuses = [
                rig.one(1, Query::new(method, 0x130C7, member).with_key(key))
                    .err(),
                rig.one(1, Query::new(method, NAMED, offer).with_key(key))
                    .err(),
                rig.one(1, Query::new(method, 0x23, alias).with_key(key))
                    .err(),
            ];
            assert_eq!(statuses, [Some(Status::DENIED); 3]);
        }
        assert_eq!(rig.outputs(), []);
    }
}

#[test]
fn the_stranger_s_join_that_osmtest_needs_leaves_the_port_alone() {
    let mut rig = Rig::new();
    let group = rig.one(1, set(0x130C7, rig.member(2, Gid(0), 1))).unwrap();
    assert_eq!(rig.outputs(), []);
    assert_eq!(rig.count(3, table(1, group).with_key(1)), 0);
    assert_eq!(rig.one(3, delete(0x10003, group)), Err(Status::DENIED));
    rig.one(1, delete(0x10003, group)).unwrap();

    let group = rig.one(1, set(0x130C7, rig.member(2, Gid(0), 1))).unwrap();
    assert_eq!(rig.join(2, group.mgid(), 2), Err(Status::REQUEST_INVALID));
    let group = rig.one(1, set(0x130C7, rig.member(2, Gid(0), 1))).unwrap();
    assert!(!rig.join(2, group.mgid(), 1).unwrap().proxy_join());
    assert_eq!(rig.one(1, delete(0x10003, group)), Err(Status::DENIED));
    assert_eq!(rig.trees()[&group.mlid()].len(), 1);
}
