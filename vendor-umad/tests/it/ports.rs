//! Listing, opening, binding and IsSM.

use std::fs;

use rsm_plugin::{Binding, ErrorKind, LinkLayer, Options, Port, Transport};
use rsm_vendor_umad::Umad;
use rsm_wire::{
    AttributeId, Class, Guid, Lid, Method, NodeType, PKey, PhysicalState, PortState, SaHeader,
};

use crate::mock::{Host, QP0, QP1, SM_DISABLED};

#[test]
fn a_missing_library_is_named_with_its_package() {
    let error = Umad::new(&Options::new().with("library", "libabsent.so.3"))
        .err()
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(
        error.message().contains("libabsent.so.3") && error.message().contains("libibumad3"),
        "{error}"
    );
}

#[test]
fn the_adapter_that_libibumad_invents_is_not_listed() {
    assert_eq!(Host::empty().umad.ports().unwrap(), []);
}

#[test]
fn attributes_come_in_host_order_and_stay_current() {
    let host = Host::plain();
    let port = host.open();
    let now = port.attributes().unwrap();
    assert_eq!(
        (&*now.adapter, now.number, now.node_type),
        ("mlx5_0", 2, NodeType::ADAPTER)
    );
    assert_eq!(
        (now.node_guid, now.port_guid),
        (Guid(0x2_C903_0000_1230), Guid(0x2_C903_0000_1232))
    );
    assert_eq!(
        (now.lid, now.lmc, now.sm_lid, now.sm_sl),
        (Lid(0x120), 2, Lid(0x301), 5)
    );
    assert_eq!(
        (now.state, now.physical_state),
        (PortState::INIT, PhysicalState::LINK_UP)
    );
    assert_eq!(
        (now.capability_mask, now.gid_prefix),
        (0x4868, 0xFE80_0000_0000_0007)
    );
    assert_eq!(now.rate.mbps(), 200_000);
    assert_eq!(host.umad.ports().unwrap(), [now]);
    assert_eq!(port.pkeys().unwrap(), [0x7FFF, 0x8011, 0xFFFF].map(PKey));
    host.set_lid(0, 77);
    assert_eq!(port.attributes().unwrap().lid, Lid(77));
}

#[test]
fn every_kind_of_port_is_listed_and_only_infiniband_opens() {
    let host = Host::empty();
    host.add("mlx5_0", 1, "Ethernet", 0, 0x11, QP1);
    host.add("mlx5_1", 1, "InfiniBand", SM_DISABLED, 0x21, QP1);
    host.add("mlx5_1", 2, "InfiniBand", 0, 0x22, QP0 | QP1);
    host.add("switch0", 0, "IB", 0, 0x30, QP0 | QP1);
    let ports = host.umad.ports().unwrap();
    let summary: Vec<_> = ports
        .iter()
        .map(|port| (port.adapter_index, port.number, port.link_layer))
        .collect();
    let (ethernet, infiniband) = (LinkLayer::Ethernet, LinkLayer::InfiniBand);
    assert_eq!(
        summary,
        [
            (0, 1, ethernet),
            (1, 1, infiniband),
            (1, 2, infiniband),
            (2, 0, infiniband)
        ]
    );
    assert_eq!(ports[3].node_type, NodeType::SWITCH);

    assert_eq!(
        host.umad.open(&ports[0]).err().unwrap().kind(),
        ErrorKind::Unsupported
    );
    let virtual_function = host.umad.open(&ports[1]).unwrap();
    let refused = virtual_function.bind(&Binding::new(Class::SUBNET_DIRECTED, 1));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unsupported);
    virtual_function
        .bind(&Binding::new(Class::SUBNET_ADMINISTRATION, 2))
        .unwrap();
}

#[test]
fn a_port_that_needs_privilege_says_so() {
    let host = Host::plain();
    let ports = host.umad.ports().unwrap();
    host.fail_next(libc::EACCES);
    let error = host.umad.open(&ports[0]).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert!(
        error.message().starts_with("mlx5_0 port 2") && error.message().contains("root"),
        "{error}"
    );
}

#[test]
fn a_clash_is_busy_and_leaves_the_earlier_binding() {
    let host = Host::plain();
    let (ours, theirs) = (host.open(), host.open());
    let sa = |method| Binding::new(Class::SUBNET_ADMINISTRATION, 2).with_methods(&[method]);
    let taken = |method| {
        host.deliver(
            0,
            [0; 44],
            SaHeader::request(method, AttributeId::PATH_RECORD, 0).as_bytes(),
        )
    };
    theirs.bind(&sa(Method::SET)).unwrap();
    ours.bind(&sa(Method::GET)).unwrap();
    assert_eq!(
        ours.bind(&sa(Method::SET)).unwrap_err().kind(),
        ErrorKind::Busy
    );
    assert!(taken(Method::GET));

    ours.bind(&sa(Method(0x55))).unwrap();
    assert!(taken(Method(0x55)) && !taken(Method::GET));
    ours.unbind(Class::SUBNET_ADMINISTRATION, 2).unwrap();
    assert!(!taken(Method(0x55)));
}

#[test]
fn a_binding_that_the_kernel_would_refuse_is_not_taken_for_a_clash() {
    let host = Host::plain();
    let port = host.open();
    let mut rmpp_on_smps = Binding::new(Class::SUBNET_LID_ROUTED, 1);
    rmpp_on_smps.rmpp = true;
    for binding in [
        Binding::new(Class(0x50), 1),
        Binding::new(Class(0x30), 1),
        rmpp_on_smps,
    ] {
        let error = port
            .bind(&binding.with_methods(&[Method::GET]))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    }

    port.bind(
        &Binding::new(Class(0x30), 3)
            .with_oui(0x02_C903)
            .with_methods(&[Method::GET]),
    )
    .unwrap();
    let mut mad = [0; 256];
    mad[..4].copy_from_slice(&[1, 0x30, 3, 1]);
    assert!(!host.deliver(0, [0; 44], &mad));
    mad[37..40].copy_from_slice(&[0x02, 0xC9, 0x03]);
    assert!(host.deliver(0, [0; 44], &mad));
}

#[test]
fn is_sm_is_held_once_without_blocking_and_given_up_with_the_port() {
    let host = Host::plain();
    let issm = host.folder.path().join("issm0");
    let holders = || -> Vec<i32> {
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().map(Result::unwrap);
        let ours = descriptors.filter(|entry| {
            fs::read_link(entry.path()).is_ok_and(|to| {
                to.ends_with(issm.strip_prefix(env!("CARGO_TARGET_TMPDIR")).unwrap())
            })
        });
        ours.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap())
            .collect()
    };
    let port = host.open();
    assert_eq!(
        port.set_is_sm(true).unwrap_err().kind(),
        ErrorKind::NotFound
    );

    fs::write(&issm, "").unwrap();
    port.set_is_sm(true).unwrap();
    port.set_is_sm(true).unwrap();
    let [descriptor] = holders()[..] else {
        panic!("not held exactly once")
    };
    // SAFETY: no memory is passed.
    let flags =
        unsafe { [libc::F_GETFL, libc::F_GETFD].map(|which| libc::fcntl(descriptor, which)) };
    assert!(flags[0] & libc::O_NONBLOCK != 0 && flags[1] & libc::FD_CLOEXEC != 0);
    port.set_is_sm(false).unwrap();
    assert_eq!(holders(), []);
    port.set_is_sm(true).unwrap();
    drop(port);
    assert_eq!(holders(), []);
}
