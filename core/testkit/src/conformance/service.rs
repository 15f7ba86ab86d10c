use std::time::Duration;

use anyhow::{Context, Result};
use rsm_plugin::ErrorKind;

use super::suite::{Check, Subject, bad_day, checks};

pub(super) const CHECKS: &[Check] = checks![
    no_call_fails_while_a_fabric_comes_up_and_breaks,
    prometheus_would_take_its_metrics,
    a_command_gets_an_answer_or_a_refusal,
    it_takes_a_reload,
];

const MINUTE: Duration = Duration::from_secs(60);

fn no_call_fails_while_a_fabric_comes_up_and_breaks(subject: &Subject) -> Result<()> {
    bad_day(&mut subject.lab()?)
}

fn prometheus_would_take_its_metrics(subject: &Subject) -> Result<()> {
    let mut lab = subject.lab()?;
    lab.metrics().context("at the start")?;
    lab.run(MINUTE);
    lab.metrics().context("after a minute")?;
    Ok(())
}

fn a_command_gets_an_answer_or_a_refusal(subject: &Subject) -> Result<()> {
    let mut lab = subject.lab()?;
    for words in ["", "--json", "no-such-word", "no-such-word --json"] {
        match lab.command(&subject.info.name, words) {
            Ok(answer) if words.ends_with("--json") => {
                let value = serde_json::from_str::<serde_json::Value>(&answer);
                value.with_context(|| format!("its answer to `{words}` is not JSON"))?;
            }
            Err(error)
                if !matches!(
                    error.kind(),
                    ErrorKind::Invalid | ErrorKind::Unsupported | ErrorKind::NotFound
                ) =>
            {
                return Err(error.context(format!("the command `{words}`")).into());
            }
            _ => {}
        }
    }
    Ok(lab.check()?)
}

fn it_takes_a_reload(subject: &Subject) -> Result<()> {
    let mut lab = subject.lab()?;
    lab.reload("transaction_timeout 300")?;
    lab.run(MINUTE);
    Ok(lab.check()?)
}
