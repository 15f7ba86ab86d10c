//! Hosts that count for less, or choose their routes at another time.

use rsm_routing::{Fabric, Intent, Peer, Weights, quality};

use crate::kit::*;

/// A fat tree with one more host on every switch.
fn with_extras(plain: &Fabric) -> Fabric {
    let mut fabric = plain.clone();
    (0..plain.switches.len()).for_each(|switch| add_host(&mut fabric, switch, 0));
    fabric
}

#[test]
fn weightless_hosts_have_routes_and_move_nobody_elses() {
    let plain = spec("ft3:6");
    let (mut marked, wanted) = (
        with_extras(&plain),
        quality(&plain, &fresh(&plain).tables).unwrap(),
    );
    let weights = Weights {
        compute_nodes: host_guids(&plain).into_iter().collect(),
        ..Weights::default()
    };
    let listed = fresh_with(
        &marked,
        &intending(&Intent {
            weights,
            ..Intent::default()
        }),
    );
    for switch in &mut marked.switches {
        switch.weightless_ports = vec![switch.ports.len() as u8 - 1];
    }
    for routing in [fresh(&marked), listed] {
        assert_sound(&routing);
        assert!(quality(&plain, &routing.tables).unwrap() == wanted);
        assert_eq!(
            quality(&marked, &routing.tables).unwrap().random_bandwidth,
            wanted.random_bandwidth
        );
    }
}

#[test]
fn io_nodes_choose_last_and_so_leave_the_shifts_of_the_others() {
    let plain = spec("ft2:8");
    let mut fabric = plain.clone();
    for leaf in sources(&plain) {
        add_host(&mut fabric, leaf, 0);
        // A low GUID would otherwise choose first.
        if let Some(Peer::Host { guid, .. }) = fabric.switches[leaf].ports.last_mut() {
            guid.0 = 1 + leaf as u64;
        }
    }
    let io_nodes = host_guids(&fabric)
        .into_iter()
        .filter(|guid| guid.0 < 100)
        .collect();
    let weights = Weights {
        io_nodes,
        ..Weights::default()
    };
    let routing = fresh_with(
        &fabric,
        &intending(&Intent {
            weights,
            ..Intent::default()
        }),
    );
    assert_sound(&routing);
    let worst =
        |routing: &rsm_routing::Routing| quality(&plain, &routing.tables).unwrap().worst_shift_load;
    assert!(worst(&routing) == 1 && worst(&fresh(&fabric)) > 1);
}

#[test]
fn shifts_in_the_given_order_share_no_link() {
    let fabric = spec("ft2:12");
    let mut ports = host_ports(&fabric);
    let mut random = fastrand::Rng::with_seed(1);
    ports.chunks_mut(6).for_each(|leaf| random.shuffle(leaf));
    let weights = Weights {
        order: ports.iter().map(|&exit| guid_at(&fabric, exit)).collect(),
        ..Weights::default()
    };
    let routing = fresh_with(
        &fabric,
        &intending(&Intent {
            weights,
            ..Intent::default()
        }),
    );
    // Shifts are measured in GUID order.
    let mut renamed = fabric.clone();
    for (place, exit) in (1..).zip(ports) {
        if let Peer::Host { guid, .. } =
            &mut renamed.switches[exit.switch].ports[usize::from(exit.port)]
        {
            guid.0 = place;
        }
    }
    let worst = |routing: &rsm_routing::Routing| {
        quality(&renamed, &routing.tables).unwrap().worst_shift_load
    };
    assert!(worst(&routing) == 1 && worst(&fresh(&fabric)) > 1);
}
