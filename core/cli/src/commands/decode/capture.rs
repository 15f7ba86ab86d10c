//! The MADs in a pcap or pcapng file of InfiniBand packets, bare or in ERF records.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};
use rsm_wire::{Header, Lid, MAD_SIZE};

const ERF_INFINIBAND: u8 = 21;
const UD_SEND_ONLY: u8 = 0x64;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Pcap,
    PcapNg,
}

impl Format {
    pub(super) fn of(magic: &[u8]) -> Option<Self> {
        match magic {
            b"\xA1\xB2\xC3\xD4" | b"\xD4\xC3\xB2\xA1" | b"\xA1\xB2\x3C\x4D"
            | b"\x4D\x3C\xB2\xA1" => Some(Self::Pcap),
            b"\n\r\r\n" => Some(Self::PcapNg),
            _ => None,
        }
    }
}

pub(super) struct Packet<'a> {
    pub(super) route: Route,
    pub(super) mad: &'a [u8],
}

pub(super) struct Route {
    /// The packet's number in the file, as Wireshark counts.
    pub(super) frame: u64,
    pub(super) since_epoch: Duration,
    pub(super) from: Lid,
    pub(super) to: Lid,
}

/// Packets that hold no MAD are skipped.
pub(super) fn read(
    format: Format,
    input: impl Read,
    each: &mut dyn FnMut(Packet) -> Result<()>,
) -> Result<()> {
    let mut frame = 0;
    let mut take = |frame: &mut u64, link: DataLink, time: Duration, bytes: &[u8]| {
        *frame += 1;
        let packet = match link {
            DataLink::ERF => inside_erf(bytes),
            DataLink::INFINIBAND => Some((time, bytes)),
            other => bail!(
                "link type {} is not InfiniBand; capture with `rsm --capture` or ibdump",
                u32::from(other)
            ),
        };
        let Some((since_epoch, (from, to, mad))) =
            packet.and_then(|(time, bytes)| Some((time, inside_packet(bytes)?)))
        else {
            return Ok(());
        };
        let route = Route {
            frame: *frame,
            since_epoch,
            from,
            to,
        };
        each(Packet { route, mad })
    };
    match format {
        Format::Pcap => {
            let mut reader = PcapReader::new(input).map_err(|error| fault(error, 0))?;
            let link = reader.header().datalink;
            while let Some(packet) = reader.next_packet() {
                let packet = packet.map_err(|error| fault(error, frame))?;
                take(&mut frame, link, packet.timestamp(), packet.data())?;
            }
        }
        Format::PcapNg => {
            let mut reader = PcapNgReader::new(input).map_err(|error| fault(error, 0))?;
            while let Some(block) = reader.next_block() {
                let (block, state) = block.map_err(|error| fault(error, frame))?;
                if let Block::EnhancedPacket(packet) = block {
                    let interface = state.interfaces().get(packet.interface_id as usize);
                    let link = interface.context("a packet names no interface")?.linktype;
                    take(&mut frame, link, packet.timestamp, &packet.data)?;
                }
            }
        }
    }
    Ok(())
}

fn fault(error: impl Into<Error>, frame: u64) -> Error {
    let error = error.into();
    match error.root_cause().downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::UnexpectedEof) => Error::msg(format!(
            "the capture is cut short after packet {frame}; it may still be being written"
        )),
        _ => error.context(format!("the capture is damaged after packet {frame}")),
    }
}

fn inside_erf(record: &[u8]) -> Option<(Duration, &[u8])> {
    let (header, mut rest) = record.split_first_chunk::<16>()?;
    let mut is_extended = header[8] & 0x80 != 0;
    while is_extended {
        is_extended = rest.first()? & 0x80 != 0;
        rest = rest.get(8..)?;
    }
    let stamp = u64::from_le_bytes(*header.first_chunk()?);
    let nanoseconds = ((stamp & 0xFFFF_FFFF) * 1_000_000_000 + (1 << 31)) >> 32;
    (header[8] & 0x7F == ERF_INFINIBAND)
        .then(|| (Duration::new(stamp >> 32, nanoseconds as u32), rest))
}

/// The source, the destination and the MAD of a datagram from or to QP0 or QP1.
pub(super) fn inside_packet(packet: &[u8]) -> Option<(Lid, Lid, &[u8])> {
    let (route, rest) = packet.split_first_chunk::<8>()?;
    let rest = match route[1] & 3 {
        2 => rest,
        3 => rest.get(40..)?,
        _ => return None,
    };
    let (transport, payload) = rest.split_first_chunk::<20>()?;
    let is_management = |at: usize| matches!(transport[at..at + 3], [0, 0, 0 | 1]);
    let lid = |at: usize| Lid(u16::from_be_bytes([route[at], route[at + 1]]));
    let is_mad = transport[0] == UD_SEND_ONLY
        && (is_management(5) || is_management(17))
        && payload.len() >= Header::SIZE;
    is_mad.then(|| (lid(6), lid(2), &payload[..payload.len().min(MAD_SIZE)]))
}
