//! The common, RMPP and SA headers. Each view starts at byte 0 of the MAD, so each has the common fields.

use crate::{AttributeId, Class, Method, Status};

/// The size of one packet's MAD. Only RMPP messages have another.
pub const MAD_SIZE: usize = 256;

/// A `layout!` that begins with the common header (IBA vol. 1, 13.4.3).
macro_rules! mad_layout {
    ($(#[$meta:meta])* $name:ident[$size:expr] { $($rest:tt)* }) => {
        mad_layout! {
            $(#[$meta])* $name[$size] status {
                status: Status = (4, 0, 16),
                class_specific: u16 = (6, 0, 16),
            } { $($rest)* }
        }
    };
    ($(#[$meta:meta])* $name:ident[$size:expr] status { $($status:tt)* } { $($rest:tt)* }) => {
        layout! {
            $(#[$meta])* $name[$size] {
                base_version: u8 = (0, 0, 8),
                class: Class = (1, 0, 8),
                class_version: u8 = (2, 0, 8),
                method: Method = (3, 0, 8),
                $($status)*
                transaction_id: u64 = (8, 0, 64),
                attribute: AttributeId = (16, 0, 16),
                modifier: u32 = (20, 0, 32),
                $($rest)*
            }
        }
    };
}

mad_layout! {
    /// The header that every MAD begins with.
    Header[24] {}
}

mad_layout! {
    /// One whole packet of any class.
    Mad[256] {}
}

mad_layout! {
    /// The common header and the RMPP header (IBA vol. 1, 13.6.2).
    RmppHeader[36] {
        rmpp_version: u8 = (24, 0, 8),
        rmpp_type: RmppType = (25, 0, 8),
        response_time: u8 = (26, 0, 5),
        last: bool = (26, 5, 1),
        first: bool = (26, 6, 1),
        active: bool = (26, 7, 1),
        rmpp_status: u8 = (27, 0, 8),
        segment: u32 = (28, 0, 32),
        /// The payload length in a data segment; the window's last segment in an ACK.
        length_or_window: u32 = (32, 0, 32),
    }
}

mad_layout! {
    /// Everything before an SA MAD's records (IBA vol. 1, 15.2.1).
    SaHeader[56] {
        rmpp_version: u8 = (24, 0, 8),
        rmpp_type: RmppType = (25, 0, 8),
        rmpp_active: bool = (26, 7, 1),
        sm_key: u64 = (36, 0, 64),
        /// The distance between records, in units of 8 bytes.
        attribute_offset: u16 = (44, 0, 16),
        component_mask: u64 = (48, 0, 64),
    }
}

codes! {
    /// The kind of an RMPP packet.
    RmppType(u8) {
        NONE = 0 "none",
        DATA = 1 "DATA",
        ACK = 2 "ACK",
        STOP = 3 "STOP",
        ABORT = 4 "ABORT",
    }
}

impl SaHeader {
    /// The SA's class version.
    pub const VERSION: u8 = 2;

    /// The header of a request, with no key and no transaction ID yet.
    pub fn request(method: Method, attribute: AttributeId, component_mask: u64) -> Self {
        Self::default()
            .with_base_version(1)
            .with_class(Class::SUBNET_ADMINISTRATION)
            .with_class_version(Self::VERSION)
            .with_method(method)
            .with_attribute(attribute)
            .with_component_mask(component_mask)
    }

    /// The header of a one-packet reply. The request's RMPP header and SM_Key never come back.
    #[must_use]
    pub fn reply(&self, status: Status) -> Self {
        Self::read_padded(&self.0[..Header::SIZE])
            .with_method(self.method().response())
            .with_status(status)
            .with_component_mask(self.component_mask())
    }
}

impl Mad {
    /// A packet of `header` and then `payload`, padded or cut to size.
    pub fn join(header: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Self {
        let mut mad = Self::read_padded(header.as_ref());
        let room = mad.0.iter_mut().skip(header.as_ref().len());
        room.zip(payload.as_ref())
            .for_each(|(to, from)| *to = *from);
        mad
    }
}

/// The OUI in a MAD of the classes 0x30 to 0x4F, and zero in any other.
#[inline]
pub fn oui_of(mad: &[u8]) -> u32 {
    match mad.get(37..40) {
        Some(&[high, middle, low]) if Header::read_padded(mad).class().has_oui() => {
            u32::from_be_bytes([0, high, middle, low])
        }
        _ => 0,
    }
}

impl Mad {
    /// The same with a vendor's OUI, as the classes 0x30 to 0x4F carry it.
    #[must_use]
    pub fn with_oui(mut self, oui: u32) -> Self {
        self.as_bytes_mut()[37..40].copy_from_slice(&oui.to_be_bytes()[1..]);
        self
    }
}
