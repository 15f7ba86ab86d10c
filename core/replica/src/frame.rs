//! Messages in pieces, each in a directed Get of SMInfo or in its reply.
//!
//! No other packet reaches a manager before LIDs and routes are written, and firmware passes only
//! this attribute on. A manager that knows nothing of frames answers with its SMInfo.

use std::collections::BTreeMap;

use rsm_wire::Smp;

use crate::message::{MOST_BYTES, Message, Refusal};

/// The modifier's top byte. The rest numbers the exchange.
const MARK: u32 = 0x72 << 24;
pub(crate) const EXCHANGES: u32 = 1 << 24;
pub(crate) const VERSION: u8 = 1;
/// The first 16 bytes of the data hold the sender's GUID and SM_Key, as in any SMInfo.
const HEAD: usize = 16;
const PIECE: usize = 43;

pub(crate) type Piece = [u8; PIECE];

/// It stands where SMInfo has the state, which is at most 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    /// A piece of the call.
    Give = 8,
    /// Asks for a piece of the answer.
    Fetch = 9,
    /// The reply while there is no answer yet.
    Taken = 10,
    /// A piece of the answer: the first, in reply to the piece that completes the call.
    Answer = 11,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub(crate) exchange: u32,
    pub(crate) version: u8,
    pub(crate) index: u32,
    pub(crate) verb: Verb,
    pub(crate) piece: Piece,
}

impl Frame {
    /// With that piece of `message`, which is zeroes beyond its end.
    pub(crate) fn new(exchange: u32, verb: Verb, index: u32, message: &[u8]) -> Self {
        let mut piece = [0; PIECE];
        let bytes = message.chunks(PIECE).nth(index as usize);
        let bytes = bytes.unwrap_or_default();
        piece[..bytes.len()].copy_from_slice(bytes);
        Self {
            exchange,
            version: VERSION,
            index,
            verb,
            piece,
        }
    }

    /// `None` for a plain SMInfo.
    pub fn read(smp: &Smp) -> Option<Self> {
        let data = smp.data();
        let (&[version, a, b, c, verb], piece) = data[HEAD..].split_first_chunk()?;
        let verbs = [Verb::Give, Verb::Fetch, Verb::Taken, Verb::Answer];
        Some(Self {
            exchange: Some(smp.modifier() ^ MARK).filter(|&number| number < EXCHANGES)?,
            version,
            index: u32::from_be_bytes([0, a, b, c]),
            verb: verbs.into_iter().find(|&known| known as u8 == verb)?,
            piece: piece.try_into().ok()?,
        })
    }

    /// Puts it into an SMInfo that names its sender.
    pub fn onto(&self, smp: Smp) -> Smp {
        let (mut data, [_, a, b, c]) = (smp.data(), self.index.to_be_bytes());
        data[HEAD..][..5].copy_from_slice(&[self.version, a, b, c, self.verb as u8]);
        data[HEAD + 5..].copy_from_slice(&self.piece);
        smp.with_modifier(MARK | self.exchange).with_data(data)
    }
}

pub(crate) fn pieces(length: usize) -> u32 {
    length.div_ceil(PIECE) as u32
}

/// A message whose pieces come in any order. It takes room only for those that have come.
#[derive(Default)]
pub(crate) struct Assembly(BTreeMap<u32, Piece>);

impl Assembly {
    /// Returns the message once it is whole.
    pub(crate) fn add(&mut self, frame: &Frame) -> Result<Option<Vec<u8>>, Refusal> {
        if frame.index >= pieces(MOST_BYTES) {
            return Err(Refusal::TooLarge);
        }
        self.0.insert(frame.index, frame.piece);
        let Some(count) = self.count()? else {
            return Ok(None);
        };
        if self.0.range(count..).next().is_some() {
            return Err(Refusal::Damaged);
        }
        let is_whole = self.0.len() == count as usize;
        Ok(is_whole.then(|| {
            std::mem::take(&mut self.0)
                .into_values()
                .flatten()
                .collect()
        }))
    }

    /// How many pieces it has in all, once the first has come.
    pub(crate) fn count(&self) -> Result<Option<u32>, Refusal> {
        let length = self.0.get(&0).map(|first| Message::length(first));
        Ok(length.transpose()?.map(pieces))
    }
}
