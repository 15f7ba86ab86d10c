//! qos-policy.conf. Whatever is accepted must give levels that fit in a PathRecord.
#![no_main]

use rsm_config::{Config, PathEnd, PathQuery, Policy, PortFacts, Texts};
use rsm_wire::{Guid, NodeDescription, NodeType, PKey};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let texts = Texts {
        partitions: "red=0x201 : 0x107;",
        qos_policy: &String::from_utf8_lossy(data),
        ..Texts::default()
    };
    let Ok(policy) = Policy::from_texts(
        Config {
            qos: true,
            ..Config::default()
        },
        &texts,
    ) else {
        return;
    };
    let description = &NodeDescription::new("login1 HCA-1");
    let end = |guid, node_type, port| PathEnd {
        facts: PortFacts {
            port_guid: Guid(guid),
            node_type,
            is_self: guid == 1,
        },
        description,
        port,
    };
    let ends = [
        end(1, NodeType::SWITCH, 0),
        end(0x101, NodeType::ADAPTER, 1),
        end(0x107, NodeType::ADAPTER, 2),
    ];
    for (source, destination) in ends
        .iter()
        .flat_map(|&source| ends.map(|other| (source, other)))
    {
        for asks in [false, true] {
            let query = PathQuery {
                source,
                destination,
                pkey: asks.then_some(PKey::DEFAULT),
                service_id: asks.then_some(0x1_0050),
                qos_class: asks.then_some(7),
            };
            if let Some(level) = policy.qos_level(&query) {
                assert!(level.sl < Some(16) && level.packet_life < Some(64));
                assert!(level.mtu_limit.is_none_or(|mtu| mtu.bytes().is_some()));
                assert!(level.rate_limit.is_none_or(|rate| rate.mbps() > 0));
            }
        }
    }
});
