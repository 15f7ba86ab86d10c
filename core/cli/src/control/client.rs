//! Asking a running manager.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};

use super::{Order, Question, Request, place};

/// How long a manager may take over anything but a sweep.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The manager's control socket [default: that of the only manager running]
    #[arg(long, value_name = "SOCKET", global = true)]
    control: Option<PathBuf>,
}

impl Target {
    /// Asks, and copies the answer to standard output as it comes.
    pub(crate) fn print(&self, question: Question, json: bool) -> anyhow::Result<()> {
        io::copy(&mut self.ask(question, json)?, &mut io::stdout().lock())?;
        Ok(())
    }

    pub(crate) fn ask(&self, question: Question, json: bool) -> anyhow::Result<impl BufRead> {
        let path = self.control.clone().map_or_else(only_default, Ok)?;
        let shown = path.display();
        let mut stream = UnixStream::connect(&path).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => {
                anyhow!("cannot use {shown}: {error}; ask as the user who runs the manager")
            }
            _ => anyhow!(
                "no manager listens on {shown}: {error}; start one with `--control {shown}`"
            ),
        })?;
        let is_long = matches!(question, Question::Order(Order::Sweep));
        stream.set_read_timeout((!is_long).then_some(PATIENCE))?;
        let request = serde_json::to_string(&Request { question, json })? + "\n";
        let mut answer = BufReader::new(stream.try_clone()?);
        let mut verdict = String::new();
        stream
            .write_all(request.as_bytes())
            .and_then(|()| answer.read_line(&mut verdict))
            // As text, since a broken pipe here is no sign that our reader has seen enough.
            .map_err(|error| anyhow!("no answer on {shown}: {error}"))?;
        let verdict: Result<(), String> = serde_json::from_str(&verdict)
            .ok()
            .with_context(|| format!("no answer on {shown}; see the manager's log"))?;
        verdict.map_err(|message| anyhow!(message))?;
        stream.set_read_timeout(None)?;
        Ok(answer)
    }
}

fn only_default() -> anyhow::Result<PathBuf> {
    let folder = place::folder();
    let folder = folder.display();
    let mut paths = match place::live_defaults() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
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
