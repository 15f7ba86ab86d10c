use std::time::Duration;

use rsm_plugin::testing::{TestRequest, TestSubnet};
use rsm_plugin::wire::Method;
use rsm_plugin::{Options, Receiver, Result};
use rsm_testkit::{Lab, assert_conforms};

use crate::census::{self, Census};
use crate::journal;
use crate::tree::{self, Tree};

fn census_request() -> TestRequest<'static> {
    TestRequest::of(&Census::CLAIMS[0], Method::GET, [])
}

/// Three switches in a ring, and the host on each.
fn ring() -> (TestSubnet, [u32; 3]) {
    let mut subnet = TestSubnet::new();
    let switches = ["a", "b", "c"].map(|name| subnet.add_switch(name, 3));
    for index in 0..3 {
        subnet.link((switches[index], 2), (switches[(index + 1) % 3], 3));
    }
    let hosts = switches.map(|switch| subnet.add_host("host", (switch, 1)));
    (subnet, hosts)
}

#[test]
fn the_census_counts_the_snapshot() -> Result<()> {
    let census = Census::new(&Options::new().with("site", "lab"))?;
    let reply = census_request().in_subnet(&ring().0).send_to(&census)?;
    assert!(reply[24..].starts_with(b"lab: 6 nodes\0"));
    Ok(())
}

#[test]
fn the_tree_leaves_one_cable_of_a_ring_unused() -> Result<()> {
    let (mut subnet, [a, b, c]) = ring();
    subnet.route(&mut Tree)?;
    let hops = |from, to| Some(subnet.view().path(subnet.lid(from), subnet.lid(to))?.hops);
    assert_eq!(
        [hops(a, b), hops(a, c), hops(b, c)],
        [Some(3), Some(3), Some(4)]
    );
    Ok(())
}

#[test]
fn all_three_follow_a_host_that_leaves() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let config = format!(
        "routing_engine tree\njournal.file {}",
        file.path().display()
    );
    let mut lab = Lab::start(
        "ft2:4",
        &[&census::PLUGIN, &journal::PLUGIN, &tree::PLUGIN],
        &config,
    )?;
    lab.order("pull h7")?;
    lab.run(Duration::from_secs(1));
    assert!(lab.ask("h1", census_request())?[24..].starts_with(b"here: 13 nodes\0"));
    let lines = std::fs::read_to_string(&file)?;
    assert!(
        lines.contains("up, with 6 switches") && lines.contains("link down"),
        "{lines}"
    );
    lab.check()
}

#[test]
fn all_three_conform() {
    for plugin in [&census::PLUGIN, &journal::PLUGIN, &tree::PLUGIN] {
        assert_conforms(plugin, &[]);
    }
}
