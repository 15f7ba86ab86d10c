//! The service beside a manager, as its author can test it with the kit alone.

use std::time::Duration;

use rsm_plugin::Result;
use rsm_testkit::Lab;

#[test]
fn a_cable_with_errors_becomes_a_problem_at_its_port() -> Result<()> {
    let mut lab = Lab::start("ft2:4", &[&rsm_counters::PLUGIN], "")?;
    lab.run(Duration::from_secs(100));
    assert_eq!(lab.problems(), []);

    lab.order("errors h3:1 200/s")?;
    lab.run(Duration::from_secs(200));
    let host = lab.with_subnet(|subnet| {
        subnet
            .nodes()
            .find(|node| node.description.starts_with("h3"))
    });
    let problems = lab.problems();
    assert_eq!(problems.len(), 1, "{problems:?}");
    let ends = [problems[0].place, problems[0].far].map(|end| end.map(|end| end.node));
    assert!(ends.contains(&Some(host.unwrap().guid)), "{problems:?}");
    assert!(lab.metrics()?.contains("symbol_error"));
    lab.check()
}
