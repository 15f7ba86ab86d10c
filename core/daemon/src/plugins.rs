//! The plugins that are linked in, and routing plugins as routing engines.

use std::sync::Arc;

use rsm_config::Config;
use rsm_engine::{Kind, Options, Registry, Result, RouterPlugin};
use rsm_plugin::Plugin;
use rsm_routing::{External, Fabric};

/// For [`Registry::new`].
pub static BUILT_IN: &[&Plugin] = &[
    &rsm_vendor_umad::PLUGIN,
    &rsm_vendor_mlx::PLUGIN,
    &rsm_vendor_sim::PLUGIN,
    &rsm_vendor_sim::socket::PLUGIN,
    &rsm_class_port_info::PLUGIN,
    &rsm_sma::PLUGIN,
    &rsm_counters::PLUGIN,
    &rsm_history::PLUGIN,
];

/// Loads the libraries that the config file names, and takes its options for plugins. Returns a
/// warning for each option of a plugin that is not there.
pub fn add_configured(registry: &mut Registry, config: &Config) -> Result<Vec<String>> {
    config
        .plugins
        .iter()
        .try_for_each(|path| registry.load(path).map(drop))?;
    registry.set_file_options(&config.plugin_options);
    Ok(strays(registry, config))
}

pub(crate) fn strays(registry: &Registry, config: &Config) -> Vec<String> {
    let stray = |option: &String| {
        let name = option.split('.').next()?;
        let is_there = registry.iter().any(|plugin| plugin.name == name);
        (!is_there).then(|| format!("`{option}` has no effect, since no plugin is named {name}"))
    };
    config.plugin_options.keys().filter_map(stray).collect()
}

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

    fn route(
        &self,
        fabric: &Fabric,
        in_use: &[Arc<[u8]>],
        tables: &mut [&mut [u8]],
    ) -> Result<(), String> {
        let (routed, table_len) = self
            .0
            .route(fabric.clone(), in_use.to_vec())
            .map_err(|error| error.to_string())?;
        for (table, routed) in tables.iter_mut().zip(routed.chunks(table_len)) {
            let shared = table.len().min(table_len);
            table[..shared].copy_from_slice(&routed[..shared]);
        }
        Ok(())
    }
}
