//! The built-in simulator, served from this process, and a manager on it. Unlike ibsim it has
//! timeouts, thousands of hosts that ask the SA, and devices that can be read at any moment.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rsm_tests::{Manager, Run, rsm};
use rsm_topology::{End, Topology};
use rsm_vendor_sim::Simulator;
use rsm_vendor_sim::socket::Server;
use tempfile::TempDir;

use crate::trials::{Contender, PATIENCE};

/// Runs between the server's steps, until it says that it is done.
type Routine = Box<dyn FnMut(&mut Simulator) -> bool + Send>;

/// The Gets and Sets that reached a device.
pub(super) struct Cost {
    pub(super) smps: f64,
    pub(super) sets: f64,
}

pub(super) struct Stage<'a> {
    pub(super) fabric: &'a Topology,
    pub(super) contender: &'a Contender,
    routines: Sender<Routine>,
    stopper: UnixStream,
    server: Option<JoinHandle<()>>,
    folder: TempDir,
}

impl<'a> Stage<'a> {
    pub(super) fn new(fabric: &'a Topology, contender: &'a Contender) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = Server::bind(&folder.path().join("sim")).unwrap();
        let (stopper, simulator) = (server.stopper().unwrap(), Simulator::new(fabric.clone(), 0));
        let (routines, inbox) = mpsc::channel::<Routine>();
        let mut running = Vec::new();
        let step = move |sim: &mut Simulator| {
            running.extend(inbox.try_iter());
            running.retain_mut(|routine| !routine(sim));
        };
        let serve = move || {
            (server.run_beside(simulator, Duration::from_millis(1), step)).unwrap();
        };
        let stage = Self {
            fabric,
            contender,
            routines,
            stopper,
            server: Some(thread::spawn(serve)),
            folder,
        };
        stage.set_partitions("");
        stage
    }

    /// Calls `poll` after each step of the simulator, until it yields.
    pub(super) fn until<T: Send + 'static>(
        &self,
        mut poll: impl FnMut(&mut Simulator) -> Option<T> + Send + 'static,
    ) -> T {
        let (done, result) = mpsc::channel();
        let routine = move |sim: &mut Simulator| poll(sim).map(|value| done.send(value)).is_some();
        self.routines.send(Box::new(routine)).unwrap();
        result.recv_timeout(PATIENCE).expect("the trial hangs")
    }

    pub(super) fn with<T: Send + 'static>(
        &self,
        mut call: impl FnMut(&mut Simulator) -> T + Send + 'static,
    ) -> T {
        self.until(move |sim| Some(call(sim)))
    }

    pub(super) fn hosts(&self) -> Vec<End> {
        let nodes = self.fabric.hosts();
        nodes.map(|(node, _)| End { node, port: 1 }).collect()
    }

    fn partitions_file(&self) -> PathBuf {
        self.folder.path().join("partitions.conf")
    }

    /// Every port is in the default partition, and these tenants follow it.
    pub(super) fn set_partitions(&self, tenants: &str) {
        let text = format!("Default=0x7fff, ipoib : ALL=full ;\n{tenants}");
        fs::write(self.partitions_file(), text).unwrap();
    }

    /// Starts the contender. One that starts on the same host again finds what it stored.
    pub(super) fn start(&self, host: End, config: &str) -> Manager {
        let name = &self.fabric.nodes[host.node].name;
        let folder = tempfile::tempdir_in(&self.folder).unwrap().keep();
        let cache = self.folder.path().join(name);
        fs::create_dir_all(&cache).unwrap();
        let config = format!("force_log_flush TRUE\n{config}\n");
        fs::write(folder.join("opensm.conf"), config).unwrap();
        let mut command = rsm();
        command.current_dir(&folder).env("OSM_CACHE_DIR", cache);
        command.env("RSM_RUNTIME_DIR", &folder);
        command.args(["exec", "--node", name, "--socket"]);
        command.arg(self.folder.path().join("sim")).arg("--");
        command.arg(&self.contender.program);
        command.args(["-F", "opensm.conf", "-f", "sm.log", "--dump_files_dir", "."]);
        command.arg("-P").arg(self.partitions_file());
        Manager {
            started: Instant::now(),
            process: command.args(self.contender.flags).start(),
            folder,
        }
    }

    /// Starts the contender on the first host, and waits until it rests.
    pub(super) fn up(&self, config: &str) -> Manager {
        let mut manager = self.start(self.hosts()[0], config);
        self.wait_up(&mut manager);
        manager
    }

    pub(super) fn wait_up(&self, manager: &mut Manager) {
        crate::trials::wait_up(manager);
        self.wait_idle(manager);
    }

    /// Has the manager read its files again, in the cheapest way that it offers.
    pub(super) fn reload(&self, manager: &Manager) {
        if self.contender.has_ctl {
            let mut command = rsm();
            command.env("RSM_RUNTIME_DIR", &manager.folder);
            command.args(["ctl", "reload"]).succeeds();
        } else {
            manager.process.signal(libc::SIGHUP);
        }
    }

    fn total(&self) -> Cost {
        self.with(|sim| Cost {
            smps: sim.counters().all_smps() as f64,
            sets: sim.counters().all_sets() as f64,
        })
    }

    /// What is sent during `change`, which must end with the manager at rest.
    pub(super) fn cost(&self, change: impl FnOnce()) -> Cost {
        let before = self.total();
        change();
        let after = self.total();
        Cost {
            smps: after.smps - before.smps,
            sets: after.sets - before.sets,
        }
    }

    /// Returns once the manager has sent and computed next to nothing for two seconds.
    pub(super) fn wait_idle(&self, manager: &Manager) {
        /// A manager at rest may still look at its own port.
        const HEARTBEATS: f64 = 8.0;
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < PATIENCE, "the manager never rests");
            let (total, cpu) = (self.total(), manager.process.cpu_time());
            thread::sleep(Duration::from_secs(2));
            let busy = manager.process.cpu_time() - cpu;
            if self.total().smps - total.smps <= HEARTBEATS && busy < Duration::from_millis(100) {
                return;
            }
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        let _ = self.stopper.write(&[0]);
        let _ = self.server.take().map(JoinHandle::join);
    }
}
