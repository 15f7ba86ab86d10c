//! A master's loop: sweep, then do chores until the next sweep is called for.

use std::convert::Infallible;

use crate::chores::Chores;
use crate::context::Context;
use crate::election::{self, Order, Role};
use crate::inbox::Agenda;
use crate::survey::Depth;
use crate::sweep::sweep;

/// It ends with the next role.
pub(crate) async fn rule(cx: &Context) -> Result<Infallible, Role> {
    // Discovery left these bits for the master of the time to clear.
    let mut agenda = Agenda::default();
    for (_, node, switch) in cx.fabric.borrow().nodes.switches() {
        if switch.info.port_state_change() {
            agenda.visit(node.guid(), Depth::Poll);
        }
    }
    agenda.ask_managers = true;
    let mut chores = Chores::new(cx);
    loop {
        let is_unfinished = sweep(cx, agenda).await?;
        agenda = chores.until_next_sweep(is_unfinished).await;
        if cx.inbox.borrow_mut().order.take() == Some(Order::TakeOver) {
            // Another master has been at work, so nothing that was confirmed or registered counts.
            cx.wipe();
            return Err(Role::Master);
        }
        if std::mem::take(&mut cx.inbox.borrow_mut().hand_over) {
            election::abdicate(cx).await?;
        }
    }
}
