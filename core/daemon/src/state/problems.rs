//! The one set of problems, which remembers when each began.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::api::{Detail, Problem};
use crate::bus::Bus;

/// Who raises problems. Each replaces its own list whole, so none can forget to clear one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Manager,
    /// The SA, the plugins, the local port and the state folder.
    Host,
    Reload,
    Cabling,
    Services,
    Replication,
}

/// Problems of one kind and subject begin and end together.
type Alike = BTreeMap<(String, String), Vec<Problem>>;

#[derive(Default)]
pub(crate) struct Problems(BTreeMap<Source, Alike>);

impl Problems {
    /// Publishes the problems that begin or end by it.
    pub(crate) fn replace(
        &mut self,
        source: Source,
        found: impl IntoIterator<Item = Problem>,
        bus: &Bus,
    ) {
        let announce = |raised, problem| {
            let problem = Box::new(problem);
            bus.publish(Detail::Problem { raised, problem });
        };
        let (before, mut now) = (self.0.remove(&source).unwrap_or_default(), Alike::new());
        for mut problem in found {
            let key = (problem.kind.clone(), problem.subject.clone());
            match before.get(&key) {
                Some(earlier) => problem.since = earlier[0].since,
                None => announce(true, problem.clone()),
            }
            now.entry(key).or_default().push(problem);
        }
        let ended = before.into_iter().filter(|(key, _)| !now.contains_key(key));
        for problem in ended.flat_map(|(_, alike)| alike) {
            announce(false, problem);
        }
        self.0.insert(source, now);
    }

    /// The worst first, and then kind by kind.
    pub(crate) fn of(&self, is_wanted: impl Fn(&Problem) -> bool) -> Vec<Problem> {
        let all = self.0.values().flat_map(BTreeMap::values).flatten();
        let mut wanted = Vec::from_iter(all.filter(|problem| is_wanted(problem)));
        wanted.sort_by_key(|problem| (Reverse(problem.severity), &problem.kind, &problem.place));
        wanted.into_iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::api::{HostKind, Time};

    #[test]
    fn a_problem_keeps_its_start_until_it_ends() {
        let bus = Bus::default();
        let (mut events, mut problems) = (bus.recent.subscribe(None), Problems::default());
        let at = |second| Time(jiff::Timestamp::from_second(second).unwrap());
        let join = |text, second| Problem {
            since: at(second),
            ..HostKind::REFUSED_JOIN.problem("h1", text)
        };
        problems.replace(Source::Host, [join("once", 1)], &bus);
        problems.replace(
            Source::Reload,
            [HostKind::REFUSED_RELOAD.problem("", "bad")],
            &bus,
        );
        problems.replace(Source::Host, [join("twice", 2)], &bus);
        let all = problems.of(|_| true);
        assert_eq!(
            (&*all[0].text, &*all[1].text, all[1].since),
            ("bad", "twice", at(1))
        );

        problems.replace(Source::Host, [], &bus);
        problems.replace(Source::Host, [join("again", 3)], &bus);
        assert_eq!(problems.of(|_| true)[1].since, at(3));
        let heard = std::iter::from_fn(|| events.next(Duration::ZERO).unwrap());
        assert_eq!(
            Vec::from_iter(heard.map(|event| event.text.clone())),
            [
                "problem: once",
                "problem: bad",
                "no longer a problem: twice",
                "problem: again"
            ]
        );
    }
}
