//! Something that is wrong now, whoever found it.

use std::fmt;

use rsm_config::Severity;
use rsm_wire::Printable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Place, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub kind: String,
    pub severity: Severity,
    pub since: Time,
    /// The port concerned, or the known port that leads to it.
    pub place: Option<Place>,
    /// The other end of its cable.
    pub far: Option<Place>,
    pub text: String,
    /// Empty if the text gives it.
    pub cure: String,
    /// Tells it from others of its kind, and stays while its text changes.
    #[serde(skip)]
    pub(crate) subject: String,
}

/// The kinds of problem that the daemon finds. [`rsm_manager::ProblemKind`] has the fabric's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostKind {
    pub name: &'static str,
    severity: Severity,
    cure: &'static str,
}

impl HostKind {
    pub(crate) const PORT_LOST: Self = Self::new(
        "port_lost",
        Severity::Error,
        "check the adapter and its driver; the port is opened again twice a second",
    );
    pub(crate) const STATE_NOT_STORED: Self = Self::new(
        "state_not_stored",
        Severity::Warning,
        "make room in the state folder, or mend its disk; the write is tried again",
    );
    pub(crate) const REFUSED_JOIN: Self = Self::new("refused_join", Severity::Warning, "");
    pub(crate) const REFUSED_RELOAD: Self = Self::new(
        "refused_reload",
        Severity::Error,
        "mend the file, and reload",
    );
    pub(crate) const RESTART_NEEDED: Self = Self::new(
        "restart_needed",
        Severity::Warning,
        "restart the manager, or put the old value back and reload",
    );
    pub const PLUGIN: Self = Self::new(
        "plugin",
        Severity::Error,
        "mend the plugin or its options, or restart the manager without it",
    );
    pub const MISSING: Self = Self::new("missing", Severity::Warning, "");
    pub(crate) const STANDBY_BEHIND: Self = Self::new(
        "standby_behind",
        Severity::Warning,
        "see that it runs, and runs this release; it catches up by itself",
    );
    pub(crate) const POLICY_DIFFERS: Self = Self::new(
        "policy_differs",
        Severity::Warning,
        "give both managers the same files, and reload both",
    );
    pub const CONFLICT: Self = Self::new(
        "conflict",
        Severity::Error,
        "give the order again if it is still wanted, and then run `rsm ctl dismiss`",
    );
    pub const ALL: &[Self] = &[
        Self::MISSING,
        Self::PORT_LOST,
        Self::STATE_NOT_STORED,
        Self::REFUSED_JOIN,
        Self::REFUSED_RELOAD,
        Self::RESTART_NEEDED,
        Self::PLUGIN,
        Self::STANDBY_BEHIND,
        Self::POLICY_DIFFERS,
        Self::CONFLICT,
    ];

    const fn new(name: &'static str, severity: Severity, cure: &'static str) -> Self {
        Self {
            name,
            severity,
            cure,
        }
    }

    /// `subject` is empty for a kind of which there is one at most.
    pub(crate) fn problem(self, subject: &str, text: &str) -> Problem {
        Problem {
            kind: self.name.into(),
            severity: self.severity,
            since: Time::now(),
            place: None,
            far: None,
            text: Printable(text).to_string(),
            cure: self.cure.into(),
            subject: subject.into(),
        }
    }
}

impl From<rsm_manager::Problem> for Problem {
    fn from(problem: rsm_manager::Problem) -> Self {
        Self {
            kind: problem.kind.name().into(),
            severity: problem.kind.severity(),
            since: Time::now(),
            subject: match &problem.place {
                Some(place) => format!("{}:{}", place.node, place.port),
                None => problem.text.clone(),
            },
            place: problem.place.as_ref().map(Place::from),
            far: problem.far.as_ref().map(Place::from),
            text: problem.text,
            cure: problem.cure,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.text)
    }
}
