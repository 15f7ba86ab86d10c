//! OpenSM's own test suite for an SA, against rsm on ibsim.

use rsm_tests::Lab;

/// Runs the flows in order from one host. The others read the inventory that `-f c` writes.
fn passes(flows: &[&str]) {
    let lab = Lab::new("ft2:4");
    let mut manager = lab.rsm("h0", "", &["-Q"]);
    manager.wait_up();
    for flow in flows {
        let output = lab.run("h1", &format!("osmtest {flow}"));
        let verdict = output.lines().rfind(|line| line.starts_with("OSMTEST:"));
        assert!(
            verdict.is_some_and(|line| line.ends_with(" PASS")),
            "{flow}:\n{output}"
        );
    }
}

#[test]
#[ignore = "needs ibsim"]
fn the_inventory_and_all_validations() {
    passes(&["-f c", "-f a"]);
}

#[test]
#[ignore = "needs ibsim"]
fn the_qos_flow() {
    passes(&["-f q"]);
}
