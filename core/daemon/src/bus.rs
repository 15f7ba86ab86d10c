//! The one fan-out of events: to readers on other threads, and to listener plugins.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rsm_engine::{Listeners, Reach};
use rsm_manager::SweepKind;
use rsm_plugin::{EventKind, LinkEnd};
use rsm_wire::{Lid, SmState};

use crate::api::{Detail, Error, Event, Place, Result, Time};

/// The events that are kept for all readers together, so a slow one costs nothing.
const KEPT: usize = 8192;

#[derive(Default)]
pub(crate) struct Recent {
    ring: Mutex<Ring>,
    changed: Condvar,
    closed: Condvar,
}

struct Ring {
    events: VecDeque<Arc<Event>>,
    /// The number before this run's first.
    start: u64,
    newest: u64,
    is_closed: bool,
}

impl Default for Ring {
    /// Numbers begin at the time in microseconds, which outruns them, so none is used by two runs.
    fn default() -> Self {
        let start = Time::now().0.as_microsecond().unsigned_abs();
        Self {
            events: VecDeque::new(),
            start,
            newest: start,
            is_closed: false,
        }
    }
}

/// The writing end, which never waits for a reader. Dropping it ends every subscription.
#[derive(Default)]
pub(crate) struct Bus {
    pub(crate) recent: Arc<Recent>,
    pub(crate) listeners: Option<Listeners>,
    pub(crate) services: Reach,
}

/// A reader's place among the events.
pub struct Subscription {
    recent: Arc<Recent>,
    last_read: u64,
}

impl Bus {
    pub(crate) fn publish(&self, detail: Detail) -> Arc<Event> {
        let mut ring = self.recent.ring.lock();
        ring.newest += 1;
        let event = Arc::new(Event::new(ring.newest, detail));
        if ring.events.len() == KEPT {
            ring.events.pop_front();
        }
        ring.events.push_back(Arc::clone(&event));
        drop(ring);
        self.recent.changed.notify_all();
        if let Some(listeners) = &self.listeners
            && !matches!(event.detail, Detail::Problem { .. } | Detail::Note { .. })
            && let Some(heard) = as_plugins_hear(&event)
        {
            listeners.publish(heard);
        }
        if self.services.services().next().is_some() {
            tell_services(&self.services, &event);
        }
        event
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        self.recent.ring.lock().is_closed = true;
        self.recent.changed.notify_all();
        self.recent.closed.notify_all();
    }
}

impl Recent {
    pub(crate) fn subscribe(self: &Arc<Self>, after: Option<u64>) -> Subscription {
        let Ring { start, newest, .. } = *self.ring.lock();
        Subscription {
            recent: Arc::clone(self),
            last_read: match after.unwrap_or(newest) {
                after if (start..=newest).contains(&after) => after,
                _ => start,
            },
        }
    }
}

impl Subscription {
    /// The remark that opens a stream.
    pub fn greeting(&self) -> Event {
        Event::new(self.last_read, Detail::Following)
    }

    /// Lets `time` pass, unless the daemon ends first, and skips every event so far.
    pub(crate) fn rest(&mut self, time: Duration) {
        let Recent { ring, closed, .. } = &*self.recent;
        let mut ring = ring.lock();
        closed.wait_while_for(&mut ring, |ring| !ring.is_closed, time);
        self.last_read = ring.newest;
    }

    /// `None` if nothing happens in time. It fails once the last event has been read.
    pub fn next(&mut self, patience: Duration) -> Result<Option<Arc<Event>>> {
        let mut ring = self.recent.ring.lock();
        let is_idle = |ring: &mut Ring| ring.newest == self.last_read && !ring.is_closed;
        self.recent
            .changed
            .wait_while_for(&mut ring, is_idle, patience);
        let (unread, kept) = (ring.newest - self.last_read, ring.events.len() as u64);
        let event = match unread {
            0 if ring.is_closed => return Err(Error::Stopped { cause: None }),
            0 => return Ok(None),
            _ if unread <= kept => Arc::clone(&ring.events[(kept - unread) as usize]),
            _ => {
                let count = unread - kept;
                Arc::new(Event::new(self.last_read + count, Detail::Missed { count }))
            }
        };
        self.last_read = event.sequence;
        Ok(Some(event))
    }
}

pub(crate) fn tell_services(services: &Reach, event: &Event) {
    let from = match &event.detail {
        Detail::Note { service, .. } => Some(&**service),
        _ => None,
    };
    if let Some(heard) = as_plugins_hear(event) {
        services.publish(heard, from);
    }
}

/// What listeners hear of a manager's event, for a host that has no bus.
pub fn as_listeners_hear(event: &rsm_manager::Event) -> Option<rsm_plugin::Event> {
    as_plugins_hear(&Event::new(0, Detail::of(event)?))
}

fn as_plugins_hear(event: &Event) -> Option<rsm_plugin::Event> {
    let mut heard = rsm_plugin::Event::new(kind_of(&event.detail)?, &event.text);
    heard.time += Duration::from_millis(event.time.0.as_millisecond().unsigned_abs());
    heard.topic = String::from(match &event.detail {
        Detail::Problem { problem, .. } => &*problem.kind,
        Detail::Note { kind, .. } => kind,
        Detail::Role { .. } => "role",
        Detail::Sweep(_) => "sweep",
        Detail::Trap { .. } => "trap",
        Detail::Link { .. } => "link",
        Detail::Port { .. } => "port",
        Detail::Following | Detail::Missed { .. } => return None,
    });
    Some(heard)
}

fn kind_of(detail: &Detail) -> Option<EventKind> {
    let end = |place: &Place| LinkEnd {
        node: place.node_guid,
        port: place.port,
    };
    Some(match *detail {
        Detail::Role { role } => EventKind::Role(SmState(role as u8)),
        Detail::Sweep(ref sweep) if sweep.kind == SweepKind::Light.name() && sweep.sets == 0 => {
            return None;
        }
        Detail::Sweep(ref sweep) if sweep.whole => EventKind::SubnetUp,
        Detail::Sweep(_) => EventKind::Other,
        Detail::Trap { notice, .. } => EventKind::Trap(notice),
        Detail::Link { ref ends, up: true } => EventKind::LinkUp(end(&ends[0]), end(&ends[1])),
        Detail::Link { ref ends, .. } => EventKind::LinkDown(end(&ends[0]), end(&ends[1])),
        Detail::Port {
            port_guid, lid, up, ..
        } if up => EventKind::PortUp(port_guid, Lid(lid)),
        Detail::Port { port_guid, lid, .. } => EventKind::PortDown(port_guid, Lid(lid)),
        Detail::Problem {
            ref problem,
            raised,
        } => {
            let kind = if raised {
                EventKind::Problem
            } else {
                EventKind::ProblemEnded
            };
            kind(
                problem.place.as_ref().map(end),
                problem.far.as_ref().map(end),
            )
        }
        Detail::Note {
            ref place, ref far, ..
        } => EventKind::Note(place.as_ref().map(end), far.as_ref().map(end)),
        Detail::Following | Detail::Missed { .. } => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Role;

    #[test]
    fn a_rest_skips_events_and_ends_with_the_daemon() {
        let bus = Bus::default();
        let mut reader = bus.recent.subscribe(None);
        bus.publish(Detail::Role { role: Role::Master });
        reader.rest(Duration::ZERO);
        assert!(matches!(reader.next(Duration::ZERO), Ok(None)));
        let resting = std::thread::spawn(move || reader.rest(Duration::from_secs(86_400)));
        drop(bus);
        resting.join().unwrap();
    }

    #[test]
    fn a_slow_reader_is_told_what_it_missed_and_holds_up_no_other() {
        let bus = Bus::default();
        let [mut slow, mut quick] = [(); 2].map(|()| bus.recent.subscribe(None));
        let read = |reader: &mut Subscription| reader.next(Duration::ZERO).ok().flatten();
        let start = slow.greeting().sequence;
        for count in 1..=KEPT as u64 + 5 {
            bus.publish(Detail::Role { role: Role::Master });
            assert_eq!(read(&mut quick).unwrap().sequence, start + count);
        }
        let mut resumed = bus.recent.subscribe(Some(start + 100));
        assert_eq!(read(&mut resumed).unwrap().sequence, start + 101);
        assert!(matches!(quick.next(Duration::ZERO), Ok(None)));
        drop(bus);
        let published_by = Time::now();

        assert!(matches!(
            read(&mut slow).unwrap().detail,
            Detail::Missed { count: 5 }
        ));
        let rest = Vec::from_iter(std::iter::from_fn(|| read(&mut slow)));
        assert_eq!((rest.len(), rest[0].sequence), (KEPT, start + 6));
        assert!(rest.iter().all(|event| event.time <= published_by));
        assert!(matches!(
            slow.next(Duration::ZERO),
            Err(Error::Stopped { .. })
        ));
    }
}
