//! What each node's joins take up.

use std::collections::{BTreeMap, HashMap};

use rsm_wire::{Guid, Lid};

#[derive(Default)]
pub(super) struct Account {
    pub memberships: usize,
    /// Its memberships on each multicast LID.
    pub mlids: BTreeMap<Lid, usize>,
}

/// By the GUID of the node that made the joins.
#[derive(Default)]
pub(super) struct Accounts(HashMap<Guid, Account>);

impl Accounts {
    pub(super) fn of(&self, payer: Guid) -> Option<&Account> {
        self.0.get(&payer)
    }

    pub(super) fn charge(&mut self, payer: Guid, mlid: Lid) {
        let account = self.0.entry(payer).or_default();
        account.memberships += 1;
        *account.mlids.entry(mlid).or_default() += 1;
    }

    pub(super) fn refund(&mut self, payer: Guid, mlid: Lid) {
        let Some(account) = self.0.get_mut(&payer) else {
            return;
        };
        account.memberships -= 1;
        if let Some(count @ 2..) = account.mlids.remove(&mlid) {
            account.mlids.insert(mlid, count - 1);
        }
        if account.memberships == 0 {
            self.0.remove(&payer);
        }
    }
}
