//! How a route reaches the manager, whose calls block.

use std::sync::Arc;

use rsm_daemon::Control;
use rsm_daemon::api::{Error, Result};
use tokio::sync::Semaphore;

/// The calls of each sort that are in hand at once.
const SEATS: usize = 64;

/// Orders may wait long, so they have seats of their own.
#[derive(Clone)]
pub(crate) struct Backend {
    pub(crate) control: Control,
    reads: Arc<Semaphore>,
    orders: Arc<Semaphore>,
}

impl Backend {
    pub(crate) fn new(control: Control) -> Self {
        Self {
            control,
            reads: Arc::new(Semaphore::new(SEATS)),
            orders: Arc::new(Semaphore::new(SEATS)),
        }
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(&self.reads, call).await
    }

    /// It runs to its end even if the client leaves.
    pub(crate) async fn order<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(&self.orders, call).await
    }

    async fn call<T: Send + 'static>(
        &self,
        seats: &Arc<Semaphore>,
        call: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let seat = Arc::clone(seats).try_acquire_owned();
        let seat = seat.map_err(|_| Error::Busy { clients: SEATS })?;
        let control = self.control.clone();
        let work = tokio::task::spawn_blocking(move || (call(&control), drop(seat)).0);
        work.await.map_err(|panic| Error::Stopped {
            cause: Some(panic.to_string()),
        })?
    }
}
