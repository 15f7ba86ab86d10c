//! What one manager asks of another (IBA vol. 1, 14.4.1).

use rsm_wire::{AttributeId, Capabilities, Guid, PortInfo, SmInfo, SmState};

use super::Line;
use crate::smp::{Failure, Request, Target};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heard {
    Manager(SmInfo),
    /// The port answered, but no manager did.
    Nobody,
    /// The port's agent answers however busy the manager is, and IsSM goes when the process does.
    Silence {
        holds_its_port: bool,
    },
}

/// `number` is the port's, if it is to be read after a silence.
pub(crate) async fn ask(line: &Line, guid: Guid, number: Option<u8>) -> Heard {
    match line
        .get(AttributeId::SM_INFO, 0)
        .await
        .map(|data| SmInfo::read_padded(&data))
    {
        Ok(info) if info.guid() == guid => Heard::Manager(info),
        Ok(_) | Err(Failure::Refused(_)) => Heard::Nobody,
        Err(_) => {
            let read = async {
                let (number, node) = (number?, line.node_info().await.ok()?);
                let info =
                    PortInfo::from(line.get(AttributeId::PORT_INFO, number.into()).await.ok()?);
                Some(node.port_guid() == guid && info.capabilities().contains(Capabilities::IS_SM))
            };
            Heard::Silence {
                holds_its_port: read.await == Some(true),
            }
        }
    }
}

/// Offers to each in turn, and returns the one that took it.
pub(crate) async fn hand_over(
    mut line: Line,
    heirs: Vec<(Guid, Target)>,
    own: SmInfo,
) -> Option<Guid> {
    for (guid, target) in heirs {
        line.target = target;
        let answer = line
            .one(Request::set(AttributeId::SM_INFO, SmInfo::HANDOVER, own))
            .await;
        // The Set may have landed although its reply was lost.
        if answer.is_ok()
            || matches!(ask(&line, guid, None).await, Heard::Manager(info) if info.state() == SmState::MASTER)
        {
            return Some(guid);
        }
    }
    None
}

/// Nothing depends on the answer.
pub(crate) async fn acknowledge(line: Line, own: SmInfo) {
    let _ = line
        .one(Request::set(AttributeId::SM_INFO, SmInfo::ACKNOWLEDGE, own))
        .await;
}
