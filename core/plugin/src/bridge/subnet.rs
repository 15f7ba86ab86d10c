//! A snapshot as a table of C calls.

use std::ffi::c_void;
use std::ptr;

use super::Growable;
use crate::abi::{RsmSubnet, RsmSubnetNode, RsmSubnetPath, RsmSubnetPort};

/// The calls of [`RsmSubnet`].
#[allow(missing_docs)]
pub trait Snapshot {
    fn node_count(&self) -> u32;
    fn index_limit(&self) -> u32;
    fn node(&self, index: u32) -> Option<RsmSubnetNode>;
    fn port(&self, node: u32, number: u8) -> Option<RsmSubnetPort>;
    fn port_by_lid(&self, lid: u16) -> Option<RsmSubnetPort>;
    fn port_by_guid(&self, guid: u64) -> Option<RsmSubnetPort>;
    fn forward(&self, node: u32, lid: u16) -> Option<u8>;
    fn path(&self, from: u16, to: u16) -> Option<RsmSubnetPath>;
}

/// The calls that read `subnet`. They may be made only while it stays where it is.
#[inline]
pub fn subnet_table<S: Snapshot>(subnet: &S) -> RsmSubnet {
    RsmSubnet {
        size: size_of::<RsmSubnet>(),
        context: ptr::from_ref(subnet).cast(),
        node_count: Some(node_count::<S>),
        index_limit: Some(index_limit::<S>),
        node: Some(node::<S>),
        port: Some(port::<S>),
        port_by_lid: Some(port_by_lid::<S>),
        port_by_guid: Some(port_by_guid::<S>),
        forward: Some(forward::<S>),
        path: Some(path::<S>),
    }
}

unsafe extern "C" fn node_count<S: Snapshot>(context: *const c_void) -> u32 {
    // SAFETY: `subnet_table` made the context, and the snapshot is still lent.
    unsafe { &*context.cast::<S>() }.node_count()
}

unsafe extern "C" fn index_limit<S: Snapshot>(context: *const c_void) -> u32 {
    // SAFETY: as above.
    unsafe { &*context.cast::<S>() }.index_limit()
}

macro_rules! look_ups {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        unsafe extern "C" fn $name<S: Snapshot>(context: *const c_void, $($argument: $type,)* output: *mut $output) -> u8 {
            // SAFETY: `subnet_table` made the context, the snapshot is still lent, and the caller
            // has set the size of its output.
            unsafe {
                let found = (*context.cast::<S>()).$name($($argument),*).filter(|_| !output.is_null());
                found.map(|found| found.write(output)).is_some().into()
            }
        }
    )*};
}

look_ups! {
    node(index: u32) -> RsmSubnetNode;
    port(node: u32, number: u8) -> RsmSubnetPort;
    port_by_lid(lid: u16) -> RsmSubnetPort;
    port_by_guid(guid: u64) -> RsmSubnetPort;
    path(from: u16, to: u16) -> RsmSubnetPath;
}

unsafe extern "C" fn forward<S: Snapshot>(
    context: *const c_void,
    node: u32,
    lid: u16,
    number: *mut u8,
) -> u8 {
    // SAFETY: as above.
    unsafe {
        let found = (*context.cast::<S>())
            .forward(node, lid)
            .filter(|_| !number.is_null());
        found.map(|found| number.write(found)).is_some().into()
    }
}
