//! Who is master, and how soon.

use std::time::Duration;

use rsm_manager::{Command, ProblemKind};
use rsm_vendor_sim::Conditions;
use rsm_wire::{Address, AttributeId, Method, SmInfo, SmState, Smp, Status};
use rsm_world::{World, group, ms, secs};

use crate::support::{assert_all_hosts_talk, path, problem, reregistrations, sets};

/// Manager 0 is master on `h0`, and manager 1 stands by on `h7` with these options.
fn pair(options: &str) -> World {
    let mut world = World::up("ft2:4", "sm_priority 5");
    world.start("h7", options);
    world.check_after(secs(3));
    world
}

#[track_caller]
fn takes_over(world: &mut World, manager: usize, within: Duration) -> Duration {
    world.run_until(within, "the takeover", |world| {
        world.managers[manager].is_master() && world.is_whole(manager)
    })
}

/// Asks a manager for its SMInfo, or with a modifier gives it an order, from `h3`.
fn sm_info(world: &mut World, manager: usize, modifier: u32, sm_key: u64) -> Option<SmInfo> {
    let method = if modifier == 0 {
        Method::GET
    } else {
        Method::SET
    };
    let sender = SmInfo::default()
        .with_sm_key(sm_key)
        .with_state(SmState::MASTER);
    let smp = Smp::lid_routed(method, AttributeId::SM_INFO, modifier).with_payload(sender);
    let reply = world.ask_agent(
        world.end("h3"),
        Address::smp(world.lid(world.managers[manager].end)),
        smp,
    )?;
    (reply.status() == Status::SUCCESS).then(|| SmInfo::read_padded(&reply.data()))
}

#[test]
fn priority_decides_and_then_the_lower_guid_whoever_starts_first() {
    for (priorities, winner) in [
        ([0, 0, 0], "h1"),
        ([1, 3, 2], "h4"),
        ([1, 2, 2], "h4"),
        ([0, 0, 15], "h7"),
    ] {
        for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
            for gap in [Duration::ZERO, Duration::from_micros(700), ms(4), secs(3)] {
                let mut world = World::cold("ft2:4");
                log::info!("priorities {priorities:?}, order {order:?}, gap {gap:?}");
                for index in order {
                    world.start(
                        ["h1", "h4", "h7"][index],
                        &format!("sm_priority {}", priorities[index]),
                    );
                    world.run(gap);
                }
                world.check_after(secs(12));
                let master = world
                    .managers
                    .iter()
                    .find(|manager| manager.is_master())
                    .unwrap();
                assert_eq!(master.end, world.end(winner));
            }
        }
    }
}

#[test]
fn sm_info_and_the_status_give_role_and_priority() {
    let mut world = pair("sm_priority 2");
    let first = sm_info(&mut world, 0, 0, 0).unwrap();
    assert_eq!(
        (first.guid(), first.priority(), first.state()),
        (world.guid(world.end("h0")), 5, SmState::MASTER)
    );
    world.run(secs(11));
    assert!(sm_info(&mut world, 0, 0, 0).unwrap().activity_count() > first.activity_count());
    let standby = sm_info(&mut world, 1, 0, 0).unwrap();
    assert_eq!((standby.priority(), standby.state()), (2, SmState::STANDBY));
    for (manager, role) in [(0, SmState::STANDBY), (1, SmState::MASTER)] {
        let others = world.managers[manager].status().other_managers;
        assert_eq!(
            Vec::from_iter(others.iter().map(|other| other.role)),
            [role]
        );
    }
}

#[test]
fn a_standby_writes_nothing() {
    let mut world = World::up("ft2:4", "sm_priority 5");
    let written = world.sim.counters().all_sets();
    world.start("h7", "");
    world.check_after(secs(120));
    assert_eq!(world.sim.counters().all_sets(), written);
}

#[test]
fn a_dead_master_is_replaced_within_five_seconds() {
    let deaths: [fn(&mut World); 3] = [
        |world| world.kill(0),
        |world| _ = world.sim.pull(world.end("h0")),
        |world| world.sim.power_off(world.node("leaf0")),
    ];
    for death in deaths {
        for phase in [0, 130, 260, 390] {
            let mut world = pair("");
            world.run(ms(phase));
            death(&mut world);
            takes_over(&mut world, 1, secs(5));
            world.check_after(secs(15));
        }
    }
}

#[test]
fn of_two_standbys_the_better_takes_over() {
    for phase in [0, 130, 260, 390] {
        let mut world = pair("sm_priority 1");
        world.run(ms(phase));
        let better = world.start("h4", "sm_priority 2");
        world.check_after(secs(3));
        world.kill(0);
        world.watch(secs(5), |world| assert!(!world.managers[1].is_master()));
        assert!(world.is_whole(better));
        world.check();
    }
}

#[test]
fn a_busy_master_is_left_alone_and_a_hung_one_is_replaced_after_a_minute() {
    let mut world = pair("");
    for _ in 0..3 {
        world.managers[0].is_frozen = true;
        world.watch(secs(50), |world| assert!(!world.managers[1].is_master()));
        world.managers[0].is_frozen = false;
        world.check_after(secs(5));
    }
    world.managers[0].is_frozen = true;
    assert!(takes_over(&mut world, 1, secs(68)) >= secs(59));
    world.check_after(secs(120));
    world.managers[0].is_frozen = false;
    world.check_after(secs(30));
}

#[test]
fn a_master_that_wakes_forgets_the_members_who_left_meanwhile() {
    let mut world = pair("");
    for host in ["h1", "h3", "h6"] {
        world.join(world.end(host), group(0), true);
    }
    world.check_after(secs(2));
    world.managers[0].is_frozen = true;
    world.check_after(secs(90));
    world.leave(world.end("h3"), group(0));
    world.check_after(secs(2));
    world.managers[0].is_frozen = false;
    world.check_after(secs(30));
}

#[test]
fn a_lossy_wire_does_not_unseat_the_master() {
    let mut world = pair("");
    world.sim.set_conditions(Conditions {
        loss: 0.1,
        ..World::CALM_WIRE
    });
    world.watch(secs(2000), |world| assert!(!world.managers[1].is_master()));
}

#[test]
fn the_polling_options_are_obeyed() {
    let mut world = pair("sminfo_polling_timeout 10000;polling_retry_number 4");
    world.kill(0);
    assert!(takes_over(&mut world, 1, secs(55)) > secs(30));
    let mut world = pair("sminfo_polling_timeout 500;polling_retry_number 2");
    world.managers[0].is_frozen = true;
    takes_over(&mut world, 1, secs(10));
}

#[test]
fn a_takeover_moves_no_lid_or_route_interrupts_nobody_and_has_only_unknown_hosts_register() {
    let mut world = pair("");
    for host in ["h1", "h2", "h6"] {
        world.join(world.end(host), group(0), true);
    }
    // Routes with a history, which a fresh start need not give.
    world.sim.pull(world.end("leaf1:3"));
    world.check_after(secs(4));
    let (lids, routes, registered) = (world.lids(), world.routes(), reregistrations(&world));
    let blocks = sets(&world, AttributeId::LINEAR_FORWARDING_TABLE);
    world.kill(0);
    world.watch(secs(8), assert_all_hosts_talk);
    world.check();
    assert!((world.lids(), world.routes()) == (lids, routes));
    assert_eq!(sets(&world, AttributeId::LINEAR_FORWARDING_TABLE), blocks);
    let told = reregistrations(&world).into_iter().zip(registered);
    let told = Vec::from_iter(told.map(|(now, before)| now - before));
    assert_eq!(told, [1, 0, 0, 1, 1, 1, 0, 1]);
    assert!(path(&mut world, "h1", "h6").is_some());
}

#[test]
fn a_restart_moves_nothing_with_its_stored_state_or_without() {
    for (spec, keeps_files) in [("ft2:4", true), ("ft2:4", false), ("torus:3x3", false)] {
        let mut world = World::up(spec, "lmc 1");
        let before = (world.lids(), world.routes());
        world.kill(0);
        if !keeps_files {
            world.managers[0].stored = Default::default();
        }
        world.launch(0);
        world.watch(secs(1), assert_all_hosts_talk);
        world.check();
        assert!((world.lids(), world.routes()) == before);
    }
}

#[test]
fn a_takeover_replaces_routes_that_are_not_sound() {
    let mut world = pair("");
    world.kill(0);
    world.sim.pull(world.end("leaf1:3"));
    world.reset(world.node("spine1"));
    world.check_after(secs(6));
}

#[test]
fn a_new_master_removes_trees_whose_members_do_not_return() {
    let mut world = pair("");
    for host in ["h1", "h6"] {
        world.join(world.end(host), group(0), true);
    }
    world.check_after(secs(2));
    world.kill(0);
    for host in ["h1", "h6"] {
        world.leave(world.end(host), group(0));
    }
    world.check_after(secs(6));
}

#[test]
fn no_clients_rereg_is_obeyed() {
    assert_eq!(
        reregistrations(&World::up("ft2:4", "no_clients_rereg TRUE")),
        [0; 8]
    );
}

#[test]
fn a_clean_stop_and_a_return_at_a_higher_priority_each_take_under_a_second() {
    // The slow poll shows that neither waits for one.
    for options in ["", "sminfo_polling_timeout 10000"] {
        let mut world = pair(options);
        let before = (world.lids(), world.routes());
        world.command(0, Command::Stop);
        world.watch(ms(999), assert_all_hosts_talk);
        assert!(!world.managers[0].is_running() && world.is_whole(1));
        world.check_after(secs(20));
        world.launch(0);
        world.watch(ms(999), assert_all_hosts_talk);
        assert!(world.is_whole(0));
        world.check();
        assert!((world.lids(), world.routes()) == before);
    }
}

#[test]
fn a_handover_on_request_lasts_until_the_new_master_fails() {
    let mut world = pair("");
    world.command(0, Command::HandOver);
    takes_over(&mut world, 1, secs(1));
    world.watch(secs(120), |world| assert!(world.managers[1].is_master()));
    world.check();
    world.kill(1);
    takes_over(&mut world, 0, secs(5));
}

#[test]
fn a_master_remains_when_the_heir_dies_at_any_moment() {
    for micros in (0..6000).step_by(100) {
        let mut world = World::up("ft2:4", "");
        let heir = world.start("h7", "sm_priority 9");
        world.run(Duration::from_micros(micros));
        world.kill(heir);
        world.check_after(secs(15));
    }
}

#[test]
fn a_manager_that_is_not_active_waits_for_the_order_to_stand_by() {
    let mut world = pair("sm_inactive TRUE;sm_priority 15");
    world.kill(0);
    world.run(secs(120));
    assert_eq!(
        sm_info(&mut world, 1, 0, 0).unwrap().state(),
        SmState::NOT_ACTIVE
    );
    sm_info(&mut world, 1, SmInfo::STANDBY, 1).unwrap();
    takes_over(&mut world, 1, secs(10));
}

#[test]
fn a_standby_can_be_disabled_but_only_with_the_sm_key() {
    let mut world = pair("");
    for order in [SmInfo::DISABLE, SmInfo::HANDOVER, SmInfo::DISCOVER] {
        assert_eq!(sm_info(&mut world, 1, order, 0xBAD), None);
        world.watch(secs(2), |world| {
            assert_eq!(world.managers[1].role(), Some(SmState::STANDBY))
        });
    }
    sm_info(&mut world, 1, SmInfo::DISABLE, 1).unwrap();
    world.run(secs(2));
    assert_eq!(world.managers[1].role(), Some(SmState::NOT_ACTIVE));
}

#[test]
fn a_manager_with_another_sm_key_is_named_and_gets_no_handover() {
    let mut world = World::up("ft2:4", "sm_key 0x1111");
    world.start("h7", "sm_key 0x2222;sm_priority 15");
    world.watch(secs(60), |world| assert!(world.managers[0].is_master()));
    assert_eq!(
        problem(&world, ProblemKind::ForeignManager)
            .place
            .unwrap()
            .name,
        "h7"
    );
}

#[test]
fn a_manager_on_a_host_that_has_just_booted_leaves_a_busy_master_alone() {
    let mut world = World::up("ft2:4", "sm_priority 5");
    world.managers[0].is_frozen = true;
    world.reset(world.node("h5"));
    world.run(secs(1));
    world.start("h5", "");
    world.watch(secs(50), |world| assert!(!world.managers[1].is_master()));
    world.managers[0].is_frozen = false;
    world.check_after(secs(15));
}
