//! What `rsm doctor` says.

use rsm_config::Severity;
use rsm_topology::Servers;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Place, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// Whether any finding is more than advice.
    pub needs_action: bool,
    pub switches: usize,
    pub servers: usize,
    pub unnamed_adapters: usize,
    pub servers_lacking_rails: usize,
    /// The worst first.
    pub findings: Vec<Finding>,
}

/// A problem, or a weakness of the cabling or the options.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub kind: String,
    pub severity: Severity,
    /// Only a problem has a start.
    pub since: Option<Time>,
    pub places: Vec<Place>,
    pub servers: Servers,
    /// Whole without the places.
    pub text: String,
    /// The next step. Empty if the text gives it.
    pub cure: String,
}
