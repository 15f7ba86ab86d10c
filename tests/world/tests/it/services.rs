//! A service in Rust, on virtual time.

use std::time::Duration;

use rsm_engine::Registry;
use rsm_plugin::wire::{Address, AttributeId, Method, NodeInfo, Smp};
use rsm_plugin::{
    Command, Event, EventKind, Finding, Host, LinkEnd, Options, Plugin, Result, Service, Severity,
};
use rsm_vendor_sim::{Conditions, Fault};
use rsm_world::{World, policy, secs};

static CENSUS: Plugin = Plugin::service::<Census>(c"census", c"Asks every switch who it is");

#[derive(Default)]
struct Census {
    diary: Vec<String>,
}

impl Service for Census {
    const PROBLEM_KINDS: &std::ffi::CStr = c"absent";

    fn new(_: &Options) -> Result<Self> {
        Ok(Self::default())
    }

    fn on_event(&mut self, host: &Host, event: &Event) -> Result<()> {
        match event.kind {
            EventKind::SubnetUp if self.diary.is_empty() => {
                host.set_timer(1, secs(1))?;
                host.cancel_timer(1);
                host.set_timer(2, secs(2))
            }
            _ => Ok(()),
        }
    }

    fn on_timer(&mut self, host: &Host, timer: u64) -> Result<()> {
        self.diary.push(format!("timer {timer}"));
        let subnet = host.subnet().unwrap();
        for (node, port) in subnet
            .nodes()
            .filter_map(|node| Some((node.guid, subnet.port(node.index, 0)?)))
        {
            let smp = Smp::lid_routed(Method::GET, AttributeId::NODE_INFO, 0);
            host.request(node.0, Address::smp(port.lid), smp)?;
        }
        Ok(())
    }

    fn on_reply(&mut self, host: &Host, token: u64, reply: Option<&[u8]>) -> Result<()> {
        let (node, port) = (rsm_wire::Guid(token), 1);
        self.diary.push(format!("{node} at {:?}", host.now()));
        if let Some(reply) = reply {
            assert_eq!(
                NodeInfo::read_padded(&Smp::read_padded(reply).data()).node_guid(),
                node
            );
            return Ok(());
        }
        host.avoid_cables([LinkEnd { node, port }]);
        host.set_problems(&[Finding::new(
            "absent",
            Severity::Error,
            host.name_of(node).unwrap(),
        )])
    }

    fn on_command(&mut self, _: &Host, command: &Command) -> Result<String> {
        assert!(command.words.is_empty(), "told to");
        Ok(self.diary.join("\n"))
    }
}

fn world(seed: u64, loss: f64) -> World {
    let mut world = World::new(rsm_topology::Topology::load("ft2:4").unwrap(), seed);
    let manager = world.install(
        world.end("h0"),
        policy("m_key 0x77; m_key_protection_level 2", ""),
    );
    world.managers[manager].services = Some(Registry::new(&[&CENSUS]).unwrap());
    world.launch(manager);
    world.run(secs(1));
    let jitter = Duration::from_millis(1);
    world.sim.set_conditions(Conditions {
        loss,
        jitter,
        ..World::CALM_WIRE
    });
    world.sim.inject(world.node("spine1"), Fault::Silent);
    world.run(secs(5));
    world
}

#[test]
fn a_service_keeps_time_asks_with_the_m_key_and_raises_what_it_finds() {
    let mut world = world(1, 0.0);
    let diary = world.ask_service(0, "census", "").unwrap();
    assert!(
        diary.starts_with("timer 2\n") && diary.lines().count() == 1 + 6,
        "{diary}"
    );
    let services = world.managers[0].stack().services();
    assert_eq!(
        Vec::from_iter(services.problems().map(|problem| &*problem.text)),
        ["spine1"]
    );
    assert_eq!(services.avoided_cables().len(), 1);

    let panic = world.ask_service(0, "census", "panic").unwrap_err();
    assert_eq!(panic.message(), "panicked: told to");
    world.run(secs(1));
    let services = world.managers[0].stack().services();
    assert_eq!(
        (services.problems().count(), services.avoided_cables().len()),
        (0, 0)
    );
    assert_eq!(services.ailing().count(), 1);
    assert!(world.managers[0].is_master());
}

#[test]
fn a_run_with_a_service_replays_from_its_seed() {
    let diary = |seed| world(seed, 0.1).ask_service(0, "census", "").unwrap();
    assert_eq!(diary(7), diary(7));
    assert_ne!(diary(7), diary(8));
}
