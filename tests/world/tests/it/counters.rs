//! The counters service, on virtual time.

use rsm_engine::Registry;
use rsm_manager::Command;
use rsm_plugin::Finding;
use rsm_topology::Topology;
use rsm_vendor_sim::{CounterModel, Fault};
use rsm_wire::{Counter, Speed};
use rsm_world::{World, ms, policy, secs};
use serde_json::Value;

/// Reads every second.
fn start(world: &mut World, host: &str, options: &str) -> usize {
    let manager = world.install(
        world.end(host),
        policy(&format!("perfmgr_sweep_time_s 1; {options}"), ""),
    );
    world.managers[manager].services = Some(Registry::new(&[&rsm_counters::PLUGIN]).unwrap());
    world.launch(manager);
    manager
}

fn counting(mut world: World, options: &str) -> World {
    start(&mut world, "h0", options);
    world.run(secs(3));
    world
}

fn ask(world: &mut World, words: &str) -> Value {
    serde_json::from_str(
        &world
            .ask_service(0, "counters", &format!("{words} --json"))
            .unwrap(),
    )
    .unwrap()
}

fn figure(world: &mut World, port: &str, counter: &str, field: &str) -> Value {
    ask(world, &format!("show {port}"))["ports"][0]["counters"][counter][field].clone()
}

fn total(world: &mut World, port: &str, counter: &str) -> Value {
    figure(world, port, counter, "total")
}

fn add(world: &mut World, port: &str, counter: Counter, more: u64) {
    world.sim.count(world.end(port), counter, more);
    world.run(secs(2));
}

fn problems(world: &World) -> Vec<Finding> {
    world.managers[0]
        .stack()
        .services()
        .problems()
        .cloned()
        .collect()
}

/// Each problem's kind and place.
fn found(world: &World) -> Vec<String> {
    let nodes = &world.sim.fabric().topology().nodes;
    let describe = |problem: Finding| {
        let place = problem.place.unwrap();
        let node = nodes.iter().find(|node| node.guid == place.node).unwrap();
        format!("{} {}:{}", problem.kind, node.name, place.port)
    };
    problems(world).into_iter().map(describe).collect()
}

fn with_model(model: CounterModel) -> World {
    let mut world = World::cold("ft2:4");
    for node in 0..world.sim.fabric().nodes().len() {
        world.sim.set_counter_model(node, model);
    }
    world
}

#[test]
fn every_kind_of_agent_gives_errors_traffic_and_waiting() {
    use CounterModel::*;
    for model in [Narrow, Mixed, Wide, Redirecting] {
        let mut world = counting(with_model(model), "");
        assert_eq!(ask(&mut world, "status")["ports"], 32, "{model:?}");
        for port in ["leaf1:3", "h5:1"] {
            for (counter, more) in [
                (Counter::Vl15Dropped, 7),
                (Counter::TransmitWait, 900),
                (Counter::ReceiveData, 1 << 40),
            ] {
                add(&mut world, port, counter, more);
                let held = if model == Narrow {
                    more.min(u32::MAX.into())
                } else {
                    more
                };
                assert_eq!(
                    total(&mut world, port, counter.name()),
                    held * counter.scale(),
                    "{model:?} {port}"
                );
            }
        }
        assert_eq!(total(&mut world, "leaf1:4", "vl15_dropped"), 0);
        assert_eq!(
            total(&mut world, "h5", "unicast_receive_packets").is_null(),
            model == Narrow
        );
        assert_eq!(
            world.sim.counters().counter_clears,
            if model == Narrow { 2 } else { 0 }
        );
    }
}

#[test]
fn only_a_counter_that_is_about_to_stick_is_cleared_and_totals_survive_a_reset() {
    let mut world = counting(with_model(CounterModel::Mixed), "");
    add(&mut world, "leaf1:3", Counter::RelayErrors, 5);
    add(&mut world, "leaf1:3", Counter::Vl15Dropped, 49_000);
    assert_eq!(world.sim.counters().counter_clears, 0);
    add(&mut world, "leaf1:3", Counter::Vl15Dropped, 1000);
    assert_eq!(world.sim.counters().counter_clears, 1);
    // More than the counter held before, so that only a clear which was noticed gives the sum.
    add(&mut world, "leaf1:3", Counter::Vl15Dropped, 60_000);
    assert_eq!(total(&mut world, "leaf1:3", "vl15_dropped"), 110_000);
    // Had it been cleared too, this would not show.
    add(&mut world, "leaf1:3", Counter::RelayErrors, 5);
    assert_eq!(
        total(&mut world, "leaf1:3", "receive_switch_relay_errors"),
        10
    );

    let leaf = world.node("leaf1");
    world.sim.power_off(leaf);
    world.run(secs(20));
    assert!(!world.scrape_services(0).contains("switch=\"leaf1\""));
    world.reset(leaf);
    world.run(secs(20));
    add(&mut world, "leaf1:3", Counter::RelayErrors, 3);
    assert_eq!(
        total(&mut world, "leaf1:3", "receive_switch_relay_errors"),
        13
    );
    assert_eq!(total(&mut world, "spine0:2", "link_downed"), 1);
}

fn at_speed(speed: Speed) -> World {
    let mut fabric = Topology::load("ft2:4").unwrap();
    for (end, link) in Vec::from_iter(fabric.cables().map(|(end, link)| (end, link.peer))) {
        fabric.link(end, link, rsm_wire::Width::X4, speed);
    }
    counting(World::new(fabric, 1), "")
}

#[test]
fn fec_is_read_where_it_is_active_and_only_what_it_cannot_mend_counts() {
    assert!(total(&mut at_speed(Speed::EDR), "leaf1:3", "fec_corrected_blocks").is_null());
    let mut world = at_speed(Speed::HDR);
    for _ in 0..2 {
        add(&mut world, "leaf1:3", Counter::FecCorrected, 4_000_000_000);
    }
    assert_eq!(
        total(&mut world, "leaf1:3", "fec_corrected_blocks"),
        8_000_000_000_u64
    );
    assert_eq!(found(&world), [""; 0]);
    add(&mut world, "h5:1", Counter::FecUncorrectable, 5000);
    assert_eq!(found(&world), ["failing_link h5:1"]);
}

#[test]
fn errors_are_judged_by_rate_against_the_speed_and_blamed_on_one_cable() {
    // A bit error rate of 1e-12 is 0.032 errors a second at 4xQDR, and 0.4 at 4xNDR.
    for (speed, is_failing) in [(Speed::QDR, true), (Speed::NDR, false)] {
        let mut world = at_speed(speed);
        for port in ["leaf1:3", "spine0:2"] {
            world
                .sim
                .set_count_rate(world.end(port), Counter::SymbolErrors, 0.3);
        }
        world
            .sim
            .set_count_rate(world.end("leaf2:3"), Counter::RemotePhysicalErrors, 100.0);
        world.run(secs(200));
        assert_eq!(found(&world).len(), usize::from(is_failing), "{speed}");
    }
    let mut world = at_speed(Speed::EDR);
    add(&mut world, "leaf1:3", Counter::SymbolErrors, 60_000);
    assert_eq!(found(&world), ["failing_link leaf1:3"]);
    assert!(
        problems(&world)[0]
            .text
            .starts_with("the cable to \"spine0\" port 2 is failing: 60000 errors")
    );
    world.command(0, Command::Reload(policy("perfmgr_sweep_time_s 100", "")));
    world.run(secs(3000));
    assert_eq!(found(&world).len(), 1);
    world.run(secs(800));
    assert_eq!(found(&world), [""; 0]);
}

#[test]
fn errors_of_unknown_age_are_named_so_and_those_of_a_link_that_trains_are_nothing() {
    let mut world = World::cold("ft2:4");
    world
        .sim
        .count(world.end("leaf1:3"), Counter::SymbolErrors, 60_000);
    let mut world = counting(world, "");
    assert_eq!(found(&world), ["old_errors leaf1:3"]);
    world.reset(world.node("h5"));
    add(&mut world, "leaf2:2", Counter::SymbolErrors, 60_000);
    assert_eq!(total(&mut world, "leaf2:2", "symbol_error"), 60_000);
    assert_eq!(found(&world), ["old_errors leaf1:3"]);
}

#[test]
fn congestion_is_traced_to_the_port_where_it_starts() {
    let mut world = counting(World::cold("ft2:8"), "");
    let flow = |world: &mut World, from: &str, gbps| {
        world.sim.set_flow(world.end(from), world.end("h1"), gbps)
    };
    flow(&mut world, "h4", 95.0);
    world.run(secs(6));
    assert_eq!(found(&world), [""; 0]);
    let rate = figure(&mut world, "h1", "receive_data_bytes", "per_second")
        .as_f64()
        .unwrap();
    assert!((rate / (95e9 / 8.0) - 1.0).abs() < 0.02, "{rate}");

    for from in ["h8", "h12", "h16"] {
        flow(&mut world, from, 95.0);
    }
    world.run(secs(6));
    assert_eq!(found(&world), ["congested_link leaf0:2"]);
    assert!(
        problems(&world)[0]
            .text
            .contains("\"h1\" port 1 is sent more than the link carries"),
        "{:?}",
        problems(&world)
    );

    world.sim.end_flows();
    world
        .sim
        .set_count_rate(world.end("leaf5:1"), Counter::TransmitWait, 1e8);
    world
        .sim
        .set_count_rate(world.end("h21:1"), Counter::TransmitWait, 1e8);
    world.run(secs(6));
    assert_eq!(found(&world), ["congested_link leaf5:1"]);
    assert!(
        problems(&world)[0]
            .text
            .contains("too slowly; the link is 0% full, and 1 more")
    );
}

#[test]
fn a_drain_is_on_request_and_takes_no_more_than_a_quarter_of_the_uplinks() {
    let mut world = counting(World::cold("ft2:16"), "");
    for port in ["leaf1:9", "leaf1:10", "leaf1:11", "leaf2:9", "leaf3:1"] {
        world
            .sim
            .set_count_rate(world.end(port), Counter::SymbolErrors, 1000.0);
    }
    world.run(secs(2));
    let drained = |world: &World| world.managers[0].stack().services().avoided_cables();
    assert_eq!((found(&world).len(), drained(&world).len()), (5, 0));
    world.command(
        0,
        Command::Reload(policy("perfmgr_sweep_time_s 1; counters.drain TRUE", "")),
    );
    world.run(secs(2));
    let mut on = |name| {
        let ports = ask(&mut world, &format!("show {name}"))["ports"].clone();
        ports
            .as_array()
            .unwrap()
            .iter()
            .filter(|port| port["is_drained"] == true)
            .count()
    };
    assert_eq!([on("leaf1"), on("leaf2"), on("leaf3")], [2, 1, 0]);
    let before = drained(&world);
    world.run(secs(10));
    assert_eq!((before.len(), &before), (3, &drained(&world)));
    world.command(0, Command::Reload(policy("", "")));
    world.run(ms(10));
    assert_eq!(drained(&world).len(), 0);
}

#[test]
fn a_drain_outlasts_a_restart_unless_the_cable_was_reseated_or_its_time_is_up() {
    let (mut world, folder) = (World::cold("ft2:16"), tempfile::tempdir().unwrap());
    let options = "perfmgr_sweep_time_s 30; counters.drain TRUE";
    world.install(world.end("h0"), policy(options, ""));
    world.managers[0].services = Some(Registry::new(&[&rsm_counters::PLUGIN]).unwrap());
    world.managers[0].state_folder = Some(folder.path().to_owned());
    world.launch(0);
    world.run(secs(5));
    let ports = ["leaf1:9", "leaf2:9"].map(|port| world.end(port));
    for rate in [100.0, 0.0] {
        for port in ports {
            world.sim.set_count_rate(port, Counter::SymbolErrors, rate);
        }
        world.run(secs(60));
    }
    let drained = |world: &World| world.managers[0].stack().services().avoided_cables();
    let before = drained(&world);
    assert_eq!(before.len(), 2);

    world.kill(0);
    world.launch(0);
    for time in [ms(1), secs(1), secs(100)] {
        world.run(time);
        assert_eq!(drained(&world), before);
    }
    assert_eq!(
        found(&world),
        ["failing_link leaf1:9", "failing_link leaf2:9"]
    );

    world.kill(0);
    world.sim.pull(ports[0]);
    world.sim.restore(ports[0]);
    world.launch(0);
    world.run(secs(10));
    assert_eq!(drained(&world).len(), 1);

    world.kill(0);
    world.run(secs(3600));
    world.launch(0);
    world.run(ms(1));
    assert_eq!(drained(&world).len(), 0);
}

#[test]
fn silent_devices_slow_no_other() {
    let mut world = counting(
        World::cold("ft2:24"),
        "perfmgr_sweep_time_s 600; sweep_interval 0",
    );
    for host in 1..=200 {
        world
            .sim
            .inject(world.node(&format!("h{host}")), Fault::Silent);
    }
    let before = world.sim.counters().counter_reads;
    ask(&mut world, "read");
    // Sooner than one try can time out.
    world.run(ms(190));
    assert_eq!(
        world.sim.counters().counter_reads - before,
        36 * 24 + 288 - 200
    );
    world.run(secs(2));
    assert_eq!(ask(&mut world, "status")["silent_devices"], 200);
}

#[test]
fn only_a_master_that_has_swept_reads() {
    let mut world = World::cold("ft2:4");
    start(&mut world, "h0", "sm_priority 9; perfmgr FALSE");
    let standby = start(&mut world, "h7", "");
    world.watch(secs(20), |world| {
        assert!(!world.managers[standby].is_master() || world.now() < secs(1))
    });
    assert_eq!(world.sim.counters().counter_reads, 0);
    assert_eq!(world.scrape_services(standby), "");
    assert!(world.ask_service(standby, "counters", "read").is_err());
    world.kill(0);
    world.run(secs(20));
    assert!(
        world
            .scrape_services(standby)
            .contains("rsm_counters_round_seconds")
    );
}

#[test]
fn opensms_options_are_obeyed() {
    let mut world = counting(
        World::cold("ft2:4"),
        "perfmgr_ignore_cas TRUE; perfmgr_max_outstanding_queries 1",
    );
    assert_eq!(ask(&mut world, "status")["ports"], 24);
    let narrow_round = ask(&mut world, "status")["round_seconds"].as_f64().unwrap();
    let mut world = counting(World::cold("ft2:4"), "perfmgr_ignore_cas TRUE");
    assert!(ask(&mut world, "status")["round_seconds"].as_f64().unwrap() * 4.0 < narrow_round);

    let mut world = counting(with_model(CounterModel::Redirecting), "perfmgr_redir FALSE");
    assert_eq!(ask(&mut world, "status")["refusing_devices"], 14);

    let mut world = counting(
        World::cold("ft2:4"),
        "perfmgr_query_cpi FALSE; perfmgr_rm_nodes FALSE",
    );
    assert!(
        total(&mut world, "h5", "transmit_wait").is_null()
            && total(&mut world, "h5", "symbol_error") == 0
    );
    world.sim.power_off(world.node("h5"));
    world.run(secs(5));
    assert!(world.scrape_services(0).contains("hca=\"h5\""));
}
