//! Orders, laid over the partitions file.

use std::sync::Arc;

use rsm_config::{Member, Tenant, TenantSettings, Tenants};
use rsm_wire::{Guid, Mtu, PKey};

use crate::{host, load};

/// Each member with the name of the tenant that it joined.
fn tenant(key: u16, name: &str, members: &[(u64, &str)]) -> (PKey, Arc<Tenant>) {
    let member = |&(guid, tenant): &(u64, &str)| {
        let member = Member {
            tenant: tenant.into(),
            generation: 0,
            is_full: true,
            index0: None,
        };
        (Guid(guid), member)
    };
    let tenant = Tenant {
        settings: TenantSettings {
            name: name.into(),
            ..TenantSettings::default()
        },
        listed: members.iter().map(member).collect(),
    };
    (PKey(key), Arc::new(tenant))
}

#[test]
fn a_key_that_was_chosen_for_the_file_makes_way_for_a_tenants() {
    let files = load(
        "",
        "storage : 0x1=full; scratch : 0x2=full; red : 0x4=full;",
        "",
    )
    .unwrap();
    let tenants = [
        tenant(1, "blue", &[(3, "blue")]),
        tenant(9, "red", &[(5, "red")]),
    ];
    let policy = files.with_tenants(&tenants.into());
    let key = |guid| policy.keys_for(&host(guid))[1].base().0;
    assert_eq!([1, 2, 3, 4, 5].map(key), [3, 2, 1, 9, 9]);
}

#[test]
fn a_merge_joins_no_two_tenants_and_brings_none_back() {
    let mut tenants = Tenants::from([
        tenant(1, "blue", &[(1, "blue"), (2, "red")]),
        tenant(2, "green", &[(3, "green")]),
        tenant(3, "gone", &[]),
    ]);
    for key in [2, 3] {
        Arc::make_mut(tenants.get_mut(&PKey(key)).unwrap())
            .settings
            .is_removed = true;
    }
    let policy = load("", "", "").unwrap().with_tenants(&tenants);
    assert_eq!(
        [1, 2, 3].map(|guid| policy.keys_for(&host(guid)).len()),
        [2, 1, 1]
    );
    assert_eq!([2, 3].map(|key| policy.partition(PKey(key))), [None; 2]);
}

#[test]
fn an_order_changes_only_the_settings_that_it_gives_and_can_be_taken_back() {
    let files = load(
        "qos TRUE",
        "blue=0x11, ipoib, rate=100, sl=2 : mgid=ff12:401b::16\n0x1;",
        "",
    )
    .unwrap();
    let (key, mut blue) = tenant(0x11, "blue", &[]);
    let settings = &mut Arc::make_mut(&mut blue).settings;
    (settings.mtu, settings.ipoib) = (Some(4096), true);
    let policy = files.with_tenants(&[(key, blue)].into());
    let groups = policy
        .groups()
        .iter()
        .map(|it| (it.mtu, it.rate.mbps(), it.sl));
    assert_eq!(Vec::from_iter(groups), [(Mtu::B4096, 100_000, 2); 2]);
    assert_eq!(policy.with_tenants(&Tenants::new()), files);
}

#[test]
fn the_stored_form_stays_readable() {
    let settings =
        r#"{"name":"blue","is_removed":false,"ipoib":false,"mtu":null,"mbps":null,"sl":null}"#;
    let member = r#"{"tenant":"blue","is_full":true,"index0":null}"#;
    let stored = Tenant {
        settings: serde_json::from_str(settings).unwrap(),
        listed: [(Guid(1), serde_json::from_str(member).unwrap())].into(),
    };
    assert_eq!(stored, *tenant(1, "blue", &[(1, "blue")]).1);
}
