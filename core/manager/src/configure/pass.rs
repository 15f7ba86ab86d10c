//! One attempt to set the fabric up, and what becomes of the devices that fail in it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rsm_config::Policy;
use rsm_subnet::PortId;

use crate::context::Context;
use crate::fabric::{Fabric, Trouble};
use crate::smps::{Patience, each_device, on_device};
use crate::survey::Depth;
use crate::window::Failure;
use crate::{Phase, ProblemKind};

/// A port fails this often, with the fabric read again in between, before it is blamed.
const STRIKES: u8 = 3;

/// The model may be wrong, and must be read again before more is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interrupted;

pub(super) struct Setback {
    pub(super) port: PortId,
    pub(super) failure: Failure,
    /// What was to be written or read.
    pub(super) what: String,
    /// Whether the switch would forward wrongly without it.
    pub(super) is_vital: bool,
}

impl Setback {
    pub(super) fn at(port: PortId, what: &str) -> impl Fn(Failure) -> Self {
        move |failure| Self {
            port,
            failure,
            what: what.to_owned(),
            is_vital: false,
        }
    }

    pub(super) fn vital(port: PortId, what: &str) -> impl Fn(Failure) -> Self {
        move |failure| Self {
            is_vital: true,
            ..Self::at(port, what)(failure)
        }
    }
}

pub(super) struct Pass<'a, 'p> {
    pub(super) cx: &'a Context,
    pub(super) policy: Arc<Policy>,
    patience: &'a mut Patience<'p>,
    /// Ports at the edge that have failed in this pass. The rest of the fabric goes on without them.
    held_back: BTreeSet<PortId>,
}

impl<'a, 'p> Pass<'a, 'p> {
    pub(super) fn new(cx: &'a Context, patience: &'a mut Patience<'p>) -> Self {
        Self {
            cx,
            policy: cx.policy(),
            patience,
            held_back: BTreeSet::new(),
        }
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.cx.journal.borrow_mut().enter(phase, self.cx.now());
    }

    pub(super) fn may_write(&self, fabric: &Fabric, port: PortId) -> bool {
        !self.held_back.contains(&port) && !fabric.is_troubled(port)
    }

    /// Leaves a port out of the later stages, and has it read again.
    pub(super) fn hold_back(&mut self, port: PortId) {
        self.cx
            .fabric
            .borrow_mut()
            .queue_with_path(port, Depth::Deep);
        self.held_back.insert(port);
    }

    pub(super) fn is_clean(&self) -> bool {
        self.held_back.is_empty()
    }

    /// Those of `ports` that may be written and pass `test`.
    pub(super) fn select(
        &self,
        ports: &[PortId],
        mut test: impl FnMut(&Fabric, PortId) -> bool,
    ) -> Vec<PortId> {
        let fabric = &*self.cx.fabric.borrow();
        ports
            .iter()
            .copied()
            .filter(|&port| self.may_write(fabric, port) && test(fabric, port))
            .collect()
    }

    /// Runs one task for each device, and deals with those that fail.
    pub(super) async fn each_device<I, F: Future<Output = Result<(), Setback>>>(
        &mut self,
        phase: Phase,
        devices: impl IntoIterator<Item = I>,
        task: impl FnMut(I) -> F,
    ) -> Result<(), Interrupted> {
        self.enter(phase);
        let (results, ran_out) = self.patience.spend(each_device(devices, task)).await;
        self.judge(results.into_iter().filter_map(Result::err), ran_out)
    }

    /// Runs one task for each port, a few at a time on a switch. `ports` come node by node.
    pub(super) async fn each_port<F: Future<Output = Result<(), Setback>>>(
        &mut self,
        phase: Phase,
        ports: &[PortId],
        task: impl Fn(PortId) -> F,
    ) -> Result<(), Interrupted> {
        self.enter(phase);
        let cx = self.cx;
        let devices =
            ports.chunk_by(|a, b| a.node == b.node && cx.fabric.borrow().is_switch(a.node));
        let work = each_device(devices, async |ports: &[PortId]| {
            // A refusal concerns one port, but silence concerns them all.
            let one = async |&port: &PortId| match task(port).await {
                Err(setback) if !matches!(setback.failure, Failure::Refused(_)) => Err(setback),
                result => Ok(result.err()),
            };
            match on_device(ports, one).await {
                Ok(refusals) => refusals.into_iter().flatten().collect(),
                Err(setback) => vec![setback],
            }
        });
        let (setbacks, ran_out) = self.patience.spend(work).await;
        self.judge(setbacks.into_iter().flatten(), ran_out)
    }

    fn judge(
        &mut self,
        setbacks: impl Iterator<Item = Setback>,
        ran_out: bool,
    ) -> Result<(), Interrupted> {
        let fabric = &mut *self.cx.fabric.borrow_mut();
        let mut must_stop = ran_out;
        if ran_out {
            fabric.queue_all(Depth::Poll);
        }
        let mut setbacks: Vec<_> = setbacks
            .filter(|setback| setback.failure != Failure::Abandoned)
            .collect();
        setbacks.sort_by_key(|setback| setback.port);
        for setback in setbacks {
            let (port, text) = match setback.failure {
                Failure::Refused(status) => {
                    (setback.port, format!("refuses {} ({status})", setback.what))
                }
                _ => (
                    fabric.end_port_of(setback.port),
                    format!(
                        "does not answer for {}. Does it hold another M_Key?",
                        setback.what
                    ),
                ),
            };
            log::debug!(
                "{}: {text}",
                crate::fabric::place(&fabric.nodes, &self.policy, port)
            );
            must_stop |= port.number == 0 || fabric.is_trunk(port);
            self.held_back.insert(port);
            fabric.queue_with_path(port, Depth::Deep);
            let key = fabric.key(port);
            let strikes = fabric.strikes.entry(key).or_default();
            *strikes = strikes.saturating_add(1);
            if *strikes < STRIKES {
                continue;
            }
            if setback.is_vital {
                let text = format!("the switch {} cabled here is left out, as it {text}", key.0);
                fabric.bar(port, &Trouble::new(ProblemKind::Refused, text));
            } else {
                fabric
                    .troubles
                    .insert(port, Trouble::new(ProblemKind::Refused, text));
            }
        }
        if must_stop { Err(Interrupted) } else { Ok(()) }
    }

    pub(super) fn finish(self) -> Result<(), Interrupted> {
        if !self.is_clean() {
            return Err(Interrupted);
        }
        // A port that was blamed keeps its strikes, so that each retry costs one failure.
        let fabric = &mut *self.cx.fabric.borrow_mut();
        let mut strikes = std::mem::take(&mut fabric.strikes);
        strikes.retain(|&(node, number), strikes| {
            let is_blamed = fabric
                .find(node)
                .is_none_or(|id| fabric.troubles.contains_key(&id.port(number)));
            *strikes >= STRIKES && is_blamed && !fabric.troubles.is_empty()
        });
        fabric.strikes = strikes;
        Ok(())
    }
}
