//! Orders, as a daemon's control plane gives them: into the log, to the disk, and to the standbys.

use std::collections::BTreeMap;

use rsm_replica::{Class, Kind, Known};

use crate::{Manager, World};

const ORDER: Kind = Kind(Class::Order, "order");

impl Manager {
    /// Those in its log, by name.
    pub fn orders(&self) -> BTreeMap<String, String> {
        let log = self.stack().log().lock();
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let orders = log.list(ORDER);
        orders
            .map(|(key, it)| (text(key.parts().1), text(it.body.as_deref().unwrap())))
            .collect()
    }

    /// Whether the order that [`World::order`] gave is acknowledged.
    pub fn has_acknowledged(&self, writes: &Known) -> bool {
        !self.is_frozen
            && self.stored_log.known().covers_all(writes)
            && self.stack().has_shared(writes)
    }
}

impl World {
    /// Gives an order, or with `None` takes one back.
    pub fn order(&mut self, manager: usize, name: &str, value: Option<&str>) -> Known {
        self.with_manager(manager, |manager, sim| {
            let mut log = manager.stack().log().lock();
            let body = value.map(|value| value.as_bytes().into());
            log.put(ORDER.key(name.as_bytes()), body, None);
            let writes = log.known().clone();
            drop(log);
            manager.save(sim);
            writes
        })
    }

    /// The texts of a manager's problems of one kind.
    pub fn problems_of_replication(&self, manager: usize, kind: &str) -> Vec<String> {
        let stack = self.managers[manager].stack();
        let problems = stack.replication_problems(self.now()).into_iter();
        let problems = problems.filter(|problem| problem.kind == kind);
        problems.map(|problem| problem.to_string()).collect()
    }
}
