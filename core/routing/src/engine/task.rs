//! What an engine is given, and what it gives.

use std::sync::Arc;

use rsm_wire::NO_ROUTE;

use crate::fabric::table_length;
use crate::intent::Precedence;
use crate::layout::{Layout, Method, Site};
use crate::order::Order;
use crate::plan::{Detours, Stranded};
use crate::repair::Kept;
use crate::{Exit, Fabric, Options};

/// What an engine is given.
pub(crate) struct Task<'a> {
    /// As it is cabled.
    pub(crate) whole: &'a Arc<Fabric>,
    /// As it may be used.
    pub(crate) site: &'a Arc<Site>,
    pub(crate) options: &'a Options,
    /// By switch. They are empty where nothing is known.
    pub(crate) held: &'a [Arc<[u8]>],
    /// Both ends of each cable that carries no packets yet, sorted.
    pub(crate) closed: &'a [Exit],
}

impl Task<'_> {
    pub(crate) fn method(&self, order: Order, detours: Detours) -> Method {
        let precedence = Arc::new(Precedence::new(&self.options.intent.weights));
        Method {
            order,
            detours,
            precedence,
        }
    }

    /// That of the default engine.
    pub(crate) fn best_method(&self) -> Method {
        self.method(Order::best(&self.site.graph).0, Detours::Allowed)
    }

    pub(super) fn blank_tables(&self) -> Vec<Vec<u8>> {
        vec![vec![NO_ROUTE; table_length(&self.site.targets)]; self.whole.switches.len()]
    }

    pub(super) fn lay(&self, order: Order, detours: Detours, note: &str) -> Result<Kept, String> {
        let method = self.method(order, detours);
        let layout = Layout::fresh(Arc::clone(self.site), &method)
            .map_err(|Stranded| "some switch has no legal route")?;
        Ok(Kept::new(method, layout, note.to_owned()))
    }
}

/// An engine's tables, not yet verified.
#[derive(Default)]
pub(crate) struct Laid {
    pub(crate) tables: Vec<Arc<[u8]>>,
    pub(crate) kept: Option<Kept>,
    pub(crate) adopted: bool,
    /// Whether the switches are to keep what they hold, and these tables wait for a thaw.
    pub(crate) is_put_off: bool,
    pub(crate) warnings: Vec<String>,
    pub(super) note: String,
}

impl From<Kept> for Laid {
    fn from(kept: Kept) -> Self {
        let note = match kept.missing_cables() {
            0 => kept.note.clone(),
            1 => format!("{}; repaired round 1 missing cable", kept.note),
            count => format!("{}; repaired round {count} missing cables", kept.note),
        };
        Self {
            tables: kept.tables(),
            warnings: kept.warnings.clone(),
            kept: Some(kept),
            note,
            adopted: false,
            is_put_off: false,
        }
    }
}
