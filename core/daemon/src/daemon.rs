//! Starting a manager on a real port, and stopping it.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::bounded;
use rsm_config::{Flags, Policy};
use rsm_engine::{Error, ErrorKind, Port, Registry, Result};
use rsm_manager::{Command, Setup};
use rsm_wire::Printable;

use crate::bus::Bus;
use crate::control::{Control, Process};
use crate::runtime::{Calls, OpenPort, Runner};
use crate::state::cabling::Memory;
use crate::state::intent::Intent;
use crate::state::orders::Orders;
use crate::worker::Worker;
use crate::{api, worker};

/// What a daemon starts from.
pub struct Settings {
    /// What a reload reads.
    pub flags: Flags,
    /// What they gave at the start.
    pub policy: Arc<Policy>,
    /// Gives the receivers, routing engines and listeners.
    pub registry: Registry,
    /// Sends no Set, takes no request and stores nothing.
    pub dry_run: bool,
    /// Where guid2lid, guid2mkey and intent are, if anywhere.
    pub state_folder: Option<PathBuf>,
    pub process: Box<dyn Process>,
}

/// A running manager. Dropping it stops it.
pub struct Daemon {
    control: Control,
    calls: Calls,
    thread: Option<JoinHandle<Result<()>>>,
    /// They end after that thread.
    _watches: Vec<Worker>,
}

impl Daemon {
    /// Returns once the port is bound. `open_port` is called again whenever the port has failed.
    pub fn start(
        open_port: impl FnMut() -> Result<Arc<dyn Port>> + Send + 'static,
        settings: Settings,
    ) -> Result<Self> {
        let (registry, folder) = (settings.registry, settings.state_folder);
        log_plugins(&registry);
        // To run without it would silently undo what was ordered.
        let stores = Intent::open(folder.as_deref())
            .and_then(|intent| {
                let (cabling, orders) = (Memory::open(&intent)?, Orders::load(&intent)?);
                Ok((intent, cabling, orders))
            })
            .map_err(|error| Error::invalid(format!("cannot read the stored orders in {error}")))?;
        let orders = (stores.0.clone(), stores.2.clone());
        let setup = Setup {
            policy: settings.policy,
            dry_run: settings.dry_run,
            ..Setup::default()
        };
        let bus = Bus::default();
        let ((calls, queue), (started, has_started)) = (Calls::new(), bounded(1));
        let (lock, recent) = (setup.lock.clone(), Arc::clone(&bus.recent));
        let control = Control::new(
            calls.clone(),
            lock,
            recent,
            stores,
            settings.flags,
            settings.process,
        );
        let (pulse, failure) = (Arc::clone(&calls.pulse), Arc::clone(&calls.failure));
        let open_port = OpenPort {
            open: Box::new(open_port),
            waker: calls.waker.clone(),
        };
        let reader = control.clone();
        let reread = Box::new(move |running, patience| reader.read_files(running, patience).1);
        // A manager cannot move between threads, so it is made on its own.
        let thread = worker::spawn("manager", move || {
            let mut runner = Runner::new(open_port, setup, &registry, folder, orders, bus, reread)?;
            let _ = started.send(());
            let outcome = runner.run(&queue, &pulse);
            outcome.inspect_err(|error| _ = failure.set(error.to_string()))
        })?;
        let mut daemon = Self {
            control,
            calls,
            thread: Some(thread),
            _watches: Vec::new(),
        };
        if has_started.recv().is_err() {
            daemon.end()?;
        }
        if !settings.dry_run {
            let (cabling, files) = (daemon.control.clone(), daemon.control.clone());
            daemon._watches = vec![
                Worker::spawn("cabling", move || cabling.watch_cabling())?,
                Worker::spawn("files", move || files.watch_files())?,
            ];
        }
        Ok(daemon)
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Hands over to a standby if there is one, and closes the port. An error is what ended the
    /// daemon before.
    pub fn stop(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        let Some(thread) = self.thread.take() else {
            return Ok(());
        };
        if let Err(error @ api::Error::NotAnswering { .. }) =
            self.calls.call(|runner| runner.command(Command::Stop))
        {
            return Err(Error::new(ErrorKind::TimedOut, error.to_string()));
        }
        let panicked = |_| Error::new(ErrorKind::Panicked, "the manager's thread has panicked");
        thread.join().map_err(panicked)?
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::error!("{error}");
        }
    }
}

fn log_plugins(registry: &Registry) {
    for plugin in registry.iter() {
        if let Some(path) = &plugin.path {
            let (kind, name, version) = (plugin.kind, &plugin.name, &plugin.version);
            let path = path.to_string_lossy();
            log::info!(
                "loaded the {kind} plugin {name} {version} from {}",
                Printable(&path)
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use rsm_engine::{Options, PortChoice, Purpose};
    use rsm_manager::Event;

    use super::*;
    use crate::api::Request;
    use crate::plugins::BUILT_IN;

    struct Quiet;

    impl Process for Quiet {
        fn reloaded(&self, _: &Policy) {}
        fn set_log_level(&self, _: log::LevelFilter) {}
    }

    /// A daemon whose manager has just said these things.
    fn after(events: Vec<Event>) -> Daemon {
        let registry = Registry::new(BUILT_IN).unwrap();
        let options = Options::new().with("fabric", "ft2:4");
        let transport = registry.transport("sim", &options).unwrap();
        let settings = Settings {
            flags: Flags::default(),
            policy: Arc::default(),
            registry,
            dry_run: false,
            state_folder: None,
            process: Box::new(Quiet),
        };
        let open = move || transport.open_chosen(&PortChoice::First, Purpose::Manager);
        let daemon = Daemon::start(open, settings).unwrap();
        let say = move |runner: &mut Runner| events.iter().for_each(|event| runner.hear(event));
        daemon.calls.call(say).unwrap();
        daemon
    }

    #[test]
    fn a_manager_that_withholds_itself_and_stops_has_failed_for_that_reason() {
        let withheld = || Event::Withheld("ports hold the key 0x8011".into());
        let daemon = after(vec![withheld(), Event::Stopped]);
        let said = daemon.control().answer(Request::Status).unwrap_err();
        assert_eq!(
            said.to_string(),
            "the manager has stopped: ports hold the key 0x8011"
        );
        assert_eq!(
            daemon.stop().unwrap_err().message(),
            "ports hold the key 0x8011"
        );
        assert_eq!(after(vec![withheld()]).stop(), Ok(()));
    }
}
