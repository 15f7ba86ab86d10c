//! A fabric that `rsm sim` serves, and managers that can be asked things.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Process, Run, rsm};

/// `rsm sim`, with its socket in a scratch folder.
pub struct Served {
    pub process: Process,
    folder: TempDir,
}

impl Served {
    /// Serves a spec or a file. The hosts of a spec are `h0`, `h1` and so on.
    pub fn new(fabric: &str) -> Self {
        Self::with_flags(fabric, &[])
    }

    pub fn with_flags(fabric: &str, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = rsm()
            .args(["sim", fabric, "--socket"])
            .arg(folder.path().join("sim"))
            .args(flags)
            .start();
        process.wait_for_output("Serving");
        Self { process, folder }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder().join("sim")
    }

    /// Gives the simulator a command, such as `pull leaf0:3`, and returns what it says.
    #[track_caller]
    pub fn order(&self, line: &str) -> String {
        rsm()
            .args(["sim", "--do", line, "--socket"])
            .arg(self.socket())
            .succeeds()
    }

    /// A command that runs `rsm` on a node. Its default control socket is in [`Self::folder`].
    pub fn rsm(&self, node: &str) -> Command {
        let mut command = rsm();
        command.env("RSM_RUNTIME_DIR", self.folder());
        command
            .arg("--socket")
            .arg(self.socket())
            .args(["--node", node]);
        command
    }

    /// Starts a manager on a node, and waits until it has the role `master` or `standby`.
    #[track_caller]
    pub fn manager(&self, node: &str, role: &str) -> Controlled {
        let mut manager = Controlled::start(&mut self.rsm(node));
        manager.wait_role(role);
        manager
    }
}

/// An `rsm` with a control socket in a scratch folder.
pub struct Controlled {
    pub process: Process,
    socket: PathBuf,
    _folder: TempDir,
}

impl Controlled {
    /// Adds `--control` to a command that runs `rsm`, starts it, and waits for the socket.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("control");
        let mut process = command.arg("--control").arg(&socket).start();
        process.wait_until("its control socket", |_| fs::exists(&socket).unwrap());
        Self {
            process,
            socket,
            _folder: folder,
        }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// `rsm status`, `rsm topology` or `rsm ctl`, aimed at this manager.
    pub fn ask(&self, words: &str) -> Command {
        ask(&self.socket, words)
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ask("status --json").succeeds()).unwrap()
    }

    /// Waits until `rsm status --json` meets a condition, and returns it.
    #[track_caller]
    pub fn wait_status(&mut self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        self.process.wait_until(what, |_| {
            let answer = ask(&self.socket, "status --json").run().stdout;
            status = serde_json::from_str(&answer).unwrap_or_default();
            !status.is_null() && condition(&status)
        });
        status
    }

    /// Waits for a role; for `master`, until it has routed too.
    #[track_caller]
    pub fn wait_role(&mut self, role: &str) -> Value {
        self.wait_status(role, |status| {
            let has_swept = !status["last_sweep"].is_null() && !status["routing"].is_null();
            status["role"] == role && (role != "master" || has_swept)
        })
    }

    /// Waits until its status lists a problem of this kind, and returns that.
    #[track_caller]
    pub fn wait_problem(&mut self, kind: &str) -> Value {
        let find = |status: &Value| {
            let mut problems = status["problems"].as_array().unwrap().iter();
            problems.find(|problem| problem["kind"] == kind).cloned()
        };
        find(&self.wait_status(kind, |status| find(status).is_some())).unwrap()
    }
}

fn ask(socket: &Path, words: &str) -> Command {
    let mut command = rsm();
    command
        .args(words.split_whitespace())
        .arg("--control")
        .arg(socket);
    command
}
