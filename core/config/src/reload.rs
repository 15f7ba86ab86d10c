//! What a reload may not lose. A file that is gone, emptied or cut short orders nothing, so to give
//! up a key, a tenant or a policy takes a line that says so.

use std::path::PathBuf;

use crate::finding::{Finding, Report};
use crate::{Key, Policy};

/// An error for each thing that `next` lacks by mere absence.
pub(crate) fn losses(running: &Policy, next: &Policy) -> Vec<Finding> {
    let mut findings = Vec::new();
    lost_options(running, next, &mut findings);
    emptied_files(running, next, &mut findings);
    let known = Vec::from_iter(running.clashes(running.tenants()).map(|(key, _)| key));
    for (_, cause) in next
        .clashes(running.tenants())
        .filter(|(key, _)| !known.contains(key))
    {
        Report::general(&mut findings).error(None, cause);
    }
    findings
}

fn lost_options(running: &Policy, next: &Policy, findings: &mut Vec<Finding>) {
    let (old, new) = (&running.config, &next.config);
    let is_set = |key: Option<Key>| key.is_some_and(|key| key != Key::NONE);
    let has_qos_policy = running.has_qos_policy() && new.qos;
    // An option, whether something would be lost with its line, and the value that gives that up.
    let options = [
        ("m_key", is_set(old.m_key), "0"),
        ("sm_key", !old.sm_key.is_public(), "1"),
        ("sa_key", !old.sa_key.is_public(), "1"),
        (
            "m_key_protection_level",
            old.m_key_protection_level > 0 && is_set(new.m_key),
            "0",
        ),
        ("allowed_sm_guids", old.allowed_sm_guids.is_some(), "(null)"),
        ("partition_config_file", running.states_partitions(), "FILE"),
        ("qos", old.qos, "FALSE"),
        ("qos_policy_file", has_qos_policy, "FILE"),
    ];
    let mut report = match new.sources.file() {
        Some(file) => Report::on(file, findings),
        None => Report::general(findings),
    };
    for (name, matters, instead) in options {
        if matters && !new.sources.states(name) && new.differs_in(name, old) {
            let message = format!(
                "{name} would change, though no line sets it; put back what is missing, or write `{name} {instead}`"
            );
            report.error(None, message);
        }
    }
}

fn emptied_files(running: &Policy, next: &Policy, findings: &mut Vec<Finding>) {
    let config = &next.config;
    let has_tables = |policy: &Policy| policy.lfts.as_ref().is_some_and(|lfts| lfts.has_content);
    let mut refuse = |is_lost: bool, file: &Option<PathBuf>, message: &str| match file {
        _ if !is_lost => {}
        Some(file) => Report::on(file, findings).error(None, message),
        None => Report::general(findings).error(None, message),
    };
    refuse(
        running.states_partitions() && !next.states_partitions(),
        &config.partition_config_file,
        "the partitions are gone; put them back, or make every port a full member with \
         `Default=0x7fff, ipoib : ALL=full;`",
    );
    refuse(
        next.partitions.may_be_cut && !running.partitions.may_be_cut,
        &config.partition_config_file,
        "the file stops inside a partition; if it is whole, end it with `;`",
    );
    refuse(
        running.has_qos_policy() && config.qos && !next.has_qos_policy(),
        &config.qos_policy_file,
        "the QoS policy is gone; put it back, or leave only `default : 0` in qos-ulps, or write `qos FALSE`",
    );
    refuse(
        !running.root_guids.is_empty()
            && config.root_guid_file.is_some()
            && next.root_guids.is_empty(),
        &config.root_guid_file,
        "the root GUIDs are gone; put them back, or remove root_guid_file",
    );
    refuse(
        has_tables(running) && config.lfts_file.is_some() && !has_tables(next),
        &config.lfts_file,
        "the forwarding tables are gone; put them back, or remove lfts_file",
    );
}
