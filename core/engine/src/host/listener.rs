use std::ptr;
use std::sync::Arc;

use rsm_plugin::Event;
use rsm_plugin::abi::RsmEvent;
use rsm_plugin::bridge::{c_string, event_to_raw};
use rsm_subnet::Subnet;
use rsm_wire::Printable;

use super::{Instance, subnet_table};
use crate::condition::Condition;
use crate::{PluginInfo, Result};

/// A running listener, for [`Listeners::start`](crate::Listeners::start).
pub struct ListenerPlugin(Instance);

impl ListenerPlugin {
    pub(crate) fn new(instance: Instance) -> Self {
        Self(instance)
    }

    pub fn info(&self) -> &Arc<PluginInfo> {
        &self.0.info
    }

    pub(crate) fn condition(&self) -> &Arc<Condition> {
        &self.0.condition
    }

    pub(crate) fn on_event(&mut self, event: &Event, subnet: Option<&Subnet>) -> Result<()> {
        let (text, subnet) = (
            c_string(&Printable(&event.text).to_string()),
            subnet.map(subnet_table),
        );
        let event = RsmEvent {
            text: text.as_ptr(),
            subnet: subnet.as_ref().map_or(ptr::null(), ptr::from_ref),
            ..event_to_raw(event.kind)
        };
        invoke!(self.0, listener.on_event(&event))
    }
}
