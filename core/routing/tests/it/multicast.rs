//! The trees for multicast groups.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsm_routing::{Options, Previous, route};
use rsm_wire::Lid;

use crate::kit::*;

#[test]
fn trees_span_the_fabric_and_close_no_credit_loop_with_unicast() {
    for shape in [
        "ft3:6,cut=0.1,seed=1",
        "torus:4x4",
        "dragonfly:3,2,1",
        "random:24,4,2",
    ] {
        let routing = fresh(&spec(shape));
        assert_sound(&routing);
        for group in 0..8 {
            let links = tree_links(&routing, group);
            assert_eq!(links.len() + 1, routing.tables.len());
            assert!(!has_cycle(
                links
                    .iter()
                    .map(|[near, far]| (near.switch, far.switch))
                    .collect()
            ));
        }
        assert!(routing.trees().tree(Lid(1)).is_none());
        let restarted = route(
            spec(shape),
            Previous::Found(&routing.tables),
            &Options::default(),
        )
        .unwrap();
        assert!(
            restarted.trees() == routing.trees() && restarted.waves.is_empty(),
            "{shape}"
        );
    }
}

#[test]
fn groups_meet_at_different_top_switches() {
    let routing = fresh(&spec("ft3:16"));
    let is_core = |at: &usize| routing.fabric.switches[*at].name.starts_with("core");
    let is_leaf = |at: usize| routing.fabric.switches[at].hosts() > 0;
    let mut tops = BTreeSet::new();
    for group in 0..8 {
        let tree = routing.trees().tree(Lid(0xC000 + group)).unwrap();
        let ancestors = |leaf| std::iter::successors(Some(leaf), |&at| Some(tree.parent(at)?.1));
        let used: BTreeSet<usize> = (0..routing.tables.len())
            .filter(|&at| is_leaf(at))
            .flat_map(ancestors)
            .filter(is_core)
            .collect();
        assert_eq!(used.len(), 1);
        tops.extend(used);
    }
    assert_eq!(tops.len(), 8);
}

#[test]
fn a_lost_cable_changes_only_the_links_that_were_on_it() {
    let whole = spec("ft3:6");
    let (old, mut reordered) = (fresh(&whole), 0);
    for exit in trunks(&whole) {
        let new = repaired(&old, &without(&whole, &[exit], &[]));
        reordered += usize::from(new.is_reordered);
        for group in (0..8).filter(|_| !new.is_reordered) {
            let mut lost = tree_links(&old, group);
            lost.retain(|link| !tree_links(&new, group).contains(link));
            assert!(lost.iter().all(|link| link.contains(&exit)));
        }
    }
    // Only a switch that loses its one way up changes the order.
    assert!(reordered * 2 < trunks(&whole).len(), "{reordered}");
    let left = repaired(&old, &without(&whole, &host_ports(&whole)[..1], &[]));
    assert!(Arc::ptr_eq(left.trees(), old.trees()));
}
