//! One instance of a plugin: its state, its options, and whether it may still be called.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use rsm_plugin::abi::{RsmError, RsmOptions, RsmStatus};
use rsm_plugin::bridge::{call, lend_options};
use rsm_wire::Printable;

use super::crash::inside;
use crate::condition::Condition;
use crate::{Error, ErrorKind, Options, PluginInfo, Result};

fn merged(host: &Options, own: &[(String, String)]) -> Options {
    let mut options = host.clone();
    options.extend(own.iter().cloned());
    options
}

pub(crate) struct Instance {
    pub(super) info: Arc<PluginInfo>,
    pub(super) state: *mut c_void,
    pub(super) own_options: Vec<(String, String)>,
    pub(crate) condition: Arc<Condition>,
}

// SAFETY: no callback is tied to a thread, and each kind's wrapper keeps its rule for how many
// calls may run at once.
unsafe impl Send for Instance {}
// SAFETY: as above.
unsafe impl Sync for Instance {}

impl Instance {
    pub(crate) fn create(
        info: Arc<PluginInfo>,
        host: &Options,
        own_options: Vec<(String, String)>,
    ) -> Result<Self> {
        let (options, mut state) = (merged(host, &own_options), ptr::null_mut());
        let condition = Condition::new(format!("{} {} ({})", info.kind, info.name, info.origin()));
        if let Some(create) = info.tables.plugin.create {
            lend_options(&options, |options| {
                // SAFETY: the contract of `create`; all three pointers outlive the call.
                let create = |error| unsafe { create(options, &mut state, error) };
                inside(&condition.plugin, "create", || call(create))
            })?;
        }
        let instance = Self {
            info,
            state,
            own_options,
            condition,
        };
        instance.warn_of_unread(&options, &[]);
        Ok(instance)
    }

    /// Of its own options that it has not asked for, but for those that are `known`.
    fn warn_of_unread(&self, options: &Options, known: &[(String, String)]) {
        let (kind, name) = (self.info.kind, &self.info.name);
        let is_the_hosts =
            |key| kind == crate::Kind::Router && key == super::router::TIME_LIMIT_OPTION;
        for (key, _) in self
            .own_options
            .iter()
            .filter(|option| !known.contains(option))
        {
            if !options.was_read(key) && !is_the_hosts(key) {
                log::warn!("{kind} {name} has no option `{}`", Printable(key));
            }
        }
    }

    /// Lends `body` new options, and keeps them if it succeeds.
    pub(super) fn replace_options(
        &mut self,
        host: &Options,
        own: Vec<(String, String)>,
        body: impl FnOnce(&Self, &RsmOptions) -> Result<()>,
    ) -> Result<()> {
        let options = merged(host, &own);
        lend_options(&options, |options| body(self, options))?;
        let before = std::mem::replace(&mut self.own_options, own);
        self.warn_of_unread(&options, &before);
        Ok(())
    }

    pub(super) fn own_options(&self) -> Options {
        merged(&Options::new(), &self.own_options)
    }

    pub(super) fn with_options(
        &self,
        host: &Options,
        body: impl FnOnce(&RsmOptions) -> Result<()>,
    ) -> Result<()> {
        lend_options(&merged(host, &self.own_options), body)
    }

    /// Runs `body`, which calls the plugin, unless the plugin has panicked before.
    #[inline]
    pub(super) fn guard<T>(&self, name: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let condition = &*self.condition;
        if condition.panic.get().is_some() {
            return Err(Error::new(
                ErrorKind::Panicked,
                "it has panicked, and is no longer called",
            ));
        }
        inside(&condition.plugin, name, body).inspect_err(|error| {
            if error.kind() == ErrorKind::Panicked && condition.panic.set(error.clone()).is_ok() {
                condition
                    .diagnose()
                    .inspect(|ailing| log::error!("{ailing}"));
            }
        })
    }

    #[inline]
    pub(super) fn call(
        &self,
        name: &str,
        callback: impl FnOnce(*mut c_void, *mut RsmError) -> RsmStatus,
    ) -> Result<()> {
        self.guard(name, || call(|error| callback(self.state, error)))
    }

    /// As [`Self::guard`], for a callback that frees something and cannot fail.
    pub(super) fn finish(&self, name: &str, body: impl FnOnce()) {
        if self.condition.panic.get().is_none() {
            inside(&self.condition.plugin, name, body);
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.info.tables.plugin.destroy {
            // SAFETY: every call borrows `self`, so none is running and none will follow.
            self.finish("destroy", || unsafe { destroy(self.state) });
        }
    }
}
