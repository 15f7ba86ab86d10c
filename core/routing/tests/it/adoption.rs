//! Tables that a manager finds in the switches.

use std::sync::Arc;

use rsm_routing::{Fabric, Options, Previous, Routing, route};

use crate::kit::*;

fn take_over(fabric: &Fabric, found: &Tables) -> Routing {
    let routing = route(fabric.clone(), Previous::Found(found), &Options::default()).unwrap();
    assert_sound(&routing);
    routing
}

/// Sound tables that the default engine would not make.
fn rooted_at(fabric: &Fabric, root: usize) -> Vec<Arc<[u8]>> {
    let roots = vec![fabric.switches[root].guid];
    fresh_with(
        fabric,
        &Options {
            roots,
            ..engine("updn")
        },
    )
    .tables
}

#[test]
fn sound_tables_of_any_length_stay_as_they_are() {
    let fabric = spec("torus:4x4");
    let found = rooted_at(&fabric, 9);
    assert!(found != fresh(&fabric).tables);
    let top = *lids(&fabric).keys().last().unwrap();
    let short = found.iter().map(|table| table[..=top].into());
    let long = found
        .iter()
        .map(|table| [table, &[3; 100][..]].concat().into());
    for tables in [found.clone(), short.collect(), long.collect()] {
        let routing = take_over(&fabric, &tables);
        assert!(routing.adopted && routing.waves.is_empty() && routing.tables == found);
    }
}

#[test]
fn adopted_tables_are_repaired_like_our_own() {
    let whole = spec("torus:4x4");
    let adopted = take_over(&whole, &rooted_at(&whole, 9));
    let mut kept = 0;
    for exit in trunks(&whole) {
        let cut = repaired(&adopted, &without(&whole, &[exit], &[]));
        if cut.adopted {
            assert!(repaired(&cut, &whole).tables == adopted.tables);
            kept += 1;
        }
    }
    assert!(kept > trunks(&whole).len() / 2, "{kept}");
}

#[test]
fn a_host_a_cable_or_a_switch_that_changed_in_between_is_mended_alone() {
    let whole = spec("ft3:6");
    let old = fresh(&whole);
    let mut joined = whole.clone();
    add_host(&mut joined, 0, 0);
    let routing = take_over(&joined, &old.tables);
    assert!(routing.adopted && blocks(&routing) == whole.switches.len());

    let cut = without(&whole, &trunks(&whole)[40..41], &[]);
    let routing = take_over(&cut, &old.tables);
    assert!(routing.adopted && !risks(&old.tables, &routing).interruption);

    let mut found = old.tables.clone();
    let rebooted = named(&whole, "core1_1");
    found[rebooted] = Arc::default();
    let routing = take_over(&whole, &found);
    assert!(routing.adopted && bandwidth(&routing) > 0.98 * bandwidth(&old));
}

#[test]
fn empty_tables_and_credit_loops_are_not_adopted() {
    let fabric = spec("torus:5x5");
    let looping = fresh_with(&fabric, &engine("minhop")).tables;
    for found in [looping, vec![Arc::default(); 25]] {
        let routing = take_over(&fabric, &found);
        assert!(!routing.adopted && routing.tables == fresh(&fabric).tables);
    }
    assert!(route(fabric, Previous::Found(&[]), &Options::default()).is_err());
}

#[test]
fn poor_tables_are_kept_until_they_heal_or_are_replaced() {
    let fabric = spec("ft2:8");
    let spines: Vec<_> = trunks(&fabric)
        .into_iter()
        .filter(|&exit| {
            let ends = [exit.switch, behind(&fabric, exit).unwrap()];
            !ends.contains(&named(&fabric, "spine0"))
        })
        .collect();
    let mut narrow = fresh(&without(&fabric, &spines, &[])).tables;
    // The other spines' LIDs get their routes from a whole fabric's tables.
    let good = fresh(&fabric).tables;
    for (table, good) in narrow.iter_mut().zip(&good) {
        let ports = table.iter().zip(&**good);
        *table = ports
            .map(|(&port, &good)| if port == 0xFF { good } else { port })
            .collect();
    }
    let adopted = take_over(&fabric, &narrow);
    assert!(adopted.adopted && bandwidth(&adopted) < 0.7 * bandwidth(&fresh(&fabric)));
    let options = Options::default();
    let safely =
        |old: &Routing, new: &Routing| assert_eq!(risks(&old.tables, new), Risks::default());
    assert!(healed(adopted.clone(), &options, 1, safely).tables == good);
    assert!(rsm_routing::improve(&take_over(&fabric, &good), &options, 1).is_none());

    let replaced = route(fabric, Previous::Replace(&adopted), &Options::default()).unwrap();
    assert!(!replaced.adopted && replaced.warnings.is_empty() && replaced.tables == good);
    assert_eq!(risks(&adopted.tables, &replaced), Risks::default());
}

#[test]
fn an_engine_that_was_asked_for_overrules_found_tables() {
    let fabric = spec("torus:4x4");
    let options = Options {
        roots: vec![fabric.switches[9].guid],
        ..engine("updn")
    };
    let routing = route(
        fabric.clone(),
        Previous::Found(&fresh(&fabric).tables),
        &options,
    )
    .unwrap();
    assert!(!routing.adopted && routing.tables == rooted_at(&fabric, 9));
}
