//! Who is in each partition.

use std::collections::BTreeMap;

use rsm_wire::{Guid, NodeType, PKey};

use super::{Membership, Partitions, PortClass, PortFacts};

/// The members of one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roll {
    /// Such as `ALL_CAS`, and whether those are full members. A later entry overrides an earlier.
    pub classes: Vec<(&'static str, bool)>,
    /// Those that are named by GUID.
    pub ports: BTreeMap<Guid, Standing>,
}

/// What a port has of a partition, after all that is said of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    /// Whether it is a full member.
    pub is_full: bool,
    /// Whether the key is at index 0.
    pub index0: bool,
    /// Whether an order names it, and not only the file.
    pub is_ordered: bool,
}

impl Partitions {
    pub(crate) fn rolls(
        &self,
        is_wanted: impl Fn(PKey) -> bool,
        facts_of: impl Fn(Guid) -> PortFacts,
    ) -> BTreeMap<PKey, Roll> {
        let mut rolls = BTreeMap::<_, Roll>::new();
        for (class, grant) in self.to_classes.iter().filter(|(_, it)| is_wanted(it.key)) {
            let word = match *class {
                PortClass::All => "ALL",
                PortClass::Of(NodeType::SWITCH) => "ALL_SWITCHES",
                PortClass::Of(NodeType::ROUTER) => "ALL_ROUTERS",
                PortClass::Of(_) => "ALL_CAS",
                PortClass::Manager => "SELF",
            };
            let classes = &mut rolls.entry(grant.key).or_default().classes;
            classes.retain(|(earlier, _)| *earlier != word);
            classes.push((word, grant.membership != Membership::Limited));
        }
        for (&guid, grants) in &self.to_ports {
            let mut grants = grants
                .iter()
                .filter(|grant| is_wanted(grant.key))
                .peekable();
            if grants.peek().is_none() {
                continue;
            }
            let mut keys = self.keys_for(&facts_of(guid), false);
            let first = keys[0].base();
            keys.sort_unstable();
            for grant in grants {
                let standing = Standing {
                    is_full: keys.binary_search(&grant.key.full()).is_ok(),
                    index0: first == grant.key,
                    is_ordered: grant.is_ordered(),
                };
                rolls
                    .entry(grant.key)
                    .or_default()
                    .ports
                    .insert(guid, standing);
            }
        }
        rolls
    }
}
