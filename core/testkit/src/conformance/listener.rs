use anyhow::{Context, Result};
use rsm_plugin::{Event, EventKind, LinkEnd};
use rsm_wire::{Guid, Lid, Notice, SmState};

use super::suite::{Check, Subject, bad_day, checks, snapshot};

pub(super) const CHECKS: &[Check] = checks![
    it_hears_a_fabric_come_up_and_break,
    it_takes_any_event_with_any_snapshot_or_none,
];

fn it_hears_a_fabric_come_up_and_break(subject: &Subject) -> Result<()> {
    bad_day(&mut subject.lab()?)
}

/// A snapshot may be later than its event, so it need not hold the nodes that the event names.
fn it_takes_any_event_with_any_snapshot_or_none(subject: &Subject) -> Result<()> {
    let mut listener = subject
        .registry
        .listener(&subject.info.name, &subject.options)?;
    let (whole, empty, guid) = (snapshot()?, Default::default(), Guid(u64::MAX));
    let (end, lid) = (
        LinkEnd {
            node: guid,
            port: 254,
        },
        Lid::LAST_UNICAST,
    );
    for kind in [
        EventKind::Role(SmState::STANDBY),
        EventKind::SubnetUp,
        EventKind::LinkDown(end, end),
        EventKind::LinkUp(end, end),
        EventKind::PortDown(guid, lid),
        EventKind::PortUp(guid, lid),
        EventKind::Trap(Notice::from([0xFF; _])),
        EventKind::Missed(u64::MAX),
        EventKind::Other,
    ] {
        for (subnet, what) in [
            (Some(&*whole), "a snapshot"),
            (Some(&empty), "an empty snapshot"),
            (None, "no snapshot"),
        ] {
            let heard = listener.on_event(&Event::new(kind, "a \"test\" of 100%, å"), subnet);
            heard.with_context(|| format!("{kind:?} with {what}"))?;
        }
    }
    Ok(())
}
