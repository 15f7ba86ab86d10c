//! The accept loop of the control socket and the metrics port.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

/// Clients that one socket serves at once. One more is turned away.
pub(crate) const MAX_CLIENTS: usize = 32;
/// How long a client may take to ask, or to make room for more of the answer.
pub(crate) const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives each client a thread, so that a slow one delays no other. It runs until the process ends.
pub(crate) fn spawn<C: Send + 'static>(
    name: &'static str,
    mut accept: impl FnMut() -> io::Result<C> + Send + 'static,
    serve: impl Fn(C) -> anyhow::Result<()> + Send + Sync + 'static,
) -> io::Result<()> {
    let serve = Arc::new(serve);
    let mut admit = move || {
        let client = accept()?;
        if Arc::strong_count(&serve) > MAX_CLIENTS {
            log::warn!("{name}: turned a client away, as {MAX_CLIENTS} are connected");
            return Ok(());
        }
        let serve = Arc::clone(&serve);
        let answer = move || {
            if let Err(error) = serve(client) {
                log::debug!("{name}: lost a client: {error:#}");
            }
        };
        let thread = thread::Builder::new().name(name.into());
        thread.spawn(answer).map(drop)
    };
    let listen = move || {
        loop {
            if let Err(error) = admit() {
                log::warn!("{name}: cannot accept a client: {error}");
                thread::sleep(Duration::from_secs(1));
            }
        }
    };
    let thread = thread::Builder::new().name(name.into());
    thread.spawn(listen).map(drop)
}
