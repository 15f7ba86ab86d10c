//! Programs on a served fabric, through `rsm exec`.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Instant;

use crate::{Manager, Run, Served, Verdict, lab_tool, rsm, wait_until};

impl Served {
    /// Waits until this many cabled ports are Active.
    #[track_caller]
    pub fn wait_active(&self, ports: usize) {
        let wanted = format!("cabled ports: {ports} Active");
        wait_until(&wanted, || self.order("status").contains(&wanted));
    }

    /// `rsm`, or one of its commands, attached to `node`; an empty name means the default.
    pub fn attached(&self, words: &[&str], node: &str) -> Command {
        let mut command = rsm();
        command
            .current_dir(self.folder())
            .args(words)
            .arg("--socket")
            .arg(self.socket());
        if !node.is_empty() {
            command.args(["--node", node]);
        }
        command
    }

    /// A command for a libibumad program on `node`.
    pub fn command(&self, node: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.attached(&["exec"], node);
        command.arg("--").arg(program);
        command
    }

    /// Runs a command line on `node`, requires success, and returns its standard output.
    #[track_caller]
    pub fn run(&self, node: &str, line: &str) -> String {
        let mut words = line.split_whitespace();
        self.command(node, words.next().unwrap())
            .args(words)
            .succeeds()
    }

    /// Starts OpenSM on `node`, with lines for its opensm.conf and more flags.
    pub fn opensm(&self, node: &str, config: &str, flags: &[&str]) -> Manager {
        self.start_logged(self.command(node, "opensm"), config, flags)
    }

    /// Starts any command that takes OpenSM's flags next.
    pub fn start_logged(&self, mut command: Command, config: &str, flags: &[&str]) -> Manager {
        let folder = tempfile::tempdir_in(self.folder()).unwrap().keep();
        // A busy machine must not look like a silent device.
        let config = format!("force_log_flush TRUE\ntransaction_timeout 2000\n{config}\n");
        fs::write(folder.join("opensm.conf"), config).unwrap();
        command.current_dir(&folder).env("OSM_CACHE_DIR", &folder);
        command.args(["-F", "opensm.conf", "-f", "sm.log", "--dump_files_dir", "."]);
        Manager {
            started: Instant::now(),
            process: command.args(flags).start(),
            folder,
        }
    }

    /// Judges the fabric with `routecheck`.
    pub fn check(&self) -> Verdict {
        let finished = self.command("", lab_tool("routecheck")).run();
        Verdict {
            sound: finished.status.success(),
            figures: serde_json::from_str(&finished.stdout).unwrap_or(finished.stderr.into()),
        }
    }
}
