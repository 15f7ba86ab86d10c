//! What moves when the fabric changes, and in what order.

use std::sync::Arc;

use rsm_routing::{Exit, Fabric, Options, Peer, Previous, Routing, quality, route};
use rsm_wire::{Guid, NO_ROUTE, Rate, Speed, Width};

use crate::kit::*;

/// The host routes that changed although all their cables are still there.
fn needless_moves(old: &Routing, new: &Routing) -> usize {
    let (fabric, before) = (&*new.fabric, held(old, &new.fabric));
    let hosts = lids(fabric).into_iter().filter(|each| each.1.port != 0);
    let moved = |(lid, home): (usize, Exit)| {
        let routes = sources(fabric)
            .map(|from| [&before, &new.tables].map(|tables| path(fabric, tables, from, lid)));
        routes
            .filter(|[was, is]| was.last() == Some(&home) && was != is)
            .count()
    };
    hosts.map(moved).sum()
}

#[test]
fn a_lost_uplink_moves_only_its_own_routes_and_keeps_the_balance() {
    let whole = spec("ft2:8");
    let old = fresh(&whole);
    for exit in trunks(&whole) {
        let cut = without(&whole, &[exit], &[]);
        let new = repaired(&old, &cut);
        assert_eq!(needless_moves(&old, &new), 0);
        let quality = quality(&cut, &new.tables).unwrap();
        // The leaf's 4 hosts and the 28 others share 3 cables, in lots of 4 routes.
        assert!(
            quality.max_hops == 3 && quality.busiest_link <= 4 * 28u64.div_ceil(3),
            "{}",
            quality.busiest_link
        );
        assert!(quality.random_bandwidth > 0.99 * bandwidth(&fresh(&cut)));
    }
}

#[test]
fn any_cable_of_a_three_level_tree_fails_and_returns_with_no_risk() {
    let whole = spec("ft3:6");
    let old = fresh(&whole);
    for exit in trunks(&whole) {
        let cut = repaired(&old, &without(&whole, &[exit], &[]));
        assert_eq!(needless_moves(&old, &cut), 0, "{exit:?}");
        assert_eq!(risks(&old.tables, &cut), Risks::default(), "{exit:?}");
        let back = repaired(&cut, &whole);
        assert_eq!(risks(&cut.tables, &back), Risks::default(), "{exit:?}");
        assert!(back.tables == old.tables);
    }
}

#[test]
fn one_cable_of_a_large_tree_costs_few_blocks() {
    let whole = spec("ft3:24");
    let old = fresh(&whole);
    let cables = trunks(&whole);
    // The first cables are those of the leaf that the top switches reach each other by.
    for exit in [0, 13, 200, 3457, 5000, 6911].map(|index| cables[index]) {
        let cut = without(&whole, &[exit], &[]);
        let new = route(cut, Previous::Own(&old), &Options::default()).unwrap();
        assert!(
            new.verdict.is_sound() && blocks(&new) < 1000,
            "{exit:?}: {}",
            blocks(&new)
        );
        assert!(bandwidth(&new) > 0.505);
        let written = |switch| {
            new.waves
                .iter()
                .flatten()
                .any(|block| block.switch == switch)
        };
        for (switch, (was, is)) in old.tables.iter().zip(&new.tables).enumerate() {
            assert_eq!(Arc::ptr_eq(was, is), !written(switch));
        }
    }
}

#[test]
fn cables_change_places_between_wide_and_narrow_switches() {
    let mut fabric = bare(4);
    for _ in 0..40 {
        add_host(&mut fabric, 1, 0);
    }
    for (a, b) in [(0, 1), (2, 3), (1, 2)] {
        cable(&mut fabric, a, b, edr());
    }
    for switch in [0, 2, 3, 3] {
        add_host(&mut fabric, switch, 0);
    }
    let old = fresh(&fabric);
    // The chain 0, 1, 2, 3 becomes 0, 3, 1, 2.
    let wide = fabric.switches[1].ports.len() as u8 - 2;
    for ends in [[(0, 1), (3, 1)], [(1, wide), (3, 2)]] {
        for [(at, near), (index, port)] in [ends, [ends[1], ends[0]]] {
            let rate = edr();
            fabric.switches[at].ports[usize::from(near)] = Peer::Switch { index, port, rate };
        }
    }
    fabric.switches[2].ports[1] = Peer::None;
    assert!(repaired(&old, &fabric).tables == fresh(&fabric).tables);
}

#[test]
fn any_switch_fails_and_returns() {
    let whole = spec("ft3:4");
    let mut routing = fresh(&whole);
    let first = routing.tables.clone();
    for switch in 0..whole.switches.len() {
        let cut = repaired(&routing, &without(&whole, &[], &[switch]));
        assert_eq!(needless_moves(&routing, &cut), 0, "{switch}");
        routing = repaired(&cut, &whole);
        assert_eq!(
            risks(&held(&cut, &whole), &routing),
            Risks::default(),
            "{switch}"
        );
        assert!(routing.tables == first);
    }
}

#[test]
fn what_was_unplugged_at_the_start_heals_to_the_bandwidth_of_a_fresh_start() {
    let tree = spec("ft2:8");
    let mut chained = bare(8);
    for (a, b) in [
        (0, 1),
        (1, 2),
        (2, 0),
        (2, 3),
        (3, 4),
        (4, 5),
        (5, 6),
        (6, 7),
        (7, 0),
    ] {
        cable(&mut chained, a, b, edr());
    }
    (0..16).for_each(|host| add_host(&mut chained, host % 8, 0));
    let leaf = named(&tree, "leaf3");
    for (whole, late) in [(tree, vec![leaf]), (chained, vec![3, 4, 5, 6, 7])] {
        let start = fresh(&without(&whole, &[], &late));
        let grown = repaired(&start, &whole);
        let end = healed(grown.clone(), &Options::default(), 16, |_, _| {});
        assert!(moved(&end, &repaired(&end, &whole)) == 0);
        assert!(bandwidth(&end) >= 0.97 * bandwidth(&fresh(&whole)));
        assert!(!risks(&held(&start, &whole), &grown).forwarding_loop);
    }
}

#[test]
fn hundreds_of_events_leave_no_drift() {
    // Beside a fresh start, which may move every route, while up to 8 cables and a switch are away.
    for (shape, least) in [
        ("ft3:6", 0.95),
        ("torus:4x4", 0.8),
        ("dragonfly:3,2,1", 0.8),
    ] {
        let whole = spec(shape);
        let first = fresh(&whole);
        let (mut routing, mut random) = (first.clone(), fastrand::Rng::with_seed(5));
        let cables = [trunks(&whole), host_ports(&whole)].concat();
        let (mut pulled, mut off) = (Vec::new(), Vec::new());
        for event in 0..300 {
            match random.u8(..8) {
                0 if off.is_empty() => off.push(random.usize(..whole.switches.len())),
                0 | 1 => off.clear(),
                _ if pulled.len() > random.usize(..8) => {
                    pulled.swap_remove(random.usize(..pulled.len()));
                }
                _ => pulled.push(cables[random.usize(..cables.len())]),
            }
            let fabric = without(&whole, &pulled, &off);
            routing = route(fabric.clone(), Previous::Own(&routing), &Options::default()).unwrap();
            if event % 10 == 0 && is_connected(&fabric) {
                assert_sound(&routing);
                let share = bandwidth(&routing) / bandwidth(&fresh(&fabric));
                assert!(share > least, "{shape}, event {event}: {share}");
            }
        }
        assert!(repaired(&routing, &whole).tables == first.tables, "{shape}");
    }
}

fn assert_nobody_moved(old: &Routing, new: &Routing) {
    let present = lids(&new.fabric);
    for (lid, _) in lids(&old.fabric)
        .into_iter()
        .filter(|each| each.1.port != 0)
    {
        for switch in sources(&old.fabric) {
            let route = |routing: &Routing| path(&old.fabric, &routing.tables, switch, lid);
            if present.contains_key(&lid) {
                assert_eq!(route(new), route(old));
            } else {
                assert_eq!(route(new)[0].port, NO_ROUTE);
            }
        }
    }
}

#[test]
fn hosts_that_boot_in_any_order_move_nobody_and_end_balanced() {
    for (shape, least) in [("ft2:12", 0.98), ("ft3:8", 0.98), ("torus:4x4", 0.9)] {
        let whole = spec(shape);
        let mut absent = host_ports(&whole);
        fastrand::Rng::with_seed(2).shuffle(&mut absent);
        let mut routing = fresh(&without(&whole, &absent, &[]));
        while absent.pop().is_some() {
            let fabric = without(&whole, &absent, &[]);
            let new = route(fabric, Previous::Own(&routing), &Options::default()).unwrap();
            assert_nobody_moved(&routing, &new);
            routing = new;
        }
        assert_sound(&routing);
        let share = bandwidth(&routing) / bandwidth(&fresh(&whole));
        assert!(share > least, "{shape}: {share}");
    }
}

#[test]
fn a_host_leaves_returns_or_is_replaced_and_moves_nobody() {
    let whole = with_lmc("ft3:4", 1);
    let damaged = |fabric: &Fabric| without(fabric, &trunks(&whole)[3..4], &[]);
    let old = repaired(&fresh(&whole), &damaged(&whole));
    for exit in host_ports(&whole) {
        let left = repaired(&old, &without(&old.fabric, &[exit], &[]));
        assert_nobody_moved(&old, &left);
        assert_nobody_moved(&left, &repaired(&left, &old.fabric));

        let mut other = whole.clone();
        if let Peer::Host { guid, .. } =
            &mut other.switches[exit.switch].ports[usize::from(exit.port)]
        {
            *guid = Guid(0xABCD);
        }
        let replaced = repaired(&left, &damaged(&other));
        assert_nobody_moved(&left, &replaced);
        let mended = repaired(&replaced, &other);
        assert!(bandwidth(&mended) > 0.97 * bandwidth(&fresh(&other)));
    }
}

#[test]
fn a_fabric_in_two_pieces_is_routed_within_each_and_says_so() {
    let whole = spec("torus:6");
    let first = fresh(&whole);
    let cables = trunks(&whole);
    let cut = without(&whole, &[cables[0], cables[4]], &[]);
    for previous in [Previous::None, Previous::Own(&first)] {
        let split = route(cut.clone(), previous, &Options::default()).unwrap();
        assert!(split.verdict.unreachable > 0 && split.verdict.first_fault.is_none());
        assert!(split.warnings[0].contains("in pieces"));
        assert!(repaired(&split, &whole).tables == first.tables);
    }
}

#[test]
fn an_unchanged_fabric_writes_nothing_and_changed_options_start_afresh() {
    let whole = spec("torus:4x4");
    let cut = without(&whole, &trunks(&whole)[..1], &[]);
    let old = repaired(&fresh(&whole), &cut);
    assert!(old.reason.contains("1 missing cable") && blocks(&old) > 0);
    assert_eq!(blocks(&repaired(&old, &cut)), 0);

    let options = engine("minhop");
    let new = route(cut.clone(), Previous::Own(&old), &options).unwrap();
    assert!(new.tables == fresh_with(&cut, &options).tables && blocks(&new) > 0);
}

#[test]
fn a_cable_that_retrains_costs_only_its_own_routes() {
    let whole = spec("ft3:6");
    let (first, exit) = (fresh(&whole), trunks(&whole)[70]);
    let (mut slow, mut fast) = (whole.clone(), whole.clone());
    let ends = retrain(&mut slow, exit, Rate::of_link(Width::X1, Speed::SDR));
    retrain(&mut fast, exit, Rate::of_link(Width::X4, Speed::NDR));
    let pulled = repaired(&first, &without(&whole, &[exit], &[]));
    for old in [&first, &pulled] {
        let slowed = repaired(old, &slow);
        let loads = quality(&slow, &slowed.tables).unwrap().link_loads;
        assert_eq!(ends.map(|(switch, port)| loads[switch][port]), [0, 0]);
        assert!(blocks(&slowed) <= blocks(&pulled));
        assert!(repaired(&slowed, &whole).tables == first.tables);
        assert!(repaired(&slowed, &fast).tables == first.tables);
    }
    let recovered = healed(
        repaired(&fresh(&slow), &whole),
        &Options::default(),
        64,
        |_, _| {},
    );
    let loads = quality(&whole, &recovered.tables).unwrap().link_loads;
    assert!(ends.iter().all(|&(switch, port)| loads[switch][port] > 0));
    assert!(bandwidth(&recovered) >= 0.97 * bandwidth(&first));
}
