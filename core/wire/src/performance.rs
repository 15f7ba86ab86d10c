//! The performance management class's port counters (IBA vol. 1, 16.1).

use crate::layout::Value;
use crate::{AttributeId, Class, Header, Mad, Method, Status};

macro_rules! counters {
    ($($(#[$meta:meta])* $variant:ident $name:literal,)*) => {
        /// One of a port's counters. Each stops at all ones.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Counter {
            $($(#[$meta])* $variant,)*
        }

        impl Counter {
            /// Every counter, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name, as Prometheus's exporters spell it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

counters! {
    /// Minor errors on any lane; with FEC, those left after it.
    SymbolErrors "symbol_error",
    /// Times that the link trained again without going down.
    LinkRecoveries "link_error_recovery",
    /// Times that the link went down.
    LinkDowns "link_downed",
    /// Packets that arrived damaged.
    ReceiveErrors "receive_errors",
    /// Packets that an earlier link had damaged.
    RemotePhysicalErrors "receive_remote_physical_errors",
    /// Packets that the switch could not forward.
    RelayErrors "receive_switch_relay_errors",
    /// Packets dropped because the port was down or congested.
    TransmitDiscards "transmit_discards",
    /// Packets not sent, for their P_Key.
    TransmitConstraintErrors "transmit_constraint_errors",
    /// Packets not taken, for their P_Key.
    ReceiveConstraintErrors "receive_constraint_errors",
    /// Times that physical errors passed the port's threshold.
    IntegrityErrors "local_link_integrity_errors",
    /// Times that buffer overruns passed the port's threshold.
    BufferOverruns "excessive_buffer_overrun_errors",
    /// SMPs dropped for want of room.
    Vl15Dropped "vl15_dropped",
    /// Other MADs dropped for want of room.
    Qp1Dropped "qp1_dropped",
    /// Blocks that FEC could not mend.
    FecUncorrectable "fec_uncorrectable_blocks",
    /// Blocks that FEC mended, which is normal.
    FecCorrected "fec_corrected_blocks",
    /// Ticks in which the port had data and could not send. The tick depends on the device.
    TransmitWait "transmit_wait",
    /// Words of 4 bytes sent.
    TransmitData "transmit_data_bytes",
    /// Words of 4 bytes received.
    ReceiveData "receive_data_bytes",
    /// Packets sent.
    TransmitPackets "transmit_packets",
    /// Packets received.
    ReceivePackets "receive_packets",
    /// Unicast packets sent.
    UnicastTransmitPackets "unicast_transmit_packets",
    /// Unicast packets received.
    UnicastReceivePackets "unicast_receive_packets",
    /// Multicast packets sent.
    MulticastTransmitPackets "multicast_transmit_packets",
    /// Multicast packets received.
    MulticastReceivePackets "multicast_receive_packets",
}

impl Counter {
    /// Whether it stays still on a sound fabric.
    pub fn is_error(self) -> bool {
        self <= Self::FecUncorrectable
    }

    /// What one count is worth in the unit of [`Self::name`].
    pub fn scale(self) -> u64 {
        match self {
            Self::TransmitData | Self::ReceiveData => 4,
            _ => 1,
        }
    }
}

bitflags::bitflags! {
    /// What a performance agent's ClassPortInfo offers: CapabilityMask, and above it CapabilityMask2.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CounterSupport: u64 {
        /// [`CounterMad::ALL_PORTS`] reads the sum over a switch's ports.
        const ALL_PORTS = 0x0100;
        /// PortCountersExtended, whole.
        const EXTENDED = 0x0200;
        /// The same without its unicast and multicast counters.
        const EXTENDED_DATA = 0x0400;
        /// PortXmitWait is valid.
        const TRANSMIT_WAIT = 0x1000;
        /// The counters of Reed-Solomon FEC.
        const RS_FEC = 0x4000;
        /// QP1Dropped is valid.
        const QP1_DROPPED = 0x8000;
        /// PortCountersExtended holds the error counters too.
        const EXTENDED_ERRORS = 0x2 << 16;
    }
}

/// An attribute that holds counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterSet {
    /// PortCounters, of 4 to 32 bits.
    Basic,
    /// PortCountersExtended, of 64 bits.
    Extended,
    /// PortExtendedSpeedsCounters, on a link with Fire-code FEC.
    FireCode,
    /// The same attribute on a link with Reed-Solomon FEC.
    ReedSolomon,
}

/// Where a counter lies in a [`CounterSet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterSlot {
    /// Which it is.
    pub counter: Counter,
    /// Bits from the start of the attribute.
    pub offset: usize,
    /// Its size in bits.
    pub width: usize,
    /// How many fields in a row hold it, one for each lane.
    lanes: usize,
    /// The bits that clear it: CounterSelect, and above it CounterSelect2.
    pub select: u64,
}

const fn slot(counter: Counter, byte: usize, width: usize, select: u32) -> CounterSlot {
    CounterSlot {
        counter,
        offset: byte * 8,
        width,
        lanes: 1,
        select: 1 << select,
    }
}

/// No open source gives the select bits of single FEC counters, so they are cleared together.
const fn fec(counter: Counter, byte: usize, lanes: usize) -> CounterSlot {
    CounterSlot {
        lanes,
        select: u64::MAX,
        ..slot(counter, byte, 32, 0)
    }
}

#[rustfmt::skip]
const BASIC: &[CounterSlot] = {
    use Counter::*;
    &[
        slot(SymbolErrors, 4, 16, 0), slot(LinkRecoveries, 6, 8, 1), slot(LinkDowns, 7, 8, 2),
        slot(ReceiveErrors, 8, 16, 3), slot(RemotePhysicalErrors, 10, 16, 4), slot(RelayErrors, 12, 16, 5),
        slot(TransmitDiscards, 14, 16, 6), slot(TransmitConstraintErrors, 16, 8, 7),
        slot(ReceiveConstraintErrors, 17, 8, 8), slot(IntegrityErrors, 19, 4, 9),
        CounterSlot { offset: 19 * 8 + 4, ..slot(BufferOverruns, 19, 4, 10) }, slot(Vl15Dropped, 22, 16, 11),
        slot(TransmitData, 24, 32, 12), slot(ReceiveData, 28, 32, 13),
        slot(TransmitPackets, 32, 32, 14), slot(ReceivePackets, 36, 32, 15),
        slot(TransmitWait, 40, 32, 16), slot(Qp1Dropped, 20, 16, 17),
    ]
};

#[rustfmt::skip]
const EXTENDED: &[CounterSlot] = {
    use Counter::*;
    &[
        slot(TransmitData, 8, 64, 0), slot(ReceiveData, 16, 64, 1),
        slot(TransmitPackets, 24, 64, 2), slot(ReceivePackets, 32, 64, 3),
        slot(UnicastTransmitPackets, 40, 64, 4), slot(UnicastReceivePackets, 48, 64, 5),
        slot(MulticastTransmitPackets, 56, 64, 6), slot(MulticastReceivePackets, 64, 64, 7),
        slot(SymbolErrors, 72, 64, 16), slot(LinkRecoveries, 80, 64, 17), slot(LinkDowns, 88, 64, 18),
        slot(ReceiveErrors, 96, 64, 19), slot(RemotePhysicalErrors, 104, 64, 20), slot(RelayErrors, 112, 64, 21),
        slot(TransmitDiscards, 120, 64, 22), slot(TransmitConstraintErrors, 128, 64, 23),
        slot(ReceiveConstraintErrors, 136, 64, 24), slot(IntegrityErrors, 144, 64, 25),
        slot(BufferOverruns, 152, 64, 26), slot(Vl15Dropped, 160, 64, 27),
        slot(TransmitWait, 168, 64, 28), slot(Qp1Dropped, 176, 64, 29),
    ]
};

impl CounterSet {
    /// The attribute's number.
    pub const fn attribute(self) -> AttributeId {
        AttributeId(match self {
            Self::Basic => 0x12,
            Self::Extended => 0x1D,
            Self::FireCode | Self::ReedSolomon => 0x1F,
        })
    }

    /// The counters that it holds, on an agent that offers `support`.
    pub fn slots(self, support: CounterSupport) -> impl Iterator<Item = CounterSlot> {
        use {Counter::*, CounterSupport as Has};
        let slots: &[_] = match self {
            Self::Basic => BASIC,
            Self::Extended => EXTENDED,
            Self::FireCode => const { &[fec(FecCorrected, 44, 12), fec(FecUncorrectable, 92, 12)] },
            Self::ReedSolomon => {
                const { &[fec(FecCorrected, 140, 1), fec(FecUncorrectable, 144, 1)] }
            }
        };
        slots
            .iter()
            .copied()
            .filter(move |slot| match (self, slot.counter) {
                (Self::Extended, counter) if counter >= UnicastTransmitPackets => {
                    support.contains(Has::EXTENDED)
                }
                (Self::Extended, counter) if counter >= TransmitData => {
                    support.intersects(Has::EXTENDED | Has::EXTENDED_DATA)
                }
                (Self::Extended, _) => support.contains(Has::EXTENDED_ERRORS),
                (_, TransmitWait) => support.contains(Has::TRANSMIT_WAIT),
                (_, Qp1Dropped) => support.contains(Has::QP1_DROPPED),
                _ => true,
            })
    }
}

impl CounterSlot {
    /// The value at which it, or one lane of it, sticks.
    pub fn limit(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

mad_layout! {
    /// A performance MAD about one port's counters.
    CounterMad[256] {
        port: u8 = (65, 0, 8),
    }
}

impl CounterMad {
    /// The class version.
    pub const VERSION: u8 = 1;
    /// The port number that means all of a switch's.
    pub const ALL_PORTS: u8 = 0xFF;
    /// Where the attribute begins.
    pub const DATA: usize = 64;

    /// A Get of any attribute of the class.
    pub fn get(attribute: AttributeId, port: u8) -> Self {
        let header = Header::default()
            .with_base_version(1)
            .with_class(Class::PERFORMANCE);
        let header = header
            .with_class_version(Self::VERSION)
            .with_method(Method::GET);
        Self::read_padded(Mad::join(header.with_attribute(attribute), []).as_bytes())
            .with_port(port)
    }

    /// A Set, which zeroes the counters whose [`CounterSlot::select`] bits are given.
    pub fn clear(set: CounterSet, port: u8, select: u64) -> Self {
        let mut mad = Self::get(set.attribute(), port).with_method(Method::SET);
        for (offset, width, shift) in Self::select_fields(set) {
            (select >> shift).store(&mut mad.0[Self::DATA..], *offset, *width);
        }
        mad
    }

    /// The select bits of a Set.
    pub fn select(&self, set: CounterSet) -> u64 {
        let field = |&(offset, width, shift): &(_, _, u32)| {
            u64::load(&self.0[Self::DATA..], offset, width) << shift
        };
        Self::select_fields(set).iter().map(field).sum()
    }

    fn select_fields(set: CounterSet) -> &'static [(usize, usize, u32)] {
        match set {
            CounterSet::Basic => &[(16, 16, 0), (18 * 8, 8, 16)],
            CounterSet::Extended => &[(16, 16, 0), (32, 32, 16)],
            CounterSet::FireCode | CounterSet::ReedSolomon => &[(64, 64, 0)],
        }
    }

    /// A counter's value, lane by lane. Most have one.
    #[inline]
    pub fn values(&self, slot: CounterSlot) -> impl Iterator<Item = u64> {
        let data = &self.0[Self::DATA..];
        (0..slot.lanes)
            .map(move |lane| u64::load(data, slot.offset + lane * slot.width, slot.width))
    }

    /// Writes a counter, or its first lane. It stops at its limit.
    pub fn set_value(&mut self, slot: CounterSlot, value: u64) {
        value
            .min(slot.limit())
            .store(&mut self.0[Self::DATA..], slot.offset, slot.width);
    }
}

layout! {
    /// The SMP attribute that says which FEC a link uses.
    PortInfoExtended[64] {
        /// Whether `fec_mode` is valid.
        has_fec_mode: bool = (3, 7, 1),
        /// 0 none, 1 Fire code, 2 and 4 Reed-Solomon.
        fec_mode: u16 = (4, 0, 16),
    }
}

impl PortInfoExtended {
    /// Its number, where [`Capabilities2::PORT_INFO_EXTENDED`](crate::Capabilities2) is set.
    pub const ATTRIBUTE: AttributeId = AttributeId(0x33);
}
