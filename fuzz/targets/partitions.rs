//! partitions.conf. Whatever is accepted must give tables and groups that a fabric can hold.
#![no_main]

use std::collections::HashSet;

use rsm_config::{Config, Policy, PortFacts, Texts};
use rsm_wire::{Guid, NodeType, PKey};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (qos, allow_both_pkeys) = (data.len() & 1 == 0, data.len() & 2 == 0);
    let config = Config {
        qos,
        allow_both_pkeys,
        ..Config::default()
    };
    let texts = Texts {
        partitions: &String::from_utf8_lossy(data),
        ..Texts::default()
    };
    let Ok(policy) = Policy::from_texts(config, &texts) else {
        return;
    };
    for (guid, node_type, is_self) in [
        (0x101, NodeType::ADAPTER, true),
        (0x105, NodeType::ADAPTER, false),
        (1, NodeType::SWITCH, false),
        (2, NodeType::ROUTER, false),
    ] {
        let keys = policy.keys_for(&PortFacts {
            port_guid: Guid(guid),
            node_type,
            is_self,
        });
        let distinct = keys
            .iter()
            .map(|&key| if allow_both_pkeys { key } else { key.base() });
        assert_eq!(distinct.collect::<HashSet<_>>().len(), keys.len());
        assert!(
            keys.iter()
                .all(|&key| key.is_valid() && policy.partition(key).is_some())
        );
        assert!(keys.contains(&PKey::DEFAULT) || !is_self && keys.contains(&PKey::DEFAULT.base()));
    }
    let mut mgids = HashSet::new();
    for group in policy.groups() {
        assert!(group.mgid.is_multicast() && mgids.insert(group.mgid));
        assert!(group.mtu.bytes().is_some() && group.rate.mbps() > 0 && group.sl < 16);
        assert!(group.pkey.is_full() && policy.partition(group.pkey).is_some());
    }
});
