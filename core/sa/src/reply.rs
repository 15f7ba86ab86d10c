//! A reply as it is built: one record in one packet, or a table.

use rsm_engine::Wrapper;
use rsm_wire::{AttributeId, MAD_SIZE, Method, RmppType, SaHeader, Status};

use crate::limits::MAX_TABLE_BYTES;

/// The error is the reply's status.
pub(crate) type Outcome<T = ()> = Result<T, Status>;

pub(crate) struct Reply<'a> {
    request: SaHeader,
    message: &'a mut Wrapper,
    /// 0 until there is a record.
    stride: usize,
}

impl<'a> Reply<'a> {
    pub(crate) fn new(request: SaHeader, message: &'a mut Wrapper) -> Self {
        message.resize(SaHeader::SIZE);
        Self {
            request,
            message,
            stride: 0,
        }
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.request.method(), Method::GET_TABLE | Method::GET_MULTI)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stride == 0
    }

    pub(crate) fn push(&mut self, record: impl AsRef<[u8]>) -> Outcome {
        if self.stride != 0 && !self.is_table() {
            return Err(Status::TOO_MANY_RECORDS);
        }
        let record = record.as_ref();
        self.stride = record.len().next_multiple_of(8);
        let start = self.message.bytes().len();
        let end = start + self.stride;
        if end - SaHeader::SIZE > MAX_TABLE_BYTES {
            return Err(Status::NO_RESOURCES);
        }
        self.message.resize(end)[start..][..record.len()].copy_from_slice(record);
        Ok(())
    }

    /// Writes the header, and returns its status.
    pub(crate) fn finish(self, outcome: Outcome) -> Status {
        let status = match outcome {
            Ok(()) if self.stride == 0 && !self.is_table() => Status::NO_RECORDS,
            Ok(()) => Status::SUCCESS,
            Err(Status::NO_RECORDS) if self.is_table() => Status::SUCCESS,
            Err(status) => status,
        };
        let mut header = self.request.reply(status);
        if header.attribute() == AttributeId::MULTI_PATH_RECORD {
            header.set_attribute(AttributeId::PATH_RECORD);
        }
        if status == Status::SUCCESS {
            header.set_attribute_offset((self.stride / 8) as u16);
        } else {
            self.message.resize(SaHeader::SIZE);
        }
        if status == Status::SUCCESS && self.is_table() {
            // Clients divide the length to count the records, so a table is never padded.
            header.set_rmpp_version(1);
            header.set_rmpp_type(RmppType::DATA);
            header.set_rmpp_active(true);
        } else {
            self.message.resize(MAD_SIZE);
        }
        self.message.bytes_mut()[..SaHeader::SIZE].copy_from_slice(header.as_bytes());
        status
    }
}
