//! What every reply must be.

use rsm_wire::{Header, MAD_SIZE, Method, RmppHeader};

use crate::{Error, Result};

/// Refuses a reply that does not answer the request. Returns its length as it is sent: a packet,
/// unless it is empty or uses RMPP.
#[inline]
pub fn check_reply(request: &[u8], reply: &[u8]) -> Result<usize> {
    let len = reply.len();
    if len == 0 {
        return Ok(0);
    }
    let (asked, answer) = (Header::read_padded(request), RmppHeader::read_padded(reply));
    let is_rmpp = answer.class().has_rmpp() && answer.active() && len >= RmppHeader::SIZE;
    // The connection manager and its like answer a Send with a Send.
    let answers = answer.method().is_response()
        || (asked.method(), answer.method()) == (Method::SEND, Method::SEND);
    let fault = if len < Header::SIZE {
        "is shorter than a MAD's header"
    } else if answer.class() != asked.class() {
        "is of another class than the request"
    } else if answer.transaction_id() != asked.transaction_id() {
        "has another transaction ID than the request"
    } else if !answers {
        "does not have a response method"
    } else if len > MAD_SIZE && !is_rmpp {
        "is longer than one packet, and has no active RMPP header"
    } else {
        return Ok(if is_rmpp { len } else { MAD_SIZE });
    };
    Err(Error::other(format!("its reply of {len} bytes {fault}")))
}
