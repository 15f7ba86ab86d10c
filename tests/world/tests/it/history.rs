//! The history service, on virtual time.

use std::path::Path;

use rsm_engine::Registry;
use rsm_plugin::Severity;
use rsm_wire::Counter;
use rsm_world::{World, policy, secs};

fn remembering(folder: &Path, options: &str) -> World {
    let mut world = World::cold("ft2:4");
    world.install(
        world.end("h0"),
        policy(&format!("sweep_interval 0; {options}"), ""),
    );
    world.managers[0].services =
        Some(Registry::new(&[&rsm_counters::PLUGIN, &rsm_history::PLUGIN]).unwrap());
    world.managers[0].state_folder = Some(folder.to_owned());
    world.launch(0);
    world.run(secs(10));
    world
}

fn restart(world: &mut World) {
    world.kill(0);
    world.launch(0);
    world.run(secs(10));
}

fn flap(world: &mut World, port: &str, down_for: u64) {
    world.sim.pull(world.end(port));
    world.run(secs(down_for));
    world.sim.restore(world.end(port));
    world.run(secs(3600));
}

fn problems(world: &World) -> Vec<(Severity, String)> {
    let problems = world.managers[0].stack().services().problems();
    problems
        .map(|problem| (problem.severity, problem.text.clone()))
        .collect()
}

#[test]
fn it_tells_what_happened_to_a_switch_that_is_gone_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut world = remembering(folder.path(), "");
    world
        .sim
        .count(world.end("leaf2:3"), Counter::RelayErrors, 9);
    world.run(secs(110));
    world.sim.pull(world.end("leaf1:3"));
    world.sim.power_off(world.node("leaf2"));
    world.run(secs(10));
    restart(&mut world);
    let mut list = |words: &str| world.ask_service(0, "history", &format!("list {words}"));
    let all = list("LEAF2").unwrap();
    assert!(
        all.contains("receive_switch_relay_errors +9 in 30 s, on the cable to \"spine0\" port 3"),
        "{all}"
    );
    assert!(all.contains("link down") && !all.contains("leaf1"), "{all}");
    let late = list("since=1970-01-01T00:01:30Z leaf2:3").unwrap();
    assert!(
        late.starts_with("1970-01-01T00:02:00") && late.lines().count() == 1,
        "{late}"
    );
    assert!(list("h4").unwrap().contains("port down"));
    assert!(list("leaf9").is_err() && list("since=noon").is_err());
}

#[test]
fn a_cable_that_dropped_seven_times_however_slowly_is_a_problem() {
    let folder = tempfile::tempdir().unwrap();
    let mut world = remembering(folder.path(), "perfmgr FALSE");
    for drop in 1..=7 {
        assert_eq!(problems(&world), [], "before drop {drop}");
        flap(&mut world, "leaf1:3", 100);
        flap(&mut world, "leaf2:1", 5);
        flap(&mut world, "leaf2:2", 100);
        world.sim.power_off(world.node("leaf3"));
        world.run(secs(30));
        world.reset(world.node("leaf3"));
        world.run(secs(30));
        restart(&mut world);
    }
    let found = problems(&world);
    assert_eq!(
        Vec::from_iter(found.iter().map(|found| found.0)),
        [Severity::Warning, Severity::Warning, Severity::Advice],
        "{found:?}"
    );
    assert!(
        found
            .iter()
            .all(|found| found.1.contains("has dropped 7 times"))
            && found[2].1.contains("\"h5\""),
        "{found:?}"
    );
    world.ask_service(0, "history", "forget leaf2").unwrap();
    world.run(secs(1));
    assert_eq!(problems(&world).len(), 1);
}

#[test]
fn a_damaged_file_is_named_and_left_alone_and_nothing_is_lost_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("services/history/history.db");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, [b'x'; 5000]).unwrap();
    let mut world = remembering(folder.path(), "");
    assert!(
        problems(&world)[0]
            .1
            .contains("history.db: file is not a database"),
        "{:?}",
        problems(&world)
    );
    assert!(
        world
            .ask_service(0, "history", "list")
            .unwrap()
            .contains("the role is")
    );
    assert_eq!(std::fs::read(&file).unwrap(), [b'x'; 5000]);

    std::fs::remove_file(file).unwrap();
    world.sim.pull(world.end("leaf1:3"));
    world.run(secs(6));
    assert_eq!(problems(&world), []);
    restart(&mut world);
    let kept = world.ask_service(0, "history", "list").unwrap();
    assert!(
        kept.starts_with("1970-01-01T00:00:00.000Z the manager started")
            && kept.contains("link down"),
        "{kept}"
    );
}
