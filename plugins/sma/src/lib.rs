//! The subnet management agent (SMA) of an end port.
//!
//! [`Agent`] is the logic: it checks an SMP's M_Key and values, and reads or writes a [`Device`].
//! The receiver plugin runs it on a port's device hook, and the simulator runs it on every node.
#![forbid(unsafe_code)]

mod agent;
mod device;
mod m_key;
mod port_info;
mod receiver;
mod stand_in;
#[cfg(test)]
mod tests;

pub use agent::{Agent, Outcome, bad_m_key_notice};
pub use device::{Attribute, Device, Refusal, padded};

/// The `sma` receiver.
pub static PLUGIN: rsm_plugin::Plugin = rsm_plugin::Plugin::receiver::<receiver::Sma>(
    c"sma",
    c"The subnet management agent of an end port",
);
