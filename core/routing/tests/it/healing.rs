//! The way from poor routes to good ones.

use std::sync::Arc;

use rsm_routing::{Fabric, Healing, Options, Previous, Routing, improve, quality, route};

use crate::kit::*;

fn figures(routing: &Routing) -> [f64; 2] {
    let quality = quality(&routing.fabric, &routing.tables).unwrap();
    [quality.random_bandwidth, quality.shift_bandwidth]
}

fn safely(old: &Routing, new: &Routing) {
    assert_eq!(
        (risks(&old.tables, new), new.withdrawn),
        (Risks::default(), 0)
    );
}

/// Shortest paths on which each switch deals the LIDs to its ports in turn, knowing nothing of the others.
fn dealt(fabric: &Fabric) -> Vec<Arc<[u8]>> {
    let good = fresh_with(fabric, &engine("minhop")).tables;
    let mut tables: Vec<Vec<u8>> = good.iter().map(|table| table.to_vec()).collect();
    for (switch, table) in tables.iter_mut().enumerate() {
        let mut counts = vec![0; fabric.switches[switch].ports.len()];
        for (lid, home) in lids(fabric)
            .into_iter()
            .filter(|each| each.1.switch != switch && each.1.port != 0)
        {
            let hops = |port: usize| {
                behind(
                    fabric,
                    rsm_routing::Exit {
                        switch,
                        port: port as u8,
                    },
                )
                .map(|far| path(fabric, &good, far, lid).len())
            };
            let ports =
                (0..counts.len()).filter_map(|port| Some((hops(port)?, counts[port], port)));
            let port = ports.min().map_or(usize::from(home.port), |best| best.2);
            counts[port] += 1;
            table[lid] = port as u8;
        }
    }
    tables.into_iter().map(Arc::from).collect()
}

#[test]
fn adopted_routes_heal_in_small_safe_steps_and_then_stop() {
    let (fabric, options) = (spec("ft3:8"), Options::default());
    let adopted = route(fabric.clone(), Previous::Found(&dealt(&fabric)), &options).unwrap();
    let cold = fresh(&fabric);
    assert!(adopted.adopted && bandwidth(&adopted) < 0.7 * bandwidth(&cold));
    assert_eq!(adopted.healing(), Healing::Unjudged);
    let mut steps = 0;
    let end = healed(adopted, &options, 20, |old, new| {
        safely(old, new);
        assert!(blocks(new) <= 20 + 2 * fabric.switches.len());
        steps += usize::from(matches!(new.healing(), Healing::Moving { .. }));
    });
    assert!(steps > 0 && end.healing() == Healing::Settled);
    assert_eq!(figures(&end), figures(&cold));
}

#[test]
fn hosts_that_booted_in_random_order_get_the_shifts_of_a_cold_start() {
    let (whole, options) = (spec("ft3:12"), Options::default());
    let mut absent = host_ports(&whole);
    fastrand::Rng::with_seed(2).shuffle(&mut absent);
    let mut routing = fresh(&without(&whole, &absent, &[]));
    while !absent.is_empty() {
        absent.truncate(absent.len().saturating_sub(3));
        routing = route(
            without(&whole, &absent, &[]),
            Previous::Own(&routing),
            &options,
        )
        .unwrap();
    }
    assert!(figures(&routing)[1] < 0.9);
    assert_eq!(figures(&healed(routing, &options, 500, |_, _| {}))[1], 1.0);
}

#[test]
fn good_routes_are_left_alone() {
    let (whole, options) = (spec("ft3:8"), Options::default());
    let cold = fresh(&whole);
    assert_eq!(cold.healing(), Healing::Settled);
    for exit in [
        trunks(&whole)[9],
        trunks(&whole)[200],
        host_ports(&whole)[5],
    ] {
        let cut = repaired(&cold, &without(&whole, &[exit], &[]));
        assert!(improve(&cut, &options, 100).is_none());
        assert_eq!(cut.healing(), Healing::Settled);
    }
}

#[test]
fn a_new_cable_moves_few_entries_and_gives_the_cold_bandwidth() {
    let (whole, options) = (spec("ft3:16"), Options::default());
    let (cables, cold) = (trunks(&whole), bandwidth(&fresh(&whole)));
    for exit in [0, 77, 700, 1100, 1500, 2047].map(|index| cables[index]) {
        let start = fresh(&without(&whole, &[exit], &[]));
        let plugged = route(whole.clone(), Previous::Own(&start), &options).unwrap();
        let mut entries = moved(&start, &plugged);
        let end = healed(plugged, &options, 500, |old, new| {
            entries += moved(old, new)
        });
        let load =
            quality(&whole, &end.tables).unwrap().link_loads[exit.switch][usize::from(exit.port)];
        assert!(
            entries <= 2000 && load > 0 && bandwidth(&end) > 0.995 * cold,
            "{exit:?}: {entries}"
        );
    }
}

#[test]
fn many_repairs_heal_to_within_3_percent() {
    let options = Options::default();
    for (seed, shape) in (0..).zip(
        [
            "ft3:6",
            "ft2:12",
            "torus:4x4",
            "dragonfly:3,2,1",
            "random:24,4,2",
        ]
        .repeat(3),
    ) {
        let whole = spec(shape);
        let (mut routing, mut cables) = (fresh(&whole), trunks(&whole));
        fastrand::Rng::with_seed(seed).shuffle(&mut cables);
        for count in 1..=cables.len() / 8 {
            let cut = without(&whole, &cables[..count], &[]);
            if is_connected(&cut) {
                routing = repaired(&routing, &cut);
            }
        }
        let end = healed(routing, &options, 16, safely);
        let share = bandwidth(&end) / bandwidth(&fresh(&end.fabric));
        assert!(share >= 0.97, "{shape}: {share}");
        assert_eq!(end.healing(), Healing::Settled, "{shape}");
    }
}

#[test]
fn routes_on_lanes_heal_as_far_as_every_pair_keeps_its_lane() {
    let options = Options {
        lanes: 8,
        ..engine("dfsssp,no_fallback")
    };
    let mut steps = 0;
    for (seed, shape) in (0..).zip(["torus:5x5", "dragonfly:3,2,1", "random:24,4,2"].repeat(2)) {
        let whole = spec(shape);
        let (mut absent, mut cables) = (host_ports(&whole).split_off(3), trunks(&whole));
        fastrand::Rng::with_seed(seed).shuffle(&mut cables);
        // The hosts come late, and so get routes that were never refined.
        let mut routing = fresh_with(&without(&whole, &absent, &[]), &options);
        absent.clear();
        for &cable in &cables[..cables.len() / 8] {
            absent.push(cable);
            let cut = without(&whole, &absent, &[]);
            if is_connected(&cut) {
                let new = route(cut, Previous::Own(&routing), &options).unwrap();
                assert!(!risks_a_loop_on_a_lane(&routing, &new), "{shape}");
                routing = new;
            }
        }
        let (start, cold) = (
            bandwidth(&routing),
            bandwidth(&fresh_with(&routing.fabric, &options)),
        );
        let end = healed(routing, &options, 16, |old, new| {
            assert!(new.service_levels == old.service_levels && new.withdrawn == 0);
            assert!(!risks_a_loop_on_a_lane(old, new), "{shape}");
            steps += 1;
        });
        let share = bandwidth(&end) / cold;
        assert!(bandwidth(&end) >= start, "{shape}");
        assert_eq!(
            share >= 0.97,
            end.healing() == Healing::Settled,
            "{shape}: {share}"
        );
    }
    assert!(steps > 0);
}
