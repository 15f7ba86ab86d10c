//! Get and Set as futures, and how many of them run at once.

use std::future::poll_fn;

use futures_util::{StreamExt, TryStreamExt, stream};
use rsm_subnet::PortId;
use rsm_wire::{Address, AttributeId, Capabilities, DirectedPath, Method, PortInfo, Smp};

use crate::context::Context;
use crate::window::{Answer, Failure, WIDEST};

/// The most SMPs in flight to one device, whose agent has few buffers.
const PER_DEVICE: usize = 4;

/// How to reach a device's agent.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) path: DirectedPath,
    pub(crate) m_key: u64,
}

impl Target {
    pub(crate) fn smp(&self, method: Method, attribute: AttributeId, modifier: u32) -> Smp {
        Smp::directed(method, attribute, modifier, &self.path).with_m_key(self.m_key)
    }
}

/// The modifier for port `number`, where `owner` is the PortInfo that holds its capabilities.
pub(crate) fn port_modifier(number: u8, owner: &PortInfo) -> u32 {
    let extended = owner.capabilities().contains(Capabilities::EXTENDED_SPEEDS);
    u32::from(number)
        | if extended {
            PortInfo::EXTENDED_SPEEDS_MODIFIER
        } else {
            0
        }
}

/// Frees a request's slot, however its future ends.
struct Claim<'a>(&'a Context, usize);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.window.borrow_mut().release(self.1);
    }
}

/// Gives up on the SMPs that wait once many have gone unanswered, as a cable on their way has
/// probably gone. It grows each time, in case so many devices really are silent.
pub(crate) struct Patience<'a> {
    cx: &'a Context,
    silences: u32,
}

impl<'a> Patience<'a> {
    pub(crate) fn new(cx: &'a Context) -> Self {
        Self { cx, silences: 32 }
    }

    /// Also says whether it ran out.
    pub(crate) async fn spend<T>(&mut self, work: impl Future<Output = T>) -> (T, bool) {
        self.cx
            .window
            .borrow_mut()
            .set_patience(Some(self.silences));
        let value = work.await;
        let window = &mut *self.cx.window.borrow_mut();
        let ran_out = window.is_abandoning();
        window.set_patience(None);
        self.silences = self.silences.saturating_mul(if ran_out { 4 } else { 1 });
        (value, ran_out)
    }
}

impl Drop for Patience<'_> {
    fn drop(&mut self) {
        self.cx.window.borrow_mut().set_patience(None);
    }
}

impl Context {
    /// The key that an end port demands.
    pub(crate) fn m_key_of(&self, end_port: &PortInfo) -> u64 {
        match end_port.m_key() {
            0 => self
                .policy
                .borrow()
                .config
                .m_key
                .unwrap_or_default()
                .expose(),
            key => key,
        }
    }

    pub(crate) fn target(&self, port: PortId) -> Result<Target, Failure> {
        let fabric = self.fabric.borrow();
        let path = fabric.path(port).ok_or(Failure::Silent)?;
        Ok(Target {
            path,
            m_key: self.m_key_of(&fabric.info(fabric.end_port_of(port))),
        })
    }

    /// A Set to the device that has `port`.
    pub(crate) async fn set(
        &self,
        port: PortId,
        attribute: AttributeId,
        modifier: u32,
        value: impl AsRef<[u8]>,
    ) -> Answer {
        let smp = self
            .target(port)?
            .smp(Method::SET, attribute, modifier)
            .with_payload(value);
        let sent_at = self.now();
        let answer = self.insist(&smp).await;
        if answer.is_ok() && self.now() >= sent_at + self.window.borrow().timeout() {
            self.inbox
                .borrow_mut()
                .later(self.now())
                .suspects
                .insert(self.fabric.borrow().key(port).0);
        }
        answer
    }

    /// Reads the manager's own port, which takes no wire. The model is left as it is.
    pub(crate) async fn read_own_port(&self) -> Option<PortInfo> {
        let local = self.fabric.borrow().local?;
        let info = self
            .get_port(&self.target(local).ok()?, local.number.into())
            .await
            .ok()?;
        self.identity.set((self.identity.get().0, info.lid()));
        Some(info)
    }

    /// One transaction, with the configured retries.
    pub(crate) async fn transact(&self, smp: &Smp) -> Answer {
        if self.window.borrow().is_abandoning() {
            return Err(Failure::Abandoned);
        }
        if smp.method() == Method::SET && self.dry_run {
            return Ok(smp.data());
        }
        self.journal.borrow_mut().count(smp);
        let claim = Claim(
            self,
            self.window.borrow_mut().submit(Address::DIRECTED, *smp),
        );
        poll_fn(|task| self.window.borrow_mut().poll(claim.1, task.waker())).await
    }

    /// Two transactions if need be: giving a live device up costs far more than waiting twice.
    pub(crate) async fn insist(&self, smp: &Smp) -> Answer {
        match self.transact(smp).await {
            Err(Failure::Silent) => self.transact(smp).await,
            answer => answer,
        }
    }

    pub(crate) async fn get(
        &self,
        target: &Target,
        attribute: AttributeId,
        modifier: u32,
    ) -> Answer {
        self.insist(&target.smp(Method::GET, attribute, modifier))
            .await
    }

    pub(crate) async fn get_port(
        &self,
        target: &Target,
        modifier: u32,
    ) -> Result<PortInfo, Failure> {
        self.get(target, AttributeId::PORT_INFO, modifier)
            .await
            .map(PortInfo::from)
    }
}

/// Runs one task for each device, enough at once to keep the window full.
pub(crate) async fn each_device<I, T, F: Future<Output = T>>(
    devices: impl IntoIterator<Item = I>,
    task: impl FnMut(I) -> F,
) -> Vec<T> {
    stream::iter(devices)
        .map(task)
        .buffer_unordered(WIDEST)
        .collect()
        .await
}

/// Runs a few tasks at a time on one device, until the first fails. Results come in any order.
pub(crate) async fn on_device<I, T, E, F: Future<Output = Result<T, E>>>(
    items: impl IntoIterator<Item = I>,
    task: impl FnMut(I) -> F,
) -> Result<Vec<T>, E> {
    stream::iter(items)
        .map(task)
        .buffer_unordered(PER_DEVICE)
        .try_collect()
        .await
}
