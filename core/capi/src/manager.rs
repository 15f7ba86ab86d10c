//! The whole manager, in the caller's process.

use std::env;
use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rsm_config::{Flags, Policy, Stored};
use rsm_daemon::api::{self, Request};
use rsm_daemon::{Control, Daemon, Process, Settings, log_findings};
use rsm_engine::{PortChoice, Purpose, Registry, TransportPlugin, choose_port};
use rsm_plugin::abi::*;
use rsm_plugin::bridge::{Growable, c_string};

use crate::context::RsmContext;
use crate::ffi::{Lent, free, path_at, require, text, wait_of};
use crate::status::{Failure, Outcome, entry, fail};

/// The options that only the `rsm` program acts on.
const PROCESS_OPTIONS: [&str; 7] = [
    "daemon",
    "log_file",
    "log_flags",
    "log_max_size",
    "accum_log_file",
    "log_prefix",
    "dump_files_dir",
];
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A subnet manager with its SA, which runs on threads of its own.
pub struct RsmManager {
    registry: Registry,
    transport: TransportPlugin,
    state: Mutex<State>,
}

struct State {
    flags: Flags,
    state_folder: Option<PathBuf>,
    running: Option<Daemon>,
}

/// What a running manager says of itself.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmManagerState {
    /// The size of this struct.
    pub size: usize,
    /// Its port's GUID, once that has been read.
    pub guid: u64,
    /// How many sweeps it has made that read every port.
    pub heavy_sweeps: u64,
    /// How many things are wrong in the fabric or on this host. The log names them.
    pub problems: u32,
    /// Its port's LID, once that has one.
    pub lid: u16,
    /// 0 not active, 1 discovering, 2 standby, 3 master.
    pub role: u8,
    /// 1 if it is master, and its last sweep set up every port that it found.
    pub is_up: u8,
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers.
unsafe impl Growable for RsmManagerState {}

impl From<rsm_config::Error> for Failure {
    fn from(error: rsm_config::Error) -> Self {
        Self::new(RSM_ERROR_INVALID, error.to_string())
    }
}

fn not_running<T>() -> Outcome<T> {
    fail(
        RSM_ERROR_CLOSED,
        "the manager is not running; call rsm_manager_start",
    )
}

impl From<api::Error> for Failure {
    fn from(error: api::Error) -> Self {
        let status = match error {
            api::Error::ReloadRefused { cause } => return Self::new(RSM_ERROR_INVALID, cause),
            api::Error::Stopped { .. } => RSM_ERROR_CLOSED,
            api::Error::NotAnswering { .. } => RSM_ERROR_TIMED_OUT,
            api::Error::Service { .. } => RSM_ERROR_OTHER,
            _ => RSM_ERROR_INVALID,
        };
        Self::new(status, error.to_string())
    }
}

/// The caller's process, whose log is set by `rsm_log_to_*`.
struct Embedded;

impl Process for Embedded {
    fn reloaded(&self, policy: &Policy) {
        let changed = policy.config.changed_options().map(|(name, _)| name);
        let unused = Vec::from_iter(changed.filter(|name| PROCESS_OPTIONS.contains(name)));
        if !unused.is_empty() {
            log::warn!(
                "an embedded manager does not act on {}; its log is set by rsm_log_to_*",
                unused.join(", ")
            );
        }
    }

    fn set_log_level(&self, level: log::LevelFilter) {
        log::set_max_level(level);
    }
}

impl RsmManager {
    pub(crate) fn control(&self) -> Outcome<Control> {
        let running = &self.state.lock().running;
        running
            .as_ref()
            .map_or_else(not_running, |daemon| Ok(daemon.control().clone()))
    }

    /// Any manager but a master in reach of its fabric sweeps when it becomes one.
    fn sweep(&self) -> Outcome {
        match self.control()?.answer(Request::Sweep {
            wait_seconds: 0,
            audits: true,
        }) {
            Ok(_) | Err(api::Error::NotMaster { .. } | api::Error::CutOff { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Makes a manager that is not yet running, with the context's transport and plugins as they are
/// now. Like the `rsm` program it reads OpenSM's files in /etc/opensm and keeps LIDs in
/// OSM_CACHE_DIR, but on a simulated fabric it touches no file that was not named.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_new(
    context: Option<&RsmContext>,
    manager: Option<&mut MaybeUninit<Box<RsmManager>>>,
) -> RsmStatus {
    entry(|| {
        require!(context, manager);
        let transport = context.transport()?;
        let is_simulated = matches!(&*transport.info().name, "sim" | "socket");
        let is_folder_named = env::var_os("OSM_CACHE_DIR").is_some_and(|folder| !folder.is_empty());
        let mut flags = Flags::default();
        flags.ignore_system_files = is_simulated;
        let state = State {
            flags,
            state_folder: (!is_simulated || is_folder_named).then(Stored::folder),
            running: None,
        };
        manager.write(Box::new(RsmManager {
            registry: context.registry.lock().clone(),
            transport,
            state: Mutex::new(state),
        }));
        Ok(())
    })
}

/// Stops a manager if it runs, and frees it.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_free(manager: Option<Box<RsmManager>>) {
    free(manager);
}

/// Sets an option by its name in opensm.conf, such as "guid", "routing_engine" or "NAME.KEY".
/// It overrides the file, from the next start or reload on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_manager_set(
    manager: Option<&RsmManager>,
    name: *const c_char,
    value: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(manager);
        // SAFETY: the header's rules for pointers.
        let (name, value) = unsafe { (text(name, "name")?, text(value, "value")?) };
        Ok(manager.state.lock().flags.set(name, value)?)
    })
}

/// Names the opensm.conf that the next start or reload reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_manager_set_file(
    manager: Option<&RsmManager>,
    path: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(manager);
        // SAFETY: the header's rules for pointers.
        manager.state.lock().flags.file = Some(unsafe { path_at(path) }?.into());
        Ok(())
    })
}

/// Names the folder for guid2lid and guid2mkey, from the next start on. With "" none is kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_manager_set_state_folder(
    manager: Option<&RsmManager>,
    path: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(manager);
        // SAFETY: the header's rules for pointers.
        let path = unsafe { path_at(path) }?;
        manager.state.lock().state_folder = (path != "").then(|| path.into());
        Ok(())
    })
}

/// Reads the files, takes the port, and returns while the first sweep runs. The context's listeners,
/// routing engines, services and loaded receivers start with it, as do those of `plugin` lines. A
/// fault in a file reads "FILE:LINE: ...".
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_start(manager: Option<&RsmManager>) -> RsmStatus {
    entry(|| {
        require!(manager);
        let mut state = manager.state.lock();
        if state.running.is_some() {
            return fail(RSM_ERROR_BUSY, "the manager has been started already");
        }
        let (policy, transport) = (state.flags.load()?, manager.transport.clone());
        log_findings(&policy.findings);
        Embedded.reloaded(&policy);
        let mut registry = manager.registry.clone();
        for warning in rsm_daemon::add_configured(&mut registry, &policy.config)? {
            log::warn!("{warning}");
        }
        let choice = policy
            .config
            .guid
            .map_or(PortChoice::First, PortChoice::Guid);
        // By GUID, so that a port which is opened again is the same one.
        let port = PortChoice::Guid(
            choose_port(&transport.ports()?, &choice, Purpose::Manager)?.port_guid,
        );
        let settings = Settings {
            flags: state.flags.clone(),
            policy: Arc::new(policy),
            registry,
            state_folder: state.state_folder.clone(),
            dry_run: false,
            process: Box::new(Embedded),
        };
        let daemon = Daemon::start(
            move || transport.open_chosen(&port, Purpose::Manager),
            settings,
        )?;
        state.running = Some(daemon);
        Ok(())
    })
}

/// Hands over to a standby if there is one, and closes the port. The fabric keeps running, and the
/// manager can be started again. If it had ended by itself, the result is the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_stop(manager: Option<&RsmManager>) -> RsmStatus {
    entry(|| {
        require!(manager);
        // The lock is not held meanwhile, since a listener may be about to take it.
        let running = manager.state.lock().running.take();
        running.map_or_else(not_running, |daemon| Ok(daemon.stop()?))
    })
}

/// Reads the files again, applies them and the options set since, and sweeps. If they are refused,
/// the last good ones stay. An option that needs a restart is named in the log.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_reload(manager: Option<&RsmManager>) -> RsmStatus {
    entry(|| {
        require!(manager);
        let control = manager.control()?;
        control.set_flags(manager.state.lock().flags.clone());
        control.answer(Request::Reload { wait_seconds: 0 })?;
        manager.sweep()
    })
}

/// Asks for a sweep that reads every port, and does not wait for it.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_sweep(manager: Option<&RsmManager>) -> RsmStatus {
    entry(|| {
        require!(manager);
        manager.sweep()
    })
}

/// Takes a service's answer, which lives until it returns.
pub type RsmAnswerCallback = Option<unsafe extern "C" fn(user: *mut c_void, text: *const c_char)>;

/// Gives a service a command, such as "counters show leaf0", as `rsm ctl` does. White space divides
/// the words. It waits up to 30 s, and on success calls `callback` once with the answer, which is
/// JSON if `json` is 1. A service must not call it for itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_manager_ask_service(
    manager: Option<&RsmManager>,
    command: *const c_char,
    json: u8,
    callback: RsmAnswerCallback,
    user: *mut c_void,
) -> RsmStatus {
    entry(|| {
        require!(manager, callback);
        // SAFETY: the header's rules for pointers.
        let mut words = unsafe { text(command, "command") }?.split_whitespace();
        let (name, words) = (words.next().unwrap_or_default(), Vec::from_iter(words));
        let answer = c_string(&manager.control()?.ask_service(name, &words, json != 0)?);
        // SAFETY: the callback's contract, and the text outlives the call.
        unsafe { callback(user, answer.as_ptr()) };
        Ok(())
    })
}

/// The manager's role and health. `RSM_ERROR_CLOSED` means that it does not run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_manager_state(
    manager: Option<&RsmManager>,
    state: *mut RsmManagerState,
) -> RsmStatus {
    entry(|| {
        require!(manager);
        // SAFETY: the header's rules for pointers.
        let state = unsafe { Lent::at(state, "state") }?;
        let status = manager.control()?.status()?;
        state.write(RsmManagerState {
            guid: status.port_guid.0,
            heavy_sweeps: status.totals.manager.heavy_sweeps,
            problems: status.problems.len() as u32,
            lid: status.lid,
            role: status.role as u8,
            is_up: status.is_up.into(),
            ..Growable::empty()
        });
        Ok(())
    })
}

/// Waits until `RsmManagerState.is_up`, which a standby never is. After `wait_ms`, unless that is
/// negative, the result is `RSM_ERROR_TIMED_OUT`.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_wait_up(manager: Option<&RsmManager>, wait_ms: i32) -> RsmStatus {
    entry(|| {
        require!(manager);
        let start = Instant::now();
        loop {
            let control = manager.control()?;
            let status = control.status()?;
            if status.is_up {
                return Ok(());
            } else if start.elapsed() >= wait_of(wait_ms) {
                let why = match control.progress() {
                    Ok(_) => format!("the manager's role is {}", status.role),
                    Err(error) => error.to_string(),
                };
                return fail(RSM_ERROR_TIMED_OUT, format!("the subnet is not up: {why}"));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    })
}
