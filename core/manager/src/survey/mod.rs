//! Reads the fabric into the working model, outward from the manager, one distance at a time.
//!
//! The same procedure is a first discovery, a light sweep and the answer to a trap: they differ
//! only in which visits are queued.

mod merge;
mod probe;
mod visit;

use std::collections::{BTreeMap, BTreeSet};

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{DirectedPath, PortInfo};

pub(crate) use probe::identify;

use crate::context::Context;
use crate::fabric::{Fabric, Trouble, is_up};
use crate::smps::{Patience, each_device};
use crate::window::Failure;
use crate::{Phase, ProblemKind};

/// How much of a switch a visit reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Whether a port changed; if so, as `Examine`.
    Poll,
    /// Every port, and the far end of each link that is not known to be Active still.
    Examine,
    /// Every port and every far end.
    Deep,
}

/// The manager's own port has no link, or does not answer.
pub(crate) struct CutOff;

/// A switch whose visit fails this often in one survey is left out.
const MOST_FAILURES: u8 = 4;

#[derive(Default)]
struct Survey {
    failures: BTreeMap<NodeId, u8>,
    /// Ports whose far end says that it is a port which the model has elsewhere, or has no cable at.
    claims: BTreeMap<PortId, Claim>,
    /// Ports that were read again for being further on than their far ends. They may really be.
    read_again: BTreeSet<PortId>,
    /// Whether a cable that carried directed routes now leads to another switch.
    rerouted: bool,
}

/// A moved cable and a duplicate GUID look alike at first. It is a duplicate only if the claim is
/// made again after the holder has been read again.
#[derive(Clone, Copy)]
struct Claim {
    far: PortId,
    stage: ClaimStage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ClaimStage {
    Made,
    HolderRead,
    ClaimantAsked,
}

/// Makes the queued visits, and all that they lead to. An empty model is discovered whole.
pub(crate) async fn survey(cx: &Context) -> Result<(), CutOff> {
    cx.journal.borrow_mut().enter(Phase::Discover, cx.now());
    let (mut survey, mut patience) = (Survey::default(), Patience::new(cx));
    loop {
        if cx.fabric.borrow().local.is_none() {
            find_own_port(cx).await?;
        }
        let round = cx.fabric.borrow_mut().take_nearest_visits();
        if round.is_empty() {
            if survey.pursue_claims(&mut cx.fabric.borrow_mut()) {
                continue;
            }
            break;
        }
        let visits = each_device(round, async |(id, depth)| {
            (id, depth, visit::visit(cx, id, depth).await)
        });
        let (mut results, abandoned) = patience.spend(visits).await;
        let fabric = &mut *cx.fabric.borrow_mut();
        // Replies come in any order, and the result must not depend on it.
        results.sort_by_key(|&(id, ..)| fabric.nodes[id].guid());
        for (id, depth, result) in results {
            match result {
                Ok(None) => {}
                Ok(Some(findings)) => survey.merge(fabric, cx.now(), id, findings),
                Err(Failure::Abandoned) => fabric.queue(id, depth),
                Err(failure) => survey.fail(fabric, id, depth, failure)?,
            }
        }
        if abandoned {
            fabric.queue_all(Depth::Poll);
        }
        if survey.rerouted && fabric.configured {
            log::warn!(
                "a cable was moved unseen, so Sets may have gone astray; reading the whole fabric again"
            );
            fabric.wipe();
            fabric.doubts_held_lids = true;
            cx.planner.borrow_mut().forget();
            survey = Survey::default();
        }
        survey.rerouted = false;
    }
    let fabric = &mut *cx.fabric.borrow_mut();
    fabric.prune();
    let local = fabric.local.ok_or(CutOff)?;
    cx.identity
        .set((cx.identity.get().0, fabric.info(local).lid()));
    if fabric.is_switch(local.node) || is_up(&fabric.info(local)) {
        Ok(())
    } else {
        Err(CutOff)
    }
}

pub(crate) async fn find_own_port(cx: &Context) -> Result<(), CutOff> {
    let m_key = cx.policy().config.m_key.unwrap_or_default().expose();
    let (info, target) = identify(cx, DirectedPath::LOCAL, m_key)
        .await
        .map_err(|_| CutOff)?;
    if probe::untruth(&info).is_some() {
        return Err(CutOff);
    }
    let fabric = &mut *cx.fabric.borrow_mut();
    let id = fabric.add_node(info);
    let local = fabric.end_port_of(id.port(info.local_port()));
    fabric.renew_port(
        local,
        info.port_guid(),
        PortInfo::default().with_m_key(target.m_key),
    );
    fabric.local = Some(local);
    cx.identity.set((info.port_guid(), cx.identity.get().1));
    fabric.device_mut(id).path = Some(DirectedPath::LOCAL);
    fabric.queue(id, Depth::Deep);
    Ok(())
}

impl Survey {
    /// Blames the path first, then lets the neighbours look for the switch, and last gives it up.
    fn fail(
        &mut self,
        fabric: &mut Fabric,
        id: NodeId,
        depth: Depth,
        failure: Failure,
    ) -> Result<(), CutOff> {
        let failures = self.failures.entry(id).or_default();
        *failures += 1;
        let is_own = fabric.local.is_some_and(|local| local.node == id);
        fabric.queue_node(id, depth.max(Depth::Examine));
        fabric.queue(id, depth);
        match *failures {
            1 => {}
            _ if is_own => return Err(CutOff),
            2..MOST_FAILURES => {
                for (near, far) in fabric.cables(id).collect::<Vec<_>>() {
                    if fabric.visitor(far) == Some(far.node) {
                        fabric.cut(near);
                        fabric.queue(far.node, Depth::Examine);
                    }
                }
            }
            _ => {
                let guid = fabric.nodes[id].guid();
                let trouble = match failure {
                    Failure::Refused(status) => Trouble::new(
                        ProblemKind::Lying,
                        format!(
                            "the switch {guid} cabled here cannot be read ({status}); it is left out"
                        ),
                    ),
                    _ => Trouble::new(
                        ProblemKind::Silent,
                        format!(
                            "the switch {guid} cabled here stops answering; it is left out. Does it hold another M_Key?"
                        ),
                    ),
                };
                fabric.bar(id.port(0), &trouble);
            }
        }
        Ok(())
    }

    /// Takes each open claim one stage on, and says whether there was any.
    fn pursue_claims(&mut self, fabric: &mut Fabric) -> bool {
        self.claims.retain(|near, claim| match claim.stage {
            ClaimStage::Made => {
                claim.stage = ClaimStage::HolderRead;
                // A holder that has given up on its cable would not look, and so could not agree.
                let holder = claim.far..=claim.far;
                (fabric.troubles)
                    .extract_if(holder, |_, trouble| {
                        trouble.kind != ProblemKind::DuplicateGuid
                    })
                    .next();
                fabric.queue_with_path(claim.far, Depth::Deep);
                true
            }
            ClaimStage::HolderRead => {
                claim.stage = ClaimStage::ClaimantAsked;
                fabric.queue(near.node, Depth::Examine);
                true
            }
            ClaimStage::ClaimantAsked => false,
        });
        !self.claims.is_empty()
    }
}
