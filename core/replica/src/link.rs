//! A master's calls to one other manager: a pull, and from then on pushes.

use std::fmt;
use std::time::Duration;

use rsm_wire::Guid;

use crate::frame::{Assembly, Frame, VERSION, Verb, pieces};
use crate::known::Known;
use crate::message::Refusal;

/// Frames in flight. VL15 has no flow control.
const WINDOW: usize = 4;

/// Names a frame until its one [`crate::Replica::handle_reply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub peer: Guid,
    pub(crate) exchange: u32,
    pub(crate) serial: u32,
}

/// Why a manager does not hold the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Silent,
    /// It answers a frame as it would any SMInfo.
    Foreign,
    Version(u8),
    Refused(Refusal),
}

#[derive(Default)]
pub(crate) struct Link {
    /// What it has seen; `None` until a pull has shown that.
    pub(crate) theirs: Option<Known>,
    /// The edition of the log that it was last sent.
    pub(crate) edition: Option<u64>,
    pub(crate) call: Option<Call>,
    /// When the next call is due, if the log does not change.
    pub(crate) due: Duration,
    pub(crate) trouble: Option<Trouble>,
    /// When the trouble began.
    pub(crate) troubled_at: Duration,
    /// While the master waits for the pull: how often that has failed.
    pub(crate) consulting: Option<u8>,
    /// Frames have been lost, so it might not hear of a change in time.
    pub(crate) lossy_until: Duration,
}

pub(crate) struct Call {
    pub(crate) exchange: u32,
    /// For a push: what the callee has seen once it is held.
    pub(crate) brings: Option<Known>,
    message: Vec<u8>,
    answer: Assembly,
    /// The pieces of the call go first, and then a request for each further piece of the answer.
    sent: u32,
    in_flight: Vec<(u32, Duration)>,
}

impl Call {
    pub(crate) fn new(exchange: u32, message: Vec<u8>, brings: Option<Known>) -> Self {
        Self {
            exchange,
            brings,
            message,
            answer: Assembly::default(),
            sent: 0,
            in_flight: Vec::new(),
        }
    }

    fn frame(&self, serial: u32) -> Option<Frame> {
        let Some(beyond) = serial.checked_sub(pieces(self.message.len())) else {
            return Some(Frame::new(self.exchange, Verb::Give, serial, &self.message));
        };
        let count = self.answer.count().ok()??;
        (beyond + 1 < count).then(|| Frame::new(self.exchange, Verb::Fetch, beyond + 1, &[]))
    }

    pub(crate) fn next_frame(&mut self, now: Duration) -> Option<(u32, Frame)> {
        let serial = Some(self.sent).filter(|_| self.in_flight.len() < WINDOW)?;
        let frame = self.frame(serial)?;
        self.sent += 1;
        self.in_flight.push((serial, now));
        Some((serial, frame))
    }

    /// When that frame first left.
    pub(crate) fn land(&mut self, serial: u32) -> Option<Duration> {
        let place = self.in_flight.iter().position(|it| it.0 == serial)?;
        Some(self.in_flight.swap_remove(place).1)
    }

    /// Returns the answer once it is whole.
    pub(crate) fn take(&mut self, reply: &Frame) -> Result<Option<Vec<u8>>, Trouble> {
        let whole = match reply.verb {
            Verb::Give | Verb::Fetch => return Err(Trouble::Foreign),
            _ if reply.version != VERSION => return Err(Trouble::Version(reply.version)),
            Verb::Answer => self.answer.add(reply).map_err(Trouble::Refused)?,
            Verb::Taken => None,
        };
        // The callee has started again in mid-call.
        let is_stuck = self.in_flight.is_empty() && self.frame(self.sent).is_none();
        match whole {
            None if is_stuck => Err(Trouble::Silent),
            whole => Ok(whole),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silent => f.write_str("it is slow or does not answer"),
            Self::Foreign => f.write_str(
                "it is OpenSM or an older rsm, or its allowed_sm_guids lacks this manager",
            ),
            Self::Version(theirs) => write!(
                f,
                "it speaks version {theirs} of the stream, and this one {VERSION}"
            ),
            Self::Refused(refusal) => refusal.fmt(f),
        }
    }
}
