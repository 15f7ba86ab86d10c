//! InformInfo, and the Reports that follow from it.

use rsm_sa::Output;
use rsm_wire::*;

use crate::query::{all, set};
use crate::rig::{BROADCAST, LEAF_0, Rig, TENANTS, mgid, policy};

const ANY: u16 = 0xFFFF;

pub(crate) fn interest(trap: u16) -> InformInfo {
    InformInfo::default()
        .with_first_lid(Lid::PERMISSIVE)
        .with_is_generic(1)
        .with_subscribe(1)
        .with_kind(ANY)
        .with_trap(TrapNumber(trap))
        .with_qp(1)
        .with_producer(0xFF_FFFF)
}

fn notices(rig: &mut Rig) -> Vec<(Lid, Notice)> {
    let reports = rig.outputs().into_iter().filter_map(|output| match output {
        Output::Report { to, mad, .. } => {
            assert_eq!(
                (mad.method(), mad.attribute()),
                (Method::REPORT, AttributeId::NOTICE)
            );
            Some((
                to.lid,
                Notice::read(&mad.as_bytes()[SaHeader::SIZE..]).unwrap(),
            ))
        }
        _ => None,
    });
    reports.collect()
}

/// Who hears of which trap, and about what.
pub(crate) fn heard(rig: &mut Rig) -> Vec<(Lid, u16, Gid)> {
    let notices = notices(rig).into_iter();
    notices
        .map(|(lid, notice)| (lid, notice.trap().0, notice.subject_gid()))
        .collect()
}

#[test]
fn ports_and_groups_that_come_and_go_are_reported() {
    let mut rig = Rig::new();
    rig.one(1, set(0, interest(ANY))).unwrap();
    rig.one(1, set(0, interest(65))).unwrap();
    rig.one(2, set(0, interest(66))).unwrap();
    rig.join(5, mgid(1), 1).unwrap();
    rig.remove(5);
    rig.restore();
    let (first, second, port) = (rig.lid(1), rig.lid(2), rig.gid(5));
    let expected = [
        (first, 66, mgid(1)),
        (second, 66, mgid(1)),
        (first, 65, port),
        (first, 67, mgid(1)),
        (first, 64, port),
    ];
    assert_eq!(heard(&mut rig), expected);
}

#[test]
fn a_device_s_trap_is_forwarded_by_its_lid() {
    let mut rig = Rig::new();
    let leaf = rig.lid(LEAF_0);
    rig.one(1, set(0, interest(128).with_first_lid(leaf)))
        .unwrap();
    rig.one(
        2,
        set(
            0,
            interest(128).with_first_lid(Lid(1)).with_last_lid(Lid(3)),
        ),
    )
    .unwrap();
    let trap = Notice::generic(TrapNumber::LINK_STATE_CHANGE, 1, 2, leaf);
    rig.sa.handle_trap(trap);
    assert_eq!(
        notices(&mut rig),
        [(rig.lid(1), trap.with_issuer_gid(rig.gid(LEAF_0)))]
    );
}

#[test]
fn key_violations_go_only_to_the_trusted_and_without_the_key() {
    let mut rig = Rig::keyed();
    rig.one(1, set(0, interest(ANY))).unwrap();
    assert_eq!(
        rig.one(1, set(0, interest(256))),
        Err(Status::REQUEST_INVALID)
    );
    rig.one(2, set(0, interest(256)).trusted()).unwrap();
    rig.sa.handle_trap(
        Notice::generic(TrapNumber::BAD_M_KEY, 2, 1, rig.lid(5)).with_details([9; 54]),
    );
    let [(to, notice)] = notices(&mut rig).try_into().unwrap();
    assert_eq!(
        (to, &notice.as_bytes()[23..33]),
        (rig.lid(2), &[9, 0, 0, 0, 0, 0, 0, 0, 0, 9][..])
    );
    rig.sa.reload(policy("sa_key 0x78", "", ""));
    rig.sa
        .handle_trap(Notice::generic(TrapNumber::BAD_M_KEY, 2, 1, rig.lid(5)));
    assert_eq!(notices(&mut rig), [], "trust ends with the key");
}

#[test]
fn a_tenant_hears_nothing_of_strangers() {
    let mut rig = Rig::with("", TENANTS);
    rig.one(1, set(0, interest(ANY))).unwrap();
    rig.one(
        3,
        set(0x130C7, rig.member(3, mgid(1), 1).with_pkey(PKey(0x8022))),
    )
    .unwrap();
    rig.remove(3);
    rig.remove(2);
    assert_eq!(heard(&mut rig), [(rig.lid(1), 65, rig.gid(2))]);
}

#[test]
fn a_subscription_ends_on_request_or_with_its_port() {
    let mut rig = Rig::keyed();
    for host in [1, 1, 2] {
        rig.one(host, set(0, interest(64))).unwrap();
    }
    let records = rig.ask(3, all::<InformInfoRecord>()).unwrap();
    let found: Vec<_> = records
        .iter()
        .map(|record| (record.subscriber(), record.info().qp()))
        .collect();
    assert_eq!(found, [(rig.gid(1), 0), (rig.gid(2), 0)]);
    let end = set(0, interest(64).with_subscribe(0));
    rig.one(1, end).unwrap();
    assert_eq!(rig.one(1, end), Err(Status::REQUEST_INVALID));
    assert_eq!(
        rig.one(3, all::<InformInfoRecord>().trusted())
            .unwrap()
            .info(),
        interest(64)
    );
    rig.remove(2);
    assert_eq!(rig.sa.counters().subscriptions, 0);
}

#[test]
fn one_port_cannot_use_up_the_subscriptions() {
    let mut rig = Rig::new();
    for trap in 100..164 {
        rig.one(1, set(0, interest(trap))).unwrap();
    }
    assert_eq!(rig.one(1, set(0, interest(64))), Err(Status::NO_RESOURCES));
    rig.one(2, set(0, interest(64))).unwrap();
}

#[test]
fn waiting_reports_are_bounded_and_subscribers_take_turns() {
    let mut rig = Rig::new();
    let trap = Notice::generic(TrapNumber::LINK_STATE_CHANGE, 1, 2, rig.lid(LEAF_0));
    let mut subscribe_and_trap = |hosts: &[usize], count| {
        for &host in hosts {
            rig.one(host, set(0, interest(128))).unwrap();
        }
        (0..count).for_each(|_| rig.sa.handle_trap(trap));
        rig.sa.counters().reports_sent
    };
    assert_eq!(subscribe_and_trap(&[1], 20_000), 16_384);
    assert_eq!(subscribe_and_trap(&[2], 1), 16_385);
    assert_eq!(subscribe_and_trap(&[3, 4, 5], 20_000), 65_536);
    let second = std::iter::from_fn(|| rig.sa.poll_output(rig.now)).nth(1);
    assert!(matches!(second, Some(Output::Report { to, .. }) if to.lid == rig.lid(2)));
}

/// Hosts 1 to 100 subscribe, and `count` traps come.
fn crowd(count: usize) -> Rig {
    let mut rig = Rig::generated("ft2:16", policy("", "", ""));
    for host in 1..=100 {
        rig.one(host, set(0, interest(128))).unwrap();
    }
    let trap = Notice::generic(TrapNumber::LINK_STATE_CHANGE, 1, 2, rig.lid(0));
    (0..count).for_each(|_| rig.sa.handle_trap(trap));
    rig
}

/// The ports to which Reports leave now.
fn sent(rig: &Rig) -> Vec<Guid> {
    let port = |output| match output {
        Output::Report { port, .. } => port,
        other => panic!("{other:?}"),
    };
    std::iter::from_fn(|| rig.sa.poll_output(rig.now))
        .map(port)
        .collect()
}

#[test]
fn no_more_reports_leave_than_the_kernel_sends_and_they_delay_no_tree() {
    let mut rig = crowd(3);
    let under_way = sent(&rig);
    assert_eq!((under_way.len(), rig.sa.poll_timeout()), (16, None));
    rig.join(1, BROADCAST, 1).unwrap();
    assert_eq!(rig.trees().len(), 1);

    rig.sa.set_master(false);
    rig.sa.set_master(true);
    rig.one(50, set(0, interest(66))).unwrap();
    rig.join(1, mgid(1), 1).unwrap();
    assert_eq!(heard(&mut rig), [], "the kernel still has the last term's");
    rig.sa.handle_report_end(under_way[0], false);
    assert_eq!(heard(&mut rig), [(rig.lid(50), 66, mgid(1))]);
}

#[test]
fn subscribers_that_fell_silent_leave_room_for_the_others() {
    let rig = crowd(50);
    let (live, mut answered, mut timeouts) = (rig.guid(100), 0, 0);
    let mut waiting = Vec::new();
    while answered < 50 {
        waiting.extend(sent(&rig));
        if waiting.extract_if(.., |port| *port == live).count() > 0 {
            rig.sa.handle_report_end(live, true);
            answered += 1;
        } else {
            waiting
                .drain(..)
                .for_each(|port| rig.sa.handle_report_end(port, false));
            timeouts += 1;
        }
    }
    assert!(
        timeouts <= 100 / 8,
        "each is waited for once, not {timeouts} rounds"
    );
}

#[test]
fn reports_for_a_port_that_has_gone_are_dropped() {
    let mut rig = crowd(2);
    rig.remove(100);
    assert_eq!(heard(&mut rig).len(), 2 * 99);
}
