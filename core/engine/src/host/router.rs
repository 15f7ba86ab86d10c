use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::bounded;
use parking_lot::Mutex;
use rsm_plugin::abi::{RSM_ROUTE_DRAINED, RSM_ROUTE_WEIGHTLESS, RsmFabric, RsmPeer, RsmSwitch};
use rsm_plugin::bridge::{Growable, c_string};
use rsm_plugin::{Fabric, Switch};
use rsm_wire::NO_ROUTE;

use super::Instance;
use crate::threads::{PATIENCE, Thread, Watch};
use crate::{Error, ErrorKind, PluginInfo, Result};

/// The option that every router has: how many seconds it gets for one fabric.
pub(super) const TIME_LIMIT_OPTION: &str = "time_limit";
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A running routing engine.
pub struct RouterPlugin {
    info: Arc<PluginInfo>,
    time_limit: Duration,
    watch: Arc<Watch>,
    /// Shared only during a call, which may go on after its caller has given up.
    instance: Arc<Mutex<Instance>>,
}

impl RouterPlugin {
    pub(crate) fn new(instance: Instance) -> Result<Self> {
        let seconds = instance.own_options().parse::<f64>(TIME_LIMIT_OPTION)?;
        let time_limit = seconds.map_or(Ok(TIME_LIMIT), Duration::try_from_secs_f64);
        let watch = Arc::<Watch>::default();
        instance.condition.follow(&watch);
        Ok(Self {
            watch,
            info: Arc::clone(&instance.info),
            time_limit: time_limit
                .map_err(|error| Error::invalid(format!("option {TIME_LIMIT_OPTION}: {error}")))?,
            instance: Arc::new(Mutex::new(instance)),
        })
    }

    pub fn info(&self) -> &Arc<PluginInfo> {
        &self.info
    }

    /// Every switch's table, one after another, and the length of each: whole blocks of 64 LIDs.
    /// They are not verified. `in_use` is what the switches hold, of any length.
    ///
    /// The plugin runs on a thread of its own, so that one that hangs is only an error.
    pub fn route(&self, fabric: Fabric, in_use: Vec<Arc<[u8]>>) -> Result<(Vec<u8>, usize)> {
        if Arc::strong_count(&self.instance) > 1 {
            return Err(Error::new(
                ErrorKind::Busy,
                "it is still stuck in an earlier call",
            ));
        }
        let (instance, (done, result)) = (Arc::clone(&self.instance), bounded(1));
        let watch = Arc::clone(&self.watch);
        let thread = Thread::spawn(&format!("router {}", self.info.name), move || {
            let tables = watch.during(|| route(&instance.lock(), &fabric, &in_use));
            drop(instance);
            let _ = done.send(tables);
        })?;
        let tables = result.recv_timeout(self.time_limit).map_err(|_| {
            self.watch.mark_stuck();
            let (name, limit) = (&self.info.name, self.time_limit);
            Error::new(ErrorKind::TimedOut, format!("it gave no tables within {limit:?}; the plugin option {name}.{TIME_LIMIT_OPTION} allows more seconds"))
        })?;
        thread.join_by(Instant::now() + PATIENCE);
        tables
    }
}

fn route(instance: &Instance, fabric: &Fabric, in_use: &[Arc<[u8]>]) -> Result<(Vec<u8>, usize)> {
    let top = fabric
        .switches
        .iter()
        .flat_map(Switch::lids)
        .map(|(lid, _)| usize::from(lid.0))
        .max();
    let table_len = (top.unwrap_or(0) + 1).next_multiple_of(64);
    let peers = |switch: &Switch| {
        switch
            .ports
            .iter()
            .map(|&peer| RsmPeer::from(peer))
            .collect::<Vec<_>>()
    };
    let parts: Vec<_> = fabric
        .switches
        .iter()
        .map(|switch| (switch, c_string(&switch.name), peers(switch)))
        .collect();
    let switches: Vec<_> = parts
        .iter()
        .map(|(switch, name, ports)| RsmSwitch {
            guid: switch.guid.0,
            name: name.as_ptr(),
            ports: ports.as_ptr(),
            port_count: ports.len() as u32,
            lid: switch.lid.0,
            lmc: switch.lmc,
            reserved: 0,
        })
        .collect();
    let flags = |switch: &Switch| {
        let flag = |ports: &[u8], port, flag| if ports.contains(&port) { flag } else { 0 };
        let both = |(port, _)| {
            flag(&switch.drained_ports, port, RSM_ROUTE_DRAINED)
                | flag(&switch.weightless_ports, port, RSM_ROUTE_WEIGHTLESS)
        };
        switch.peers().map(both).collect::<Vec<u8>>()
    };
    let flags: Vec<_> = fabric.switches.iter().map(flags).collect();
    let port_flags: Vec<_> = flags.iter().map(|ports| ports.as_ptr()).collect();
    let mut held = vec![NO_ROUTE; switches.len() * table_len];
    for (row, table) in held.chunks_mut(table_len).zip(in_use) {
        let common = table.len().min(table_len);
        row[..common].copy_from_slice(&table[..common]);
    }
    let fabric = RsmFabric {
        tables_in_use: held.as_ptr(),
        port_flags: port_flags.as_ptr(),
        manager_lid: fabric.manager.0,
        switches: switches.as_ptr(),
        switch_count: switches.len(),
        table_len,
        ..RsmFabric::empty()
    };
    let mut tables = vec![NO_ROUTE; switches.len() * table_len];
    invoke!(instance, router.route(&fabric, tables.as_mut_ptr()))?;
    Ok((tables, table_len))
}
