//! The service beside a manager, on virtual time.

use std::time::Duration;

use rsm_plugin::Result;
use rsm_testkit::Lab;

#[test]
fn a_cable_is_a_problem_from_its_seventh_drop_until_it_is_forgotten() -> Result<()> {
    let mut lab = Lab::start("ft2:4", &[&rsm_history::PLUGIN], "")?;
    for _ in 0..7 {
        assert_eq!(lab.problems(), []);
        for order in ["pull leaf1:3", "restore leaf1:3"] {
            lab.order(order)?;
            lab.run(Duration::from_secs(60));
        }
    }
    let problems = lab.problems();
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert!(problems[0].text.contains("has dropped 7 times"));

    lab.command("history", "forget leaf1:3")?;
    assert_eq!(lab.problems(), []);
    lab.check()
}
