//! The flags that load plugins, shared by every command that uses one.

use std::path::PathBuf;

use rsm_config::{Config, Policy};
use rsm_engine::Registry;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Plugins")]
pub(crate) struct PluginArgs {
    /// Load a plugin library. It replaces a built-in plugin of the same name.
    #[arg(long = "plugin", value_name = "PATH")]
    libraries: Vec<PathBuf>,

    /// Load every .so file in a folder [default: ../lib/rsm/plugins, from the folder that holds rsm].
    #[arg(long = "plugin-dir", value_name = "FOLDER")]
    folders: Vec<PathBuf>,

    /// Give a plugin an option.
    #[arg(long = "plugin-option", value_name = "NAME.KEY=VALUE")]
    pub(crate) options: Vec<String>,
}

impl PluginArgs {
    /// The built-in plugins and the loaded ones. A library that was named must load, while one that
    /// only lies in a folder is skipped with a warning.
    pub(crate) fn registry(&self) -> anyhow::Result<Registry> {
        Ok(self.registry_with(&Config::default())?.0)
    }

    /// The same with what the config file says of plugins, and the warnings about that.
    pub(crate) fn registry_with(&self, config: &Config) -> anyhow::Result<(Registry, Vec<String>)> {
        let mut registry = Registry::new(rsm_daemon::BUILT_IN)?;
        for library in &self.libraries {
            registry.load(library)?;
        }
        let installed = installed_folder().filter(|_| self.folders.is_empty());
        for folder in self.folders.iter().chain(&installed) {
            registry.load_folder(folder)?;
        }
        let warnings = rsm_daemon::add_configured(&mut registry, config)?;
        for option in &self.options {
            registry.set_option(option)?;
        }
        Ok((registry, warnings))
    }

    /// The options that a manager with these plugins would route by.
    pub(crate) fn routing_options(&self, policy: &Policy) -> anyhow::Result<rsm_routing::Options> {
        let host = rsm_daemon::plugin_options(&policy.config);
        let routers = rsm_daemon::routing_engines(&self.registry_with(&policy.config)?.0, &host)?;
        Ok(rsm_manager::routing_options(policy, routers))
    }
}

fn installed_folder() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    Some(program.parent()?.parent()?.join("lib/rsm/plugins")).filter(|folder| folder.is_dir())
}
