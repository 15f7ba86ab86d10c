//! The `sim` transport on the real clock.

use std::time::Duration;

use rsm_plugin::{Binding, Options, Port, Received, Transport};
use rsm_vendor_sim::SimTransport;
use rsm_wire::{Address, AttributeId, Class, Method, Smp};

use crate::bench::directed;

const PATIENCE: Duration = Duration::from_secs(60);

fn options() -> Options {
    Options::new().with("fabric", "ft2:4")
}

#[test]
fn a_waiting_thread_gets_a_delayed_reply_and_an_expiry() {
    let transport = SimTransport::new(&options().with("delay_us", 2000)).unwrap();
    let port = transport.open(&transport.ports().unwrap()[0]).unwrap();
    port.bind(&Binding::new(Class::SUBNET_DIRECTED, 1)).unwrap();
    let get = |path: &[u8]| directed(Method::GET, AttributeId::NODE_DESCRIPTION, 0, path);
    let exchange = |smp: Smp, reply_within| {
        std::thread::scope(|scope| {
            let mut buffer = [0; 256];
            scope.spawn(|| {
                port.send(&Address::DIRECTED, smp.as_ref(), reply_within)
                    .unwrap()
            });
            (port.receive(&mut buffer, PATIENCE).unwrap(), buffer)
        })
    };
    let (received, buffer) = exchange(get(&[1]), PATIENCE);
    assert!(matches!(received, Received::Mad { len: 256, .. }));
    assert_eq!(&buffer[64..70], b"leaf0\0");
    let (received, _) = exchange(get(&[1, 99]), Duration::from_millis(1));
    assert!(matches!(received, Received::Expired { len: 24, .. }));
}

#[test]
fn each_named_node_is_an_adapter() {
    let transport = SimTransport::new(&options().with("node", "h3, spine1")).unwrap();
    let ports = transport.ports().unwrap();
    let listed = Vec::from_iter(ports.iter().map(|port| (&*port.adapter, port.number)));
    assert_eq!(listed, [("sim0", 1), ("sim1", 0)]);
    let opened = transport.open(&ports[1]).unwrap();
    assert_eq!(opened.attributes().unwrap(), ports[1]);
}

#[test]
fn a_bad_option_is_named() {
    for (options, cause) in [
        (Options::new(), "`fabric`"),
        (options().with("node", "h99"), "h99"),
        (options().with("no_agent", "h98"), "h98"),
        (options().with("loss", "5"), "from 0 to 1"),
        (options().with("loss", "NaN"), "from 0 to 1"),
        (options().with("delay_us", "soon"), "delay_us"),
    ] {
        let error = SimTransport::new(&options).err().unwrap();
        assert!(error.message().contains(cause), "{error}");
    }
}
