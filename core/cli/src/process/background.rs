//! `-B`. The program starts itself again in a session of its own, and waits until that copy holds
//! its port. So a failure to start still reaches the terminal and the exit status.

use std::env;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, ExitCode, Stdio};

use anyhow::Context;

/// Set for the copy that stays.
const MARK: &str = "RSM_IN_BACKGROUND";

pub(super) fn is_the_copy() -> bool {
    env::var_os(MARK).is_some()
}

/// Starts the copy, and returns success once it is ready, or else its exit status.
pub(super) fn start_copy() -> anyhow::Result<ExitCode> {
    let mut copy = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(MARK, "1")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start in the background")?;
    let mut said = Vec::new();
    if let Some(mut pipe) = copy.stdout.take() {
        pipe.read_to_end(&mut said)?;
    }
    let ready = said.pop_if(|last| *last == 0).is_some();
    io::stdout().write_all(&said)?;
    Ok(if ready || copy.wait()?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// In the copy: leaves the terminal, and lets the first process exit.
pub(super) fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    let null = File::options().write(true).open("/dev/null")?;
    let mut stdout = io::stdout().lock();
    stdout.write_all(&[0])?;
    stdout.flush()?;
    rustix::stdio::dup2_stderr(&null)?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}
