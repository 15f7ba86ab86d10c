//! A reply as it is built: one record in one packet, or a table.

use rsm_wire::{AttributeId, MAD_SIZE, Method, RmppType, SaHeader, Status};

use crate::limits::MAX_TABLE_BYTES;

/// The error is the reply's status.
pub(crate) type Outcome<T = ()> = Result<T, Status>;

pub(crate) struct Reply<'a> {
    request: SaHeader,
    bytes: &'a mut Vec<u8>,
    /// 0 until there is a record.
    stride: usize,
}

impl<'a> Reply<'a> {
    pub(crate) fn new(request: SaHeader, bytes: &'a mut Vec<u8>) -> Self {
        bytes.clear();
        bytes.resize(SaHeader::SIZE, 0);
        Self {
            request,
            bytes,
            stride: 0,
        }
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.request.method(), Method::GET_TABLE | Method::GET_MULTI)
    }

    pub(crate) fn push(&mut self, record: impl AsRef<[u8]>) -> Outcome {
        if self.stride != 0 && !self.is_table() {
            return Err(Status::TOO_MANY_RECORDS);
        }
        self.stride = record.as_ref().len().next_multiple_of(8);
        let end = self.bytes.len() + self.stride;
        if end - SaHeader::SIZE > MAX_TABLE_BYTES {
            return Err(Status::NO_RESOURCES);
        }
        self.bytes.extend_from_slice(record.as_ref());
        self.bytes.resize(end, 0);
        Ok(())
    }

    /// Writes the header, and returns its status.
    pub(crate) fn finish(self, outcome: Outcome) -> Status {
        let status = match outcome {
            Ok(()) if self.stride == 0 && !self.is_table() => Status::NO_RECORDS,
            Ok(()) => Status::SUCCESS,
            Err(status) => status,
        };
        let mut header = self.request.reply(status);
        if header.attribute() == AttributeId::MULTI_PATH_RECORD {
            header.set_attribute(AttributeId::PATH_RECORD);
        }
        if status == Status::SUCCESS {
            header.set_attribute_offset((self.stride / 8) as u16);
        } else {
            self.bytes.truncate(SaHeader::SIZE);
        }
        if status == Status::SUCCESS && self.is_table() {
            // Clients divide the length to count the records, so a table is never padded.
            header.set_rmpp_version(1);
            header.set_rmpp_type(RmppType::DATA);
            header.set_rmpp_active(true);
        } else {
            self.bytes.resize(MAD_SIZE, 0);
        }
        self.bytes[..SaHeader::SIZE].copy_from_slice(header.as_bytes());
        status
    }
}
