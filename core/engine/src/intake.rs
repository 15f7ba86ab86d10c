//! Reading whole messages from a port, whatever their size.

use std::time::Duration;

use rsm_plugin::Received;
use rsm_plugin::abi::RSM_MAX_MESSAGE;
use rsm_wire::MAD_SIZE;

use crate::{Error, ErrorKind, Port, Result};

/// Receives into a buffer that it grows as needed. [`Received::TooLarge`] means that a message over
/// the limit was read and thrown away.
pub fn receive_whole(port: &dyn Port, buffer: &mut Vec<u8>, wait: Duration) -> Result<Received> {
    // One huge message does not keep its memory for ever.
    if !(MAD_SIZE..=1 << 20).contains(&buffer.len()) {
        *buffer = vec![0; MAD_SIZE];
    }
    let len = match port.receive(buffer, wait)? {
        Received::TooLarge { len } => len,
        received => return Ok(received),
    };
    if len <= RSM_MAX_MESSAGE {
        buffer.resize(len, 0);
        return port.receive(buffer, Duration::ZERO);
    }
    if i32::try_from(len).is_err() {
        let message =
            format!("the transport offers a message of {len} bytes, which no port can hold");
        return Err(Error::new(ErrorKind::Closed, message));
    }
    // The message blocks the port's queue until it is read. Closing the port instead would let any
    // host make a master lose IsSM.
    port.receive(&mut vec![0; len], Duration::ZERO)?;
    Ok(Received::TooLarge { len })
}
