//! Switches and cables that are taken out of the routes.

use rsm_routing::{Exit, Intent, Previous, cut_off, quality, rank, route};

use crate::kit::*;

#[test]
fn any_spine_or_core_is_drained_with_no_loss_and_can_then_be_unplugged() {
    let whole = spec("ft3:6");
    let old = fresh(&whole);
    for switch in (0..whole.switches.len()).filter(|&at| whole.switches[at].hosts() == 0) {
        let intent = Intent {
            drained_switches: [whole.switches[switch].guid].into(),
            ..Intent::default()
        };
        assert!(cut_off(&whole, &intent).is_empty());
        let drained = ordered(&old, &whole, &intent);
        assert!(drained.warnings.is_empty());
        for (lid, _) in lids(&whole)
            .into_iter()
            .filter(|each| each.1.switch != switch)
        {
            let avoids = |from| {
                path(&whole, &drained.tables, from, lid)
                    .iter()
                    .all(|exit| exit.switch != switch)
            };
            assert!(sources(&whole).all(avoids));
        }
        for group in 0..8 {
            let links = tree_links(&drained, group);
            assert_eq!(
                links
                    .iter()
                    .flatten()
                    .filter(|end| end.switch == switch)
                    .count(),
                1
            );
        }
        let restarted = route(
            whole.clone(),
            Previous::Found(&drained.tables),
            &intending(&intent),
        )
        .unwrap();
        assert!(restarted.waves.is_empty());
        ordered(&drained, &without(&whole, &[], &[switch]), &intent);
        assert!(ordered(&drained, &whole, &Intent::default()).tables == old.tables);
    }
}

#[test]
fn a_drained_or_avoided_cable_is_used_only_if_no_other_way_is_left() {
    let whole = spec("torus:5");
    let (old, cables) = (fresh(&whole), trunks(&whole));
    let Exit { switch, port } = cables[0];
    let cable = [(whole.switches[switch].guid, port)];
    let drained = Intent {
        drained_cables: cable.into(),
        ..Intent::default()
    };
    let avoided = Intent {
        avoided_cables: cable.into(),
        ..Intent::default()
    };
    for (intent, warnings) in [(drained, 1), (avoided, 0)] {
        let again = |old, fabric| route(fabric, Previous::Own(old), &intending(&intent)).unwrap();
        let load = |routing: &rsm_routing::Routing| {
            quality(&routing.fabric, &routing.tables)
                .unwrap()
                .link_loads[switch][usize::from(port)]
        };
        let off = again(&old, whole.clone());
        let needed = again(&off, without(&whole, &cables[3..4], &[]));
        [&off, &needed].into_iter().for_each(assert_sound);
        assert!(load(&off) == 0 && load(&needed) > 0);
        assert_eq!(needed.warnings.len(), warnings);
    }
}

#[test]
fn the_hosts_that_a_drain_would_cut_off_are_named() {
    let mut fabric = spec("ft2:4");
    let (leaf, spine) = (named(&fabric, "leaf2"), named(&fabric, "spine0"));
    let ports: Vec<Exit> = host_ports(&fabric)
        .into_iter()
        .filter(|exit| exit.switch == leaf)
        .collect();
    let hosts: Vec<_> = ports.iter().map(|&exit| guid_at(&fabric, exit)).collect();
    add_host(&mut fabric, spine, 0);
    fabric.switches[spine].weightless_ports = vec![fabric.switches[spine].ports.len() as u8 - 1];
    let guid = |at: usize| fabric.switches[at].guid;
    let lost = |switches: &[usize], ports: &[u8]| {
        let drained_switches = switches.iter().map(|&at| guid(at)).collect();
        let drained_cables = ports.iter().map(|&port| (guid(leaf), port)).collect();
        cut_off(
            &fabric,
            &Intent {
                drained_switches,
                drained_cables,
                ..Intent::default()
            },
        )
    };
    assert_eq!(lost(&[leaf], &[]), hosts);
    assert_eq!(lost(&[], &[3, 4]), hosts);
    assert_eq!(lost(&[], &[ports[0].port]), hosts[..1]);
    assert!(lost(&[spine], &[]).is_empty() && lost(&[], &[3]).is_empty());
}

#[test]
fn the_ranking_puts_first_what_a_repair_finds_costliest() {
    let whole = spec("ft2:12");
    let (leaf, spare) = (
        named(&whole, "leaf4"),
        [named(&whole, "spine0"), named(&whole, "spine1")],
    );
    let mut cables = trunks(&whole);
    cables.retain(|&exit| {
        let ends = [exit.switch, behind(&whole, exit).unwrap()];
        ends.contains(&leaf) && !ends.iter().any(|end| spare.contains(end))
    });
    let fabric = without(&whole, &cables, &[]);
    let routing = fresh(&fabric);
    let losses = rank(&routing);
    assert!(losses[..12].iter().all(|loss| loss.hosts_cut_off == 6));
    for loss in &losses[12..14] {
        assert!(
            spare.contains(&loss.switch) && loss.worst_leaf.unwrap().0 == leaf,
            "{:?}",
            &losses[12..]
        );
    }
    for loss in &losses[12..] {
        let exact = bandwidth(&repaired(&routing, &without(&fabric, &[], &[loss.switch])))
            / bandwidth(&routing);
        assert!((loss.bandwidth - exact).abs() < 0.06, "{loss:?}: {exact}");
    }
}
