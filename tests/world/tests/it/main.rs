//! Scenarios for the manager, one module a topic.

mod bring_up;
mod chaos;
mod checks;
mod cost;
mod counters;
mod disks;
mod election;
mod faults;
mod history;
mod identity;
mod isolation;
mod joins;
mod keys;
mod lease;
mod ports;
mod quirks;
mod registrations;
mod repair;
mod replication;
mod reports;
mod rivals;
mod services;
mod silence;
mod steering;
mod support;
mod tenants;
