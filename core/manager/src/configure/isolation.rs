//! Stops the traffic of a device that was left out while its link was in use.
//!
//! It would otherwise keep its LID and its partitions whatever the policy says.

use rsm_subnet::PortId;
use rsm_wire::{AttributeId, PortState};

use super::port_info::modifier_of;
use crate::context::Context;
use crate::smps::each_device;
use crate::{ChangeKind, ProblemKind};

/// The link starts again and rests in Init, where it carries the SMPs of a retry and nothing else.
pub(super) async fn isolate(cx: &Context) {
    let ports: Vec<_> = {
        let fabric = cx.fabric.borrow();
        let unknown = fabric.troubles.iter().filter(|(_, trouble)| {
            matches!(
                trouble.kind,
                ProblemKind::Silent | ProblemKind::Lying | ProblemKind::DuplicateGuid
            )
        });
        let is_open = |&port: &PortId| {
            fabric.is_switch(port.node)
                && port.number != 0
                && fabric.peer(port).is_none()
                && fabric.info(port).state() > PortState::INIT
        };
        unknown.map(|(&port, _)| port).filter(is_open).collect()
    };
    each_device(ports, async |port: PortId| {
        let (held, modifier) = (
            cx.fabric.borrow().info(port),
            modifier_of(&cx.fabric.borrow(), port),
        );
        cx.note_change(port, ChangeKind::PortState, || {
            format!(
                "state {} becomes Init, as the device cabled here is left out",
                held.state()
            )
        });
        let down = held.unchanging().with_state(PortState::DOWN);
        // If it fails, the next sweep that writes anything tries again.
        if cx
            .set(port, AttributeId::PORT_INFO, modifier, down)
            .await
            .is_ok()
            && let Some(port) = cx.fabric.borrow_mut().nodes.port_mut(port)
        {
            port.info.set_state(PortState::INIT);
        }
    })
    .await;
}
