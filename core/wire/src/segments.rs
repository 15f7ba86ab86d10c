//! A whole RMPP message as the packets that carry it (IBA vol. 1, 13.6).

use crate::{MAD_SIZE, Mad, RmppHeader, RmppType};

/// The data segments of a message: its headers once, and then all of its data.
#[derive(Clone, Copy, Debug)]
pub struct Segments<'a> {
    headers: &'a [u8],
    data: &'a [u8],
}

impl<'a> Segments<'a> {
    /// `None` unless the message is of a class with RMPP, is active and has all of its headers.
    pub fn of(message: &'a [u8]) -> Option<Self> {
        let header = RmppHeader::read(message).ok()?;
        let (headers, data) = message.split_at_checked(header.class().data_offset())?;
        (header.class().has_rmpp() && header.active()).then_some(Self { headers, data })
    }

    /// How many there are: one, even with no data.
    pub fn count(&self) -> u32 {
        self.data.len().div_ceil(self.room()).max(1) as u32
    }

    /// The segment with that number, counted from 1.
    pub fn get(&self, number: u32) -> Option<Mad> {
        let count = self.count();
        if !(1..=count).contains(&number) {
            return None;
        }
        let rest = &self.data[(number - 1) as usize * self.room()..];
        // A payload length counts the class's own header again for each segment.
        let class_header = self.headers.len() - RmppHeader::SIZE;
        let payload_length = match number {
            1 => rest.len() + count as usize * class_header,
            _ if number == count => rest.len() + class_header,
            _ => 0,
        };
        let header = RmppHeader::read_padded(self.headers)
            .with_rmpp_version(1)
            .with_rmpp_type(RmppType::DATA)
            .with_response_time(0x1F)
            .with_first(number == 1)
            .with_last(number == count)
            .with_rmpp_status(0)
            .with_segment(number)
            .with_length_or_window(payload_length as u32);
        let mut segment = Mad::join(self.headers, rest);
        segment.as_bytes_mut()[..RmppHeader::SIZE].copy_from_slice(header.as_bytes());
        Some(segment)
    }

    fn room(&self) -> usize {
        MAD_SIZE - self.headers.len()
    }
}
