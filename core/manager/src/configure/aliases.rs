//! Writes the alias GUIDs that the SA has granted.

use rsm_wire::AttributeId;

use crate::context::Context;
use crate::smps::each_device;
use crate::window::Failure;

pub(super) async fn write(cx: &Context) {
    let wanted: Vec<_> = std::mem::take(&mut cx.inbox.borrow_mut().aliases)
        .into_iter()
        .collect();
    each_device(wanted.chunk_by(|a, b| a.0.0 == b.0.0), async |blocks| {
        for &((guid, block), guids) in blocks {
            let Some(id) = cx.fabric.borrow().find_port(guid) else {
                return;
            };
            match cx
                .set(id, AttributeId::GUID_INFO, block.into(), guids)
                .await
            {
                Ok(_) => {
                    let fabric = &mut *cx.fabric.borrow_mut();
                    fabric.has_news = true;
                    if let Some(port) = fabric.nodes.port_mut(id) {
                        port.guid_blocks.retain(|&(other, _)| other != block);
                        port.guid_blocks.push((block, guids));
                    }
                }
                Err(Failure::Refused(status)) => {
                    log::warn!("{}: refuses its alias GUIDs ({status})", cx.place(id))
                }
                Err(_) => {
                    return log::warn!(
                        "{}: does not answer a Set of its alias GUIDs",
                        cx.place(id)
                    );
                }
            }
        }
    })
    .await;
}
