//! Tenants that are ordered at run time.

use std::sync::Arc;

use rsm_config::{Member, Tenant, Tenants};
use rsm_manager::Command;
use rsm_wire::{AttributeId, Guid, PKey};
use rsm_world::{World, ms, secs};

use crate::support::up_with;

const CLOSED: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full ;";

fn tenant(
    ports: impl IntoIterator<Item = Guid>,
    is_full: bool,
    index0: Option<u32>,
) -> Arc<Tenant> {
    let member = Member {
        tenant: String::new(),
        generation: 0,
        is_full,
        index0,
    };
    Arc::new(Tenant {
        listed: ports
            .into_iter()
            .map(|port| (port, member.clone()))
            .collect(),
        ..Tenant::default()
    })
}

fn host(world: &World, number: usize) -> Guid {
    world.guid(world.end(&format!("h{number}")))
}

fn order(world: &mut World, tenants: &Tenants) {
    let policy = world.managers[0].policy.with_tenants(tenants);
    world.command(0, Command::Repartition(Arc::new(policy)));
}

#[test]
fn a_new_tenant_costs_a_write_at_each_end_of_its_cables_and_nothing_else() {
    let mut world = up_with("ft3:8", "sweep_interval 0", CLOSED);
    world.run(secs(60));
    let (before, hosts) = (
        world.sim.counters().clone(),
        Vec::from_iter((32..96).map(|it| host(&world, it))),
    );
    order(
        &mut world,
        &[(PKey(0x11), tenant(hosts.clone(), true, None))].into(),
    );
    let lagging = |world: &World| {
        world.managers[0]
            .stack()
            .manager()
            .lagging_keys(&hosts)
            .len()
    };
    assert_eq!(lagging(&world), 128);
    world.run(ms(100));
    let after = world.sim.counters();
    let keys = after.sets[&AttributeId::PKEY_TABLE] - before.sets[&AttributeId::PKEY_TABLE];
    assert_eq!(
        (lagging(&world), keys, after.all_sets() - before.all_sets()),
        (0, 128, 128)
    );
    world.check_after(secs(1));
}

#[test]
fn any_series_of_orders_leaves_every_port_with_its_keys_and_no_others() {
    for seed in 0..8 {
        let (mut random, mut tenants) = (fastrand::Rng::with_seed(seed), Tenants::new());
        let mut world = up_with("ft2:4", "", if seed % 2 == 0 { CLOSED } else { "" });
        for step in 0..20 {
            let hosts = (0..8).filter(|_| random.u8(0..3) == 0);
            let hosts = Vec::from_iter(hosts.map(|number| host(&world, number)));
            let key = PKey(random.choice([1, 2, 3, 0x7FFF]).unwrap());
            tenants.insert(
                key,
                tenant(hosts, random.bool(), random.bool().then_some(step)),
            );
            order(&mut world, &tenants);
            match random.u8(0..4) {
                0 => world.run(ms(0)),
                1 => {
                    world.kill(0);
                    world.launch(0);
                    world.check_after(secs(5));
                }
                _ => world.check_after(secs(1)),
            }
        }
    }
}

#[test]
fn four_thousand_tenants_are_kept_apart() {
    let mut world = up_with("ft3:12", "", CLOSED);
    let names = world.sim.fabric().topology().names();
    let ends = names.ports("h[0-431]").unwrap();
    let hosts = Vec::from_iter(ends.iter().map(|&end| world.guid(end)));
    let pair = |key: u16| [0, 7].map(|step| hosts[(usize::from(key) + step) % hosts.len()]);
    let tenants = (1..=4000).map(|key| (PKey(key), tenant(pair(key), true, None)));
    order(&mut world, &tenants.collect());
    world.run(secs(1));
    assert_eq!(world.managers[0].stack().manager().problems(), []);
    for key in (1..=4000).map(PKey) {
        let [from, to, stranger] =
            [0, 7, 1].map(|step| ends[usize::from(key.0 + step) % ends.len()]);
        let passes = |from| {
            world
                .sim
                .fabric()
                .trace(from, world.lid(to), 0, key.full())
                .is_ok()
        };
        assert!(passes(from) && !passes(stranger), "{key}");
    }
}
