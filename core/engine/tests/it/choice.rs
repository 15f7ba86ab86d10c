use rsm_engine::*;
use rsm_plugin::LinkLayer;
use rsm_wire::{Capabilities, Guid, PortState};

use crate::support::*;

/// Ethernet, SM disabled, no link, and good; two ports to an adapter, with GUIDs 1 to 4.
fn ports() -> Vec<PortAttributes> {
    let port = |place: u8| {
        let mut port = PortAttributes::default();
        (port.adapter_index, port.number) = ((place / 2).into(), place % 2 + 1);
        port.adapter = format!("mlx5_{}", port.adapter_index);
        (port.port_guid, port.state) = (Guid(u64::from(place) + 1), PortState::INIT);
        port
    };
    let mut ports: Vec<_> = (0..4).map(port).collect();
    ports[0].link_layer = LinkLayer::Ethernet;
    ports[1].capability_mask = Capabilities::SM_DISABLED.bits();
    ports[2].state = PortState::DOWN;
    ports
}

fn chosen(text: &str, purpose: Purpose) -> Result<u64> {
    Ok(choose_port(&ports(), &text.parse()?, purpose)?.port_guid.0)
}

#[test]
fn the_first_usable_port_is_chosen_and_the_log_says_why_not_the_others() {
    keep_log();
    let first = |purpose| {
        choose_port(&ports(), &PortChoice::First, purpose)
            .unwrap()
            .port_guid
    };
    assert_eq!(
        [first(Purpose::Manager), first(Purpose::Other)],
        [Guid(4), Guid(2)]
    );
    for why in [
        "1): it is an Ethernet port",
        "2): it does not allow a subnet manager",
        "3): it has no link",
    ] {
        assert!(logged(why) > 0, "{why}");
    }
}

#[test]
fn a_port_is_named_by_guid_number_or_adapter() {
    for (text, guid) in [
        ("0x3", 3),
        (" 0X0000000000000004 ", 4),
        ("0000000000000003", 3),
        ("2", 2),
        ("mlx5_1", 4),
        ("mlx5_1:1", 3),
        ("mlx5_0/2", 2),
    ] {
        assert_eq!(chosen(text, Purpose::Other), Ok(guid), "{text}");
    }
}

#[test]
fn a_refusal_gives_the_choices_or_the_reason() {
    for (text, part) in [
        ("0x9", "choose among mlx5_0 port 1"),
        ("5", "there is no port number 5"),
        ("mlx5_0", "Ethernet port; mlx5_0 port 2"),
        ("mlx5_0:x", "is no port"),
    ] {
        let error = chosen(text, Purpose::Manager).unwrap_err();
        assert!(error.message().contains(part), "{error}");
    }
}
