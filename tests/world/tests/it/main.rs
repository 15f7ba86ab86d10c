//! Scenarios for the manager, one module a topic.

mod bring_up;
mod chaos;
mod checks;
mod counters;
mod election;
mod faults;
mod history;
mod identity;
mod keys;
mod ports;
mod registrations;
mod repair;
mod services;
mod support;
