//! The passive lock: held only to copy a pointer, so readers never wait for a sweep.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::Subnet;

/// Where the newest snapshot is found. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct PassiveLock(Arc<RwLock<Arc<Subnet>>>);

impl PassiveLock {
    pub fn current(&self) -> Arc<Subnet> {
        Arc::clone(&self.0.read())
    }

    pub fn publish(&self, subnet: Arc<Subnet>) {
        // The old snapshot is freed after the lock is released.
        let _old = std::mem::replace(&mut *self.0.write(), subnet);
    }
}
