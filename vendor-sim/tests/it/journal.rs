//! The record of changes.

use rsm_vendor_sim::{Change, Conditions, Fault};
use rsm_wire::{Address, AttributeId, Method, PKey, PKeyBlock, PortState};

use crate::bench::{B, Bench, PATHS, WAIT, directed};

fn changes(bench: &mut Bench) -> Vec<Change> {
    let mut changes = Vec::from_iter(std::iter::from_fn(|| bench.sim.poll_change()));
    for change in &mut changes {
        if let Change::Set { transaction, .. } = change {
            *transaction = 0;
        }
    }
    changes
}

#[test]
fn each_set_is_recorded_with_what_it_brought_about() {
    let mut bench = Bench::routed();
    let guard = bench.sim.fabric().peer(B).unwrap();
    for end in [guard, B] {
        bench.edit(end.node, end.port.into(), |info| {
            info.with_state(PortState::ARMED)
        });
    }
    assert_eq!(changes(&mut bench), []);
    bench.sim.keep_journal();
    let keys = PKeyBlock::from_iter([PKey::DEFAULT, PKey(0x8011)]);
    bench.set(B.node, AttributeId::PKEY_TABLE, 0, keys);
    bench.edit(B.node, 1, |info| {
        info.with_state(PortState::ACTIVE)
            .with_client_reregister(true)
    });
    bench.sim.reset(B.node);
    bench.sim.inject(B.node, Fault::Silent);
    let set = Change::Set {
        node: B.node,
        sender: bench.manager,
        transaction: 0,
        is_late: false,
    };
    assert_eq!(
        changes(&mut bench),
        [
            set.clone(),
            Change::Keys {
                port: B,
                gained: vec![PKey(0x8011)]
            },
            set,
            Change::Activated(B),
            Change::Reregister(B),
            Change::LinkDown([B, guard]),
            Change::Restarted(B.node),
            Change::Broke(B.node, Fault::Silent),
        ]
    );
}

#[test]
fn a_set_that_lands_after_its_timeout_is_late() {
    let mut bench = Bench::routed();
    bench.sim.keep_journal();
    bench.sim.set_conditions(Conditions {
        delay: 2 * WAIT,
        ..Conditions::default()
    });
    let set = directed(Method::SET, AttributeId::GUID_INFO, 0, PATHS[B.node]);
    bench.post(Address::DIRECTED, set);
    bench.wait(3 * WAIT);
    assert!(matches!(
        changes(&mut bench)[..],
        [Change::Set { is_late: true, .. }]
    ));
}
