//! Routing, judged through its public interface.

mod adoption;
mod balance;
mod engines;
mod files;
mod kit;
mod properties;
mod repair;
mod verifier;
