//! Taking a device through a list of Gets and Sets. An audit is such a list with no Set.

use std::rc::Rc;

use rsm_wire::{AttributeId, Guid, PortInfo, SwitchInfo};

use super::visit::switch_info;
use super::{Fault, Line};
use crate::diff::Step;
use crate::model::Item;
use crate::smp::{Failure, Request};

/// What must be as believed, or the steps count for nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checks {
    /// The port GUID: a cable may have moved unseen.
    pub(crate) identity: Option<Guid>,
    /// A device that restarted after it was written would take Armed and Active too, and only the
    /// switch's SwitchInfo shows that. So it is read between the two: before a host's link goes
    /// Active, and after a cable between switches is armed.
    pub(crate) switch_before: Option<SwitchInfo>,
    pub(crate) switch_after: Option<SwitchInfo>,
}

#[derive(Clone, Copy)]
pub(crate) struct Reply {
    pub(crate) failure: Option<Failure>,
    /// What the device holds after the step, if that is known.
    pub(crate) shown: Option<[u8; 64]>,
}

impl Reply {
    const UNSENT: Self = Self {
        failure: Some(Failure::Unsent),
        shown: None,
    };
}

/// Steps of one stage may land in any order. A switch's LID goes first, so that while it holds that,
/// it holds all that followed.
fn stage(step: &Step) -> u8 {
    match step.item {
        Item::Port(0) => 0,
        Item::Settings => 1,
        Item::MulticastTop => 3,
        Item::Port(_) => 4,
        _ => 2,
    }
}

async fn check_switch(line: &Line, known: Option<SwitchInfo>) -> Result<(), Fault> {
    let Some(known) = known else { return Ok(()) };
    let info = switch_info(&line.get(AttributeId::SWITCH_INFO, 0).await?);
    let is_stale = info.port_state_change() && !known.port_state_change()
        || info.linear_fdb_top() != known.linear_fdb_top();
    if is_stale { Err(Fault::Stale) } else { Ok(()) }
}

pub(crate) async fn write(
    mut line: Line,
    mut checks: Checks,
    steps: Rc<[Step]>,
) -> Result<Vec<Reply>, Fault> {
    if let Some(guid) = checks.identity
        && line.node_info().await?.port_guid() != guid
    {
        return Err(Fault::Astray);
    }
    check_switch(&line, checks.switch_before).await?;
    let mut replies = vec![Reply::UNSENT; steps.len()];
    for number in 0..=4 {
        let mut indexes =
            Vec::from_iter((0..steps.len()).filter(|&index| stage(&steps[index]) == number));
        // A higher top would bring into force a block that was not written.
        let has_failed = |(step, reply): (&Step, &Reply)| {
            matches!(step.item, Item::Cell(_)) && reply.failure.is_some()
        };
        indexes.retain(|&index| {
            steps[index].item != Item::MulticastTop || !steps.iter().zip(&replies).any(has_failed)
        });
        if indexes.is_empty() {
            continue;
        }
        let request = |&index: &usize| {
            let Step {
                item,
                modifier,
                value,
            } = steps[index];
            Request {
                attribute: item.attribute(),
                modifier,
                value,
            }
        };
        let answers = line
            .send(indexes.iter().map(request).collect(), false)
            .await;
        let must_stop = answers
            .iter()
            .any(|answer| *answer == Err(Failure::Silent) || number < 2 && answer.is_err());
        for (index, answer) in indexes.into_iter().zip(answers) {
            let step = &steps[index];
            replies[index] = Reply {
                failure: answer.err(),
                shown: answer.ok(),
            };
            match (step.item, step.value, answer) {
                // A device applies the fields that it finds valid, so the rest are those at fault.
                (Item::Port(_), Some(_), Err(Failure::Refused(_))) => {
                    replies[index].shown =
                        line.get(AttributeId::PORT_INFO, step.modifier).await.ok();
                }
                (Item::Port(0), Some(value), Ok(_)) => {
                    line.target.m_key = PortInfo::from(value).m_key()
                }
                (Item::Settings, _, Ok(shown)) => {
                    let top = switch_info(&shown).linear_fdb_top();
                    checks.switch_after = checks.switch_after.map(|it| it.with_linear_fdb_top(top));
                }
                _ => {}
            }
        }
        if must_stop && number < 4 {
            return Ok(replies);
        }
    }
    check_switch(&line, checks.switch_after).await?;
    Ok(replies)
}
