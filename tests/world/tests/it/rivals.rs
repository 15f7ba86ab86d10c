//! Which other managers are trusted, and how long a handover holds.

use std::sync::Arc;

use rsm_manager::Command;
use rsm_wire::SmState;
use rsm_world::{World, secs, warnings};

use crate::support::{assert_all_hosts_talk, problems_of, told};

fn allowing(names: &[&str]) -> String {
    let world = World::cold("ft2:4");
    let guids = names
        .iter()
        .map(|name| world.guid(world.end(name)).to_string());
    format!("allowed_sm_guids {}", Vec::from_iter(guids).join(","))
}

#[test]
fn an_unknown_manager_with_the_default_key_is_named_in_a_warning_and_a_problem() {
    let mut world = World::up("ft2:4", "");
    world.start("h7", "sm_priority 15");
    world.check_after(secs(30));
    let said = told(&problems_of(&world, 0, "unknown_manager"));
    assert!(said.contains("h7"), "no unknown_manager names it: {said}");
    assert!(
        said.contains("allowed_sm_guids") || said.contains("sm_key"),
        "{said}"
    );
    assert!(warnings("h7").iter().any(|line| line.contains(" m0 ")));
    world.kill(1);
    world.check_after(secs(30));
    assert_eq!(world.managers[0].status().problems, []);
}

#[test]
fn a_manager_that_is_listed_or_has_a_private_key_is_no_problem() {
    for options in [allowing(&["h0", "h7"]), "sm_key 0x77".to_owned()] {
        let mut world = World::up("ft2:4", &options);
        world.start("h7", &format!("{options};sm_priority 15"));
        world.check_after(secs(30));
        for manager in &world.managers {
            assert_eq!(manager.status().problems, []);
        }
    }
}

#[test]
fn a_manager_that_is_not_listed_is_treated_like_one_with_a_wrong_key() {
    for options in [allowing(&["h3"]), "allowed_sm_guids 0".to_owned()] {
        let mut world = World::up("ft2:4", &options);
        world.start("h7", "sm_priority 15");
        world.watch(secs(60), |world| assert!(world.managers[0].is_master()));
        let kinds = ["foreign_manager", "unknown_manager"];
        let said = told(&kinds.map(|kind| problems_of(&world, 0, kind)).concat());
        assert!(
            said.contains("h7") && said.contains("allowed_sm_guids"),
            "{said}"
        );
    }
}

#[test]
fn a_manager_that_is_not_listed_gets_no_handover_on_request_either() {
    let mut world = World::up("ft2:4", &allowing(&["h3"]));
    world.start("h7", "");
    world.run(secs(5));
    world.command(0, Command::HandOver);
    world.watch(secs(60), |world| {
        assert!(world.managers[0].is_master() && !world.managers[1].is_master());
    });
}

#[test]
fn a_manager_with_sm_key_0_stands_by_for_a_master_with_any_key() {
    for key in [1, 0x77] {
        let mut world = World::up("ft2:4", &format!("sm_key {key};sm_priority 5"));
        world.start("h7", "sm_key 0");
        world.watch(secs(120), |world| {
            assert!(!world.managers[1].is_master(), "two masters");
        });
        assert_eq!(world.managers[1].role(), Some(SmState::STANDBY));
        assert_eq!(world.managers[1].sets_sent, 0);
        world.kill(0);
        world.check_after(secs(5));
    }
}

#[test]
fn a_handover_outlasts_a_reload_and_a_sweep_and_ends_with_a_takeover() {
    let mut world = World::up("ft2:4", "sm_priority 5");
    world.start("h7", "");
    world.check_after(secs(3));
    world.command(0, Command::HandOver);
    world.check_after(secs(1));
    for manager in 0..2 {
        let policy = Arc::clone(&world.managers[manager].policy);
        world.command(manager, Command::Reload(policy));
        world.command(manager, Command::Sweep);
    }
    world.watch(secs(60), |world| {
        assert!(world.managers[1].is_master() && !world.managers[0].is_master());
    });
    world.command(0, Command::TakeOver);
    world.watch(secs(20), assert_all_hosts_talk);
    assert!(world.managers[0].is_master());
    world.check();
}
