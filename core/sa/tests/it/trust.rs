//! The SA_Key, and what partitions let a host see.

use rsm_wire::*;

use crate::query::{all, delete, get, set, table};
use crate::rig::{BROADCAST, Rig, TENANTS, mgid, policy};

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
    let mut rig = Rig::new();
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
    let mut rig = Rig::new();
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
fn members_are_listed_only_to_the_trusted() {
    let mut rig = Rig::new();
    let members = [1, 2].map(|host| rig.join(host, BROADCAST, 1).unwrap());
    let query = table(1, members[0]);
    assert_eq!(rig.ask(3, query.trusted()).unwrap(), members);
    assert_eq!(
        rig.one(3, query),
        Ok(members[0].with_port_gid(Gid(0)).with_join_state(0))
    );
}

#[test]
fn joining_or_leaving_for_another_port_needs_trust() {
    let mut rig = Rig::new();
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
