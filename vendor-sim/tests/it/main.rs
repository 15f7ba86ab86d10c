//! The simulator, judged through its public calls.

mod bench;
mod devices;
mod faults;
mod journal;
mod kernel;
mod routes;
mod socket;
mod transport;
