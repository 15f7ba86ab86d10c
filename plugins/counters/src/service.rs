//! When rounds run, and what follows each.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::time::{Duration, SystemTime};

use rsm_plugin::wire::{Counter, SmState};
use rsm_plugin::{
    Command, Error, ErrorKind, Event, EventKind, Host, LinkEnd, Metrics, Options, Result, Service,
};
use serde_json::json;

use crate::agent::Agents;
use crate::memory::Memory;
use crate::metrics::Record;
use crate::port::Port;
use crate::round::Round;
use crate::settings::Settings;
use crate::{commands, congestion, drain, errors, metrics};

const NEXT_ROUND: u64 = 0;
/// After a new master's first sweep, the hosts have the fabric to themselves for this long.
const SETTLING: Duration = Duration::from_secs(2);
/// Of each kind.
const MOST_PROBLEMS: usize = 1024;

pub(crate) struct Counters {
    settings: Settings,
    agents: Agents,
    /// Whether this master has swept, so that the snapshot's LIDs are the fabric's.
    has_swept: bool,
    round: Option<Round>,
    rounds_begun: u32,
    record: Record,
    drained: BTreeSet<LinkEnd>,
    memory: Memory,
}

impl Counters {
    fn may_read(&self, host: &Host) -> bool {
        self.settings.is_on && self.has_swept && host.role() == SmState::MASTER
    }

    /// Starts afresh after a change of role or options.
    fn reschedule(&mut self, host: &Host) -> Result<()> {
        // Until a round says otherwise, so that no routing puts traffic back meanwhile.
        if !self.may_read(host) || self.agents.0.is_empty() {
            self.drained = match self.settings.is_on && self.settings.drains {
                true => self.memory.drained(host),
                false => BTreeSet::new(),
            };
            host.avoid_cables(self.drained.iter().copied());
        }
        if self.may_read(host) {
            return host.set_timer(NEXT_ROUND, self.settings.interval.min(SETTLING));
        }
        host.cancel_timer(NEXT_ROUND);
        self.round = None;
        host.set_problems(&[])
    }

    fn begin_round(&mut self, host: &Host) -> Result<()> {
        let Some(subnet) = host
            .subnet()
            .filter(|_| self.may_read(host) && self.round.is_none())
        else {
            return Ok(());
        };
        // Set first, so that a round which fails is followed by another.
        host.set_timer(NEXT_ROUND, self.settings.interval)?;
        self.agents.follow(host, &subnet, &self.settings);
        self.rounds_begun = self.rounds_begun.wrapping_add(1);
        self.round = Some(Round::begin(
            self.rounds_begun,
            &mut self.agents,
            host,
            &self.settings,
        )?);
        self.end_round(host)
    }

    /// Does nothing until the last reply has come.
    fn end_round(&mut self, host: &Host) -> Result<()> {
        let Some(round) = self.round.take_if(|round| round.is_over()) else {
            return Ok(());
        };
        let (took, settings) = (host.now() - round.began, &self.settings);
        // However short the interval, the fabric rests for as long as it was read.
        host.set_timer(
            NEXT_ROUND,
            settings
                .interval
                .saturating_sub(took)
                .max(took.min(settings.interval)),
        )?;
        self.record = Record {
            rounds: self.record.rounds + 1,
            clears: self.record.clears + round.clears,
            seconds: took.as_secs_f64(),
            ended: host
                .wall_time()
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs() as f64,
            ..Record::default()
        };
        for agent in &mut self.agents.0 {
            let kind = usize::from(!agent.is_switch());
            self.record.silent[kind] += usize::from(agent.was_silent);
            self.record.refusing[kind] += usize::from(agent.has_refused);
            for port in &mut agent.ports {
                errors::judge(port, settings, host.now());
                congestion::judge(port, settings);
            }
        }
        self.memory.restore(&mut self.agents, host, settings);
        errors::tell_rises(&self.agents, host, settings);
        self.raise(host)
    }

    fn raise(&mut self, host: &Host) -> Result<()> {
        let (agents, settings) = (&self.agents, &self.settings);
        let failing = errors::failing_cables(agents);
        self.drained = drain::choose(
            agents,
            if settings.drains { &failing } else { &[] },
            &self.drained,
        );
        host.avoid_cables(self.drained.iter().copied());
        self.memory
            .keep((agents, host, settings), &failing, &self.drained);
        let problem = |&(near, far): &(LinkEnd, LinkEnd)| {
            let fate = match (self.drained.contains(&near.min(far)), settings.drains) {
                (true, _) => "; routes are advised to avoid it",
                (false, true) => "; it cannot be spared, and is not drained",
                (false, false) => "",
            };
            errors::problem(agents, host, settings, (near, far), fate)
        };
        let mut problems = Vec::from_iter(failing.iter().filter_map(problem).take(MOST_PROBLEMS));
        problems.extend(errors::old_errors(agents, host).take(MOST_PROBLEMS));
        problems.extend(congestion::problems(agents, host));
        host.set_problems(&problems)
    }

    fn check_reading(&self, host: &Host) -> Result<()> {
        let cause = match (self.settings.is_on, host.role()) {
            (false, _) => "`perfmgr FALSE` has switched it off",
            (_, SmState::MASTER) if self.has_swept => return Ok(()),
            (_, SmState::MASTER) => "the first sweep has not ended; ask again soon",
            _ => "only the master reads counters",
        };
        Err(Error::new(ErrorKind::Unavailable, cause))
    }

    fn status(&self, host: &Host, json: bool) -> String {
        let (record, interval) = (&self.record, self.settings.interval.as_secs_f64());
        let ports = self
            .agents
            .ports()
            .filter(|(_, port)| port.read_at.is_some())
            .count();
        let [silent, refusing] =
            [record.silent, record.refusing].map(|counts| counts[0] + counts[1]);
        match self.check_reading(host) {
            reading if json => json!({
                "is_reading": reading.is_ok(),
                "rounds": record.rounds,
                "interval_seconds": interval,
                "round_seconds": record.seconds,
                "ports": ports,
                "silent_devices": silent,
                "refusing_devices": refusing,
                "clears": record.clears,
                "drained_cables": self.drained.len(),
            })
            .to_string(),
            Err(why) => format!("Not reading: {why}"),
            Ok(()) => format!(
                "{} rounds, {interval} s apart. The last read {ports} ports in {:.3} s; {silent} devices were silent, and {refusing} refused.",
                record.rounds, record.seconds,
            ),
        }
    }

    fn show(
        &self,
        host: &Host,
        json: bool,
        is_wanted: impl Fn(LinkEnd, &Port) -> bool,
    ) -> Result<String> {
        self.check_reading(host)?;
        let ports = Vec::from_iter(
            self.agents
                .ports()
                .filter(|&(end, port)| is_wanted(end, port)),
        );
        Ok(match ports.is_empty() {
            _ if json => commands::as_json(host, &ports, &self.drained),
            true if self.record.rounds == 0 => "The first round has not ended.".into(),
            true => "No such port has been read.".into(),
            false => commands::as_text(host, &ports),
        })
    }
}

impl Service for Counters {
    const PROBLEM_KINDS: &CStr = c"failing_link congested_link old_errors";

    fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            settings: Settings::read(options)?,
            agents: Agents::default(),
            has_swept: false,
            round: None,
            rounds_begun: 0,
            record: Record::default(),
            drained: BTreeSet::new(),
            memory: Memory::default(),
        })
    }

    /// A reload may start it long after the first sweep.
    fn start(&mut self, host: &Host) -> Result<()> {
        if self.rounds_begun == 0 {
            self.memory = Memory::load(host);
        }
        self.has_swept = host.role() == SmState::MASTER
            && host.subnet().is_some_and(|subnet| subnet.node_count() > 0);
        self.reschedule(host)
    }

    fn on_timer(&mut self, host: &Host, _: u64) -> Result<()> {
        self.begin_round(host)
    }

    fn on_reply(&mut self, host: &Host, token: u64, reply: Option<&[u8]>) -> Result<()> {
        let Some(round) = &mut self.round else {
            return Ok(());
        };
        if let Err(error) = round.take_reply(&mut self.agents, host, &self.settings, token, reply) {
            self.round = None;
            return self.reschedule(host).and(Err(error));
        }
        self.end_round(host)
    }

    fn on_event(&mut self, host: &Host, event: &Event) -> Result<()> {
        match event.kind {
            EventKind::Role(_) => self.has_swept = false,
            EventKind::LinkUp(near, far) | EventKind::LinkDown(near, far) => {
                for end in [near, far] {
                    self.agents.port_mut(end).map(Port::retrain);
                }
                return Ok(());
            }
            EventKind::Missed(_) => return self.start(host),
            _ if event.topic == "sweep" && !self.has_swept => self.has_swept = true,
            _ => return Ok(()),
        }
        self.reschedule(host)
    }

    fn on_command(&mut self, host: &Host, command: &Command) -> Result<String> {
        let text = |text: &str| {
            if command.json {
                json!({ "text": text }).to_string()
            } else {
                text.into()
            }
        };
        match Vec::from_iter(command.words.iter().map(String::as_str))[..] {
            ["help" | "--help"] => Ok(text(commands::HELP)),
            ["status"] => Ok(self.status(host, command.json)),
            ["rates"] => self
                .check_reading(host)
                .map(|()| commands::rates(self.agents.ports())),
            ["read"] => {
                self.check_reading(host)?;
                self.begin_round(host).map(|()| text("A round has begun."))
            }
            ["errors"] => self.show(host, command.json, |_, port| {
                let mut errors = Counter::ALL.iter().filter(|counter| counter.is_error());
                errors.any(|&counter| port.tally(counter).is_some_and(|tally| tally.total > 0))
            }),
            ["show", name] => {
                self.check_reading(host)?;
                let picks = BTreeSet::from_iter(host.select(name)?);
                self.show(host, command.json, |end, _| {
                    picks.contains(&end) || picks.contains(&LinkEnd { port: 0, ..end })
                })
            }
            _ => Err(Error::invalid(
                "the commands are `status`, `show NAME`, `errors`, `rates`, `read` and `help`",
            )),
        }
    }

    fn on_scrape(&mut self, host: &Host, page: &mut Metrics) -> Result<()> {
        // A standby's totals would pass for today's.
        if self.may_read(host) && self.record.rounds > 0 {
            metrics::write(
                page,
                host,
                &self.agents,
                &self.record,
                !self.settings.forgets_nodes,
            );
        }
        Ok(())
    }

    fn reconfigure(&mut self, host: &Host, options: &Options) -> Result<()> {
        let before = std::mem::replace(&mut self.settings, Settings::read(options)?);
        if before.asks_capabilities != self.settings.asks_capabilities {
            // Totals from counters of one width cannot go on from those of another.
            (self.agents, self.round) = (Agents::default(), None);
        }
        if self.may_read(host) && self.round.is_none() {
            self.raise(host)?;
        }
        self.reschedule(host)
    }
}
