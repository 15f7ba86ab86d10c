//! A snapshot as a table of C calls.

use std::ffi::c_void;
use std::ptr;

use rsm_plugin::abi::{RSM_NO_NODE, RsmSubnet, RsmSubnetNode, RsmSubnetPath, RsmSubnetPort};
use rsm_plugin::bridge::{Growable, field_of};
use rsm_subnet::{NodeId, PortId, Subnet};
use rsm_wire::{Guid, Lid};

/// The calls that read `subnet`, from any thread. They may be made only while it stays where it is.
#[inline]
pub fn subnet_table(subnet: &Subnet) -> RsmSubnet {
    RsmSubnet {
        size: size_of::<RsmSubnet>(),
        context: ptr::from_ref(subnet).cast(),
        node_count: Some(node_count),
        index_limit: Some(index_limit),
        node: Some(node),
        port: Some(port),
        port_by_lid: Some(port_by_lid),
        port_by_guid: Some(port_by_guid),
        forward: Some(forward),
        path: Some(path),
    }
}

unsafe extern "C" fn node_count(context: *const c_void) -> u32 {
    // SAFETY: `subnet_table` made the context, and the snapshot is still lent.
    unsafe { &*context.cast::<Subnet>() }.nodes().len() as u32
}

unsafe extern "C" fn index_limit(context: *const c_void) -> u32 {
    // SAFETY: as above.
    unsafe { &*context.cast::<Subnet>() }.nodes().index_limit() as u32
}

macro_rules! look_ups {
    ($(fn $name:ident($subnet:ident $(, $argument:ident: $type:ty)*) -> $output:ty, $write:path $body:block)*) => {$(
        unsafe extern "C" fn $name(context: *const c_void, $($argument: $type,)* output: *mut $output) -> u8 {
            let find = |$subnet: &Subnet| $body;
            // SAFETY: `subnet_table` made the context, the snapshot is still lent, and the caller
            // has set the size of its output.
            unsafe {
                let found: Option<$output> = find(&*context.cast()).filter(|_| !output.is_null());
                found.map(|found| $write(found, output)).is_some().into()
            }
        }
    )*};
}

unsafe fn write_byte(byte: u8, output: *mut u8) {
    // SAFETY: the caller has checked the pointer.
    unsafe { output.write(byte) }
}

look_ups! {
    fn node(subnet, index: u32) -> RsmSubnetNode, Growable::write {
        let node = subnet.nodes().get(NodeId(index))?;
        Some(RsmSubnetNode {
            guid: node.guid().0,
            system_guid: node.info.system_guid().0,
            node_type: node.info.node_type().0,
            port_count: node.info.port_count(),
            description: field_of(&node.description.to_string()),
            ..Growable::empty()
        })
    }

    fn port(subnet, node: u32, number: u8) -> RsmSubnetPort, Growable::write {
        describe(subnet, NodeId(node).port(number))
    }

    fn port_by_lid(subnet, lid: u16) -> RsmSubnetPort, Growable::write {
        describe(subnet, subnet.port_by_lid(Lid(lid))?)
    }

    fn port_by_guid(subnet, guid: u64) -> RsmSubnetPort, Growable::write {
        describe(subnet, subnet.port_by_guid(Guid(guid))?)
    }

    fn forward(subnet, node: u32, lid: u16) -> u8, write_byte {
        subnet.nodes().get(NodeId(node))?.switch.as_ref()?.output_port(Lid(lid))
    }

    fn path(subnet, from: u16, to: u16) -> RsmSubnetPath, Growable::write {
        let path = subnet.path(subnet.port_by_lid(Lid(from))?, Lid(to))?;
        Some(RsmSubnetPath { hops: path.hops.into(), mtu: path.mtu.0, rate: path.rate.0, ..Growable::empty() })
    }
}

fn describe(subnet: &Subnet, id: PortId) -> Option<RsmSubnetPort> {
    let node = subnet.nodes().get(id.node)?;
    let (port, end) = (
        node.port(id.number)?,
        node.port(node.end_port_of(id.number))?,
    );
    Some(RsmSubnetPort {
        guid: end.guid.0,
        node: id.node.0,
        peer_node: port.peer.map_or(RSM_NO_NODE, |peer| peer.node.0),
        lid: end.info.lid().0,
        number: id.number,
        peer_number: port.peer.map_or(0, |peer| peer.number),
        lmc: end.info.lmc(),
        state: port.info.state().0,
        rate: node.rate(id.number)?.0,
        port_info: *port.info.with_m_key(0).as_bytes(),
        ..Growable::empty()
    })
}
