//! What the manager's procedures share. No borrow of it is held across an `await`.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{Either, select};
use rsm_config::{Policy, Stored};
use rsm_routing::External;
use rsm_subnet::{PassiveLock, PortId};
use rsm_wire::{Guid, Lid, SmState};

use crate::configure::Multicast;
use crate::election::Electorate;
use crate::fabric::Fabric;
use crate::inbox::Inbox;
use crate::journal::Journal;
use crate::plan::Planner;
use crate::window::Window;
use crate::{Change, ChangeKind, Event, Output, Place, Setup};

pub(crate) struct Context {
    pub(crate) dry_run: bool,
    pub(crate) lock: PassiveLock,
    pub(crate) routers: Vec<Arc<dyn External>>,
    pub(crate) now: Cell<Duration>,
    /// The earliest deadline that a procedure named when it was last polled.
    pub(crate) wake_at: Cell<Option<Duration>>,
    pub(crate) role: Cell<SmState>,
    /// This manager's port, which is known even while the model is wiped.
    pub(crate) identity: Cell<(Guid, Lid)>,
    /// Whether `reassign_lids` has had its one effect.
    pub(crate) has_assigned_lids: Cell<bool>,
    pub(crate) stores: Cell<u64>,
    pub(crate) policy: RefCell<Arc<Policy>>,
    pub(crate) stored: RefCell<Stored>,
    pub(crate) window: RefCell<Window>,
    pub(crate) outputs: RefCell<VecDeque<Output>>,
    pub(crate) inbox: RefCell<Inbox>,
    pub(crate) fabric: RefCell<Fabric>,
    pub(crate) planner: RefCell<Planner>,
    pub(crate) multicast: RefCell<Multicast>,
    pub(crate) electorate: RefCell<Electorate>,
    pub(crate) journal: RefCell<Journal>,
}

impl Context {
    pub(crate) fn new(setup: Setup, now: Duration) -> Self {
        Self {
            dry_run: setup.dry_run,
            lock: setup.lock,
            routers: setup.routers,
            now: now.into(),
            wake_at: None.into(),
            role: SmState::DISCOVERING.into(),
            identity: Cell::default(),
            has_assigned_lids: false.into(),
            stores: 1.into(),
            window: Window::new(&setup.policy.config).into(),
            policy: setup.policy.into(),
            stored: setup.stored.into(),
            outputs: RefCell::default(),
            inbox: RefCell::default(),
            fabric: RefCell::default(),
            planner: RefCell::default(),
            multicast: RefCell::default(),
            electorate: RefCell::default(),
            journal: RefCell::default(),
        }
    }

    pub(crate) fn now(&self) -> Duration {
        self.now.get()
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.policy.borrow())
    }

    pub(crate) fn is_master(&self) -> bool {
        self.role.get() == SmState::MASTER
    }

    pub(crate) fn output(&self, output: Output) {
        self.outputs.borrow_mut().push_back(output);
    }

    pub(crate) fn emit(&self, event: Event) {
        self.output(Output::Event(event));
    }

    pub(crate) fn place(&self, port: PortId) -> Place {
        crate::fabric::place(&self.fabric.borrow().nodes, &self.policy.borrow(), port)
    }

    /// Lists what a dry run would write.
    pub(crate) fn note_change(
        &self,
        port: PortId,
        kind: ChangeKind,
        text: impl FnOnce() -> String,
    ) {
        if self.dry_run {
            self.journal.borrow_mut().changes.push(Change {
                place: self.place(port),
                kind,
                text: text(),
            });
        }
    }

    /// Drops all belief about the fabric.
    pub(crate) fn wipe(&self) {
        self.fabric.borrow_mut().wipe();
        self.planner.borrow_mut().forget();
    }

    /// Whether `deadline` has come. If not, the manager asks to be woken then.
    pub(crate) fn is_due(&self, deadline: Option<Duration>) -> bool {
        match deadline {
            Some(deadline) if deadline > self.now() => {
                let earliest = self
                    .wake_at
                    .get()
                    .map_or(deadline, |other| other.min(deadline));
                self.wake_at.set(Some(earliest));
                false
            }
            deadline => deadline.is_some(),
        }
    }

    /// Waits until `probe` gives a value. It registers no waker, as every input polls the
    /// manager's own future; so it must not be awaited inside a concurrent stream.
    pub(crate) async fn wait_for<T>(&self, mut probe: impl FnMut() -> Option<T>) -> T {
        poll_fn(|_| probe().map_or(Poll::Pending, Poll::Ready)).await
    }

    pub(crate) async fn until(&self, mut condition: impl FnMut() -> bool) {
        self.wait_for(|| condition().then_some(())).await;
    }

    pub(crate) async fn sleep(&self, time: Duration) {
        let deadline = Some(self.now() + time);
        self.until(|| self.is_due(deadline)).await;
    }
}

/// The result of whichever ends first, `preferred` in a tie. The other is dropped.
pub(crate) async fn race<T>(
    preferred: impl Future<Output = T>,
    other: impl Future<Output = T>,
) -> T {
    match select(pin!(preferred), pin!(other)).await {
        Either::Left((value, _)) | Either::Right((value, _)) => value,
    }
}
