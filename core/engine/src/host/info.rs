//! A plugin's tables, copied and checked.

use std::fmt;
use std::path::{Path, PathBuf};

use rsm_plugin::Plugin;
use rsm_plugin::abi::*;
use rsm_plugin::bridge::{Growable, LAYOUT, check_flags, slice_at, text_at};
use rsm_wire::Printable;

use super::layout;
use crate::desk::check_kind;
use crate::{Claim, Error, Result, check_clashes};

const MOST_CLAIMS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Transport,
    Receiver,
    Router,
    Listener,
    Service,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Transport => "transport",
            Self::Receiver => "receiver",
            Self::Router => "router",
            Self::Listener => "listener",
            Self::Service => "service",
        })
    }
}

/// Copies of a plugin's tables. Those of the kinds that it is not are empty.
pub(super) struct Tables {
    address: usize,
    pub(super) plugin: RsmPlugin,
    pub(super) transport: RsmTransport,
    pub(super) port_calls: RsmPortCalls,
    pub(super) receiver: RsmReceiver,
    pub(super) router: RsmRouter,
    pub(super) listener: RsmListener,
    pub(super) service: RsmService,
}

// SAFETY: the pointers in a plugin's tables are to data that never changes or goes away.
unsafe impl Send for Tables {}
// SAFETY: as above.
unsafe impl Sync for Tables {}

/// A plugin that has passed the checks. Its text is safe to print.
pub struct PluginInfo {
    pub name: String,
    pub kind: Kind,
    pub description: String,
    pub version: String,
    /// `None` if it is built in.
    pub path: Option<PathBuf>,
    /// A receiver's.
    pub claims: Vec<Claim>,
    /// A receiver's promise.
    pub never_blocks: bool,
    /// A service's.
    pub problem_kinds: Vec<String>,
    pub(super) tables: Tables,
}

/// # Safety
/// `table` is null, or points to as many bytes as its `size` says.
unsafe fn copy<T: Growable>(table: *const T) -> T {
    if table.is_null() {
        T::empty()
    } else {
        // SAFETY: the caller's promise.
        unsafe { T::read(table) }
    }
}

impl PluginInfo {
    /// Checks a plugin that is part of this program. With a `path` it counts as loaded.
    pub fn linked(plugin: &'static Plugin, path: Option<&Path>) -> Result<Self> {
        // SAFETY: the SDK made the table, and it is static.
        unsafe { Self::from_raw(plugin.as_raw(), path) }
    }

    /// Checks a plugin's table.
    ///
    /// # Safety
    /// `table` keeps the contract of [`RsmPlugin`], for as long as anything made from it lives.
    pub unsafe fn from_raw(table: *const RsmPlugin, path: Option<&Path>) -> Result<Self> {
        // SAFETY: the caller's promise. Only `size` and `layout`, which no release may move, are
        // trusted until the layouts agree.
        let (plugin, text) = unsafe {
            let plugin = copy(table);
            if plugin.layout.is_null() {
                return Err(Error::invalid(
                    "its table has no layout text; in C, set `size` to sizeof(RsmPlugin), and `layout` to an array of RSM_LAYOUT",
                ));
            }
            let pieces = (0..)
                .map(|index| *plugin.layout.add(index))
                .take_while(|piece| !piece.is_null());
            (
                plugin,
                pieces
                    .map(|piece| text_at(piece))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        };
        layout::compare(LAYOUT, &text)?;
        // SAFETY: the caller's promise.
        let text = |text| Printable(&unsafe { text_at(text) }).to_string();
        let name = text(plugin.name);
        if !(1..=64).contains(&name.len())
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(Error::invalid(format!(
                "a plugin's name is 1 to 64 letters, digits, `-` and `_`, and `{name}` is not"
            )));
        }
        let refuse = |fault: String| Err(Error::invalid(format!("plugin {name}: {fault}")));
        // SAFETY: the caller's promise.
        let tables = unsafe {
            let transport = copy(plugin.transport);
            Tables {
                address: table.addr(),
                plugin,
                transport,
                port_calls: copy(transport.port_calls),
                receiver: copy(plugin.receiver),
                router: copy(plugin.router),
                listener: copy(plugin.listener),
                service: copy(plugin.service),
            }
        };
        let kinds = [
            (Kind::Transport, plugin.transport.is_null()),
            (Kind::Receiver, plugin.receiver.is_null()),
            (Kind::Router, plugin.router.is_null()),
            (Kind::Listener, plugin.listener.is_null()),
            (Kind::Service, plugin.service.is_null()),
        ];
        let mut kinds = kinds.into_iter().filter(|(_, is_null)| !is_null);
        let kind = match (kinds.next(), kinds.next()) {
            (Some((kind, _)), None) => kind,
            (None, _) => {
                return refuse(
                    "it is no transport, receiver, router, listener or service; it may need a later rsm"
                        .into(),
                );
            }
            _ => {
                return refuse(
                    "it sets more than one of `transport`, `receiver`, `router`, `listener` and `service`"
                        .into(),
                );
            }
        };
        if let Some(callback) = tables.missing(kind) {
            return refuse(format!(
                "{callback} is NULL, or lies past its table's `size`"
            ));
        }
        let RsmReceiver {
            claims,
            claim_count,
            flags,
            ..
        } = tables.receiver;
        if kind == Kind::Receiver && (claims.is_null() || !(1..=MOST_CLAIMS).contains(&claim_count))
        {
            return refuse(format!("a receiver needs 1 to {MOST_CLAIMS} claims"));
        }
        // SAFETY: the caller's promise.
        let claims = unsafe { slice_at(claims, claim_count) }.iter();
        let checked = |&claim: &RsmClaim| {
            check_flags("RsmClaim", claim.flags, RSM_CLAIM_ANY_ATTRIBUTE).map(|()| claim.into())
        };
        let claims: Vec<Claim> = check_flags("RsmReceiver", flags, RSM_RECEIVER_NEVER_BLOCKS)
            .and_then(|()| claims.map(checked).collect())
            .map_err(|error| error.context(format!("plugin {name}")))?;
        check_clashes([(&*name, &*claims)])?;
        let problem_kinds = text(tables.service.problem_kinds);
        let problem_kinds = Vec::from_iter(problem_kinds.split_whitespace().map(str::to_owned));
        if let Err(error) = problem_kinds.iter().try_for_each(|kind| check_kind(kind)) {
            return refuse(error.to_string());
        }
        Ok(Self {
            problem_kinds,
            name,
            kind,
            description: text(plugin.description),
            version: text(plugin.version),
            path: path.map(Path::to_owned),
            claims,
            never_blocks: flags & RSM_RECEIVER_NEVER_BLOCKS != 0,
            tables,
        })
    }

    /// Its file, or `built in`.
    pub fn origin(&self) -> String {
        self.path.as_ref().map_or("built in".to_owned(), |path| {
            Printable(&path.to_string_lossy()).to_string()
        })
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.tables.address == other.tables.address
    }
}

impl Tables {
    /// The first callback that this kind needs and lacks.
    fn missing(&self, kind: Kind) -> Option<&'static str> {
        let needed: &[_] = match kind {
            Kind::Transport => &[
                ("RsmTransport.ports", self.transport.ports.is_some()),
                ("RsmTransport.open", self.transport.open.is_some()),
                (
                    "RsmPortCalls.attributes",
                    self.port_calls.attributes.is_some(),
                ),
                ("RsmPortCalls.bind", self.port_calls.bind.is_some()),
                ("RsmPortCalls.send", self.port_calls.send.is_some()),
                ("RsmPortCalls.receive", self.port_calls.receive.is_some()),
            ],
            Kind::Receiver => &[("RsmReceiver.receive", self.receiver.receive.is_some())],
            Kind::Router => &[("RsmRouter.route", self.router.route.is_some())],
            Kind::Listener => &[("RsmListener.on_event", self.listener.on_event.is_some())],
            Kind::Service => &[],
        };
        needed
            .iter()
            .find(|(_, present)| !present)
            .map(|(name, _)| *name)
    }
}
