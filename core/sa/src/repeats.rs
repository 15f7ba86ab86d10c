//! The writes that cannot simply be done twice. A host whose reply was lost sends the same request
//! again, and has to get the same answer.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use crate::request::Request;

const KEPT: usize = 1024;
/// Longer than any host keeps trying.
const KEPT_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Repeats(VecDeque<(u64, Duration, Box<[u8]>)>);

/// The header holds the transaction ID.
fn fingerprint(request: &Request<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (request.requester.guid(), request.header, request.payload).hash(&mut hasher);
    hasher.finish()
}

impl Repeats {
    pub(crate) fn remember(&mut self, request: &Request<'_>, record: &[u8]) {
        self.0.truncate(KEPT - 1);
        self.0
            .push_front((fingerprint(request), request.now, record.into()));
    }

    /// The record that this very request got before.
    pub(crate) fn recall(&self, request: &Request<'_>) -> Option<&[u8]> {
        let wanted = fingerprint(request);
        let mut fresh = self
            .0
            .iter()
            .take_while(|(_, time, _)| request.now < *time + KEPT_FOR);
        fresh
            .find(|(seen, ..)| *seen == wanted)
            .map(|(.., record)| &**record)
    }
}
