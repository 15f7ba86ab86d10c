//! What a caller may choose.

use std::fmt;
use std::sync::Arc;

use rsm_config::{Lfts, Policy};
use rsm_wire::Guid;

use crate::{Fabric, Intent, Weights};

/// The default suits every fabric.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Engines to try in turn, as in `-R`; an entry may hold several names with commas between.
    /// The default engine comes last, unless `no_fallback` is among them.
    pub engines: Vec<String>,
    /// The top switches for `updn` and `ftree`. A host's GUID stands for its switch.
    pub roots: Vec<Guid>,
    /// The lanes that every link has and `dfsssp` may use. 0 counts as 1, and more than 8 as 8.
    pub lanes: u8,
    /// For the `file` engine.
    pub table_file: Option<TableFile>,
    /// Engines that `engines` can name. One of these replaces a built-in engine of its name.
    pub external: Vec<Arc<dyn External>>,
    pub intent: Intent,
}

impl Options {
    /// What the options and their files ask for, the weights too. The lanes, the plugins and the
    /// rest of the intent are for the caller to set.
    pub fn from_policy(policy: &Policy) -> Self {
        let file = policy.config.lfts_file.as_ref().zip(policy.lfts.clone());
        let weights = Weights {
            compute_nodes: policy.compute_nodes.iter().copied().collect(),
            io_nodes: policy.io_nodes.iter().copied().collect(),
            order: policy.routing_order.clone(),
        };
        Self {
            engines: policy.config.routing_engine.clone(),
            roots: policy.root_guids.clone(),
            lanes: 1,
            table_file: file.map(|(path, tables)| TableFile {
                path: path.display().to_string(),
                tables,
            }),
            external: Vec::new(),
            intent: Intent {
                weights,
                ..Intent::default()
            },
        }
    }

    /// Lanes follow the links, and drains and jobs come and go, so they are no reason to start afresh.
    pub(crate) fn has_same_engines(&self, other: &Self) -> bool {
        self.engines == other.engines
            && self.roots == other.roots
            && self.table_file == other.table_file
            && self.external == other.external
            && self.intent.weights == other.intent.weights
    }
}

/// Forwarding tables in OpenSM's dump format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableFile {
    /// For messages.
    pub path: String,
    pub tables: Arc<Lfts>,
}

/// A routing engine from a plugin. Its tables pass the same verifier as any others.
pub trait External: Send + Sync {
    fn name(&self) -> &str;

    /// Fills `tables[switch][lid]` with output ports. They come full of `NO_ROUTE`.
    /// `in_use` is what each switch holds now, of any length.
    fn route(
        &self,
        fabric: &Fabric,
        in_use: &[Arc<[u8]>],
        tables: &mut [&mut [u8]],
    ) -> Result<(), String>;
}

impl fmt::Debug for dyn External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for dyn External {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}
