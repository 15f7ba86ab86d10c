//! The plugins that are built in or loaded, and their options.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rsm_plugin::Plugin;
use rsm_plugin::bridge::offer_transports;
use rsm_wire::Printable;

use crate::condition::{AilingPlugin, Condition};
use crate::host::{Instance, ServicePlugin, load_library};
use crate::{
    Error, ErrorKind, Kind, ListenerPlugin, Options, PluginInfo, ReceiverPlugin, Result,
    RouterPlugin, TransportPlugin,
};

/// Plugins by name. Built-in and loaded ones pass the same checks.
///
/// Each call that makes an instance takes the host's options; the plugin's own go over them.
#[derive(Clone, Default)]
pub struct Registry {
    plugins: BTreeMap<String, Arc<PluginInfo>>,
    options: BTreeMap<String, Vec<(String, String)>>,
    /// By `NAME.KEY`. Those above go over them.
    file_options: BTreeMap<String, String>,
    /// The built-in ones, which a transport may wrap even if it has replaced them.
    transports: Vec<&'static Plugin>,
    /// Of the instances that it and its clones have made.
    conditions: Arc<Mutex<Vec<Weak<Condition>>>>,
}

impl Registry {
    pub fn new(built_in: &[&'static Plugin]) -> Result<Self> {
        let mut registry = Self::default();
        for plugin in built_in {
            let info = PluginInfo::linked(plugin, None)?;
            registry
                .transports
                .extend((info.kind == Kind::Transport).then_some(plugin));
            registry.add(info)?;
        }
        Ok(registry)
    }

    /// Adds a checked plugin. One from a file replaces the built-in one of its name.
    pub fn add(&mut self, plugin: PluginInfo) -> Result<()> {
        if let Some(earlier) = self.plugins.get(&plugin.name) {
            if earlier.is_same_as(&plugin) {
                return Ok(());
            }
            if earlier.path.is_some() || plugin.path.is_none() || earlier.kind != plugin.kind {
                let message = format!(
                    "there is a {} named {} already ({}); load only one of them",
                    earlier.kind,
                    earlier.name,
                    earlier.origin()
                );
                return Err(Error::new(ErrorKind::Busy, message).context(plugin.origin()));
            }
            log::info!(
                "{} replaces the built-in {} {}",
                plugin.origin(),
                plugin.kind,
                plugin.name
            );
        }
        self.plugins.insert(plugin.name.clone(), Arc::new(plugin));
        Ok(())
    }

    /// Loads every plugin of a library, or none, and returns their names. A library is never unloaded.
    pub fn load(&mut self, path: &Path) -> Result<Vec<String>> {
        let (mut changed, mut names) = (self.clone(), Vec::new());
        for plugin in load_library(path).map_err(|error| error.context(path.display()))? {
            names.push(plugin.name.clone());
            changed.add(plugin)?;
        }
        *self = changed;
        Ok(names)
    }

    /// Loads each `*.so` in a folder, in the order of their names. One that is refused is logged,
    /// and the rest are loaded. Returns how many were refused.
    pub fn load_folder(&mut self, folder: &Path) -> Result<usize> {
        let mut paths = fs::read_dir(folder)
            .and_then(|entries| {
                entries
                    .map(|entry| Ok(entry?.path()))
                    .collect::<Result<Vec<_>, _>>()
            })
            .map_err(|error| {
                Error::from(error).context(format!("the plugin folder {}", folder.display()))
            })?;
        paths.retain(|path| path.extension().is_some_and(|end| end == "so"));
        paths.sort();
        let refused = paths.iter().filter_map(|path| self.load(path).err());
        Ok(refused
            .inspect(|error| log::warn!("skipping {error}"))
            .count())
    }

    /// Takes `NAME.KEY=VALUE` for a plugin that is there already.
    pub fn set_option(&mut self, setting: &str) -> Result<()> {
        let (path, value) = setting.split_once('=').unzip();
        let (Some((name, key)), Some(value)) =
            (path.and_then(|path| path.trim().split_once('.')), value)
        else {
            // The value may be a secret.
            let shown = Printable(path.unwrap_or(setting));
            return Err(Error::invalid(format!(
                "the plugin option `{shown}` is not of the form NAME.KEY=VALUE"
            )));
        };
        self.find(name, None).map_err(|error| {
            error.context(format!(
                "the plugin option {}.{}",
                Printable(name),
                Printable(key)
            ))
        })?;
        self.options
            .entry(name.to_owned())
            .or_default()
            .push((key.to_owned(), value.to_owned()));
        Ok(())
    }

    /// Replaces the options that the config file gives, by `NAME.KEY`. Those of
    /// [`Self::set_option`] go over them.
    pub fn set_file_options(&mut self, options: &BTreeMap<String, String>) {
        self.file_options.clone_from(options);
    }

    pub(crate) fn options_of(&self, name: &str) -> Vec<(String, String)> {
        let in_file = self.file_options.iter().filter_map(|(path, value)| {
            let key = path.strip_prefix(name)?.strip_prefix('.')?;
            Some((key.to_owned(), value.clone()))
        });
        in_file
            .chain(self.options.get(name).cloned().unwrap_or_default())
            .collect()
    }

    /// Forgets every plugin but the one with this name.
    pub fn keep_only(&mut self, name: &str) {
        self.plugins.retain(|each, _| each == name);
    }

    /// Every plugin, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &PluginInfo> {
        self.plugins.values().map(Arc::as_ref)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &PluginInfo> {
        self.iter().filter(move |plugin| plugin.kind == kind)
    }

    pub fn transport(&self, name: &str, host: &Options) -> Result<TransportPlugin> {
        let mut options = host.clone();
        offer_transports(&mut options, &self.transports);
        self.start(name, Kind::Transport, &options)
            .map(TransportPlugin::new)
    }

    pub fn receiver(&self, name: &str, host: &Options) -> Result<ReceiverPlugin> {
        self.start(name, Kind::Receiver, host)
            .map(ReceiverPlugin::new)
    }

    pub fn router(&self, name: &str, host: &Options) -> Result<RouterPlugin> {
        self.start(name, Kind::Router, host)
            .and_then(RouterPlugin::new)
    }

    pub fn listener(&self, name: &str, host: &Options) -> Result<ListenerPlugin> {
        self.start(name, Kind::Listener, host)
            .map(ListenerPlugin::new)
    }

    /// [`Services`](crate::Services) watches its health.
    pub fn service(&self, name: &str, host: &Options) -> Result<ServicePlugin> {
        let plugin = Arc::clone(self.find(name, Some(Kind::Service))?);
        Instance::create(plugin, host, self.options_of(name)).map(ServicePlugin)
    }

    /// Why each service that refuses its options does so. None is started.
    pub fn refusing_services(&self, host: &Options) -> Vec<Error> {
        let refusal = |name| {
            Some(
                self.service(name, host)
                    .err()?
                    .context(format!("service {name}")),
            )
        };
        self.of_kind(Kind::Service)
            .filter_map(|plugin| refusal(&plugin.name))
            .collect()
    }

    /// Every receiver that was loaded, and the built-in ones that are named.
    pub fn receivers(&self, built_in: &[&str], host: &Options) -> Result<Vec<ReceiverPlugin>> {
        let wanted = self
            .of_kind(Kind::Receiver)
            .filter(|plugin| plugin.path.is_some() || built_in.contains(&&*plugin.name));
        wanted
            .map(|plugin| self.receiver(&plugin.name, host))
            .collect()
    }

    /// Every listener.
    pub fn listeners(&self, host: &Options) -> Result<Vec<ListenerPlugin>> {
        self.of_kind(Kind::Listener)
            .map(|plugin| self.listener(&plugin.name, host))
            .collect()
    }

    /// Those of its running plugins that have panicked, are stuck, or refused their new options.
    pub fn ailing_plugins(&self) -> Vec<AilingPlugin> {
        let conditions = self.conditions.lock();
        conditions
            .iter()
            .filter_map(|condition| condition.upgrade()?.diagnose())
            .collect()
    }

    fn start(&self, name: &str, kind: Kind, host: &Options) -> Result<Instance> {
        let plugin = self.find(name, Some(kind))?;
        let own = self.options_of(name);
        let instance = Instance::create(Arc::clone(plugin), host, own)
            .map_err(|error| error.context(format!("{kind} {name}")))?;
        let mut conditions = self.conditions.lock();
        conditions.retain(|condition| condition.strong_count() > 0);
        conditions.push(Arc::downgrade(&instance.condition));
        Ok(instance)
    }

    pub fn find(&self, name: &str, kind: Option<Kind>) -> Result<&Arc<PluginInfo>> {
        let fits = |plugin: &PluginInfo| kind.is_none_or(|kind| kind == plugin.kind);
        self.plugins
            .get(name)
            .filter(|plugin| fits(plugin))
            .ok_or_else(|| {
                let names: Vec<_> = self
                    .iter()
                    .filter(|plugin| fits(plugin))
                    .map(|plugin| &*plugin.name)
                    .collect();
                let choices = if names.is_empty() {
                    String::new()
                } else {
                    format!("choose among {}, or ", names.join(", "))
                };
                let kind = kind.map_or("plugin".to_owned(), |kind| kind.to_string());
                Error::new(
                    ErrorKind::NotFound,
                    format!(
                        "there is no {kind} named `{}`; {choices}load its library",
                        Printable(name)
                    ),
                )
            })
    }
}
