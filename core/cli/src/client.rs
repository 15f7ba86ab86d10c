//! Asking a running manager.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use rsm_daemon::api::{self, Request, Response};
use rsm_daemon::serve;

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The manager's control socket [default: that of the only manager running]
    #[arg(long, value_name = "SOCKET", global = true)]
    pub(crate) control: Option<PathBuf>,
}

/// The answers to one request. Only events have more than one.
pub(crate) struct Answers(BufReader<UnixStream>);

impl Target {
    pub(crate) fn ask(&self, request: &Request) -> anyhow::Result<Response> {
        self.send(request)?.next()
    }

    pub(crate) fn send(&self, request: &Request) -> anyhow::Result<Answers> {
        let path = self.control.clone().map_or_else(only_default, Ok)?;
        let shown = path.display();
        let mut stream = serve::connect(&path).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => lost(error),
            ErrorKind::PermissionDenied => {
                anyhow!("cannot use {shown}: {error}; ask as the user who runs the manager")
            }
            _ => anyhow!(
                "no manager listens on {shown}: {error}; start one with `--control {shown}`"
            ),
        })?;
        let line = serde_json::to_string(request)? + "\n";
        stream.write_all(line.as_bytes()).map_err(lost)?;
        Ok(Answers(BufReader::new(stream)))
    }
}

impl Answers {
    pub(crate) fn next(&mut self) -> anyhow::Result<Response> {
        let mut line = String::new();
        while line.trim().is_empty() {
            line.clear();
            if self.0.read_line(&mut line).map_err(lost)? == 0 {
                bail!(api::Error::Stopped { cause: None });
            }
        }
        // Whoever follows events outlasts a pause of the manager.
        self.0.get_ref().set_read_timeout(None)?;
        let answer: api::Result<Response> = serde_json::from_str(&line)
            .context("the answer cannot be read; the manager may be another version of rsm")?;
        Ok(answer?)
    }
}

fn lost(error: io::Error) -> anyhow::Error {
    let seconds = serve::PATIENCE.as_secs();
    match error.kind() {
        ErrorKind::WouldBlock => api::Error::NotAnswering { seconds }.into(),
        _ => api::Error::Stopped { cause: None }.into(),
    }
}

fn only_default() -> anyhow::Result<PathBuf> {
    let folder = serve::folder();
    let folder = folder.display();
    let mut paths = match serve::live_defaults() {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        found => found.with_context(|| format!("cannot look for managers in {folder}"))?,
    };
    if paths.len() > 1 {
        let choice = |path: &PathBuf| format!("\n  --control {}", path.display());
        let choices: String = paths.iter().map(choice).collect();
        bail!("{} managers are running; choose one:{choices}", paths.len());
    }
    paths.pop().with_context(|| {
        format!(
            "no manager has a socket in {folder}; start one, or name its socket with --control \
             (`rsm --sim` makes one only when it is given --control)"
        )
    })
}
