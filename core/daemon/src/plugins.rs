//! The plugins that are linked in, and routing plugins as routing engines.

use std::sync::Arc;

use rsm_engine::{Kind, Options, Registry, Result, RouterPlugin};
use rsm_plugin::Plugin;
use rsm_routing::{External, Fabric, Peer, Switch};

/// For [`Registry::new`].
pub static BUILT_IN: &[&Plugin] = &[
    &rsm_vendor_umad::PLUGIN,
    &rsm_vendor_mlx::PLUGIN,
    &rsm_vendor_sim::PLUGIN,
    &rsm_vendor_sim::socket::PLUGIN,
    &rsm_class_port_info::PLUGIN,
    &rsm_sma::PLUGIN,
];

/// Starts every routing plugin, for [`rsm_routing::Options`].
pub fn routing_engines(registry: &Registry, host: &Options) -> Result<Vec<Arc<dyn External>>> {
    let routers = registry
        .of_kind(Kind::Router)
        .map(|plugin| registry.router(&plugin.name, host));
    routers
        .map(|router| Ok(Arc::new(Adapter(router?)) as _))
        .collect()
}

struct Adapter(RouterPlugin);

impl External for Adapter {
    fn name(&self) -> &str {
        &self.0.info().name
    }

    fn route(&self, fabric: &Fabric, tables: &mut [&mut [u8]]) -> Result<(), String> {
        let mut copy = rsm_plugin::Fabric::default();
        copy.switches = fabric.switches.iter().map(switch).collect();
        let (routed, table_len) = self.0.route(copy).map_err(|error| error.to_string())?;
        for (table, routed) in tables.iter_mut().zip(routed.chunks(table_len)) {
            let shared = table.len().min(table_len);
            table[..shared].copy_from_slice(&routed[..shared]);
        }
        Ok(())
    }
}

fn switch(switch: &Switch) -> rsm_plugin::Switch {
    let peers = switch.ports.iter().map(|peer| match *peer {
        Peer::None => rsm_plugin::Peer::None,
        Peer::Switch { index, port, rate } => rsm_plugin::Peer::Switch { index, port, rate },
        Peer::Host {
            guid,
            lid,
            lmc,
            rate,
        } => rsm_plugin::Peer::Host {
            guid,
            lid,
            lmc,
            rate,
        },
    });
    let mut copy = rsm_plugin::Switch::default();
    (copy.guid, copy.lid, copy.lmc) = (switch.guid, switch.lid, switch.lmc);
    (copy.name, copy.ports) = (switch.name.clone(), peers.collect());
    copy
}
