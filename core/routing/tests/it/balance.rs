//! How good fresh routes are.

use std::collections::BTreeSet;

use rsm_routing::{Options, quality};
use rsm_wire::{Rate, Speed, Width};

use crate::kit::*;

#[test]
fn whole_fat_trees_carry_every_shift_without_sharing_a_link() {
    for shape in ["ft2:4", "ft2:36", "ft3:4", "ft3:6", "ft3:16"] {
        for name in ["auto", "ftree", "updn"] {
            let routing = fresh_with(&spec(shape), &engine(name));
            let quality = quality(&routing.fabric, &routing.tables).unwrap();
            assert!(routing.verdict.is_sound() && routing.warnings.is_empty());
            assert_eq!(quality.worst_shift_load, 1, "{name} on {shape}");
        }
    }
}

#[test]
fn the_default_engine_passes_opensms_best_sound_one() {
    for (shape, least) in [
        ("ft3:16", 0.53),
        ("ft3:16,cut=0.02,seed=1", 0.48),
        ("torus:5x5x3", 0.42),
        ("dragonfly:4,2,2", 0.51),
        ("random:64,6,2", 0.50),
    ] {
        let routing = fresh(&spec(shape));
        assert!(routing.verdict.is_sound() && routing.lanes == 1, "{shape}");
        assert!(
            bandwidth(&routing) >= least,
            "{shape}: {}",
            bandwidth(&routing)
        );
    }
}

#[test]
fn lanes_buy_bandwidth_on_fabrics_that_are_no_trees() {
    let options = Options {
        lanes: 8,
        ..engine("dfsssp")
    };
    for (shape, least) in [
        ("torus:5x5x3", 0.48),
        ("dragonfly:4,2,2", 0.57),
        ("random:64,6,2", 0.56),
    ] {
        let routing = fresh_with(&spec(shape), &options);
        assert_sound(&routing);
        assert!(routing.engine == "dfsssp" && routing.lanes > 1);
        assert!(
            bandwidth(&routing) >= least,
            "{shape}: {}",
            bandwidth(&routing)
        );
    }
}

#[test]
fn a_hosts_four_lids_cross_different_spines() {
    for shape in ["ft2:8", "ft2:12", "ft3:8"] {
        let fabric = with_lmc(shape, 2);
        let routing = fresh(&fabric);
        assert_sound(&routing);
        let hosts = lids(&fabric)
            .into_iter()
            .filter(|(lid, home)| home.port != 0 && lid % 4 == 0);
        for (base, home) in hosts {
            for source in sources(&fabric).filter(|&source| source != home.switch) {
                let top = |lid| {
                    let route = path(&fabric, &routing.tables, source, lid);
                    route[route.len() / 2].switch
                };
                let tops: BTreeSet<usize> = (base..base + 4).map(top).collect();
                assert_eq!(tops.len(), 4, "{shape}: from {source} to {base}");
            }
        }
        assert!(bandwidth(&routing) > 0.99 * bandwidth(&fresh(&spec(shape))));
    }
}

#[test]
fn hosts_on_spines_and_cores_cost_the_others_little() {
    for shape in ["ft2:12", "ft3:8"] {
        let plain = spec(shape);
        let mut fabric = plain.clone();
        for switch in (0..plain.switches.len()).filter(|&at| plain.switches[at].hosts() == 0) {
            add_host(&mut fabric, switch, 0);
        }
        let routing = fresh(&fabric);
        assert_sound(&routing);
        let among_leaves = quality(&plain, &routing.tables).unwrap().random_bandwidth;
        assert!(
            among_leaves > 0.9 * bandwidth(&fresh(&plain)),
            "{shape}: {among_leaves}"
        );
    }
}

#[test]
fn parallel_cables_share_the_load_by_their_rates() {
    let loads = |second: Rate| {
        let mut fabric = bare(2);
        cable(&mut fabric, 0, 1, edr());
        cable(&mut fabric, 0, 1, second);
        (0..120).for_each(|host| add_host(&mut fabric, host % 2, 0));
        let loads = quality(&fabric, &fresh(&fabric).tables).unwrap().link_loads;
        (loads[0][1] / 60, loads[0][2] / 60)
    };
    assert_eq!(loads(edr()), (30, 30));
    let (fast, slow) = loads(Rate::of_link(Width::X1, Speed::EDR));
    assert!(
        fast + slow == 60 && (10..=13).contains(&slow),
        "{fast} and {slow}"
    );
}

#[test]
fn a_cable_that_has_trained_far_below_the_others_is_avoided() {
    let mut fabric = spec("ft2:8");
    let exit = trunks(&fabric)[5];
    let ends = retrain(&mut fabric, exit, Rate::of_link(Width::X1, Speed::SDR));
    let loads = quality(&fabric, &fresh(&fabric).tables).unwrap().link_loads;
    assert_eq!(ends.map(|(switch, port)| loads[switch][port]), [0, 0]);
}

#[test]
fn the_number_of_cores_changes_no_route() {
    let fabric = spec("ft3:16,cut=0.02,seed=3");
    let tables = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| fresh(&fabric).tables)
    };
    assert!(tables(1) == tables(5));
}
