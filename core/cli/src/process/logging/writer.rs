//! The thread that writes the log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use indicatif::ProgressBar;

use super::file::LogFile;

/// How often the rate limit gets a chance to report.
const TICK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) enum Destination {
    #[default]
    StandardError,
    StandardOutput,
    File(LogFile),
}

pub(super) enum Message {
    Line(Vec<u8>),
    SendTo(Destination, Option<u64>),
    LeaveStandardError,
    Reopen,
    EndEcho,
    ShareWith(ProgressBar),
    Flush(Sender<()>),
}

pub(super) struct Writer {
    destination: Destination,
    size_limit: Option<u64>,
    /// The lines so far, until a destination is chosen.
    early: Option<Vec<Vec<u8>>>,
    echoes: bool,
    has_left_standard_error: bool,
    /// The file cannot be written, so standard error gets its lines.
    failing: bool,
    bar: ProgressBar,
}

impl Default for Writer {
    fn default() -> Self {
        Self {
            destination: Destination::default(),
            size_limit: None,
            early: Some(Vec::new()),
            echoes: true,
            has_left_standard_error: false,
            failing: false,
            bar: ProgressBar::hidden(),
        }
    }
}

impl Writer {
    /// The file is flushed whenever the queue runs empty, so a line is never held back.
    pub(super) fn run(mut self, messages: &Receiver<Message>, tick: impl Fn()) {
        let mut next_tick = Instant::now() + TICK;
        loop {
            match messages.recv_deadline(next_tick) {
                Ok(message) => self.handle(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if messages.is_empty() {
                self.flush();
            }
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                tick();
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Line(line) => self.write(line),
            Message::SendTo(destination, size_limit) => {
                (self.destination, self.size_limit) = (destination, size_limit);
                for line in self.early.take().unwrap_or_default() {
                    self.append(&line);
                }
            }
            Message::LeaveStandardError => self.has_left_standard_error = true,
            Message::Reopen => self.with_file(LogFile::reopen),
            Message::EndEcho => self.echoes = io::stderr().is_terminal(),
            Message::ShareWith(bar) => self.bar = bar,
            Message::Flush(done) => {
                self.flush();
                let _ = done.send(());
            }
        }
    }

    fn write(&mut self, line: Vec<u8>) {
        self.append(&line);
        match self.destination {
            Destination::StandardOutput => self.show(io::stdout(), &line),
            Destination::File(_) if !self.echoes && !self.failing => {}
            _ if self.has_left_standard_error => {}
            _ => self.show(io::stderr(), &line),
        }
        if let Some(early) = &mut self.early {
            early.push(line);
        }
    }

    fn append(&mut self, line: &[u8]) {
        let limit = self.size_limit;
        self.with_file(|file| file.append(line, limit));
    }

    fn flush(&mut self) {
        let mut wrote = false;
        self.with_file(|file| {
            wrote = file.flush()?;
            Ok(())
        });
        self.failing &= !wrote;
    }

    fn with_file(&mut self, action: impl FnOnce(&mut LogFile) -> io::Result<()>) {
        if let Destination::File(file) = &mut self.destination
            && let Err(error) = action(file)
            && !self.failing
        {
            let path = file.path().display();
            let report = format!(
                "rsm: cannot write the log {path}: {error}; logging here until it can be written\n"
            );
            self.failing = true;
            self.show(io::stderr(), report.as_bytes());
        }
    }

    fn show(&self, mut stream: impl Write, line: &[u8]) {
        // There is nowhere left to report a failure of these streams.
        let _ = self.bar.suspend(|| stream.write_all(line));
    }
}
