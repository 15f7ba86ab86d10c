//! Choosing an engine, and what each does.

use std::sync::Arc;

use rsm_routing::{Error, Exit, External, Fabric, Options, Previous, quality, route};
use rsm_wire::{Guid, NO_ROUTE};

use crate::kit::*;

#[test]
fn other_managers_names_map_to_the_nearest_engine_and_say_so() {
    let fabric = spec("ft2:4");
    for (asked, used) in [
        ("nue", "auto"),
        ("dor", "auto"),
        ("dfp2", "auto"),
        ("ar_ftree", "ftree"),
        ("AR_UPDN", "updn"),
        ("dnup", "updn"),
        ("sssp", "minhop"),
        ("lash", "dfsssp"),
        ("torus-2QoS", "dfsssp"),
    ] {
        let routing = fresh_with(&fabric, &engine(asked));
        assert_eq!((&*routing.engine, routing.fell_back), (used, false));
        assert!(routing.reason.contains(asked), "{}", routing.reason);
    }
}

#[test]
fn a_fallback_is_never_silent() {
    let torus = spec("torus:5x5");
    let routing = fresh_with(&torus, &engine("magic, ftree,file,dfsssp,updn"));
    assert!(routing.fell_back && routing.engine == "updn");
    let causes = [
        "no such engine",
        "not a fat tree",
        "needs lfts_file",
        "more lanes",
    ];
    assert_eq!(routing.warnings.len(), causes.len());
    for (warning, cause) in routing.warnings.iter().zip(causes) {
        assert!(
            warning.contains(cause) && warning.ends_with("using updn instead"),
            "{warning}"
        );
    }
    let options = engine("ftree");
    let old = fresh_with(&torus, &options);
    let cut = without(&torus, &trunks(&torus)[..1], &[]);
    let new = route(cut, Previous::Own(&old), &options).unwrap();
    assert!(new.engine == "auto" && new.fell_back && new.warnings == old.warnings);

    let refused = route(torus, Previous::None, &engine("ftree,no_fallback"));
    assert!(matches!(refused, Err(Error::NoEngine(why)) if why.contains("not a fat tree")));
}

#[test]
fn ftree_routes_a_damaged_tree() {
    let routing = fresh_with(&spec("ft3:8,cut=0.05,seed=1"), &engine("ftree,no_fallback"));
    assert_sound(&routing);
    assert_eq!(
        quality(&routing.fabric, &routing.tables).unwrap().max_hops,
        5
    );
}

#[test]
fn minhop_takes_shortest_paths_and_names_the_links_of_its_credit_loop() {
    let ring = spec("torus:5");
    let routing = fresh_with(&ring, &engine("minhop"));
    assert_eq!(quality(&ring, &routing.tables).unwrap().max_hops, 3);
    assert_eq!(
        (routing.verdict.credit_loop.len(), routing.fell_back),
        (5, false)
    );
    for &exit in &routing.verdict.credit_loop {
        assert!(routing.warnings[0].contains(&exit.describe(&ring)));
    }
}

#[test]
fn updn_puts_the_given_root_on_top() {
    let ring = spec("torus:7");
    let host = host_ports(&ring)
        .into_iter()
        .find(|exit| exit.switch == 2)
        .unwrap();
    let rsm_routing::Peer::Host { guid: host, .. } = peer(&ring, host) else {
        panic!("a host port leads to a host");
    };
    for (guid, root) in [(ring.switches[5].guid, 5usize), (host, 2)] {
        let routing = fresh_with(
            &ring,
            &Options {
                roots: vec![guid, Guid(7)],
                ..engine("updn")
            },
        );
        assert_sound(&routing);
        assert!(routing.warnings[0].contains("lacks 1 of the GUIDs"));
        let depth = |exit: &Exit| {
            exit.switch
                .abs_diff(root)
                .min(7 - exit.switch.abs_diff(root))
        };
        for (source, lid) in
            sources(&ring).flat_map(|at| lids(&ring).into_keys().map(move |lid| (at, lid)))
        {
            let depths: Vec<usize> = path(&ring, &routing.tables, source, lid)
                .iter()
                .map(depth)
                .collect();
            let has_valley = depths
                .windows(3)
                .any(|three| three[0] < three[1] && three[1] > three[2])
                || depths.windows(4).any(|four| four == [2, 3, 3, 2]);
            assert!(!has_valley, "{depths:?}");
        }
    }
    let lost = fresh_with(
        &ring,
        &Options {
            roots: vec![Guid(7)],
            ..engine("updn")
        },
    );
    assert!(lost.fell_back && lost.warnings[0].contains("no GUID in root_guid_file"));
}

#[test]
fn updn_with_spines_as_roots_is_optimal_and_joins_hosts_on_them() {
    let mut fabric = spec("ft3:6");
    let is_core = |switch: &&rsm_routing::Switch| switch.name.starts_with("core");
    let roots = fabric
        .switches
        .iter()
        .filter(is_core)
        .map(|each| each.guid)
        .collect();
    let options = Options {
        roots,
        ..engine("updn")
    };
    let routing = fresh_with(&fabric, &options);
    assert_eq!(
        quality(&fabric, &routing.tables).unwrap().worst_shift_load,
        1
    );
    for name in ["core0_0", "core2_1"] {
        let core = named(&fabric, name);
        add_host(&mut fabric, core, 0);
    }
    assert_sound(&fresh_with(&fabric, &options));
}

#[test]
fn lanes_are_the_same_both_ways_and_mostly_survive_a_repair() {
    let whole = spec("torus:5x5");
    let options = Options {
        lanes: 8,
        ..engine("dfsssp")
    };
    let old = fresh_with(&whole, &options);
    let cut = without(&whole, &trunks(&whole)[7..8], &[]);
    let new = route(cut, Previous::Own(&old), &options).unwrap();
    assert_sound(&new);
    let [before, after] = [old, new].map(|routing| routing.service_levels.unwrap());
    let hosts: Vec<_> = lids(&whole)
        .into_iter()
        .filter(|each| each.1.port != 0)
        .collect();
    let mut moved = 0;
    for (a, b) in hosts.iter().flat_map(|a| hosts.iter().map(move |b| (a, b))) {
        assert_eq!(after[a.1.switch][b.0], after[b.1.switch][a.0]);
        moved += usize::from(after[a.1.switch][b.0] != before[a.1.switch][b.0]);
    }
    assert!(moved * 10 < hosts.len() * hosts.len(), "{moved}");

    let tree = fresh_with(&spec("ft3:4"), &options);
    assert!(tree.lanes == 1 && tree.service_levels.is_none());
}

#[test]
fn a_large_random_fabric_fits_in_8_lanes() {
    let options = Options {
        lanes: 8,
        ..engine("dfsssp,no_fallback")
    };
    let fabric = spec("random:128,8,4");
    let routing = fresh_with(&fabric, &options);
    assert_sound(&routing);
    assert!(bandwidth(&routing) > bandwidth(&fresh(&fabric)));
}

#[test]
fn every_switch_has_a_lane_to_the_manager_that_closes_no_loop() {
    let mut fabric = spec("torus:5x5");
    let mut idle = host_ports(&fabric);
    idle.retain(|exit| exit.switch % 3 == 2);
    fabric = without(&fabric, &idle, &[]);
    let routing = fresh_with(
        &fabric,
        &Options {
            lanes: 8,
            ..engine("dfsssp")
        },
    );
    let (levels, manager) = (
        routing.service_levels.as_ref().unwrap(),
        usize::from(fabric.manager.0),
    );
    let mut waits = std::collections::BTreeSet::new();
    for (from, switch) in fabric.switches.iter().enumerate() {
        for lid in lids(&fabric)
            .into_keys()
            .filter(|&lid| lid == manager || switch.hosts() > 0)
        {
            let (lane, route) = (levels[from][lid], path(&fabric, &routing.tables, from, lid));
            waits.extend(
                route
                    .windows(2)
                    .map(|turn| ((lane, turn[0]), (lane, turn[1]))),
            );
        }
    }
    assert!(levels.iter().any(|row| row[manager] > 0) && !has_cycle(waits));
}

#[test]
fn dfsssp_is_tried_again_once_it_has_more_lanes() {
    let torus = spec("torus:5x5");
    let short = fresh_with(&torus, &engine("dfsssp"));
    let cut = without(&torus, &trunks(&torus)[..1], &[]);
    let mended = route(cut.clone(), Previous::Own(&short), &engine("dfsssp")).unwrap();
    assert!(mended.engine == "auto" && mended.warnings == short.warnings);
    let options = Options {
        lanes: 8,
        ..engine("dfsssp")
    };
    let wide = route(cut, Previous::Own(&mended), &options).unwrap();
    assert!(wide.engine == "dfsssp" && !wide.fell_back);
}

type Edit = fn(&mut [&mut [u8]]) -> Result<(), String>;

/// Copies minhop's tables, then edits them.
struct Plugin(&'static str, Edit);

impl External for Plugin {
    fn name(&self) -> &str {
        self.0
    }

    fn route(&self, fabric: &Fabric, _: &Tables, tables: &mut [&mut [u8]]) -> Result<(), String> {
        for (table, made) in tables
            .iter_mut()
            .zip(fresh_with(fabric, &engine("minhop")).tables)
        {
            table.copy_from_slice(&made);
        }
        self.1(tables)
    }
}

fn plugged(shape: &str, name: &'static str, edit: Edit) -> rsm_routing::Routing {
    let external: Vec<Arc<dyn External>> = vec![Arc::new(Plugin(name, edit))];
    fresh_with(
        &spec(shape),
        &Options {
            external,
            ..engine(name)
        },
    )
}

#[test]
fn a_plugins_tables_are_verified() {
    let good = plugged("ft2:4", "updn", |tables| {
        tables[0][63] = 200;
        Ok(())
    });
    assert!(good.reason.contains("plugin") && good.warnings.is_empty());
    assert_eq!(good.tables[0][63], NO_ROUTE);

    let looping = plugged("torus:5", "mine", |_| Ok(()));
    assert!(looping.engine == "mine" && looping.warnings[0].contains("credit loop"));

    let faults: [(Edit, &str); 3] = [
        (|_| Err("out of\u{1b} ideas".into()), "out of\\u{1b} ideas"),
        (
            |tables| {
                tables[0][3] = 0;
                Ok(())
            },
            "do not lead from \"leaf0\"",
        ),
        (
            |tables| {
                tables.iter_mut().for_each(|table| table.fill(3));
                Ok(())
            },
            "do not lead from",
        ),
    ];
    for (edit, cause) in faults {
        let routing = plugged("ft2:4", "mine", edit);
        assert_sound(&routing);
        assert!(
            routing.fell_back && routing.warnings[0].contains(cause),
            "{:?}",
            routing.warnings
        );
    }
}
