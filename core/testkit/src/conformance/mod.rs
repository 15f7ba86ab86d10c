//! One suite for each kind of plugin: the rules that the host relies on.

mod listener;
mod receiver;
mod router;
mod service;
mod suite;
mod transport;

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rsm_engine::{Kind, Registry, Result};
use suite::{Check, Skip, Subject, checks};
pub use transport::Ports;

/// How long one check may take.
const TIME_LIMIT: Duration = Duration::from_secs(120);

const OF_EVERY_KIND: &[Check] = checks![two_instances_start_and_end];

/// One check, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checked {
    /// The rule, in words.
    pub rule: String,
    /// Whether the plugin keeps it.
    pub verdict: Verdict,
}

/// What came of a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The plugin keeps the rule.
    Passed,
    /// The rule does not apply or cannot be tried, for this reason.
    Skipped(String),
    /// The plugin breaks it, in this way.
    Failed(String),
}

/// Runs each check of a plugin as the next is asked for. It ends early if the plugin does not start,
/// or hangs.
pub fn check(
    registry: &Registry,
    name: &str,
    ports: Ports,
) -> Result<impl Iterator<Item = Checked> + use<>> {
    let info = Arc::clone(registry.find(name, None)?);
    let of_its_kind = match info.kind {
        Kind::Transport => transport::checks(ports),
        Kind::Receiver => receiver::CHECKS.to_vec(),
        Kind::Router => router::CHECKS.to_vec(),
        Kind::Listener => listener::CHECKS.to_vec(),
        Kind::Service => service::CHECKS.to_vec(),
    };
    let (subject, mut is_over) = (Arc::new(Subject::new(registry, info)), false);
    let checks = OF_EVERY_KIND.iter().copied().chain(of_its_kind).enumerate();
    Ok(checks.map_while(move |(index, (rule, check))| {
        if is_over {
            return None;
        }
        let verdict = run(check, Arc::clone(&subject));
        is_over = verdict.is_none() || index == 0 && verdict != Some(Verdict::Passed);
        let hung = || Verdict::Failed(format!("it has not ended within {TIME_LIMIT:?}"));
        Some(Checked {
            rule: rule.replace('_', " "),
            verdict: verdict.unwrap_or_else(hung),
        })
    }))
}

/// `None` if it hangs.
fn run(check: fn(&Subject) -> anyhow::Result<()>, subject: Arc<Subject>) -> Option<Verdict> {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || {
        let outcome = rsm_plugin::bridge::contain(|| Ok(check(&subject)));
        // Or the plugin could end on this thread while the process exits.
        drop(subject);
        done.send(outcome.unwrap_or_else(|panic| Err(panic.into())))
    });
    Some(
        match outcome
            .recv_timeout(TIME_LIMIT)
            .ok()?
            .map_err(anyhow::Error::downcast)
        {
            Ok(()) => Verdict::Passed,
            Err(Ok(Skip(why))) => Verdict::Skipped(why),
            Err(Err(error)) => Verdict::Failed(format!("{error:#}")),
        },
    )
}

fn two_instances_start_and_end(subject: &Subject) -> anyhow::Result<()> {
    let Subject {
        registry,
        info,
        options,
        ..
    } = subject;
    let start = || -> Result<Box<dyn std::any::Any>> {
        Ok(match info.kind {
            Kind::Transport => Box::new(registry.transport(&info.name, options)?),
            Kind::Receiver => Box::new(registry.receiver(&info.name, options)?),
            Kind::Router => Box::new(registry.router(&info.name, options)?),
            Kind::Listener => Box::new(registry.listener(&info.name, options)?),
            Kind::Service => Box::new(registry.service(&info.name, options)?),
        })
    };
    drop((start()?, start()?));
    Ok(())
}
