//! Each format: what it means, how it fails, and that the way it was saved changes nothing.

mod damage;
mod files;
mod habits;
mod options;
mod partitions;
mod qos;
mod safety;
mod stored;
mod tenants;

use rsm_config::{Config, Error, Policy, PortFacts, Texts};
use rsm_wire::{Guid, NodeType};

const OPTIONS: &str = include_str!("../files/opensm.conf");
const PARTITIONS: &str = include_str!("../files/partitions.conf");
const QOS_POLICY: &str = include_str!("../files/qos-policy.conf");

fn host(guid: u64) -> PortFacts {
    PortFacts {
        port_guid: Guid(guid),
        node_type: NodeType::ADAPTER,
        is_self: false,
    }
}

fn load(options: &str, partitions: &str, qos_policy: &str) -> Result<Policy, Error> {
    let texts = Texts {
        partitions,
        qos_policy,
        ..Texts::default()
    };
    Policy::from_texts(Config::parse(options)?, &texts)
}

fn findings(policy: &Policy) -> Vec<String> {
    policy.findings.iter().map(ToString::to_string).collect()
}

/// Requires one error, at `line`, that says `cause`.
#[track_caller]
fn assert_refused(result: Result<Policy, Error>, line: usize, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains(&format!(".conf:{line}: ")) && message.contains(cause),
        "{message}"
    );
    assert_eq!(message.lines().count(), 1, "{message}");
}
