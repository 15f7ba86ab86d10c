use rsm_topology::{Changes, Topology};
use rsm_wire::{Speed, Width};

/// Applies `"a b"` (lay a cable) and `"a"` (pull one) to a fabric.
fn recabled(steps: &[&str]) -> Topology {
    let mut fabric = Topology::load("ft2:4").unwrap();
    for step in steps {
        let ends: Vec<_> = step
            .split(' ')
            .map(|name| fabric.find_end(name).unwrap())
            .collect();
        match ends[..] {
            [a, b] => fabric.link(a, b, Width::X4, Speed::EDR),
            _ => assert!(fabric.unlink(ends[0]).is_some()),
        }
    }
    fabric
}

#[test]
fn the_order_of_nodes_is_no_change() {
    let fabric = recabled(&[]);
    let dump = fabric.display(Default::default()).to_string();
    assert!(Changes::between(&fabric, &Topology::parse(&dump, "f").unwrap()).is_empty());
}

#[test]
fn a_pulled_cable_is_missing_and_a_laid_one_new() {
    let (whole, pulled) = (recabled(&[]), recabled(&["leaf1:3"]));
    let cable = "\"spine0\" (0x0000000000200001) port 2 to \"leaf1\" (0x0000000000200003) port 3\n";
    assert_eq!(
        Changes::between(&whole, &pulled).to_string(),
        format!("missing: {cable}")
    );
    assert_eq!(
        Changes::between(&pulled, &whole).to_string(),
        format!("new: {cable}")
    );
}

#[test]
fn hosts_that_swap_ports_have_moved() {
    let changes = Changes::between(&recabled(&[]), &recabled(&["h0 leaf3:2", "h7 leaf0:1"]));
    let moves = changes
        .moved
        .iter()
        .map(|one| [&one.end, &one.from, &one.to].map(|plug| &*plug.description));
    assert_eq!(
        Vec::from_iter(moves),
        [["h0", "leaf0", "leaf3"], ["h7", "leaf3", "leaf0"]]
    );
    assert!(changes.missing.is_empty() && changes.new.is_empty());
}

#[test]
fn one_new_cable_explains_only_one_old_one() {
    let changes = Changes::between(&recabled(&[]), &recabled(&["leaf0:3 leaf1:3"]));
    assert_eq!(
        (
            changes.moved.len(),
            changes.missing.len(),
            changes.new.len()
        ),
        (1, 1, 0)
    );
}

#[test]
fn a_link_that_lost_lanes_is_slower() {
    let mut narrow = recabled(&[]);
    let [a, b] = ["h0", "leaf0:1"].map(|name| narrow.find_end(name).unwrap());
    narrow.link(a, b, Width::X1, Speed::EDR);
    assert!(
        Changes::between(&recabled(&[]), &narrow)
            .to_string()
            .ends_with("was 4xEDR, and is now 1xEDR\n")
    );
    assert!(Changes::between(&narrow, &recabled(&[])).is_empty());
}
