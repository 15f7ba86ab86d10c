//! The log of what managers must not forget, and its stream between them.
//!
//! ```text
//! orders, the SA, LIDs -> Log -> Delta -> the store
//!                          ^       `----> message -> frames in SMInfo -> another manager's Log
//!                          `-- merge ---- the same, the other way
//! ```
//!
//! It has no socket, thread or clock.
#![forbid(unsafe_code)]

mod frame;
mod known;
mod link;
mod log;
mod message;
mod record;
mod replica;

pub use frame::Frame;
pub use known::{Known, Stamp, Term};
pub use link::{Ticket, Trouble};
pub use log::{Conflict, Delta, Log, SharedLog};
pub use message::{Digests, Message, Refusal, Vouch};
pub use record::{Class, Entry, Key, Kind};
pub use replica::{Output, Replica};
