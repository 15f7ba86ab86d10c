//! A manager whose transport fails under it.

use rsm_tests::{Run, Served, rsm};

#[test]
fn a_lost_port_is_opened_again_and_the_fabric_set_up() {
    let mut fabric = Served::new("ft2:4");
    let mut manager = fabric.manager("h0", "master");
    fabric.process.kill();
    manager.wait_problem("port_lost");
    assert!(manager.ask("ctl sweep").fails_with(1).contains("rsm: "));

    // Every device of the new fabric is cold, and one host is missing.
    let mut again = rsm()
        .args(["sim", "ft2:4", "--do", "pull h7", "--socket"])
        .arg(fabric.socket())
        .start();
    again.wait_for_output("Serving");
    manager.wait_status("the new fabric", |status| {
        status["role"] == "master" && status["active_links"] == 15
    });
    assert_eq!(manager.status()["problems"], serde_json::json!([]));
    fabric.manager("h5", "standby");
}
