//! What one manager tells another, and its bytes: a length, a CRC-32 of the rest, a byte that says
//! whether the rest is deflated, and the message in postcard's format.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use flate2::read::{DeflateDecoder, DeflateEncoder};
use flate2::{Compression, Crc};
use rsm_wire::Lid;
use serde::{Deserialize, Serialize};

use crate::known::{Known, Stamp};
use crate::log::Delta;
use crate::record::{Entry, Key, encode};

/// On the wire, and inflated. The most jobs that a manager holds take a third of the latter.
pub(crate) const MOST_BYTES: usize = 32 << 20;
const MOST_INFLATED: usize = 128 << 20;
const MOST_ENTRIES: usize = 1 << 22;
const MOST_DIGESTS: usize = 1024;
/// Shorter messages are not worth the compressor's start.
const LEAST_DEFLATED: usize = 512;

/// A digest of each part of a policy, by the name under which an operator knows it.
pub type Digests = BTreeMap<String, u64>;

/// The word that the log holds all that hosts have registered with the master at `lid`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vouch {
    pub lid: Lid,
    pub at: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// Asks for what the caller lacks.
    Pull { known: Known, policy: Digests },
    /// Answers a pull.
    Offer {
        delta: Delta,
        policy: Digests,
        vouch: Option<Vouch>,
    },
    /// What the callee lacks, if `basis` is a true digest of its log and both policies. The delta
    /// names only the terms that have moved.
    Push {
        basis: u32,
        delta: Delta,
        vouch: Option<Vouch>,
    },
    /// A push was taken.
    Held,
    /// Its basis was false, so the caller must pull first.
    Lost,
    /// The call was damaged or too large.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the message is damaged")]
    Damaged,
    #[error("the message is too large")]
    TooLarge,
}

/// Times cross as distances from now in milliseconds, since no two processes share a clock.
#[derive(Serialize, Deserialize)]
enum Form<'a> {
    Pull(Known, Digests),
    Offer(#[serde(borrow)] DeltaForm<'a>, Digests, Option<(u16, u64)>),
    Push(u32, #[serde(borrow)] DeltaForm<'a>, Option<(u16, u64)>),
    Held,
    Lost,
    Refused,
}

/// The origin is given only where it is not the stamp.
type EntryForm<'a> = (
    &'a [u8],
    (Stamp, Option<Stamp>),
    Option<&'a [u8]>,
    Option<u64>,
);

#[derive(Serialize, Deserialize)]
struct DeltaForm<'a>(Known, Option<Known>, #[serde(borrow)] Vec<EntryForm<'a>>);

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}

impl<'a> DeltaForm<'a> {
    fn of(delta: &'a Delta, now: Duration) -> Self {
        let entries = delta.entries.iter().map(|(key, entry)| {
            let left = entry.ends_at.map(|end| millis(end.saturating_sub(now)));
            let origin = Some(entry.origin).filter(|&origin| origin != entry.stamp);
            (
                key.as_bytes(),
                (entry.stamp, origin),
                entry.body.as_deref(),
                left,
            )
        });
        Self(delta.known.clone(), delta.floor.clone(), entries.collect())
    }

    fn read(self, now: Duration) -> Result<Delta, Refusal> {
        let Self(known, floor, entries) = self;
        if entries.len() > MOST_ENTRIES {
            return Err(Refusal::TooLarge);
        }
        let read = |(key, (stamp, origin), body, left): EntryForm<'_>| {
            let entry = Entry {
                stamp,
                origin: origin.unwrap_or(stamp),
                body: body.map(Into::into),
                ends_at: left.map(|left| now + Duration::from_millis(left)),
            };
            let is_numbered = stamp.sequence > 0 && known.covers(stamp);
            Some((Key::read(key).filter(|_| is_numbered)?, entry))
        };
        let entries: Option<_> = entries.into_iter().map(read).collect();
        let can_go_on = |stamp: Stamp| stamp.term.number < u32::MAX && stamp.sequence < 1 << 62;
        let is_sound = known.stamps().all(can_go_on) && floor.iter().all(|it| known.covers_all(it));
        let entries = entries.filter(|_| is_sound);
        Ok(Delta {
            entries: entries.ok_or(Refusal::Damaged)?,
            known,
            floor,
        })
    }
}

impl Message {
    pub fn encode(&self, now: Duration) -> Result<Vec<u8>, Refusal> {
        let aged = |vouch: &Option<Vouch>| vouch.map(|it| (it.lid.0, millis(now - it.at.min(now))));
        let plain = encode(&match self {
            Self::Pull { known, policy } => Form::Pull(known.clone(), policy.clone()),
            Self::Offer {
                delta,
                policy,
                vouch,
            } => Form::Offer(DeltaForm::of(delta, now), policy.clone(), aged(vouch)),
            Self::Push {
                basis,
                delta,
                vouch,
            } => Form::Push(*basis, DeltaForm::of(delta, now), aged(vouch)),
            Self::Held => Form::Held,
            Self::Lost => Form::Lost,
            Self::Refused => Form::Refused,
        });
        let mut rest = vec![u8::from(plain.len() >= LEAST_DEFLATED)];
        match plain.len() {
            ..LEAST_DEFLATED => rest.extend(plain),
            LEAST_DEFLATED..=MOST_INFLATED => {
                let mut deflated = DeflateEncoder::new(&*plain, Compression::fast());
                deflated.read_to_end(&mut rest).or(Err(Refusal::TooLarge))?;
            }
            _ => return Err(Refusal::TooLarge),
        }
        match rest.len() + 8 {
            length @ ..=MOST_BYTES => {
                let head = [length as u32, checksum(&rest)].map(u32::to_be_bytes);
                Ok([head.as_flattened(), &rest].concat())
            }
            _ => Err(Refusal::TooLarge),
        }
    }

    /// The length of the message that begins with these bytes.
    pub(crate) fn length(start: &[u8]) -> Result<usize, Refusal> {
        match u32::from_be_bytes(*start.first_chunk().ok_or(Refusal::Damaged)?) as usize {
            ..=8 => Err(Refusal::Damaged),
            length @ 9..=MOST_BYTES => Ok(length),
            _ => Err(Refusal::TooLarge),
        }
    }

    /// Padding may follow the message.
    pub fn decode(bytes: &[u8], now: Duration) -> Result<Self, Refusal> {
        let whole = bytes.get(..Self::length(bytes)?);
        let (head, rest) = whole.ok_or(Refusal::Damaged)?.split_at(8);
        let mut inflated = Vec::new();
        let plain = match rest {
            _ if head[4..] != checksum(rest).to_be_bytes() => return Err(Refusal::Damaged),
            [0, plain @ ..] => plain,
            [1, deflated @ ..] => {
                let mut reader = DeflateDecoder::new(deflated).take(MOST_INFLATED as u64 + 1);
                let read = reader.read_to_end(&mut inflated);
                match read.or(Err(Refusal::Damaged))? {
                    ..=MOST_INFLATED => &inflated,
                    _ => return Err(Refusal::TooLarge),
                }
            }
            _ => return Err(Refusal::Damaged),
        };
        // One that is older than this process counts as given at its start.
        let dated = |vouch: Option<(u16, u64)>| {
            vouch.map(|(lid, age)| Vouch {
                lid: Lid(lid),
                at: now.saturating_sub(Duration::from_millis(age)),
            })
        };
        Ok(
            match postcard::from_bytes(plain).or(Err(Refusal::Damaged))? {
                Form::Pull(_, policy) | Form::Offer(_, policy, _)
                    if policy.len() > MOST_DIGESTS =>
                {
                    return Err(Refusal::TooLarge);
                }
                Form::Pull(known, policy) => Self::Pull { known, policy },
                Form::Offer(delta, policy, vouch) => Self::Offer {
                    delta: delta.read(now)?,
                    policy,
                    vouch: dated(vouch),
                },
                Form::Push(basis, delta, vouch) => Self::Push {
                    basis,
                    delta: delta.read(now)?,
                    vouch: dated(vouch),
                },
                Form::Held => Self::Held,
                Form::Lost => Self::Lost,
                Form::Refused => Self::Refused,
            },
        )
    }
}
