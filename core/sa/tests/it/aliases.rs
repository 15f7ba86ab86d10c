//! Alias GUIDs.

use rsm_sa::Output;
use rsm_subnet::Member;
use rsm_wire::*;

use crate::query::{Query, delete, get, set};
use crate::rig::{BROADCAST, Rig};
use crate::subscriptions::{heard, interest};

const ALIAS: Guid = Guid(0xA11A5);
const ALIAS_GID: Gid = Gid::new(Gid::DEFAULT_PREFIX, ALIAS);
/// The LID, the block, and the second GUID.
const SECOND: u64 = 0x23;

fn name(rig: &Rig, host: usize, alias: Guid) -> Query<GuidInfoRecord> {
    let guids = GuidInfo::from_iter([Guid(0), alias]);
    set(
        SECOND,
        GuidInfoRecord::default()
            .with_lid(rig.lid(host))
            .with_guids(guids),
    )
}

#[test]
fn an_alias_is_written_to_its_port_and_has_paths() {
    let mut rig = Rig::new();
    let guids = GuidInfo::from_iter([rig.guid(1), ALIAS]);
    let record = rig.one(1, name(&rig, 1, ALIAS)).unwrap();
    assert_eq!(record.guids(), guids);
    assert_eq!(rig.one(2, get(1 << 5, record)), Ok(record));
    assert_eq!(
        rig.outputs(),
        [Output::AliasGuids {
            port: rig.guid(1),
            block: 0,
            guids
        }]
    );
    let path = rig
        .one(2, get(0xC, rig.pair(2, 2).with_destination_gid(ALIAS_GID)))
        .unwrap();
    assert_eq!(
        (path.destination_gid(), path.destination_lid()),
        (ALIAS_GID, rig.lid(1))
    );
}

#[test]
fn the_sa_chooses_an_alias_once() {
    let mut rig = Rig::with("sm_assigned_guid 7", "");
    let chosen = [1, 1, 2].map(|host| {
        rig.one(host, name(&rig, host, Guid(0)))
            .unwrap()
            .guids()
            .get(1)
            .0
    });
    assert_eq!(
        chosen,
        [1, 1, 2].map(|serial| 0x0014_0500_0000_0000 | 7 << 32 | serial)
    );
}

#[test]
fn nobody_takes_another_s_name() {
    let mut rig = Rig::new();
    rig.one(1, name(&rig, 1, ALIAS)).unwrap();
    for taken in [ALIAS, rig.guid(1)] {
        assert_eq!(
            rig.one(2, name(&rig, 2, taken)).unwrap().guids().get(1),
            Guid(0)
        );
    }
    assert_eq!(rig.one(2, name(&rig, 1, Guid(5))), Err(Status::DENIED));
    let record = name(&rig, 2, Guid(5)).record;
    assert_eq!(
        rig.one(2, set(0x13, record)),
        Err(Status::REQUEST_INVALID),
        "the port's own"
    );
    assert_eq!(
        rig.one(2, set(SECOND, record.with_block(4))),
        Err(Status::REQUEST_INVALID)
    );
    assert_eq!(rig.sa.counters().alias_guids, 1);
}

#[test]
fn an_alias_joins_groups_and_leaves_them_when_it_goes() {
    let mut rig = Rig::new();
    let named = name(&rig, 1, ALIAS);
    rig.one(1, named).unwrap();
    rig.one(
        1,
        set(
            0x10003,
            rig.member(1, BROADCAST, 1).with_port_gid(ALIAS_GID),
        ),
    )
    .unwrap();
    rig.join(1, BROADCAST, 4).unwrap();
    let tree = |rig: &Rig, receives| {
        vec![Member {
            port: rig.guid(1),
            receives,
        }]
    };
    assert_eq!(rig.trees()[&Lid(0xC000)], tree(&rig, true));
    rig.one(1, delete(SECOND, named.record)).unwrap();
    assert_eq!(rig.trees()[&Lid(0xC000)], tree(&rig, false));
}

#[test]
fn an_alias_is_reported_and_goes_with_its_port() {
    let mut rig = Rig::new();
    rig.one(2, set(0, interest(0xFFFF).with_gid(ALIAS_GID)))
        .unwrap();
    rig.one(1, name(&rig, 1, ALIAS)).unwrap();
    rig.remove(1);
    assert_eq!(
        heard(&mut rig),
        [64, 65].map(|trap| (rig.lid(2), trap, ALIAS_GID))
    );
    assert_eq!(rig.sa.counters().alias_guids, 0);
}
