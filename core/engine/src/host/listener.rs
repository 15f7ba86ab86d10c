use std::ptr;
use std::sync::Arc;

use rsm_plugin::Event;
use rsm_plugin::bridge::with_raw_event;
use rsm_subnet::Subnet;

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

    pub fn on_event(&mut self, event: &Event, subnet: Option<&Subnet>) -> Result<()> {
        let subnet = subnet.map(subnet_table);
        let subnet = subnet.as_ref().map_or(ptr::null(), ptr::from_ref);
        with_raw_event(event, subnet, |event| {
            invoke!(self.0, listener.on_event(event))
        })
    }
}
