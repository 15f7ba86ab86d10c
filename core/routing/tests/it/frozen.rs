//! Switches whose tables cannot be changed.

use std::sync::Arc;

use rsm_routing::{Fabric, Options, Previous, route};

use crate::kit::*;

fn freezing(mut fabric: Fabric, switch: usize) -> Fabric {
    fabric.switches[switch].is_frozen = true;
    fabric
}

#[test]
fn routes_go_round_a_frozen_switch_and_a_thaw_repairs_the_rest() {
    let whole = spec("ft3:4");
    let old = fresh(&whole);
    for frozen in 0..whole.switches.len() {
        assert_eq!(blocks(&repaired(&old, &freezing(whole.clone(), frozen))), 0);
        for exit in trunks(&whole) {
            let mut changed = without(&whole, &[exit], &[]);
            add_host(&mut changed, named(&whole, "leaf1_1"), 0);
            let new = route(
                freezing(changed.clone(), frozen),
                Previous::Own(&old),
                &Options::default(),
            )
            .unwrap();
            let case = format!("{frozen}, {exit:?}");
            assert!(new.verdict.is_sound(), "{case}");
            assert!(Arc::ptr_eq(&new.tables[frozen], &old.tables[frozen]));
            assert!(
                new.waves
                    .iter()
                    .flatten()
                    .all(|block| block.switch != frozen)
            );
            let risks = risks(&old.tables, &new);
            assert!(!risks.credit_loop && !risks.forwarding_loop, "{case}");
            for (lid, home) in lids(&changed).into_iter().filter(|each| each.1.port != 0) {
                for from in sources(&changed) {
                    let arrives = |tables| path(&changed, tables, from, lid).last() == Some(&home);
                    assert!(
                        arrives(&new.tables) || !arrives(&old.tables),
                        "{case}: {from} to {lid}"
                    );
                }
            }
            assert!(repaired(&new, &changed).tables == repaired(&old, &changed).tables);
        }
    }
}

#[test]
fn a_frozen_spine_keeps_no_host_from_a_repair_or_a_new_host() {
    let whole = spec("ft2:8");
    let (old, spine) = (fresh(&whole), named(&whole, "spine1"));
    for exit in trunks(&whole) {
        let mut changed = freezing(without(&whole, &[exit], &[]), spine);
        add_host(&mut changed, named(&whole, "leaf2"), 0);
        let new = route(changed.clone(), Previous::Own(&old), &Options::default()).unwrap();
        for (lid, home) in lids(&changed).into_iter().filter(|each| each.1.port != 0) {
            assert!(
                sources(&changed)
                    .all(|from| path(&changed, &new.tables, from, lid).last() == Some(&home))
            );
        }
    }
}

#[test]
fn waves_that_were_cut_short_are_taken_up_from_what_the_switches_hold() {
    let whole = spec("ft3:6");
    let (old, cut) = (fresh(&whole), without(&whole, &trunks(&whole)[40..41], &[]));
    let unwritten = repaired(&old, &cut);
    let silent = unwritten.waves[0][0].switch;
    let previous = Previous::Partial(&unwritten, &old.tables);
    let new = route(freezing(cut, silent), previous, &Options::default()).unwrap();
    assert!(Arc::ptr_eq(&new.tables[silent], &old.tables[silent]));
    assert_eq!(risks(&old.tables, &new), Risks::default());
}

#[test]
fn a_frozen_switch_that_sends_its_own_hosts_packets_away_is_sent_none() {
    let whole = spec("torus:3x3");
    let (old, [from, to]) = (fresh(&whole), [0, 1].map(|n| host_ports(&whole)[4 * n]));
    let mut moved = freezing(whole.clone(), to.switch);
    for (at, other) in [(from, to), (to, from)] {
        moved.switches[at.switch].ports[usize::from(at.port)] = peer(&whole, other);
    }
    let new = route(moved.clone(), Previous::Own(&old), &Options::default()).unwrap();
    assert!(new.verdict.is_sound() && new.verdict.stalled > 0);
    let (lid, _) = lids(&moved).into_iter().find(|it| it.1 == from).unwrap();
    let mut others = sources(&moved).filter(|&at| at != to.switch);
    assert!(others.all(|at| path(&moved, &new.tables, at, lid).last() == Some(&from)));
}
