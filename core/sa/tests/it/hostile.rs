//! Seeded requests of every shape, while the subnet changes under them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rsm_engine::DropReason;
use rsm_wire::*;

use crate::query::{all, delete, get, set, table};
use crate::rig::{BROADCAST, Rig, TENANTS, mgid, policy};
use crate::services::{NAMED, service};
use crate::subscriptions::interest;

/// `RSM_SEEDS` asks for a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("RSM_SEEDS").map_or(24, |count| count.parse().unwrap())
}

/// A request that makes sense, so that damage to it reaches deep.
fn plausible(rig: &Rig, host: usize, random: &mut Rng) -> Mad {
    let other = random.usize(..14);
    let group = [BROADCAST, Gid(0), mgid(1), mgid(2)][random.usize(..4)];
    let member = rig.member(host, group, random.u8(1..16));
    let offer = service(rig, host, random.u64(..3)).with_lease(random.u32(..4));
    let guids = (0..8).map(|_| Guid(random.u64(..4))).collect();
    let aliases = GuidInfoRecord::default()
        .with_lid(rig.lid(host))
        .with_guids(guids);
    match random.u8(..12) {
        0 => get(0xC, rig.pair(host, other)).mad(),
        1 => table(0x8, rig.pair(host, other)).mad(),
        2 => set(0x130C7, member).mad(),
        3 => delete(0x10003, member).mad(),
        4 => set(NAMED | 0x10, offer).mad(),
        5 => delete(NAMED, offer).mad(),
        6 => set(0x63, aliases).mad(),
        7 => delete(0x23, aliases).mad(),
        8 => set(0, interest(0xFFFF).with_subscribe(random.u8(..2))).mad(),
        9 => set(0x130C7, member.with_port_gid(Gid(random.u128(..4)))).mad(),
        10 => {
            let header =
                SaHeader::request(Method::GET_MULTI, AttributeId::MULTI_PATH_RECORD, 3 << 19);
            let counts = MultiPathRecord::default()
                .with_source_count(1)
                .with_destination_count(1);
            let gids = [host, other].map(|node| rig.gid(node).0.to_be_bytes());
            Mad::join(header, [counts.as_ref(), gids.as_flattened()].concat())
        }
        _ => table(
            random.u64(..4),
            NodeRecord::default().with_lid(rig.lid(other)),
        )
        .mad()
        .with_attribute(AttributeId(random.u16(0x10..0x3C))),
    }
}

fn damaged(mad: Mad, random: &mut Rng) -> Vec<u8> {
    let mut bytes = mad.with_transaction_id(random.u64(..)).as_bytes().to_vec();
    bytes[43] = random.u8(..2);
    match random.u8(..8) {
        0 => random.fill(&mut bytes[48..56]),
        1 => random.fill(&mut bytes[56..]),
        2 => bytes[random.usize(48..256)..].fill(0xFF),
        3 => bytes.resize(random.usize(24..600), random.u8(..)),
        4 => bytes[3] = random.u8(..0x16),
        5 | 6 => (0..4).for_each(|_| bytes[random.usize(48..128)] ^= 1 << random.u8(..8)),
        _ => {}
    }
    bytes
}

fn disturb(rig: &mut Rig, options: &str, random: &mut Rng) {
    let mut notice = Notice::default();
    random.fill(notice.as_bytes_mut());
    match random.u8(..5) {
        0 => rig.remove(random.usize(..14)),
        1 => rig.reload(policy(options, [TENANTS, ""][random.usize(..2)], "")),
        2 => rig
            .sa
            .handle_trap(notice.with_issuer_lid(rig.lid(random.usize(..16)))),
        // A device may report anything.
        3 => {
            let id = rsm_subnet::NodeId(random.u32(..14)).port(random.u8(..3));
            if let Some(port) = rig.nodes.port_mut(id) {
                let (lid, lmc) = (port.info.lid(), port.info.lmc());
                random.fill(port.info.as_bytes_mut());
                port.info = port.info.with_lid(lid).with_lmc(lmc);
            }
            rig.publish();
        }
        _ => _ = rig.outputs(),
    }
}

#[test]
fn nothing_from_the_wire_panics_and_every_known_port_is_answered() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let options = ["", "lmc 1", "consolidate_ipv6_snm_req TRUE"][random.usize(..3)];
        let mut rig = Rig::with(options, "");
        for _ in 0..1500 {
            if random.u8(..30) == 0 {
                disturb(&mut rig, options, random);
            }
            let host = random.usize(..14);
            let request = damaged(plausible(&rig, host, random), random);
            let strangers = rig.sa.counters().dropped_unknown_lid;
            rig.deliver(host, &request);
            let header = SaHeader::read_padded(&request);
            let takes_none = [
                Method::SEND,
                Method::TRAP,
                Method::REPORT,
                Method::TRAP_REPRESS,
            ];
            let is_due = header.sm_key() <= 1 && !takes_none.contains(&header.method());
            let replies = rig.replies().len() as u64;
            let dropped = rig.sa.counters().dropped_unknown_lid - strangers;
            assert_eq!(
                replies + dropped,
                u64::from(is_due),
                "seed {seed}: {header:?}"
            );
            let is_known = rig.nodes.get(rsm_subnet::NodeId(host as u32)).is_some();
            assert!(!is_known || dropped == 0, "seed {seed}: {header:?}");
            // The dispatcher turns a panic into this count.
            let failures = rig.engine.counters().dropped(DropReason::ReceiverFailed);
            assert_eq!(failures, 0, "seed {seed}: {header:?}");
        }
        (0..14).for_each(|node| rig.remove(node));
        let left = rig.sa.counters();
        assert_eq!(
            (left.members, left.subscriptions, left.alias_guids),
            (0, 0, 0),
            "seed {seed}"
        );
    }
}

#[test]
fn trees_and_records_follow_any_joins_and_leaves() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let mut rig = Rig::new();
        let mut model = BTreeMap::<(Gid, usize), u8>::new();
        let mut trees = BTreeMap::new();
        for _ in 0..300 {
            let (group, host, state) = (
                mgid(random.u32(..4)),
                random.usize(..4),
                1 << random.u8(..4),
            );
            let held = model.get(&(group, host)).copied().unwrap_or(0);
            let exists = model.keys().any(|key| key.0 == group);
            let (outcome, expected) = match random.u8(..3) {
                0 => (
                    rig.join(host, group, state),
                    (exists || state & 9 != 0).then_some(held | state),
                ),
                _ => (
                    rig.leave(host, group, state),
                    (held & state != 0).then_some(held & !state),
                ),
            };
            assert_eq!(outcome.is_ok(), expected.is_some(), "seed {seed}");
            model.extend(expected.map(|state| ((group, host), state)));
            let alive: BTreeSet<_> = model
                .iter()
                .filter(|(_, state)| *state & 9 != 0)
                .map(|(key, _)| key.0)
                .collect();
            model.retain(|key, state| *state != 0 && alive.contains(&key.0));

            let records = rig.ask(0, all::<McMemberRecord>().with_key(1)).unwrap();
            let records: Vec<_> = records
                .iter()
                .filter(|record| record.join_state() != 0)
                .collect();
            let found = records
                .iter()
                .map(|record| (record.mgid(), record.port_gid(), record.join_state()));
            let wanted = model
                .iter()
                .map(|(&(group, host), &state)| (group, rig.gid(host), state));
            assert!(found.eq(wanted), "seed {seed}");

            trees.extend(rig.trees());
            let written = trees.iter().flat_map(|(&mlid, members)| {
                members
                    .iter()
                    .map(move |member| (mlid, member.port, member.receives))
            });
            let joined = records.iter().map(|record| {
                (
                    record.mlid(),
                    record.port_gid().guid(),
                    record.join_state() & 3 != 0,
                )
            });
            assert_eq!(
                BTreeSet::from_iter(written),
                BTreeSet::from_iter(joined),
                "seed {seed}"
            );
        }
    }
}
