//! The verifier, and fabrics that are odd or wrong.

use std::sync::Arc;

use rsm_routing::{Error, Fabric, Options, Peer, Previous, route, verify};
use rsm_topology::Topology;
use rsm_wire::Lid;

use crate::kit::*;

#[test]
fn it_agrees_with_a_plain_reading_of_spoilt_tables() {
    let fabric = Fabric::new(spec("torus:3x4").switches, Lid(0));
    let (good, mut random) = (fresh(&fabric).tables, fastrand::Rng::with_seed(1));
    let mut outcomes = std::collections::BTreeSet::new();
    for _ in 0..400 {
        let mut tables = good.clone();
        for _ in 0..random.usize(1..8) {
            let table = Arc::make_mut(&mut tables[random.usize(..12)]);
            table[random.usize(1..=36)] = random.u8(2..8);
        }
        let verdict = verify(&fabric, &tables, None, None).unwrap();
        let outcome = (verdict.unreachable == 0, !verdict.credit_loop.is_empty());
        assert_eq!(outcome, inspect(&fabric, &tables, None));
        assert_eq!(verdict.first_fault.is_none(), outcome.0);
        outcomes.insert(outcome);
    }
    assert_eq!(outcomes.len(), 4);
}

#[test]
fn a_switch_with_no_hosts_must_reach_the_manager() {
    let mut fabric = bare(2);
    cable(&mut fabric, 0, 1, edr());
    add_host(&mut fabric, 0, 0);
    let mut tables = fresh(&fabric).tables;
    Arc::make_mut(&mut tables[1])[1] = 0xFF;
    assert_eq!(
        verify(&fabric, &tables, None, None).unwrap().first_fault,
        Some((1, Lid(1)))
    );
}

#[test]
fn fabrics_with_nothing_to_route_are_sound() {
    let mut looped = bare(1);
    cable(&mut looped, 0, 0, edr());
    for fabric in [Fabric::default(), bare(1), looped] {
        for name in ["auto", "ftree", "updn", "minhop", "dfsssp"] {
            let routing = fresh_with(&fabric, &engine(name));
            assert!(routing.verdict.is_sound() && routing.engine == name);
        }
    }
}

#[test]
fn an_inconsistent_fabric_is_refused_by_name() {
    type Spoil = fn(&mut Fabric);
    let spoilers: [(Spoil, &str); 5] = [
        (|fabric| fabric.switches[1].guid.0 = 1, "GUID order"),
        (
            |fabric| fabric.switches[0].ports[3] = Peer::None,
            "has one end",
        ),
        (|fabric| fabric.switches[0].lid = Lid(1), "both have LID 1"),
        (
            |fabric| fabric.switches[0].lid = Lid(0xC000),
            "no unicast range",
        ),
        (|fabric| fabric.switches[0].ports.clear(), "needs a port 0"),
    ];
    for (spoil, cause) in spoilers {
        let mut fabric = spec("ft2:4");
        spoil(&mut fabric);
        let error = route(fabric, Previous::None, &Options::default()).unwrap_err();
        assert!(
            matches!(&error, Error::Fabric(why) if why.contains(cause)),
            "{error}"
        );
    }
    let too_many = rsm_routing::fabric_of(&Topology::generate("ft2:36").unwrap(), 7);
    assert!(too_many.unwrap_err().to_string().contains("49151"));
}
