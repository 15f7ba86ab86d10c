//! What hosts register with the SA takes effect on the wire.

use rsm_plugin::Binding;
use rsm_wire::{
    Address, AttributeId, Class, DirectedPath, Guid, GuidInfo, GuidInfoRecord, InformInfo, Lid,
    Mad, Method, Notice, SaHeader, Smp, Status, TrapNumber,
};
use rsm_world::{World, group, ms, secs};

#[test]
fn an_alias_reaches_its_port_and_leaves_it() {
    let mut world = World::up("ft2:4", "");
    let (host, alias) = (world.end("h5"), Guid(0xA11A5));
    let record = GuidInfoRecord::default()
        .with_lid(world.lid(host))
        .with_guids(GuidInfo::from_iter([Guid(0), alias]));
    for (method, expected) in [(Method::SET, alias), (Method::DELETE, Guid(0))] {
        let header = SaHeader::request(method, AttributeId::GUID_INFO_RECORD, 0x23);
        let (reply, _) = world.ask_sa(host, header, record).unwrap();
        assert_eq!(reply.status(), Status::SUCCESS);
        world.check_after(secs(1));
        let get = Smp::directed(Method::GET, AttributeId::GUID_INFO, 0, &DirectedPath::LOCAL);
        let held = world.ask_agent(host, Address::DIRECTED, get).unwrap();
        assert_eq!(
            GuidInfo::from(held.data()),
            GuidInfo::from_iter([world.guid(host), expected])
        );
    }
}

#[test]
fn a_subscriber_hears_of_each_event_once() {
    let mut world = World::up("ft2:4", "");
    let (subscriber, other) = (world.end("h1"), world.end("h5"));
    let everything = InformInfo::default()
        .with_first_lid(Lid::PERMISSIVE)
        .with_is_generic(1)
        .with_subscribe(1)
        .with_kind(0xFFFF)
        .with_trap(TrapNumber(0xFFFF))
        .with_producer(0xFF_FFFF);
    let header = SaHeader::request(Method::SET, AttributeId::INFORM_INFO, 0);
    world.ask_sa(subscriber, header, everything).unwrap();
    let listener = world.sim.attach(subscriber);
    let binding = Binding::new(Class::SUBNET_ADMINISTRATION, SaHeader::VERSION);
    let binding = binding.with_methods(&[Method::REPORT]);
    world.sim.bind(listener, &binding).unwrap();

    let heard = |world: &mut World| {
        let mut traps = Vec::new();
        for _ in 0..100 {
            world.run(ms(30));
            while let Some(report) = world.sim.take(listener) {
                let notice = Notice::read_padded(&report.bytes[SaHeader::SIZE..]);
                let reply = Mad::join(
                    SaHeader::read_padded(&report.bytes).reply(Status::SUCCESS),
                    notice,
                );
                world
                    .sim
                    .send(listener, &report.address, reply.as_bytes(), ms(0))
                    .unwrap();
                traps.push(notice.trap().0);
            }
        }
        traps
    };
    world.join(other, group(1), true);
    assert_eq!(heard(&mut world), [66]);
    world.sim.pull(other);
    assert_eq!(heard(&mut world), [128, 65, 67]);
    world.sim.restore(other);
    assert_eq!(heard(&mut world), [128, 64, 66]);
}
