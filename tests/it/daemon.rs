//! What the daemon does round the manager: opening its port again, and reading its state again.

use rsm_tests::{Controlled, Run, Served, rsm};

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

#[test]
fn with_honor_guid2lid_a_takeover_reads_the_file_as_it_is_then() {
    let fabric = Served::new("ft2:4");
    let mut master = fabric.manager("h0", "master");
    let mut standby = Controlled::start(
        fabric
            .rsm("h7")
            .arg("-x")
            .env("OSM_CACHE_DIR", fabric.folder()),
    );
    let guid = standby.wait_role("standby")["port_guid"].clone();
    let line = format!("{} 0x0321 0x0321\n", guid.as_str().unwrap());
    std::fs::write(fabric.folder().join("guid2lid"), line).unwrap();
    master.process.kill();
    standby.wait_status("the file's LID", |status| {
        status["role"] == "master" && status["lid"] == 0x321
    });
}
