//! Captures that Wireshark opens: a pcap file of ERF records, each one InfiniBand packet.
//!
//! A transport shows only the MAD and its address, so the headers round it are rebuilt from those.
//! The CRCs and the local GID are zero, and the P_Key is the default one.

use std::io::{self, Write};
use std::time::Duration;

use crate::{Address, Class, Lid, MAD_SIZE, Mad, PKey, RmppHeader, RmppType, Segments};

const PCAP_NANOSECONDS: u32 = 0xA1B2_3C4D;
const LINK_TYPE_ERF: u32 = 197;
const ERF_INFINIBAND: u8 = 21;
const ERF_VARYING_LENGTH: u8 = 0x04;
const ERF_SIZE: u16 = 16;
const LRH_SIZE: u16 = 8;
const GRH_SIZE: u16 = 40;
/// The base and datagram transport headers, the MAD and the invariant CRC.
const TRANSPORT_SIZE: u16 = 12 + 8 + MAD_SIZE as u16 + 4;
const VARIANT_CRC_SIZE: u16 = 2;
const UD_SEND_ONLY: u8 = 0x64;
const NEXT_HEADER_IBA: u8 = 0x1B;

/// Which way a MAD went. It is the ERF record's capture interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To the local port: interface 0.
    Received = 0,
    /// From the local port: interface 1.
    Sent = 1,
}

/// Writes a capture. It makes many small writes, so give it a buffered output.
#[derive(Debug)]
pub struct CaptureWriter<W>(W);

impl<W: Write> CaptureWriter<W> {
    /// Writes the file's header.
    pub fn new(mut output: W) -> io::Result<Self> {
        let version = 4 << 16 | 2;
        let words = [PCAP_NANOSECONDS, version, 0, 0, 0xFFFF, LINK_TYPE_ERF];
        output.write_all(words.map(u32::to_le_bytes).as_flattened())?;
        Ok(Self(output))
    }

    /// Adds a message between the port with the base LID `local` and `peer`. A whole RMPP message
    /// becomes its data segments.
    pub fn write(
        &mut self,
        since_epoch: Duration,
        direction: Direction,
        local: Lid,
        peer: &Address,
        mad: &[u8],
    ) -> io::Result<()> {
        let mut packet = |mad: Mad| self.packet(since_epoch, direction, local, peer, &mad);
        match Segments::of(mad).filter(|_| !is_one_rmpp_packet(mad)) {
            Some(segments) => (1..)
                .map_while(|number| segments.get(number))
                .try_for_each(packet),
            None => packet(Mad::read_padded(mad)),
        }
    }

    /// Flushes the output.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn packet(
        &mut self,
        time: Duration,
        direction: Direction,
        local: Lid,
        peer: &Address,
        mad: &Mad,
    ) -> io::Result<()> {
        let is_smp = mad.class().is_smp();
        let local_lid = match (mad.class(), peer.lid) {
            (Class::SUBNET_DIRECTED, Lid::PERMISSIVE) => Lid::PERMISSIVE.0,
            _ => local.0 | u16::from(peer.path_bits),
        };
        // Wireshark, like a port, knows a MAD by its queue pair.
        let (local_qp, peer_qp) = if is_smp { (0, 0) } else { (1, peer.qp) };
        let mut ends = [
            (
                peer.lid.0,
                peer_qp,
                peer.global.map_or(0, |route| route.gid.0),
            ),
            (local_lid, local_qp, 0),
        ];
        if direction == Direction::Sent {
            ends.reverse();
        }
        let [(from_lid, from_qp, from_gid), (to_lid, to_qp, to_gid)] = ends;

        let routed = LRH_SIZE + peer.global.map_or(0, |_| GRH_SIZE) + TRANSPORT_SIZE;
        let on_wire = routed + VARIANT_CRC_SIZE;
        let record = ERF_SIZE + on_wire;
        let pcap = [
            time.as_secs() as u32,
            time.subsec_nanos(),
            record.into(),
            record.into(),
        ];
        self.put(&[pcap.map(u32::to_le_bytes).as_flattened()])?;
        let fraction = (u64::from(time.subsec_nanos()) << 32) / 1_000_000_000;
        self.put(&[
            &(time.as_secs() << 32 | fraction).to_le_bytes(),
            &[ERF_INFINIBAND, ERF_VARYING_LENGTH | direction as u8],
            [record, 0, on_wire].map(u16::to_be_bytes).as_flattened(),
        ])?;

        let lane = if is_smp { 15 } else { 0 };
        let next_header = if peer.global.is_some() { 3 } else { 2 };
        self.put(&[
            &[lane << 4, peer.sl << 4 | next_header],
            [to_lid, routed / 4, from_lid]
                .map(u16::to_be_bytes)
                .as_flattened(),
        ])?;
        if let Some(route) = peer.global {
            let first_word =
                6 << 28 | u32::from(route.traffic_class) << 20 | route.flow_label & 0xF_FFFF;
            self.put(&[
                &first_word.to_be_bytes(),
                &TRANSPORT_SIZE.to_be_bytes(),
                &[NEXT_HEADER_IBA, route.hop_limit],
                [from_gid, to_gid].map(u128::to_be_bytes).as_flattened(),
            ])?;
        }
        let q_key = if is_smp { 0 } else { Address::GSI_Q_KEY };
        self.put(&[
            &[UD_SEND_ONLY, 0],
            &PKey::DEFAULT.0.to_be_bytes(),
            [to_qp & 0xFF_FFFF, 0, q_key, from_qp & 0xFF_FFFF]
                .map(u32::to_be_bytes)
                .as_flattened(),
            mad.as_bytes(),
            &[0; 6],
        ])
    }

    fn put(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        parts.iter().try_for_each(|part| self.0.write_all(part))
    }
}

/// Whether it comes from a program that runs RMPP by itself, and so is already as on the wire.
fn is_one_rmpp_packet(mad: &[u8]) -> bool {
    let header = RmppHeader::read_padded(mad);
    match header.rmpp_type() {
        RmppType::NONE => false,
        RmppType::DATA => mad.len() == MAD_SIZE && header.segment() != 0,
        _ => true,
    }
}
