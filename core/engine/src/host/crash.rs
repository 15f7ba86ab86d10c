//! The last line of a process that dies inside a plugin.
//!
//! A signal handler may not use the log, so it wakes a thread that does, and waits for it.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;
use std::{io, mem, ptr, thread};

const SIGNALS: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "used a bad pointer (SIGSEGV)"),
    (libc::SIGBUS, "used a bad pointer (SIGBUS)"),
    (libc::SIGILL, "ran an illegal instruction (SIGILL)"),
    (libc::SIGFPE, "made an arithmetic fault (SIGFPE)"),
    (libc::SIGABRT, "aborted (SIGABRT)"),
];
/// The log may need a lock that the dying thread holds.
const PATIENCE_MS: u32 = 2000;

/// The plugin and the callback.
type Call<'a> = [&'a str; 2];
type Words<'a> = [&'a str; 6];

thread_local! {
    static INSIDE: Cell<*const Call<'static>> = const { Cell::new(ptr::null()) };
}

static SCRIBE: OnceLock<thread::Thread> = OnceLock::new();
static EARLIER: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();
static WORDS: AtomicPtr<Words<'static>> = AtomicPtr::new(ptr::null_mut());
static IS_WRITTEN: AtomicBool = AtomicBool::new(false);

/// Runs `body`, which calls a plugin, so that a crash in it can be named.
#[inline]
pub(super) fn inside<T>(plugin: &str, callback: &str, body: impl FnOnce() -> T) -> T {
    struct Leave(*const Call<'static>);
    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let call = [plugin, callback];
    let _leave = Leave(INSIDE.replace((&raw const call).cast()));
    body()
}

/// Logs a crash or an `exit` inside a plugin before the process ends. It is for a program that owns
/// its process, since it takes the signals of faults. A `fork` must come before it.
pub fn name_crashes() -> io::Result<()> {
    let scribe = thread::Builder::new().name("last words".into()).spawn(|| {
        while WORDS.load(SeqCst).is_null() {
            thread::park();
        }
        // SAFETY: they are on the stack of a thread that never returns from `speak`.
        let (words, logger) = (unsafe { *WORDS.load(SeqCst) }.concat(), log::logger());
        let mut record = log::Record::builder();
        record.level(log::Level::Error).target(module_path!());
        logger.flush();
        logger.log(&record.args(format_args!("{words}")).build());
        logger.flush();
        IS_WRITTEN.store(true, SeqCst);
    })?;
    SCRIBE.get_or_init(|| scribe.thread().clone());
    // SAFETY: zeroes are a valid action, and both handlers live as long as the program.
    EARLIER.get_or_init(|| unsafe {
        libc::atexit(on_exit);
        SIGNALS.map(|(signal, _)| {
            let [mut action, mut earlier]: [libc::sigaction; 2] = mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut earlier);
            earlier
        })
    });
    Ok(())
}

/// If this thread is inside a plugin, says so and ends the process by `end`. It allocates nothing.
fn speak(deed: &str, end: impl FnOnce()) {
    // SAFETY: `inside` set it, and its frame is still on this thread's stack.
    let Some(&[plugin, callback]) = (unsafe { INSIDE.get().as_ref() }) else {
        return;
    };
    let mut words: Words<'_> = [
        plugin,
        " ",
        deed,
        " in `",
        callback,
        "`, which ends the process",
    ];
    // The other threads run on for a moment, and must not have the last word.
    log::set_max_level(log::LevelFilter::Off);
    let _ = WORDS.compare_exchange(ptr::null_mut(), (&raw mut words).cast(), SeqCst, SeqCst);
    SCRIBE.get().inspect(|scribe| scribe.unpark());
    for _ in (0..PATIENCE_MS).take_while(|_| !IS_WRITTEN.load(SeqCst)) {
        thread::sleep(Duration::from_millis(1));
    }
    for word in words
        .iter()
        .chain(&["\n"])
        .filter(|_| !IS_WRITTEN.load(SeqCst))
    {
        // SAFETY: the word has that many bytes.
        unsafe { libc::write(libc::STDERR_FILENO, word.as_ptr().cast(), word.len()) };
    }
    end();
    // SAFETY: it has no conditions.
    unsafe { libc::_exit(1) }
}

/// Whatever status the plugin gave, a supervisor must see a failure.
extern "C" fn on_exit() {
    speak("called exit", || ());
}

extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    let Some(index) = SIGNALS.iter().position(|known| known.0 == signal) else {
        return;
    };
    // SAFETY: all of these may be called in a handler, and the sets and actions are valid.
    unsafe {
        speak(SIGNALS[index].1, || {
            let mut none = mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_SETMASK, &none, ptr::null_mut());
            libc::raise(signal);
        });
        // It is no plugin's. A fault comes again by itself, and a signal that was sent does not.
        if let Some(earlier) = EARLIER.get() {
            libc::sigaction(signal, &earlier[index], ptr::null_mut());
        }
        if info.si_code <= 0 {
            libc::raise(signal);
        }
    }
}
