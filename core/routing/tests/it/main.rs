//! Routing, judged through its public interface.

mod adoption;
mod balance;
mod drain;
mod engines;
mod files;
mod frozen;
mod healing;
mod jobs;
mod kit;
mod multicast;
mod properties;
mod repair;
mod verifier;
mod weights;
