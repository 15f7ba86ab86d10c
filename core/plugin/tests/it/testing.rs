//! The test kit refuses what the host would, and its subnet follows its tables.

use rsm_plugin::testing::{TestRequest, TestSubnet};
use rsm_plugin::wire::{AttributeId, Class, Lid, Method, NO_ROUTE};
use rsm_plugin::*;

/// Replies with the request, under the method in its first byte of data.
struct Mirror;

impl Receiver for Mirror {
    const CLAIMS: &[Claim] =
        &[Claim::new(Class(0x30), 1, &[Method::GET], AttributeId(7)).with_oui(0x1405)];

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn receive(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<()> {
        reply.set(
            &request
                .mad()
                .with_method(Method(request.bytes()[40]))
                .as_bytes()[..41],
        )
    }
}

#[test]
fn a_reply_is_checked_and_padded_as_by_the_host() {
    let ask =
        |method, answer: u8| TestRequest::of(&Mirror::CLAIMS[0], method, [answer]).send_to(&Mirror);
    let reply = ask(Method::GET, 0x81).unwrap();
    assert_eq!(
        (reply.len(), &reply[37..41]),
        (256, &[0, 0x14, 0x05, 0x81][..])
    );
    assert!(
        ask(Method::GET, 0x01)
            .unwrap_err()
            .message()
            .ends_with("does not have a response method")
    );
    assert!(
        ask(Method::SET, 0x81)
            .unwrap_err()
            .message()
            .starts_with("none of the receiver's claims")
    );
}

/// Every switch sends what is not cabled to it by this port.
struct Onwards(u8);

impl Router for Onwards {
    fn new(_: &Options) -> Result<Self> {
        Ok(Self(NO_ROUTE))
    }

    fn route(&mut self, fabric: &Fabric, tables: &mut Tables<'_>) -> Result<()> {
        for (index, switch) in fabric.switches.iter().enumerate() {
            tables.of(index).fill(self.0);
            switch
                .lids()
                .for_each(|(lid, port)| tables.set(index, lid, port));
        }
        Ok(())
    }
}

#[test]
fn a_path_follows_the_tables() {
    let mut subnet = TestSubnet::new();
    let [left, right] = ["left", "right"].map(|name| subnet.add_switch(name, 3));
    subnet.link((left, 2), (right, 2));
    let [a, b] = [left, right].map(|switch| subnet.add_host("host", (switch, 1)));
    let lost = subnet.add_switch("lost", 1);
    assert_eq!(subnet.fabric().manager, subnet.lid(a));
    assert_eq!(
        subnet.view().port_by_guid(subnet.guid(b)).unwrap().peer,
        Some((right, 1))
    );
    assert_eq!(subnet.view().port_by_lid(Lid(0)), None);

    for (port, expected) in [
        (2, [Some(0), Some(3), Some(2), None]),
        (1, [Some(0), None, None, None]),
        (3, [Some(0), None, None, None]),
        (NO_ROUTE, [Some(0), None, None, None]),
    ] {
        subnet.route(&mut Onwards(port)).unwrap();
        let hops = |to| Some(subnet.view().path(subnet.lid(a), subnet.lid(to))?.hops);
        assert_eq!([a, b, right, lost].map(hops), expected, "by port {port}");
    }
}
