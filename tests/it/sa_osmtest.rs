//! OpenSM's own test suite for an SA, against rsm on ibsim.

use rsm_tests::Lab;

#[test]
#[ignore = "needs ibsim"]
fn the_inventory_all_validations_and_the_qos_and_multicast_flows_pass() {
    let lab = Lab::new("ft2:4");
    let mut manager = lab.rsm("h0", "", &["-Q"]);
    manager.wait_up();
    // The others read the inventory that the first writes.
    for flow in ["c", "a", "q", "m -M3"] {
        let output = lab.run("h1", &format!("osmtest -f {flow}"));
        let verdict = output.lines().rfind(|line| line.starts_with("OSMTEST:"));
        let passed = verdict.is_some_and(|line| line.ends_with(" PASS"));
        assert!(passed, "-f {flow}:\n{output}");
    }
}
