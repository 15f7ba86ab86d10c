//! A snapshot that the caller owns.

use std::mem::MaybeUninit;
use std::sync::Arc;

use rsm_engine::subnet_table;
use rsm_plugin::abi::{RsmStatus, RsmSubnet};
use rsm_subnet::Subnet;

use crate::ffi::{free, require};
use crate::manager::RsmManager;
use crate::status::entry;

/// The caller holds a pointer to the first field, and so to the whole.
#[repr(C)]
struct Snapshot {
    calls: RsmSubnet,
    subnet: Arc<Subnet>,
}

/// The subnet's nodes, ports, links and paths as they are now: a master's has what is set up, and
/// a standby's what it last found. It never waits for a sweep. The snapshot does not change, any
/// thread may read it, and it lives until `rsm_snapshot_free`, even if the manager does not.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_manager_snapshot(
    manager: Option<&RsmManager>,
    snapshot: Option<&mut MaybeUninit<*const RsmSubnet>>,
) -> RsmStatus {
    entry(|| {
        require!(manager, snapshot);
        let subnet = manager.control()?.subnet();
        let calls = subnet_table(&subnet);
        snapshot.write(Box::into_raw(Box::new(Snapshot { calls, subnet })).cast());
        Ok(())
    })
}

/// Frees what `rsm_manager_snapshot` gave, and no other `RsmSubnet`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_snapshot_free(snapshot: *const RsmSubnet) {
    // SAFETY: `rsm_manager_snapshot` made it from such a box.
    free(
        (!snapshot.is_null())
            .then(|| unsafe { Box::from_raw(snapshot.cast::<Snapshot>().cast_mut()) }),
    );
}
