//! Random fabrics through random events. `RSM_SEEDS=10000` tries more.

use std::sync::Arc;

use fastrand::Rng;
use rsm_routing::{
    Exit, Fabric, Intent, Job, Options, Pattern, Previous, Routing, route, route_opening, verify,
};
use rsm_wire::{Rate, Speed, Width};

use crate::kit::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("RSM_SEEDS").map_or(150, |count| count.parse().unwrap())
}

/// Connected, with parallel and looped cables, mixed rates, and hosts on some of the switches.
fn random_fabric(random: &mut Rng) -> Fabric {
    let count = random.usize(1..20);
    let mut fabric = bare(count);
    let mut order: Vec<usize> = (0..count).collect();
    random.shuffle(&mut order);
    let rates = [
        edr(),
        edr(),
        Rate::of_link(Width::X4, [Speed::EDR, Speed::QDR][random.usize(..2)]),
    ];
    for place in 1..count {
        let before = order[random.usize(place.saturating_sub(4)..place)];
        cable(&mut fabric, order[place], before, edr());
    }
    for _ in 0..random.usize(..=2 * count) {
        let (a, b) = (random.usize(..count), random.usize(..count));
        cable(&mut fabric, a, b, rates[random.usize(..3)]);
    }
    let (hosted, most_lmc) = (random.usize(1..=count), random.u8(..3));
    for _ in 0..random.usize(..3 * count) {
        add_host(&mut fabric, random.usize(..hosted), random.u8(..=most_lmc));
    }
    fabric
}

/// The fabric with a few of its cables, hosts and switches away.
fn damaged(whole: &Fabric, random: &mut Rng) -> Fabric {
    let mut cables = [trunks(whole), host_ports(whole)].concat();
    random.shuffle(&mut cables);
    cables.truncate(random.usize(..4));
    let switch =
        Some(random.usize(..8 * whole.switches.len())).filter(|&at| at < whole.switches.len());
    let mut fabric = without(whole, &cables, switch.as_slice());
    if let Some(exit) = random.choice(trunks(&fabric)).filter(|_| random.bool()) {
        retrain(&mut fabric, exit, Rate::of_link(Width::X1, Speed::EDR));
    }
    fabric
}

#[test]
fn every_state_of_any_fabric_gets_sound_routes() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let whole = random_fabric(&mut random);
        let name = ["auto", "auto", "updn", "dfsssp"][random.usize(..4)];
        let roots = whole.switches.iter().map(|each| each.guid);
        let roots = roots.filter(|_| random.u8(..6) == 0).collect();
        let options = Options {
            roots,
            lanes: 8,
            ..engine(name)
        };
        let mut old = fresh_with(&whole, &options);
        for step in 0..8 {
            let fabric = damaged(&whole, &mut random);
            let before = held(&old, &fabric);
            let previous = match random.u8(..5) {
                0 => Previous::Found(&before),
                _ => Previous::Own(&old),
            };
            let case = format!("seed {seed}, step {step}, {name}");
            let new = route(fabric.clone(), previous, &options).expect(&case);
            let levels = new.service_levels.as_deref();
            assert_eq!(
                Ok(&new.verdict),
                verify(&fabric, &new.tables, levels, Some(new.trees())).as_ref(),
                "{case}"
            );
            let (arrives, has_loop) = inspect(&fabric, &new.tables, levels);
            assert!(!has_loop && (arrives || !is_connected(&fabric)), "{case}");
            let risks = risks(&before, &new);
            assert!(!risks.forwarding_loop, "{case}");
            let risks_a_loop = match previous {
                _ if old.lanes.max(new.lanes) == 1 => risks.credit_loop,
                Previous::Own(old) => risks_a_loop_on_a_lane(old, &new),
                // Tables do not show which lanes their connections are on.
                _ => false,
            };
            assert!(!risks_a_loop, "{case}");
            assert!(!risks.interruption || new.withdrawn > 0, "{case}");
            old = new;
        }
    }
}

#[test]
fn a_cable_can_open_at_any_time_once_its_switches_hold_the_origin() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let whole = random_fabric(&mut random);
        let mut closed = trunks(&whole);
        closed.retain(|_| random.u8(..3) == 0);
        // Each switch holds a table from one of two routings, which agree on no order.
        let roots = vec![random.choice(&whole.switches).unwrap().guid];
        let other = fresh_with(
            &whole,
            &Options {
                roots,
                ..engine("updn")
            },
        );
        let (mut found, rest) = (fresh(&whole).tables, without(&whole, &closed, &[]));
        let mut pending = vec![0];
        while let Some(switch) = pending.pop() {
            if !Arc::ptr_eq(&found[switch], &other.tables[switch]) {
                found[switch] = Arc::clone(&other.tables[switch]);
                let ports = rest.switches[switch].peers();
                pending.extend(ports.filter_map(|(port, _)| behind(&rest, Exit { switch, port })));
            }
        }
        let previous = Previous::Found(&found);
        let new = route_opening(whole.clone(), &closed, previous, &Options::default()).unwrap();
        let risks = risks(&new.origin, &new);
        assert!(!holds_a_loop(&whole, &new.origin), "seed {seed}");
        assert!(!risks.forwarding_loop && !risks.credit_loop, "seed {seed}");
    }
}

#[test]
fn a_repair_among_many_frozen_switches_waits_rather_than_close_a_loop() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let whole = random_fabric(&mut random);
        let (old, mut fabric) = (fresh(&whole), damaged(&whole, &mut random));
        (fabric.switches.iter_mut()).for_each(|switch| switch.is_frozen = random.bool());
        let options = intending(&random_intent(&whole, &mut random));
        let new = route(fabric, Previous::Own(&old), &options).unwrap();
        assert!(!holds_a_loop(&new.fabric, &new.tables), "seed {seed}");
    }
}

#[test]
fn a_drain_withdraws_no_route() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let whole = random_fabric(&mut random);
        let mut routing = fresh(&whole);
        for _ in 0..4 {
            let intent = random_intent(&whole, &mut random);
            routing = route(whole.clone(), Previous::Own(&routing), &intending(&intent)).unwrap();
            assert_eq!(routing.withdrawn, 0, "seed {seed}");
        }
    }
}

#[test]
fn a_lost_cable_is_nearly_always_repaired_with_no_risk() {
    let (mut repairs, mut risky) = (0, Vec::new());
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let whole = random_fabric(&mut random);
        let cable = random.choice(trunks(&whole));
        let cut = without(&whole, cable.as_slice(), &[]);
        if !is_connected(&cut) {
            continue;
        }
        let first = fresh(&whole);
        let mended = repaired(&first, &cut);
        let back = repaired(&mended, &whole);
        assert!(back.tables == first.tables, "seed {seed}");
        for risks in [risks(&first.tables, &mended), risks(&mended.tables, &back)] {
            repairs += 1;
            risky.extend((risks != Risks::default()).then_some((seed, risks)));
        }
    }
    assert!(risky.len() * 50 < repairs, "of {repairs}: {risky:?}");
}

fn random_intent(fabric: &Fabric, random: &mut Rng) -> Intent {
    let mut intent = Intent {
        replans: random.u64(..2),
        ..Intent::default()
    };
    let name = |exit: Exit| (fabric.switches[exit.switch].guid, exit.port);
    let cable = |random: &mut Rng| {
        random
            .choice(trunks(fabric))
            .filter(|_| random.u8(..3) == 0)
            .map(name)
    };
    intent.drained_cables.extend(cable(random));
    intent.avoided_cables.extend(cable(random));
    intent
        .drained_switches
        .extend(cable(random).map(|end| end.0));
    let mut servers: Vec<_> = host_guids(fabric)
        .into_iter()
        .map(|guid| vec![guid])
        .collect();
    for pattern in [Pattern::Ring, Pattern::Tree, Pattern::AllToAll] {
        random.shuffle(&mut servers);
        let job = Job::new(String::new(), &servers[..servers.len().min(8)], pattern);
        intent.jobs.extend(job.ok().filter(|_| random.u8(..3) == 0));
    }
    intent
}

#[test]
fn no_mix_of_tables_does_harm_under_any_orders_frozen_switches_or_healing() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let whole = random_fabric(&mut random);
        let mut old = fresh(&damaged(&whole, &mut random));
        for step in 0..5 {
            let (mut fabric, case) = (
                damaged(&whole, &mut random),
                format!("seed {seed}, step {step}"),
            );
            for switch in &mut fabric.switches {
                switch.is_frozen = random.u8(..30) == 0;
            }
            let options = intending(&random_intent(&whole, &mut random));
            let check = |old: &Routing, new: &Routing| {
                let (before, verdict) = (
                    held(old, &fabric),
                    verify(&fabric, &new.tables, None, Some(new.trees())),
                );
                assert_eq!(Ok(&new.verdict), verdict.as_ref(), "{case}");
                let frozen: Vec<usize> = (0..before.len())
                    .filter(|&at| fabric.switches[at].is_frozen)
                    .collect();
                assert!(
                    frozen.iter().all(|&at| new.tables[at] == before[at]),
                    "{case}"
                );
                assert!(new.verdict.credit_loop.is_empty(), "{case}: {frozen:?}");
                assert!(
                    new.verdict.unreachable == 0 || !is_connected(&fabric),
                    "{case}"
                );
                let risks = risks(&before, new);
                assert!(
                    !risks.forwarding_loop && !risks.credit_loop,
                    "{case}: {risks:?}"
                );
                assert!(!risks.interruption || new.withdrawn > 0, "{case}");
            };
            let new = route(fabric.clone(), Previous::Own(&old), &options).expect(&case);
            check(&old, &new);
            old = healed(new, &options, 4, |old, new| {
                assert_eq!(new.withdrawn, 0, "{case}");
                check(old, new);
            });
        }
    }
}
