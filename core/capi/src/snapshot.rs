//! A snapshot that the caller owns.

use std::collections::{BTreeMap, VecDeque};
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};

use rsm_engine::subnet_table;
use rsm_plugin::abi::{RSM_ERROR_NOT_FOUND, RsmStatus, RsmSubnet};
use rsm_subnet::{NodeId, PortId, Subnet};
use rsm_wire::DirectedPath;

use crate::ffi::{free, require, required};
use crate::manager::RsmManager;
use crate::status::{entry, fail};

/// A directed route.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmDirectedPath {
    /// The port by which an SMP leaves each node on its way.
    pub ports: [u8; 63],
    /// How many of `ports` count; 0 for the sender's own port.
    pub hops: u8,
}

/// The caller holds a pointer to the first field, and so to the whole.
#[repr(C)]
pub(crate) struct Snapshot {
    calls: RsmSubnet,
    subnet: Arc<Subnet>,
    /// By end port.
    paths: OnceLock<BTreeMap<PortId, DirectedPath>>,
}

impl Snapshot {
    pub(crate) fn export(subnet: Arc<Subnet>) -> *const RsmSubnet {
        let (calls, paths) = (subnet_table(&subnet), OnceLock::new());
        Box::into_raw(Box::new(Self {
            calls,
            subnet,
            paths,
        }))
        .cast()
    }
}

/// The shortest. Only switches forward, and an adapter answers for the port that is entered.
fn directed_paths(subnet: &Subnet) -> BTreeMap<PortId, DirectedPath> {
    let mut paths = BTreeMap::from_iter(subnet.local.map(|own| (own, DirectedPath::LOCAL)));
    let mut open = VecDeque::from_iter(subnet.local);
    while let Some(end) = open.pop_front() {
        let (node, path) = (&subnet.nodes()[end.node], paths[&end]);
        let exits = node
            .known_ports()
            .filter(|&(number, _)| node.is_switch() || number == end.number);
        for (number, port) in exits {
            let far = port.peer.map(|far| {
                far.node
                    .port(subnet.nodes()[far.node].end_port_of(far.number))
            });
            if let Some((far, path)) = far
                .filter(|far| !paths.contains_key(far))
                .zip(path.then(number))
            {
                paths.insert(far, path);
                open.extend((far.number == 0).then_some(far));
            }
        }
    }
    paths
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
        snapshot.write(Snapshot::export(manager.control()?.subnet()));
        Ok(())
    })
}

/// The directed route to a node's port, from the port that the snapshot was taken through. It takes
/// the snapshots that `rsm_snapshot_free` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_snapshot_directed_path(
    snapshot: *const RsmSubnet,
    node: u32,
    number: u8,
    path: Option<&mut MaybeUninit<RsmDirectedPath>>,
) -> RsmStatus {
    entry(|| {
        require!(path);
        // SAFETY: `Snapshot::export` made it from such a struct.
        let Snapshot { subnet, paths, .. } =
            required(unsafe { snapshot.cast::<Snapshot>().as_ref() }, "snapshot")?;
        let known = subnet
            .nodes()
            .get(NodeId(node))
            .filter(|it| number <= it.info.port_count());
        let end = known.map(|it| NodeId(node).port(it.end_port_of(number)));
        let Some(found) =
            end.and_then(|end| paths.get_or_init(|| directed_paths(subnet)).get(&end))
        else {
            return fail(
                RSM_ERROR_NOT_FOUND,
                format!("no directed route leads to port {number} of node {node}"),
            );
        };
        let mut ports = [0; DirectedPath::MAX_HOPS];
        ports[..found.ports().len()].copy_from_slice(found.ports());
        path.write(RsmDirectedPath {
            ports,
            hops: found.ports().len() as u8,
        });
        Ok(())
    })
}

/// Frees what `rsm_manager_snapshot` or `rsm_port_discover` gave, and no other `RsmSubnet`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_snapshot_free(snapshot: *const RsmSubnet) {
    // SAFETY: `Snapshot::export` made it from such a box.
    free(
        (!snapshot.is_null())
            .then(|| unsafe { Box::from_raw(snapshot.cast::<Snapshot>().cast_mut()) }),
    );
}
