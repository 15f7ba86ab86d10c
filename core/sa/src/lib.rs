//! Subnet administration: records, multicast groups and subscriptions.
