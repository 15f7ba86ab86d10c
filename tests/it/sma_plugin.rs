//! The manager brings up a simulated port whose only agent is the SMA, loaded from its library.

use std::fs;

use rsm_tests::{Run, Served, plugin, rsm};

#[test]
fn the_manager_brings_up_a_port_whose_only_agent_is_the_loaded_sma() {
    let fabric = Served::with_flags("ft2:4", &["--no-agent", "h3"]);
    let [options, partitions] =
        ["opensm.conf", "partitions.conf"].map(|name| fabric.folder().join(name));
    fs::write(&options, "m_key 0x77\nm_key_protection_level 2\nqos TRUE\n").unwrap();
    fs::write(
        &partitions,
        "Default=0x7fff : ALL=full ; blue=0x11 : ALL_CAS=full ;",
    )
    .unwrap();
    let mut manager = fabric
        .rsm("h0")
        .arg("-F")
        .arg(options)
        .arg("-P")
        .arg(partitions)
        .start();
    // Until the agent runs, nobody answers for the port.
    manager.wait_for_output("SUBNET UP: 6 switches, 7 host ports");

    let mut agent = rsm();
    agent
        .args(["agent", "--node", "h3", "--socket"])
        .arg(fabric.socket());
    agent
        .arg("--plugin")
        .arg(plugin("sma"))
        .env("RUST_LOG", "info");
    let mut agent = agent
        .args(["--plugin-option", "sma.description=soft agent"])
        .start();
    agent.wait_for_output("replaces the built-in receiver sma");
    manager.wait_for_output("SUBNET UP: 6 switches, 8 host ports, 16 of 16 links active");
    assert!(
        manager.output().contains("\"soft agent\""),
        "{}",
        manager.output()
    );
    let status = fabric.order("status");
    assert!(
        status.contains("32 Active") && status.contains(" 0 with a wrong M_Key"),
        "{status}"
    );
    agent.terminate().expect(0);
}
