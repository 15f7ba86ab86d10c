//! Child processes that cannot outlive their test.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::wait::{PATIENCE, poll};

/// Ways to run a [`Command`] in a test.
pub trait Run {
    /// Starts it, with a pipe for its input. It dies with the calling thread at the latest.
    fn start(&mut self) -> Process;

    /// Runs it to its end, with `input` as its standard input.
    #[track_caller]
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Finished {
        let mut process = self.start();
        process.write(input);
        process.wait()
    }

    /// Runs it to its end.
    #[track_caller]
    fn run(&mut self) -> Finished {
        self.start().wait()
    }

    /// Runs it, requires exit status 0, and returns its standard output.
    #[track_caller]
    fn succeeds(&mut self) -> String {
        self.run().expect(0).stdout
    }

    /// Runs it, requires the exit status `code`, and returns its standard error.
    #[track_caller]
    fn fails_with(&mut self, code: i32) -> String {
        self.run().expect(code).stderr
    }
}

impl Run for Command {
    #[track_caller]
    fn start(&mut self) -> Process {
        let folder = tempfile::tempdir().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        self.stdin(Stdio::piped()).process_group(0);
        self.stdout(file("stdout")).stderr(file("stderr"));
        // SAFETY: `prctl` is a bare system call, which is allowed between fork and exec.
        unsafe {
            self.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let command = words.collect::<Vec<_>>().join(" ".as_ref());
        let command = command.to_string_lossy().into_owned();
        match self.spawn() {
            Ok(child) => Process {
                child,
                command,
                folder,
                status: None,
            },
            Err(error) => panic!("cannot start `{command}`: {error}"),
        }
    }
}

/// What a process left behind.
#[derive(Debug)]
pub struct Finished {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Requires the exit status `code`.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        let Self {
            command,
            status,
            stdout,
            stderr,
        } = &self;
        assert!(
            status.code() == Some(code),
            "`{command}` ended with {status}, not {code}\n{stdout}\n{stderr}"
        );
        self
    }
}

/// A running child. Dropping it kills the child and whatever that started.
pub struct Process {
    child: Child,
    command: String,
    folder: TempDir,
    status: Option<ExitStatus>,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Both streams so far, one after the other.
    pub fn output(&self) -> String {
        self.stdout() + &self.stderr()
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into_owned()
    }

    /// Writes to its standard input. A child that has stopped reading shows that in other ways.
    pub fn write(&mut self, input: impl AsRef<[u8]>) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(input.as_ref());
    }

    /// Sends a signal, such as `libc::SIGHUP`, if it still runs.
    pub fn signal(&self, signal: i32) {
        if self.status.is_none() {
            // SAFETY: no memory is passed, and the child is not reaped, so the ID is still its own.
            unsafe { libc::kill(self.id() as i32, signal) };
        }
    }

    pub fn is_running(&mut self) -> bool {
        if self.status.is_none() && self.has_exited() {
            self.kill();
        }
        self.status.is_none()
    }

    /// Looks without reaping, so that the ID of the child's process group stays reserved.
    fn has_exited(&self) -> bool {
        // SAFETY: all zeroes are a valid `siginfo_t`, and `waitid` only writes to it.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            libc::waitid(libc::P_PID, self.id(), &mut info, flags) != 0 || info.si_pid() != 0
        }
    }

    /// Waits until `condition` holds, and fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let held = poll(PATIENCE, || {
            let running = self.is_running();
            let holds = condition(self);
            (holds || !running).then_some(holds)
        });
        let (command, status) = (&self.command, self.status);
        assert!(
            held == Some(true),
            "gave up waiting for {what} from `{command}` (exit: {status:?})\n{}",
            self.output()
        );
    }

    /// Waits until either stream holds `text`.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_until(text, |process| process.output().contains(text));
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        self.wait_within(PATIENCE)
    }

    /// Like [`Process::wait`], for a job that may take longer than [`PATIENCE`].
    #[track_caller]
    pub fn wait_within(&mut self, patience: Duration) -> Finished {
        drop(self.child.stdin.take());
        let ended = poll(patience, || (!self.is_running()).then_some(()));
        let command = self.command.clone();
        assert!(ended.is_some(), "`{command}` hangs\n{}", self.output());
        Finished {
            command,
            status: self.status.unwrap(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Sends SIGTERM and waits for its end.
    #[track_caller]
    pub fn terminate(&mut self) -> Finished {
        self.signal(libc::SIGTERM);
        self.wait()
    }

    /// Ends it and its process group with SIGKILL.
    pub fn kill(&mut self) {
        if self.status.is_none() {
            // SAFETY: no memory is passed, and the child is not reaped, so the group is its own.
            unsafe { libc::kill(-(self.id() as i32), libc::SIGKILL) };
            let _ = self.child.kill();
            self.status = self.child.wait().ok();
        }
    }

    /// The processor time that it has used.
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        let ticks = fields.skip(11).take(2).map(|n| n.parse::<u64>().unwrap());
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    /// The most memory that it has held, in KiB.
    pub fn peak_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let after = status.split_once("VmHWM:").unwrap().1;
        after.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("--- `{}`\n{}", self.command, tail(&self.output()));
        }
    }
}

/// The last lines of `text`.
pub(crate) fn tail(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(40)..].join("\n")
}
