//! When routes are planned or improved, and from what. Repairs go first.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rsm_routing::{External, Fabric, Healing, Intent, Options, Peer, Routing};
use rsm_subnet::NodeId;
use rsm_wire::{Guid, NO_ROUTE};

use super::Rollout;
use super::describe::{Description, Premises, describe};
use super::waves::Waves;
use crate::api::{Job, Planned, Start, routing_options};
use crate::model::{Model, Need};
use crate::want::Want;

/// While hosts keep arriving, each batch waits twice as long as the last, since it costs a write on
/// every switch. So the longest wait grows with the switches, up to a limit.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const PAUSE_PER_SWITCH: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Healing starts when the fabric has been calm this long, and then takes paced steps of so many blocks.
const CALM: Duration = Duration::from_secs(5);
const STEP_PAUSE: Duration = Duration::from_millis(100);
const STEP_BLOCKS: usize = 128;

#[derive(Default)]
pub(crate) struct Planner {
    pub(crate) routers: Vec<Arc<dyn External>>,
    pub(crate) intent: Intent,
    /// Why the last job gave no routes.
    pub(crate) error: Option<String>,
    /// Whether healing was ordered, and so is neither paced nor left out.
    pub(crate) is_hurried: bool,
    is_healing: bool,
    serial: u64,
    /// The job in hand. An improvement has no premises of its own.
    running: Option<(Options, Option<Premises>)>,
    /// Those that gave the routes in use.
    options: Options,
    planned_at: Duration,
    pause: Duration,
    heal_at: Duration,
}

impl Planner {
    pub(crate) fn is_repairing(&self) -> bool {
        matches!(self.running, Some((_, Some(_))))
    }

    /// Whether the routes on their way are an improvement.
    pub(crate) fn is_healing(&self) -> bool {
        self.is_healing
    }

    pub(crate) fn forget(&mut self) {
        (self.running, self.error, self.is_hurried) = (None, None, false);
    }

    /// When that need may be met.
    pub(crate) fn due(&self, need: Need) -> Duration {
        self.planned_at
            + if need == Need::Hosts {
                self.pause
            } else {
                Duration::ZERO
            }
    }

    /// Starts routing the model, unless the routes in use fit it.
    pub(crate) fn plan(
        &mut self,
        now: Duration,
        need: Need,
        want: &Want,
        rollout: &mut Rollout,
    ) -> Option<Job> {
        let Description {
            fabric,
            switches,
            premises,
            closed,
        } = describe(want, !rollout.has_served);
        let options = self.options(want, &fabric, &switches, rollout.planting.walled());
        let last = rollout.routing.clone();
        let is_whole = rollout.waves.is_done();
        self.heal_at = now + CALM;
        if is_whole
            && last
                .as_ref()
                .is_some_and(|last| *last.fabric == fabric && self.options == options)
        {
            self.error = None;
            rollout.reopen(premises);
            return None;
        }
        let longest = LONGEST_PAUSE.min(PAUSE_PER_SWITCH * switches.len() as u32);
        let is_storm = need == Need::Hosts && now < self.planned_at + 2 * longest;
        self.pause = if is_storm {
            (2 * self.pause).max(FIRST_PAUSE).min(longest)
        } else {
            Duration::ZERO
        };
        self.planned_at = now;
        (rollout.is_superseded, rollout.is_planning) = (!is_whole, true);
        let held = held_tables(want.model, &switches, last.as_deref());
        Some(self.start(
            Start::Route {
                fabric,
                closed,
                last,
                held,
            },
            options,
            Some(premises),
        ))
    }

    fn start(&mut self, start: Start, options: Options, premises: Option<Premises>) -> Job {
        self.serial += 1;
        self.running = Some((options.clone(), premises));
        Job {
            serial: self.serial,
            start,
            options,
        }
    }

    /// When the next step of healing is due, if there may be one.
    pub(crate) fn heal_at(&mut self, routing: &Routing, rebalances: bool) -> Option<Duration> {
        let due = match routing.healing() {
            _ if self.running.is_some() => return None,
            healing if healing == Healing::Settled || self.error.is_some() => {
                self.is_hurried = false;
                return None;
            }
            _ if self.is_hurried => Duration::ZERO,
            Healing::Blocked { .. } => return None,
            _ => self.heal_at,
        };
        (rebalances || self.is_hurried).then_some(due)
    }

    pub(crate) fn heal(&mut self, routing: Arc<Routing>) -> Job {
        let start = match routing.healing() {
            Healing::Blocked { .. } => Start::Replace(routing),
            _ => Start::Improve(
                routing,
                if self.is_hurried {
                    usize::MAX
                } else {
                    STEP_BLOCKS
                },
            ),
        };
        self.start(start, self.options.clone(), None)
    }

    /// Rolls the result out, and returns it if it is wanted and sound.
    pub(crate) fn deliver(
        &mut self,
        now: Duration,
        planned: Planned,
        model: &mut Model,
        rollout: &mut Rollout,
    ) -> Option<Arc<Routing>> {
        let (options, premises) = self.running.take_if(|_| planned.serial == self.serial)?;
        model.news.problems = true;
        self.heal_at = now + if premises.is_some() { CALM } else { STEP_PAUSE };
        // The fabric has changed under an improvement.
        if premises.is_none() && (model.news.routes.is_some() || !rollout.is_done()) {
            return None;
        }
        self.error = planned.result.as_ref().err().map(ToString::to_string);
        let mut routing = planned.result.ok()??;
        let waves = Waves::new(&std::mem::take(&mut routing.origin), &routing.waves);
        let routing = Arc::new(routing);
        let is_undrained = |guid: &Guid| {
            let health = model.find(*guid).and_then(|id| model.health(id.port(0)));
            health.is_some_and(|it| it.is_silent())
                && !options.intent.drained_switches.contains(guid)
        };
        if routing.in_the_way.iter().any(is_undrained) {
            model.need_routes(Need::Switches);
        }
        // A new cable is taken into use at once.
        if matches!(routing.healing(), Healing::Moving { .. }) {
            self.heal_at = now + STEP_PAUSE;
        }
        (self.options, self.is_healing) = (options, premises.is_none());
        rollout.adopt(model, Arc::clone(&routing), waves, premises);
        Some(routing)
    }

    fn options(
        &self,
        want: &Want,
        fabric: &Fabric,
        switches: &[NodeId],
        walled: &BTreeSet<Guid>,
    ) -> Options {
        let mut options = routing_options(want.policy, self.routers.clone());
        options.intent = Intent {
            weights: options.intent.weights,
            ..self.intent.clone()
        };
        (options.intent.avoided_cables).extend(want.model.damper.failing());
        // The default engine needs one lane, and must not start afresh when the count changes.
        let asks_for_lanes = !want.policy.config.routing_engine.is_empty();
        let mut lanes = Vec::new();
        for (switch, &id) in fabric.switches.iter().zip(switches) {
            let trunks = switch
                .peers()
                .filter(|(_, peer)| asks_for_lanes && matches!(peer, Peer::Switch { .. }));
            lanes.extend(
                trunks
                    .map(|(number, _)| want.possible_lanes(id.port(number)).count())
                    .min(),
            );
            // Traffic that can do without a silent switch should not wait for its next fault.
            let is_silent = want
                .model
                .health(id.port(0))
                .is_some_and(|health| health.is_silent());
            let is_in_the_way = self.options.intent.drained_switches.contains(&switch.guid)
                || (want.routing).is_some_and(|it| it.in_the_way.contains(&switch.guid));
            // One that keeps an old tree sends by it, which is harmless once nothing passes through it.
            let keeps_a_tree = walled.contains(&switch.guid) && !switch.is_frozen;
            if is_silent && (switch.weight() == 0 || is_in_the_way) || keeps_a_tree {
                options.intent.drained_switches.insert(switch.guid);
            }
        }
        options.lanes = lanes.into_iter().min().unwrap_or(1);
        options
    }
}

/// The tables in the switches, unless they are those of `last`.
fn held_tables(
    model: &Model,
    switches: &[NodeId],
    last: Option<&Routing>,
) -> Option<Vec<Arc<[u8]>>> {
    let held = switches
        .iter()
        .filter_map(|&id| Some(model.switch(id)?.sure_table()));
    let held: Vec<_> = held.collect();
    let is_as_routed = |(&id, held): (&NodeId, &Arc<[u8]>)| {
        let routed = last.and_then(|last| Some(&last.tables[last.fabric.find(model[id].guid())?]));
        let rest = || held.strip_prefix(routed.map_or(&[][..], |table| table));
        routed.is_some_and(|routed| Arc::ptr_eq(routed, held))
            || rest().is_some_and(|rest| rest.iter().all(|&port| port == NO_ROUTE))
    };
    (!switches.iter().zip(&held).all(is_as_routed)).then_some(held)
}
