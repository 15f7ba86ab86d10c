//! Service records.

use std::time::Duration;

use rsm_wire::*;

use crate::query::{PRIVATE_KEY, all, delete, get, set, table};
use crate::rig::{Rig, TENANTS};

/// ID, GID, P_Key and name.
pub(crate) const NAMED: u64 = 0x47;
const LEASE: u64 = 0x10;

pub(crate) fn service(rig: &Rig, host: usize, id: u64) -> ServiceRecord {
    ServiceRecord::default()
        .with_service_id(id)
        .with_gid(rig.gid(host))
        .with_lease(u32::MAX)
        .with_name(NodeDescription::new(&format!("service {id}")))
}

#[test]
fn a_service_is_found_by_id_name_or_data_until_it_is_deleted() {
    let mut rig = Rig::new();
    let wanted = service(&rig, 1, 7).with_data([7; 64]);
    assert_eq!(rig.one(1, set(NAMED, wanted)), Ok(wanted));
    rig.one(1, set(NAMED, service(&rig, 1, 8))).unwrap();
    for mask in [1, 1 << 6, 1 << 7, 1 << 36] {
        assert_eq!(rig.one(2, get(mask, wanted)), Ok(wanted), "{mask:#x}");
    }
    assert_eq!(rig.count(2, table(2, wanted)), 2);
    assert_eq!(rig.one(1, delete(NAMED, wanted)), Ok(wanted));
    assert_eq!(rig.one(2, get(1, wanted)), Err(Status::NO_RECORDS));
    assert_eq!(rig.one(1, delete(NAMED, wanted)), Err(Status::NO_RECORDS));
    assert_eq!(rig.one(1, set(1, wanted)), Err(Status::REQUEST_INVALID));
}

#[test]
fn a_lease_counts_down_and_can_be_renewed() {
    let mut rig = Rig::new();
    let leased = service(&rig, 1, 7).with_lease(10);
    let after = |rig: &mut Rig, seconds| {
        rig.now += Duration::from_secs(seconds);
        rig.one(2, get(1, leased)).map(|record| record.lease())
    };
    rig.one(1, set(NAMED | LEASE, leased)).unwrap();
    assert_eq!(after(&mut rig, 6), Ok(4));
    rig.one(1, set(NAMED | LEASE, leased)).unwrap();
    assert_eq!(after(&mut rig, 9), Ok(1));
    rig.sa.poll_output(rig.now);
    assert_eq!(after(&mut rig, 1), Err(Status::NO_RECORDS));
    rig.sa.poll_output(rig.sa.poll_timeout().unwrap());
    assert_eq!(
        (rig.sa.counters().services, rig.sa.poll_timeout()),
        (0, None)
    );
}

#[test]
fn writing_for_another_port_needs_trust() {
    let mut rig = Rig::keyed();
    let other = service(&rig, 2, 7);
    assert_eq!(rig.one(1, set(NAMED, other)), Err(Status::DENIED));
    rig.one(1, set(NAMED, other).trusted()).unwrap();
    assert_eq!(rig.one(1, delete(NAMED, other)), Err(Status::DENIED));
    rig.one(2, delete(NAMED, other)).unwrap();
}

#[test]
fn a_service_key_is_shown_only_to_the_trusted() {
    let mut rig = Rig::keyed();
    let echoed = rig.one(1, set(NAMED | 0x20, service(&rig, 1, 7).with_key(99)));
    assert_eq!(echoed.unwrap().key(), 0);
    let keys = [0, PRIVATE_KEY].map(|key| {
        rig.one(2, all::<ServiceRecord>().with_key(key))
            .unwrap()
            .key()
    });
    assert_eq!(keys, [0, 99]);
}

#[test]
fn a_service_stays_within_its_partition() {
    let mut rig = Rig::with("", TENANTS);
    let record = service(&rig, 1, 7);
    assert_eq!(
        rig.one(1, set(NAMED, record.with_pkey(PKey(0x8022)))),
        Err(Status::REQUEST_INVALID)
    );
    rig.one(1, set(NAMED, record.with_pkey(PKey(0x8011))))
        .unwrap();
    assert_eq!(
        [0, 2, 3].map(|host| rig.count(host, all::<ServiceRecord>())),
        [0, 1, 0]
    );
}

#[test]
fn a_service_is_hidden_while_its_port_is_away() {
    let mut rig = Rig::new();
    rig.one(1, set(NAMED, service(&rig, 1, 7))).unwrap();
    rig.remove(1);
    assert_eq!(rig.count(2, all::<ServiceRecord>()), 0);
    rig.restore();
    assert_eq!(rig.count(2, all::<ServiceRecord>()), 1);
}

#[test]
fn one_host_cannot_use_up_the_services() {
    let mut rig = Rig::new();
    let register =
        |rig: &mut Rig, host, id| rig.one(host, set(NAMED, service(rig, host, id))).err();
    assert!((0..256).all(|id| register(&mut rig, 1, id).is_none()));
    assert_eq!(register(&mut rig, 1, 256), Some(Status::NO_RESOURCES));
    assert_eq!(register(&mut rig, 1, 5), None, "a renewal");
    assert_eq!(register(&mut rig, 2, 256), None);
    rig.one(1, delete(NAMED, service(&rig, 1, 5))).unwrap();
    assert_eq!(register(&mut rig, 1, 256), None);
}
