//! Why a name stands for nothing, or for too much.

use crate::error::quoted;

/// Each suggestion is spelled as one would type it at a shell, and is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    #[error(
        "the fabric has no node {}; give a name, a GUID or a LID; the nearest: {}",
        quoted(name),
        nearest.join(", ")
    )]
    Unknown { name: String, nearest: Vec<String> },
    #[error(
        "{count} nodes are called {}; name one, such as {}",
        quoted(name),
        choices.join(", ")
    )]
    Ambiguous {
        name: String,
        count: usize,
        choices: Vec<String>,
    },
    #[error("{node} has no port {port}; its ports are {first} to {last}")]
    NoSuchPort {
        node: String,
        port: u32,
        first: u8,
        last: u8,
    },
    #[error("{} names a port; name the whole node", quoted(.0))]
    NotANode(String),
    #[error("{} and {} are one node; use one name for it", quoted(.0), quoted(.1))]
    SameNode(String, String),
    #[error("{} is no hostlist: {cause}", quoted(list))]
    Hostlist { list: String, cause: &'static str },
}
