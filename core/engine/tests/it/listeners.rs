use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rsm_engine::*;
use rsm_plugin::{Event, EventKind, LinkEnd, Listener, Plugin, Subnet};
use rsm_wire::{Guid, Lid, Notice, SmState};

use crate::support::*;

static HEARD: Mutex<Vec<(String, Event)>> = Mutex::new(Vec::new());
static DOOR: Mutex<()> = Mutex::new(());

/// Notes events under its option `name`. An event's text can tell it to misbehave.
struct Diary(String);

impl Listener for Diary {
    fn new(options: &Options) -> Result<Self> {
        Ok(Self(options.require("name")?.to_owned()))
    }

    fn on_event(&mut self, event: &Event, _: Option<Subnet<'_>>) -> Result<()> {
        HEARD.lock().push((self.0.clone(), event.clone()));
        match event.text.strip_prefix(&self.0) {
            Some(" waits") => drop(DOOR.lock()),
            Some(" fails") => return Err(Error::other("no ink")),
            Some(" panics") => panic!("no paper"),
            _ => {}
        }
        Ok(())
    }
}

static DIARY: Plugin = Plugin::listener::<Diary>(c"diary", c"");

fn start(names: &[&str], limits: Limits) -> Listeners {
    keep_log();
    let registry = Registry::new(&[&DIARY]).unwrap();
    let diary = |name| {
        registry
            .listener("diary", &Options::new().with("name", name))
            .unwrap()
    };
    Listeners::start(
        names.iter().map(diary).collect(),
        &limits,
        None,
        Arc::default(),
    )
    .unwrap()
}

fn heard(name: &str) -> Vec<Event> {
    let all = HEARD.lock();
    all.iter()
        .filter(|(who, _)| who == name)
        .map(|(_, event)| event.clone())
        .collect()
}

fn note(text: &str) -> Event {
    Event::new(EventKind::Other, text)
}

#[test]
fn every_kind_of_event_crosses_the_abi_unchanged_and_in_order() {
    let (near, far) = (
        LinkEnd {
            node: Guid(1),
            port: 2,
        },
        LinkEnd {
            node: Guid(3),
            port: 4,
        },
    );
    let events = [
        EventKind::SubnetUp,
        EventKind::LinkUp(near, far),
        EventKind::LinkDown(far, near),
        EventKind::PortUp(Guid(5), Lid(6)),
        EventKind::PortDown(Guid(7), Lid(8)),
        EventKind::Trap(Notice::from([9; 80])),
        EventKind::Role(SmState::STANDBY),
    ]
    .map(|kind| Event::new(kind, "något"));
    let listeners = start(&["all"], Limits::default());
    events
        .iter()
        .for_each(|event| listeners.publish(event.clone()));
    wait_until(|| heard("all") == events);
}

#[test]
fn a_slow_listener_stalls_nobody_and_learns_what_it_missed() {
    let shut = DOOR.lock();
    let limits = Limits {
        events: 4,
        stuck_after: Duration::from_millis(40),
        ..Limits::default()
    };
    let listeners = start(&["slow", "quick"], limits);
    listeners.publish(note("slow waits"));
    wait_until(|| heard("slow").len() == 1);
    for count in 2..=11 {
        listeners.publish(note("news"));
        wait_until(|| heard("quick").len() == count);
    }
    wait_until(|| {
        logged("listener diary has been stuck in one call for 40ms; it may miss events") > 0
    });
    drop(shut);
    wait_until(|| heard("slow").len() == 6);
    assert_eq!(heard("slow")[5].kind, EventKind::Missed(6));
}

#[test]
fn a_failure_is_logged_and_a_panic_is_the_last_call() {
    let listeners = start(&["frail", "sturdy"], Limits::default());
    for text in ["frail fails", "frail panics", "news"] {
        listeners.publish(note(text));
    }
    wait_until(|| {
        heard("sturdy").len() == 3 && logged("listener diary (built in) panicked: no paper") == 1
    });
    drop(listeners);
    assert_eq!(
        (heard("frail").len(), logged("listener diary: no ink")),
        (2, 1)
    );
}
