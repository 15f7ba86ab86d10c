//! The SA behind a real dispatcher, on snapshots that the tests make and on virtual time.

mod aliases;
mod devices;
mod hostile;
mod linux_hosts;
mod multicast;
mod overload;
mod paths;
mod query;
mod rig;
mod services;
mod snapshot;
mod subscriptions;
mod trust;
