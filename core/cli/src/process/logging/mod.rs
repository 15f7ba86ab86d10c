//! The manager's log. `env_logger` filters and formats each line; a thread of its own writes it,
//! so that a slow disk or a stopped terminal never delays a MAD.

mod file;
mod limit;
mod writer;

use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use crossbeam_channel::{Sender, bounded};
use env_logger::Target;
use indicatif::ProgressBar;
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::{Mutex, RwLock};
use rsm_wire::Printable;

pub(crate) use file::LogFile;
use limit::RateLimit;
pub(crate) use writer::Destination;
use writer::{Message, Writer};

/// Lines that may wait for the writer. More are dropped and counted.
const QUEUE_LENGTH: usize = 16_384;
/// How long anybody waits for the writer.
const PATIENCE: Duration = Duration::from_secs(1);

static LOGGER: LazyLock<Logger> = LazyLock::new(Logger::start);
static PREFIX: OnceLock<String> = OnceLock::new();

struct Logger {
    format: RwLock<env_logger::Logger>,
    limit: Mutex<RateLimit>,
    writer: Sender<Message>,
}

/// Takes over the `log` macros. Lines go to standard error until [`send_to`] says otherwise.
pub(crate) fn install(prefix: Option<&str>) {
    PREFIX.get_or_init(|| {
        prefix
            .map(|text| format!("{}: ", Printable(text)))
            .unwrap_or_default()
    });
    log::set_logger(&*LOGGER).expect("only the main command sets a logger, once");
    // In the background, standard error leads nowhere.
    let show = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        log::error!("{panic}");
        show(panic);
    }));
}

/// Sets the level from the configuration. `RUST_LOG` goes before it.
pub(crate) fn set_level(level: LevelFilter) {
    set_filter(level, &env::var("RUST_LOG").unwrap_or_default());
}

/// Sets the level for every module, whatever `RUST_LOG` says.
pub(crate) fn force_level(level: LevelFilter) {
    set_filter(level, "");
}

fn set_filter(level: LevelFilter, directives: &str) {
    let format = formatter(level, directives, &LOGGER.writer);
    log::set_max_level(format.filter());
    *LOGGER.format.write() = format;
}

/// Moves the log. A file also gets the lines so far, and moves aside at `size_limit` bytes.
pub(crate) fn send_to(destination: Destination, size_limit: Option<u64>) {
    tell(Message::SendTo(destination, size_limit));
}

/// Puts the error that ends the process in the log's file. `main` shows it on standard error.
pub(crate) fn record_failure(error: &str) {
    tell(Message::LeaveStandardError);
    log::error!("{error}");
}

/// Opens the file again, after logrotate has moved it.
pub(crate) fn reopen() {
    tell(Message::Reopen);
}

/// Ends the start-up, during which a file's lines are also shown on standard error.
pub(crate) fn end_echo() {
    tell(Message::EndEcho);
}

/// Keeps lines from being written across this bar.
pub(crate) fn share_terminal_with(bar: ProgressBar) {
    tell(Message::ShareWith(bar));
}

fn tell(message: Message) {
    let _ = LOGGER.writer.send_timeout(message, PATIENCE);
}

fn formatter(level: LevelFilter, directives: &str, writer: &Sender<Message>) -> env_logger::Logger {
    env_logger::Builder::new()
        .filter_level(level)
        .parse_filters(directives)
        .target(Target::Pipe(Box::new(Queue {
            writer: writer.clone(),
            lost: 0,
        })))
        .format(|line, record| {
            let (time, prefix) = (
                line.timestamp_millis(),
                PREFIX.get().map_or("", |text| text),
            );
            write!(line, "{time} {:<5} {prefix}", record.level())?;
            if record.level() > Level::Info {
                write!(line, "{}: ", Printable(record.target()))?;
            }
            writeln!(line, "{}", Printable(&record.args().to_string()))
        })
        .build()
}

impl Logger {
    fn start() -> Self {
        let (writer, messages) = bounded(QUEUE_LENGTH);
        thread::Builder::new()
            .name("log".into())
            .spawn(move || Writer::default().run(&messages, || LOGGER.summarize_if_due()))
            .expect("a new process can start a thread");
        Self {
            format: RwLock::new(formatter(LevelFilter::Info, "", &writer)),
            limit: Mutex::default(),
            writer,
        }
    }

    fn summarize_if_due(&self) {
        if self.limit.lock().summary_is_due(Instant::now()) {
            self.summarize();
        }
    }

    fn summarize(&self) {
        let summaries = self.limit.lock().take_summaries();
        for summary in summaries {
            let mut record = Record::builder();
            record.level(Level::Warn).target(module_path!());
            let format = self.format.read();
            format.log(&record.args(format_args!("{summary}")).build());
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.format.read().enabled(metadata)
    }

    fn log(&self, record: &Record) {
        let format = self.format.read();
        let admitted = || {
            let place = (record.target().to_owned(), record.line().unwrap_or(0));
            let message = record.args().to_string();
            self.limit.lock().admits(Instant::now(), place, &message)
        };
        // Whoever turns on debugging wants every line of it.
        if format.matches(record) && (record.level() > Level::Info || admitted()) {
            format.log(record);
        }
    }

    fn flush(&self) {
        self.summarize();
        let (done, wait) = bounded(1);
        tell(Message::Flush(done));
        let _ = wait.recv_timeout(PATIENCE);
    }
}

/// `env_logger` hands this one whole line at a time.
struct Queue {
    writer: Sender<Message>,
    lost: u64,
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut text = match self.lost {
            0 => Vec::new(),
            lost => format!("lost {lost} lines, as the log could not keep up\n").into_bytes(),
        };
        text.extend_from_slice(line);
        self.lost = match self.writer.try_send(Message::Line(text)) {
            Ok(()) => 0,
            Err(_) => self.lost + 1,
        };
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
