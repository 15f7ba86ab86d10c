//! M_Keys, the SM_Key and the SA_Key.

use std::time::Duration;

use rsm_manager::Command;
use rsm_wire::{
    Address, AttributeId, Gid, McMemberRecord, Method, PKey, PortInfo, SaHeader, SmInfo, Smp,
    Status,
};
use rsm_world::{World, group, logged, ms, policy, secs};

use crate::support::{assert_all_hosts_talk, restart_with};

const KEY: u64 = 0x5EC2_E7C0_FFEE;

fn protected(key: u64, level: u8) -> String {
    format!("m_key {key:#x};m_key_protection_level {level}")
}

/// What a program on `h3` gets for PortInfo from `name`.
fn port_info(world: &mut World, name: &str, method: Method, m_key: u64) -> Option<PortInfo> {
    let end = world.end(name);
    let info = world.sim.fabric().port(end).info().unchanging();
    let smp = Smp::lid_routed(method, AttributeId::PORT_INFO, 0)
        .with_m_key(m_key)
        .with_payload(info);
    Some(
        world
            .ask_agent(world.end("h3"), Address::smp(world.lid(end)), smp)?
            .data()
            .into(),
    )
}

#[test]
fn each_protection_level_keeps_strangers_out() {
    for (level, seen) in [(0, Some(KEY)), (1, Some(0)), (2, None), (3, None)] {
        let mut world = World::up("ft2:4", &protected(KEY, level));
        world.reset(world.node("leaf2"));
        world.check_after(secs(30));
        assert_eq!(
            (
                world.sim.counters().m_key_violations,
                world.sim.unrepressed_traps()
            ),
            (0, 0)
        );
        for name in ["h6", "spine1"] {
            assert_eq!(
                port_info(&mut world, name, Method::GET, 0).map(|info| info.m_key()),
                seen
            );
            assert_eq!(port_info(&mut world, name, Method::SET, 0), None);
            assert!(port_info(&mut world, name, Method::SET, KEY).is_some());
        }
        world.check_after(secs(2));
        assert_eq!(world.sim.unrepressed_traps(), 0);
    }
}

#[test]
fn the_m_key_guards_the_sm_key() {
    let mut world = World::up("ft2:4", &format!("{};sm_key 0x77", protected(KEY, 1)));
    let seen = [0, KEY].map(|m_key| {
        let smp = Smp::lid_routed(Method::GET, AttributeId::SM_INFO, 0).with_m_key(m_key);
        let reply = world.ask_agent(
            world.end("h3"),
            Address::smp(world.lid(world.end("h0"))),
            smp,
        );
        SmInfo::read_padded(&reply.unwrap().data()).sm_key()
    });
    assert_eq!(seen, [0, 0x77]);
}

#[test]
fn the_key_changes_with_a_reload_or_a_restart() {
    for level in 0..=2 {
        for (new_key, restarts) in [(0x7777, false), (0x7777, true), (0, false), (0, true)] {
            let mut world = World::up("ft2:4", &protected(KEY, level));
            log::info!("level {level}, key {new_key:#x}, restart {restarts}");
            let policy = policy(&protected(new_key, level), "");
            if restarts {
                world.kill(0);
                world.managers[0].policy = policy;
                world.launch(0);
            } else {
                world.command(0, Command::Reload(policy));
            }
            world.check_after(secs(60));
        }
    }
}

#[test]
fn a_crash_while_the_key_changes_locks_no_port_away() {
    for micros in (0..6000).step_by(100) {
        let mut world = World::up("ft2:4", &protected(KEY, 2));
        world.command(0, Command::Reload(policy(&protected(0x7777, 2), "")));
        world.run(Duration::from_micros(micros));
        world.kill(0);
        world.launch(0);
        world.check_after(secs(60));
    }
}

#[test]
fn a_standby_with_the_key_takes_over() {
    let mut world = World::up("ft2:4", &protected(KEY, 2));
    world.start("h7", &protected(KEY, 2));
    world.check_after(secs(5));
    world.kill(0);
    world.check_after(secs(5));
    assert_eq!(world.sim.counters().m_key_violations, 0);
}

#[test]
fn a_manager_without_the_key_gets_in_only_when_the_lease_has_run_out() {
    for (lease, gets_in) in [(20, true), (0, false)] {
        let mut world = World::up(
            "ft2:4",
            &format!("{};m_key_lease_period {lease}", protected(KEY, 2)),
        );
        world.kill(0);
        world.start("h7", &protected(0x7777, 2));
        let is_locked = |world: &World| {
            world
                .end_ports()
                .iter()
                .all(|&end| world.sim.fabric().port(end).info().m_key() == KEY)
        };
        world.run(secs(19));
        assert!(is_locked(&world));
        world.run(secs(400));
        if gets_in {
            world.check();
        } else {
            assert!(is_locked(&world));
        }
    }
}

#[test]
fn a_live_master_keeps_the_lease_from_running_out() {
    let mut world = World::up(
        "ft2:4",
        &format!("{};m_key_lease_period 30", protected(KEY, 2)),
    );
    for _ in 0..100 {
        assert_eq!(port_info(&mut world, "h6", Method::GET, 0), None);
    }
    world.check();
}

#[test]
fn no_key_appears_in_the_log_or_the_status() {
    let mut world = World::up(
        "ft2:4",
        &format!("{};sm_key {KEY:#x};sa_key {KEY:#x}", protected(KEY, 1)),
    );
    world.start(
        "h7",
        &format!("{};sm_key {:#x}", protected(KEY, 1), KEY + 1),
    );
    port_info(&mut world, "h6", Method::SET, KEY + 2);
    world.run(secs(30));
    let said = format!(
        "{:?} {:?} {:?}",
        logged(""),
        world.managers[0].status(),
        world.managers[0].events
    )
    .to_lowercase();
    assert!(said.contains("sm_key") && said.contains("m_key"), "{said}");
    for key in KEY..=KEY + 2 {
        assert!(
            !said.contains(&format!("{key:x}")) && !said.contains(&key.to_string()),
            "{said}"
        );
    }
}

#[test]
fn a_join_for_another_port_needs_the_sa_key() {
    let mut world = World::up("ft2:4", &format!("sa_key {KEY:#x}"));
    let record = McMemberRecord::default()
        .with_mgid(group(0))
        .with_port_gid(Gid::new(Gid::DEFAULT_PREFIX, world.guid(world.end("h6"))))
        .with_pkey(PKey::DEFAULT)
        .with_join_state(1);
    let statuses = [0, 1, KEY].map(|key| {
        let header =
            SaHeader::request(Method::SET, AttributeId::MC_MEMBER_RECORD, 0x130C7).with_sm_key(key);
        let reply = world.ask_sa(world.end("h3"), header, record);
        reply.map(|(header, _)| header.status() == Status::SUCCESS)
    });
    assert_eq!(statuses, [Some(false), None, Some(true)]);
}

fn all_hold(world: &World, key: u64, level: u8) -> bool {
    world.end_ports().into_iter().all(|end| {
        let info = world.sim.fabric().port(end).info();
        (info.m_key(), info.m_key_protection()) == (key, level)
    })
}

#[test]
fn a_restart_with_a_new_key_at_level_2_is_as_fast_as_any() {
    let restart = |new_key| {
        let mut world = World::up("ft2:8", &protected(KEY, 2));
        restart_with(&mut world, &protected(new_key, 2), "");
        let took = world.run_until(secs(120), "the new key", |world| {
            world.is_whole(0) && all_hold(world, new_key, 2)
        });
        world.check_after(secs(1));
        took
    };
    let (usual, rekeyed) = (restart(KEY), restart(0x7777));
    // Less than one timeout more.
    assert!(rekeyed < usual + ms(100), "{rekeyed:?} against {usual:?}");
}

#[test]
fn stored_m_keys_are_kept_where_no_line_names_a_key() {
    for (level, restarts) in [(0, true), (1, true), (2, true), (2, false)] {
        let mut world = World::up("ft2:4", &protected(KEY, level));
        let stored = world.managers[0].stored.m_keys.clone();
        assert_eq!(stored.len(), world.end_ports().len());
        if restarts {
            restart_with(&mut world, "", "");
        } else {
            world.command(0, Command::Reload(policy("", "")));
        }
        world.watch(secs(60), |world| {
            assert!(all_hold(world, KEY, level), "a port has lost its M_Key");
        });
        assert!(world.is_whole(0));
        assert_eq!(world.managers[0].stored.m_keys, stored);

        world.sim.pull(world.end("leaf2:3"));
        world.run(ms(100));
        assert_all_hosts_talk(&world);
        assert!(all_hold(&world, KEY, level));
    }
}
