//! The trials. Each starts its own ibsim, and treats both managers alike.

use std::ffi::OsString;
use std::thread;
use std::time::Duration;

use rsm_tests::{Lab, Manager, Run, lab_tool, monotonic_time};
use rsm_topology::Topology;
use serde_json::Value;

/// OpenSM takes minutes on the largest fabrics.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1800);
const SA_WINDOW: &str = "16";
const SA_SECONDS: f64 = 3.0;

/// A manager's program and flags.
pub(crate) struct Contender {
    pub(crate) program: OsString,
    pub(crate) flags: &'static [&'static str],
    /// Whether it takes `rsm ctl`.
    pub(crate) has_ctl: bool,
}

pub(crate) struct BringUp {
    pub(crate) seconds: f64,
    pub(crate) cpu_seconds: f64,
    pub(crate) peak_mib: f64,
    pub(crate) smps: f64,
    pub(crate) bandwidth: f64,
}

pub(crate) struct Reroute {
    pub(crate) seconds: f64,
    pub(crate) smps: f64,
    pub(crate) blocks: f64,
    pub(crate) bandwidth: f64,
}

/// What `saload` saw.
pub(crate) struct Load {
    pub(crate) per_second: f64,
    pub(crate) slowest_ms: f64,
    pub(crate) failed: f64,
}

/// The trials that follow a bring-up on the same fabric.
pub(crate) struct InService {
    pub(crate) at_rest: Load,
    pub(crate) in_sweep: Load,
    pub(crate) reroute: Reroute,
}

/// ibsim's best, with no manager's work in it.
pub(crate) struct Floor {
    pub(crate) smps_per_second: f64,
    pub(crate) sa: Load,
}

/// A manager that has brought its fabric up.
pub(crate) struct Trial<'a> {
    manager: Manager,
    lab: Lab,
    fabric: &'a Topology,
    pub(crate) bring_up: BringUp,
}

impl<'a> Trial<'a> {
    pub(crate) fn bring_up(fabric: &'a Topology, contender: &Contender) -> Self {
        let lab = Lab::from_topology(fabric);
        let flags = [&["-s", "0"], contender.flags].concat();
        let mut manager = lab.manager(&contender.program, "", "", &flags);
        wait_up(&mut manager);
        let counts = manager.counts();
        let bring_up = BringUp {
            seconds: manager.started.elapsed().as_secs_f64(),
            cpu_seconds: manager.process.cpu_time().as_secs_f64(),
            peak_mib: manager.process.peak_kib() as f64 / 1024.0,
            smps: (counts.gets + counts.sets) as f64,
            bandwidth: sound_bandwidth(&lab, fabric.cables().count()),
        };
        Self {
            manager,
            lab,
            fabric,
            bring_up,
        }
    }

    /// Path queries at rest, then through the heavy sweep of a SIGHUP; then one cable is pulled.
    pub(crate) fn in_service(&mut self) -> InService {
        let lids = self.host_lids();
        self.wait_idle();
        let at_rest = self.load(&lids, SA_SECONDS);
        self.manager.process.signal(libc::SIGHUP);
        let in_sweep = self.load(&lids, SA_SECONDS.max(1.5 * self.bring_up.seconds));
        InService {
            at_rest,
            in_sweep,
            reroute: self.reroute(),
        }
    }

    /// Stops the manager, and measures ibsim on the fabric that it left routed.
    pub(crate) fn floor(&mut self) -> Floor {
        let lids = self.host_lids();
        self.manager.process.terminate();
        let floor = || self.lab.command("", lab_tool("floor"));
        let rate = floor().args(["smps", "200000", "64"]).succeeds();
        let mut responder = floor().arg("sa").start();
        responder.wait_for_output("ready");
        Floor {
            smps_per_second: rate.trim().parse().unwrap(),
            sa: self.load(&lids, SA_SECONDS),
        }
    }

    /// Times the last forwarding-table write after a cable between two switches is pulled.
    fn reroute(&mut self) -> Reroute {
        let nodes = &self.fabric.nodes;
        let cables = self.fabric.cables();
        let trunks: Vec<_> = cables
            .filter(|(end, link)| nodes[end.node].is_switch() && nodes[link.peer.node].is_switch())
            .collect();
        let (end, _) = trunks[trunks.len() / 2];
        self.wait_idle();
        let (before, pulled) = (self.manager.counts(), monotonic_time());
        self.lab.unlink(&nodes[end.node].name, end.port);
        while self.manager.counts().lft_sets == before.lft_sets {
            assert!(monotonic_time() - pulled < PATIENCE, "no new route");
            thread::sleep(Duration::from_millis(100));
        }
        self.wait_idle();
        let after = self.manager.counts();
        Reroute {
            seconds: (Duration::from_nanos(after.last_lft_set_ns) - pulled).as_secs_f64(),
            smps: (after.gets + after.sets - before.gets - before.sets) as f64,
            blocks: (after.lft_sets - before.lft_sets) as f64,
            bandwidth: sound_bandwidth(&self.lab, self.fabric.cables().count() - 1),
        }
    }

    fn host_lids(&self) -> Vec<String> {
        let hosts = self.lab.host_lids();
        hosts.iter().map(|(_, lid)| lid.to_string()).collect()
    }

    fn load(&self, lids: &[String], seconds: f64) -> Load {
        let mut command = self.lab.command("h1", lab_tool("saload"));
        command.arg(seconds.to_string()).arg(SA_WINDOW).args(lids);
        let report = command.start().wait_within(PATIENCE).expect(0).stdout;
        let report: Value = serde_json::from_str(&report).unwrap();
        let figure = |name: &str| report[name].as_f64().unwrap();
        Load {
            per_second: figure("per_second"),
            slowest_ms: figure("max_ms"),
            failed: figure("failed"),
        }
    }

    /// Returns once the manager has sent nothing, and computed next to nothing, for a second.
    fn wait_idle(&self) {
        loop {
            let (counts, cpu) = (self.manager.counts(), self.manager.process.cpu_time());
            thread::sleep(Duration::from_secs(1));
            let busy = self.manager.process.cpu_time() - cpu;
            if counts == self.manager.counts() && busy < Duration::from_millis(50) {
                return;
            }
        }
    }
}

pub(crate) fn wait_up(manager: &mut Manager) {
    while !manager.log().contains("SUBNET UP") {
        assert!(manager.process.is_running(), "the manager exited");
        assert!(manager.started.elapsed() < PATIENCE, "no SUBNET UP");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A figure counts only if the switches hold sound routes over every cable.
fn sound_bandwidth(lab: &Lab, cables: usize) -> f64 {
    let verdict = lab.check(&[]);
    assert!(verdict.sound, "the fabric is not sound: {verdict:?}");
    assert_eq!(verdict.figures["links"], cables);
    verdict.figures["random_bandwidth"].as_f64().unwrap()
}
