//! The MADs in a pcap or pcapng file of InfiniBand packets, bare or in ERF records.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rsm_wire::{Header, Lid, MAD_SIZE};

const LINK_ERF: u32 = 197;
const LINK_INFINIBAND: u32 = 247;
const ERF_INFINIBAND: u8 = 21;
const UD_SEND_ONLY: u8 = 0x64;
const SECTION: u32 = 0x0A0D_0D0A;
const INTERFACE: u32 = 1;
const ENHANCED_PACKET: u32 = 6;
/// InfiniBand's longest packet has about 4 KiB.
const MAX_RECORD: u32 = 16 << 20;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Pcap {
        big_endian: bool,
        nanoseconds_a_tick: u32,
    },
    PcapNg,
}

impl Format {
    pub(super) fn of(magic: &[u8]) -> Option<Self> {
        let word = u32::from_be_bytes(magic.try_into().ok()?);
        let big_endian = word >> 24 == 0xA1;
        let nanoseconds_a_tick = match if big_endian { word } else { word.swap_bytes() } {
            0xA1B2_C3D4 => 1000,
            0xA1B2_3C4D => 1,
            SECTION => return Some(Self::PcapNg),
            _ => return None,
        };
        Some(Self::Pcap {
            big_endian,
            nanoseconds_a_tick,
        })
    }
}

pub(super) struct Packet<'a> {
    pub(super) route: Route,
    pub(super) mad: &'a [u8],
}

pub(super) struct Route {
    /// The packet's number in the file, as Wireshark counts.
    pub(super) frame: u64,
    pub(super) since_epoch: Option<Duration>,
    pub(super) from: Lid,
    pub(super) to: Lid,
}

struct Reader<'a, R> {
    input: R,
    big_endian: bool,
    record: Vec<u8>,
    frames: u64,
    each: &'a mut dyn FnMut(Packet) -> Result<()>,
}

/// `input` begins after the four bytes that told the format. Packets that hold no MAD are skipped.
pub(super) fn read(
    format: Format,
    input: impl Read,
    each: &mut dyn FnMut(Packet) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader {
        input,
        big_endian: false,
        record: Vec::new(),
        frames: 0,
        each,
    };
    match format {
        Format::Pcap {
            big_endian,
            nanoseconds_a_tick,
        } => {
            reader.big_endian = big_endian;
            reader.pcap(nanoseconds_a_tick)
        }
        Format::PcapNg => reader.pcapng(),
    }
}

impl<R: Read> Reader<'_, R> {
    fn pcap(&mut self, nanoseconds_a_tick: u32) -> Result<()> {
        self.take(20)?;
        let link = self.word(4)? & 0xFFFF;
        check_link(link)?;
        while self.take_unless_ended(16)? {
            let nanoseconds = u64::from(self.word(1)?) * u64::from(nanoseconds_a_tick);
            let time =
                Duration::from_secs(self.word(0)?.into()) + Duration::from_nanos(nanoseconds);
            self.take(self.word(2)?)?;
            self.packet(link, Some(time), 0, self.record.len())?;
        }
        Ok(())
    }

    fn pcapng(&mut self) -> Result<()> {
        let (mut kind, mut links) = (SECTION, Vec::new());
        loop {
            self.take(if kind == SECTION { 8 } else { 4 })?;
            if kind == SECTION {
                self.big_endian = self.record[4] == 0x1A;
                links.clear();
            }
            let rest = self.word(0)?.checked_sub(4 + self.record.len() as u32);
            self.take(rest.with_context(|| self.damaged())?)?;
            match kind {
                INTERFACE if self.big_endian => links.push(self.word(0)? >> 16),
                INTERFACE => links.push(self.word(0)? & 0xFFFF),
                ENHANCED_PACKET => {
                    let link = *links
                        .get(self.word(0)? as usize)
                        .with_context(|| self.damaged())?;
                    check_link(link)?;
                    self.packet(link, None, 20, self.word(3)? as usize)?;
                }
                _ => {}
            }
            if !self.take_unless_ended(4)? {
                return Ok(());
            }
            kind = self.word(0)?;
        }
    }

    fn packet(
        &mut self,
        link: u32,
        mut since_epoch: Option<Duration>,
        start: usize,
        length: usize,
    ) -> Result<()> {
        let bytes = self.record.get(start..).and_then(|rest| rest.get(..length));
        let mut bytes = Some(bytes.with_context(|| self.damaged())?);
        self.frames += 1;
        if link == LINK_ERF {
            (since_epoch, bytes) = bytes.and_then(inside_erf).unzip();
        }
        let Some((from, to, mad)) = bytes.and_then(inside_packet) else {
            return Ok(());
        };
        let route = Route {
            frame: self.frames,
            since_epoch,
            from,
            to,
        };
        (self.each)(Packet { route, mad })
    }

    fn take(&mut self, length: u32) -> Result<()> {
        ensure!(self.take_unless_ended(length)?, self.cut_short());
        Ok(())
    }

    fn take_unless_ended(&mut self, length: u32) -> Result<bool> {
        ensure!(length <= MAX_RECORD, self.damaged());
        self.record.clear();
        let found = self
            .input
            .by_ref()
            .take(length.into())
            .read_to_end(&mut self.record)?;
        ensure!(found == 0 || found == length as usize, self.cut_short());
        Ok(found == length as usize)
    }

    fn word(&self, index: usize) -> Result<u32> {
        let word = *self
            .record
            .as_chunks()
            .0
            .get(index)
            .with_context(|| self.damaged())?;
        Ok(if self.big_endian {
            u32::from_be_bytes(word)
        } else {
            u32::from_le_bytes(word)
        })
    }

    fn damaged(&self) -> String {
        format!("the capture is damaged after packet {}", self.frames)
    }

    fn cut_short(&self) -> String {
        format!(
            "the capture is cut short after packet {}; it may still be being written",
            self.frames
        )
    }
}

fn check_link(link: u32) -> Result<()> {
    if !matches!(link, LINK_ERF | LINK_INFINIBAND) {
        bail!("link type {link} is not InfiniBand; capture with `rsm --capture` or ibdump");
    }
    Ok(())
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
