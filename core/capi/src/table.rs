//! The records in a reply from the SA.

use rsm_plugin::abi::{RSM_ERROR_INVALID, RsmStatus};
use rsm_plugin::bridge::Growable;
use rsm_wire::{Class, Method, SaHeader, Status};

use crate::ffi::{Lent, mad_at};
use crate::status::{RSM_ERROR_REJECTED, entry, fail};

/// The records in a reply from the SA, in wire order. Record n is at `records + n * stride`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmTable {
    /// The size of this struct.
    pub size: usize,
    /// The first record. It points into the reply.
    pub records: *const u8,
    /// The distance between records, in bytes.
    pub stride: usize,
    /// How many whole records there are.
    pub count: usize,
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers and a raw pointer.
unsafe impl Growable for RsmTable {}

/// Finds the records in a reply from the SA: those of a table, or the one that answers a Get, Set
/// or Delete. The status "no records" gives a count of 0, and any other is `RSM_ERROR_REJECTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_table_read(
    mad: *const u8,
    len: usize,
    table: *mut RsmTable,
) -> RsmStatus {
    entry(|| {
        // SAFETY: the header's rules for pointers.
        let (mad, table) = unsafe { (mad_at(mad, len)?, Lent::at(table, "table")?) };
        let header = SaHeader::read(mad).ok().filter(|header| {
            header.class() == Class::SUBNET_ADMINISTRATION && header.method().is_response()
        });
        let Some(header) = header else {
            return fail(RSM_ERROR_INVALID, "the message is no reply from the SA");
        };
        let data = &mad[SaHeader::SIZE..];
        let is_table = matches!(
            header.method(),
            Method::GET_TABLE_RESPONSE | Method::GET_MULTI_RESPONSE
        );
        let stride = match usize::from(header.attribute_offset()) * 8 {
            0 if !is_table => data.len(),
            stride => stride,
        };
        let fitting = data.len().checked_div(stride).unwrap_or(0);
        let count = match header.status() {
            Status::SUCCESS if is_table => fitting,
            Status::SUCCESS => fitting.min(1),
            Status::NO_RECORDS => 0,
            status => {
                return fail(
                    RSM_ERROR_REJECTED,
                    format!("the SA refused the request: {status}"),
                );
            }
        };
        table.write(RsmTable {
            records: data.as_ptr(),
            stride,
            count,
            ..Growable::empty()
        });
        Ok(())
    })
}
