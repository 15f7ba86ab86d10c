//! A standby polls the master, and tells a dead one from a busy one.

use std::time::Duration;

use rsm_wire::{AttributeId, Capabilities, Guid, Method, NodeInfo, PortInfo, SmState};

use super::Role;
use super::electorate::{Answer, HUNG, ask, own_info, rank};
use super::rivals::{NUDGE, nudge};
use crate::context::Context;

const POLL: Duration = Duration::from_millis(500);

/// It ends when the master may be gone; a new discovery then decides.
pub(super) async fn watch(cx: &Context, master: Guid) -> Role {
    let (mut led_at, mut nudged_at, mut misses) = (cx.now(), None, 0);
    let cause = loop {
        let policy = cx.policy();
        let interval = policy
            .config
            .sminfo_polling_timeout
            .map(|millis| Duration::from_millis(millis.into()));
        cx.sleep(interval.unwrap_or(POLL)).await;
        match (ask(cx, master).await, policy.config.polling_retry_number) {
            (Answer::Manager(info), _) if info.state() == SmState::MASTER => {
                (led_at, misses) = (cx.now(), 0);
                if nudged_at.is_none_or(|then| cx.now() >= then + NUDGE) {
                    nudged_at = Some(cx.now());
                    let (own, port) = (own_info(cx), cx.read_own_port().await);
                    if let Some(port) =
                        port.filter(|_| own.state() == SmState::STANDBY && rank(&own) > rank(&info))
                    {
                        nudge(cx, &port, port.master_sm_lid());
                    }
                }
            }
            (Answer::Manager(info), _) if info.state() == SmState::DISCOVERING => {
                if cx.now() >= led_at + HUNG {
                    cx.electorate.borrow_mut().give_up_on(master);
                    break "does not finish discovering";
                }
            }
            (Answer::Manager(_) | Answer::Foreign(_), _) => break "is not master",
            (_, Some(most)) => {
                misses += 1;
                if misses >= most {
                    cx.electorate.borrow_mut().give_up_on(master);
                    break "has missed polling_retry_number polls";
                }
            }
            (Answer::Nobody, None) => break "has stopped",
            (Answer::Silent | Answer::Stirring, None) => {
                if cx
                    .electorate
                    .borrow()
                    .silent_since(master)
                    .is_some_and(|since| cx.now() >= since + HUNG)
                {
                    cx.electorate.borrow_mut().give_up_on(master);
                    break "holds its port, but has been silent for a minute";
                }
                if holds_its_port(cx, master).await != Some(true) {
                    break "has stopped, or is out of reach";
                }
            }
        }
    };
    log::warn!(
        "the manager at {} {cause}",
        cx.electorate.borrow().name(master)
    );
    Role::Discovering
}

/// The port's agent answers however busy the manager is, and IsSM goes when the process does.
pub(super) async fn holds_its_port(cx: &Context, master: Guid) -> Option<bool> {
    let port = cx.fabric.borrow().find_port(master)?;
    let target = cx.target(port).ok()?;
    let read = async |attribute, modifier| {
        cx.transact(&target.smp(Method::GET, attribute, modifier))
            .await
            .ok()
    };
    let node = NodeInfo::read_padded(&read(AttributeId::NODE_INFO, 0).await?);
    let info = PortInfo::from(read(AttributeId::PORT_INFO, port.number.into()).await?);
    Some(node.port_guid() == master && info.capabilities().contains(Capabilities::IS_SM))
}
