//! What operators write, in OpenSM's formats: flags, options, partitions, the QoS policy and the
//! lists of nodes. Also the LIDs and M_Keys that a manager keeps between runs.
//!
//! [`Flags`] and the options file make a [`Config`]. That and the files which it names make a
//! [`Policy`], which exists only if all of them are valid.
//!
//! ```
//! use rsm_config::{Config, Policy, PortFacts, Texts};
//! use rsm_wire::{Guid, NodeType, PKey};
//!
//! let texts = Texts { partitions: "blue=0x11 : 0x1234=full;", ..Texts::default() };
//! let policy = Policy::from_texts(Config::parse("lmc 2")?, &texts)?;
//! let port = PortFacts { port_guid: Guid(0x1234), node_type: NodeType::ADAPTER, is_self: false };
//! assert_eq!(policy.keys_for(&port), [PKey(0x7fff), PKey(0x8011)]);
//! # Ok::<(), rsm_config::Error>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod digest;
mod finding;
mod key;
mod lfts;
mod node_lists;
mod options;
mod partitions;
mod places;
mod policy;
mod qos;
mod reload;
mod save;
mod stored;
mod text;
mod texts;

pub use finding::{Error, Finding, Severity};
pub use key::Key;
pub use lfts::{Lft, Lfts};
pub use options::{
    Config, Enforcement, Flags, NO_VIRTUAL_PORTS, Sources, reference_tables, with_double_dashes,
};
pub use partitions::{
    Group, Member, Partition, PortFacts, Roll, Standing, Tenant, TenantSettings, Tenants,
};
pub use policy::Policy;
pub use qos::{LaneWeight, PathEnd, PathQuery, PortKind, QosLevel, QosTables};
pub use stored::Stored;
pub use texts::Texts;
