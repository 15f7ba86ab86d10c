//! The manager's events, on their way to other threads and to listener plugins.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;
use rsm_manager::{Event, Place, SweepKind};
use rsm_plugin::{EventKind, LinkEnd};

/// Events that may wait for one subscriber. More are dropped and counted.
const QUEUE_LENGTH: usize = 8192;

/// Hands each event to every subscriber, and waits for none. Clones share the subscribers.
#[derive(Clone)]
pub struct Events(Arc<Mutex<Option<Vec<Subscriber>>>>);

struct Subscriber {
    wants: fn(&Event) -> bool,
    queue: Sender<Event>,
    missed: Arc<AtomicU64>,
}

/// The events that one subscriber wants.
pub struct Subscription {
    queue: Receiver<Event>,
    missed: Arc<AtomicU64>,
}

impl Default for Events {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }
}

impl Events {
    /// [`Event::Published`] never comes, since a slow subscriber would keep old snapshots alive.
    pub fn subscribe(&self, wants: fn(&Event) -> bool) -> Subscription {
        let ((sender, queue), missed) = (bounded(QUEUE_LENGTH), Arc::default());
        if let Some(subscribers) = &mut *self.0.lock() {
            subscribers.retain(Subscriber::is_there);
            subscribers.push(Subscriber {
                wants,
                queue: sender,
                missed: Arc::clone(&missed),
            });
        }
        Subscription { queue, missed }
    }

    pub(crate) fn publish(&self, event: &Event) {
        if matches!(
            event,
            Event::Published(_) | Event::ProblemsChanged | Event::Settled(_)
        ) {
            return;
        }
        for subscriber in self.0.lock().iter().flatten() {
            if (subscriber.wants)(event) && subscriber.queue.try_send(event.clone()).is_err() {
                subscriber.missed.fetch_add(1, Relaxed);
            }
        }
    }

    pub(crate) fn close(&self) {
        *self.0.lock() = None;
    }
}

impl Subscriber {
    fn is_there(&self) -> bool {
        Arc::strong_count(&self.missed) > 1
    }
}

impl Subscription {
    /// It is disconnected once the daemon has ended.
    pub fn channel(&self) -> &Receiver<Event> {
        &self.queue
    }

    /// How many events were dropped since the last call.
    pub fn take_missed(&self) -> u64 {
        self.missed.swap(0, Relaxed)
    }
}

/// An event in one line that is safe to print; `None` for those that only concern the host.
pub fn describe(event: &Event) -> Option<String> {
    let state = |up: bool| if up { "up" } else { "down" };
    Some(match event {
        Event::Role(role) => format!("the role is {role}"),
        Event::Swept(sweep) => format!(
            "{} sweep {} in {:.3} s, with {} Gets and {} Sets",
            sweep.kind.name(),
            if sweep.whole {
                "done"
            } else {
                "left incomplete"
            },
            sweep.took.as_secs_f64(),
            sweep.gets,
            sweep.sets
        ),
        Event::Trap(notice) if notice.is_generic() => {
            let (trap, lid) = (notice.trap(), notice.issuer_lid());
            format!(
                "trap {} ({}) from LID {lid}",
                trap.0,
                trap.name().unwrap_or("unknown")
            )
        }
        Event::Trap(notice) => {
            format!(
                "a trap of vendor {:#08x} from LID {}",
                notice.producer(),
                notice.issuer_lid()
            )
        }
        Event::Link {
            ends: [one, other],
            up,
        } => format!("link {}: {one} to {other}", state(*up)),
        Event::Port { place, lid, up, .. } => format!("port {}: {place}, LID {lid}", state(*up)),
        _ => return None,
    })
}

/// The event as listener plugins hear it, if they do.
pub(crate) fn for_listeners(event: &Event) -> Option<rsm_plugin::Event> {
    let end = |place: &Place| LinkEnd {
        node: place.node,
        port: place.port,
    };
    let kind = match event {
        Event::Role(role) => EventKind::Role(*role),
        Event::Swept(sweep) if sweep.kind == SweepKind::Light && sweep.sets == 0 => return None,
        Event::Swept(sweep) if sweep.whole => EventKind::SubnetUp,
        Event::Swept(_) => EventKind::Other,
        Event::Trap(notice) => EventKind::Trap(*notice),
        Event::Link { ends, up: true } => EventKind::LinkUp(end(&ends[0]), end(&ends[1])),
        Event::Link { ends, up: false } => EventKind::LinkDown(end(&ends[0]), end(&ends[1])),
        Event::Port {
            guid,
            lid,
            up: true,
            ..
        } => EventKind::PortUp(*guid, *lid),
        Event::Port {
            guid,
            lid,
            up: false,
            ..
        } => EventKind::PortDown(*guid, *lid),
        _ => return None,
    };
    Some(rsm_plugin::Event::new(kind, describe(event)?))
}

#[cfg(test)]
mod tests {
    use rsm_wire::SmState;

    use super::*;

    #[test]
    fn a_slow_subscriber_misses_events_and_holds_up_no_other() {
        let events = Events::default();
        let (slow, quick) = (events.subscribe(|_| true), events.subscribe(|_| true));
        for _ in 0..QUEUE_LENGTH + 5 {
            events.publish(&Event::Role(SmState::MASTER));
            quick.channel().try_recv().unwrap();
        }
        assert_eq!(
            (slow.take_missed(), slow.take_missed(), quick.take_missed()),
            (5, 0, 0)
        );
        events.close();
        assert_eq!(slow.channel().iter().count(), QUEUE_LENGTH);
        assert!(events.subscribe(|_| true).channel().recv().is_err());
    }
}
