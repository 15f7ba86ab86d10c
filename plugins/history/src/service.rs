//! Gathers events, and writes them a batch at a time.

use std::collections::HashMap;
use std::ffi::CStr;
use std::mem;
use std::time::{Duration, SystemTime};

use rsm_plugin::wire::{Guid, SmState};
use rsm_plugin::{
    Command, Error, ErrorKind, Event, EventKind, Finding, Host, LinkEnd, Options, Result, Service,
    Severity,
};

use crate::commands::{self, Answer, Question};
use crate::names::Names;
use crate::store::{Batch, Bounds, Cable, Drops, Entry, Store};

/// The timers.
const WRITE: u64 = 0;
const TIDY: u64 = 1;
const REOPEN: u64 = 2;
const WRITE_DELAY: Duration = Duration::from_millis(250);
const RETRY_DELAY: Duration = Duration::from_secs(5);
const TIDY_INTERVAL: Duration = Duration::from_secs(3600);
/// The entries that wait for a disk which fails. Later ones are lost.
const MOST_WAITING: usize = 100_000;
/// A trap that a device repeats within this many milliseconds is kept once.
const TRAP_ECHO: i64 = 60_000;

const FLAPPING_DROPS: u32 = 7;
/// A node that loses so many cables at once has itself gone down.
const NODE_LOSS: usize = 3;
/// A host's link that is back within so many milliseconds was not down for a restart.
const BRIEF: i64 = 60_000;
const MOST_PROBLEMS: usize = 1024;

pub(crate) struct History {
    bounds: Bounds,
    store: Option<Store>,
    /// Why the file is not used, and why the last write failed.
    file_fault: Option<String>,
    write_fault: Option<String>,
    batch: Batch,
    is_write_due: bool,
    names: Names,
    are_names_stale: bool,
    /// Since the last write: each cable that went down, or came up, and when.
    link_changes: Vec<(Cable, bool, i64)>,
    /// The hosts' cables that are down, and since when.
    host_links_down: HashMap<Cable, i64>,
    recent_traps: HashMap<String, i64>,
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as i64
}

fn read_bounds(options: &Options) -> Result<Bounds> {
    let at_least_1 = |key, default: u16| match options.number(key)?.unwrap_or(default) {
        0 => Err(Error::invalid(format!("option {key} is from 1 to 65535"))),
        value => Ok(i64::from(value)),
    };
    Ok(Bounds {
        bytes: at_least_1("max_mib", 64)? << 20,
        age: at_least_1("max_days", 90)? * 86_400_000,
    })
}

fn failure(error: Box<dyn std::error::Error>) -> Error {
    Error::other(format!("history.db: {error}"))
}

impl History {
    fn store(&mut self) -> Result<&mut Store> {
        self.store
            .as_mut()
            .ok_or(Error::other("it has not started"))
    }

    /// Takes what is in memory to the file, or else tries again later.
    fn move_to_file(&mut self, host: &Host) -> Result<()> {
        let (now, bounds) = (milliseconds(host.wall_time()), self.bounds);
        let moved = match host.state_folder().map(|folder| folder.join("history.db")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => Err(error.to_string()),
            Ok(file) => (self.store()?.copy_to(&file, now, bounds))
                .map_err(|error| format!("{}: {error}", file.display())),
        };
        self.file_fault = moved
            .as_ref()
            .err()
            .map(|fault| format!("history is kept in memory only: {fault}"));
        let Ok(store) = moved else {
            return host.set_timer(REOPEN, RETRY_DELAY);
        };
        self.names.by_node = store.names().map_err(failure)?;
        (self.store, self.are_names_stale) = (Some(store), true);
        Ok(())
    }

    fn add(&mut self, host: &Host, entry: Entry) -> Result<()> {
        if self.batch.entries.len() < MOST_WAITING {
            self.batch.entries.push(entry);
        }
        match mem::replace(&mut self.is_write_due, true) {
            true => Ok(()),
            false => host.set_timer(WRITE, WRITE_DELAY),
        }
    }

    /// Turns the link changes into counts of drops.
    fn count_drops(&mut self) {
        let mut lost = HashMap::<Guid, Vec<Cable>>::new();
        for &(cable, ..) in self.link_changes.iter().filter(|(_, is_up, _)| !is_up) {
            for end in cable {
                let cables = lost.entry(end.node).or_default();
                if cables.len() < NODE_LOSS && !cables.contains(&cable) {
                    cables.push(cable);
                }
            }
        }
        for (cable, is_up, time) in mem::take(&mut self.link_changes) {
            let (all, unexplained) = if is_up {
                let down_since = self.host_links_down.remove(&cable);
                (false, down_since.is_some_and(|since| time - since < BRIEF))
            } else if cable.iter().any(|end| lost[&end.node].len() >= NODE_LOSS) {
                continue;
            } else {
                let is_trunk = cable
                    .iter()
                    .all(|end| self.names.switches.contains(&end.node));
                self.host_links_down
                    .extend((!is_trunk).then_some((cable, time)));
                (true, is_trunk)
            };
            if (all || unexplained) && self.batch.drops.len() < MOST_WAITING {
                let drops = Drops {
                    all: all.into(),
                    unexplained: unexplained.into(),
                    first: time,
                    last: time,
                };
                self.batch.drops.push((cable, drops));
            }
        }
    }

    fn write(&mut self, host: &Host) -> Result<()> {
        let (now, bounds) = (milliseconds(host.wall_time()), self.bounds);
        if mem::take(&mut self.are_names_stale) {
            self.names.follow(host, false, &mut self.batch.names);
        }
        self.count_drops();
        self.recent_traps.retain(|_, time| now - *time < TRAP_ECHO);
        self.host_links_down.retain(|_, time| now - *time < BRIEF);
        let batch = mem::take(&mut self.batch);
        let written = self.store()?.write(&batch, now, bounds);
        self.write_fault = written
            .err()
            .map(|error| format!("history.db cannot be written: {error}"));
        self.is_write_due = self.write_fault.is_some();
        if self.is_write_due {
            self.batch = batch;
            host.set_timer(WRITE, RETRY_DELAY)?;
        }
        self.raise(host)
    }

    fn raise(&mut self, host: &Host) -> Result<()> {
        // Only the master sees whether a cable still drops.
        let cables = self.store()?.drops(FLAPPING_DROPS).unwrap_or_default();
        let cables = cables
            .into_iter()
            .filter(|_| host.role() == SmState::MASTER);
        let problem = |(mut cable, drops): (Cable, Drops)| {
            cable.sort_by_key(|end| !self.names.switches.contains(&end.node));
            let [near, far] = cable;
            let (severity, doubt) = match drops.unexplained >= FLAPPING_DROPS {
                true => (Severity::Warning, ""),
                false => (Severity::Advice, "; restarts of its host may explain that"),
            };
            let (name, first, last) = (
                self.names.of(far.node),
                commands::time(drops.first),
                commands::time(drops.last),
            );
            let text = format!(
                "the cable to \"{name}\" port {} has dropped {} times, from {first} to {last}{doubt}",
                far.port, drops.all
            );
            let cure = format!(
                "reseat or replace it, and then run `rsm ctl history forget {}:{}`",
                near.node, near.port
            );
            Finding::new("unstable_link", severity, text)
                .at(near, Some(far))
                .with_cure(cure)
        };
        let mut problems = Vec::from_iter(cables.take(MOST_PROBLEMS).map(problem));
        let not_stored = |fault, cure| {
            Finding::new("history_not_stored", Severity::Warning, fault).with_cure(cure)
        };
        problems.extend(self.file_fault.iter().map(|fault| {
            not_stored(
                fault,
                "mend the state folder, or move the file away; it is tried again",
            )
        }));
        problems.extend(
            self.write_fault
                .iter()
                .map(|fault| not_stored(fault, "make room in the state folder, or mend its disk")),
        );
        host.set_problems(&problems)
    }

    fn answer(&mut self, host: &Host, question: &Question<'_>) -> Result<Answer> {
        let selection = question
            .name
            .map(|name| self.names.select(host, name))
            .transpose()?;
        let is_wanted = |ends: &[Option<LinkEnd>; 2]| {
            selection
                .as_ref()
                .is_none_or(|selection| ends.iter().flatten().any(|&end| selection.holds(end)))
        };
        let store = self.store()?;
        let (entries, has_more) = store
            .entries(question.since, question.most, is_wanted)
            .map_err(failure)?;
        let mut cables = store.drops(1).map_err(failure)?;
        cables.retain(|(cable, drops)| drops.last >= question.since && is_wanted(&cable.map(Some)));
        Ok(Answer {
            entries,
            has_more,
            cables,
        })
    }
}

impl Service for History {
    const PROBLEM_KINDS: &CStr = c"unstable_link history_not_stored";

    fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            bounds: read_bounds(options)?,
            store: None,
            file_fault: None,
            write_fault: None,
            batch: Batch::default(),
            is_write_due: false,
            names: Names::default(),
            are_names_stale: true,
            link_changes: Vec::new(),
            host_links_down: HashMap::new(),
            recent_traps: HashMap::new(),
        })
    }

    fn start(&mut self, host: &Host) -> Result<()> {
        self.store = Some(Store::open(None).map_err(failure)?);
        self.move_to_file(host)?;
        let (time, text) = (milliseconds(host.wall_time()), "the manager started".into());
        self.add(
            host,
            Entry {
                time,
                event: "start".into(),
                kind: String::new(),
                ends: [None; 2],
                text,
            },
        )?;
        host.set_timer(TIDY, TIDY_INTERVAL)
    }

    fn on_timer(&mut self, host: &Host, timer: u64) -> Result<()> {
        if timer == REOPEN {
            self.move_to_file(host)?;
        } else if timer == TIDY {
            host.set_timer(TIDY, TIDY_INTERVAL)?;
            // So that the names of nodes which are still here do not grow old.
            self.names.follow(host, true, &mut self.batch.names);
        }
        self.write(host)
    }

    fn on_event(&mut self, host: &Host, event: &Event) -> Result<()> {
        let (time, subnet) = (milliseconds(event.time), host.subnet());
        if event.topic == "sweep" && self.names.ports.is_empty() {
            // At once, since a node may be gone by the next write.
            self.names.follow(host, false, &mut self.batch.names);
        }
        self.are_names_stale |= event.topic == "sweep";
        let end_of = |port: rsm_plugin::SubnetPort| {
            Some(LinkEnd {
                node: subnet?.node(port.node)?.guid,
                port: port.number,
            })
        };
        let by_guid = |guid| {
            [
                self.names
                    .ports
                    .get(&guid)
                    .copied()
                    .or_else(|| end_of(subnet?.port_by_guid(guid)?)),
                None,
            ]
        };
        let (name, kind, ends) = match event.kind {
            EventKind::LinkUp(near, far) | EventKind::LinkDown(near, far) => {
                let is_up = matches!(event.kind, EventKind::LinkUp(..));
                self.link_changes
                    .push(([near.min(far), near.max(far)], is_up, time));
                (
                    if is_up { "link_up" } else { "link_down" },
                    "",
                    [Some(near), Some(far)],
                )
            }
            EventKind::PortUp(guid, _) => ("port_up", "", by_guid(guid)),
            EventKind::PortDown(guid, _) => ("port_down", "", by_guid(guid)),
            EventKind::Problem(near, far) => ("problem", &*event.topic, [near, far]),
            EventKind::ProblemEnded(near, far) => ("problem_ended", &*event.topic, [near, far]),
            EventKind::Note(near, far) => ("note", &*event.topic, [near, far]),
            EventKind::Trap(_) if self.recent_traps.contains_key(&event.text) => return Ok(()),
            EventKind::Trap(notice) => {
                self.recent_traps.insert(event.text.clone(), time);
                let issuer = subnet.and_then(|subnet| subnet.port_by_lid(notice.issuer_lid()));
                ("trap", "", [issuer.and_then(end_of), None])
            }
            _ => (&*event.topic, "", [None; 2]),
        };
        self.add(
            host,
            Entry {
                time,
                event: name.into(),
                kind: kind.into(),
                ends,
                text: event.text.clone(),
            },
        )
    }

    fn on_command(&mut self, host: &Host, command: &Command) -> Result<String> {
        self.write(host)?;
        let text = |text: &str| {
            if command.json {
                serde_json::json!({ "text": text }).to_string()
            } else {
                text.into()
            }
        };
        let words = Vec::from_iter(command.words.iter().map(String::as_str));
        let about = |name| Question {
            since: i64::MIN,
            most: 10,
            name: Some(name),
        };
        let answer = match words[..] {
            ["help" | "--help"] => return Ok(text(commands::HELP)),
            ["list", ref words @ ..] => self.answer(host, &Question::parse(words)?)?,
            ["show", name] => self.answer(host, &about(name))?,
            ["forget", name] => {
                let cables = Vec::from_iter(
                    self.answer(host, &about(name))?
                        .cables
                        .into_iter()
                        .map(|(cable, _)| cable),
                );
                self.store()?.forget_drops(&cables).map_err(failure)?;
                self.raise(host)?;
                return Ok(text(&format!(
                    "Cables whose drops are forgotten: {}",
                    cables.len()
                )));
            }
            _ => {
                return Err(Error::invalid(
                    "the commands are `list`, `show NAME`, `forget NAME` and `help`",
                ));
            }
        };
        Ok(if command.json {
            answer.json(&self.names)
        } else {
            answer.text(&self.names)
        })
    }

    fn reconfigure(&mut self, host: &Host, options: &Options) -> Result<()> {
        self.bounds = read_bounds(options)?;
        self.write(host)
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.count_drops();
        let (bounds, now) = (
            self.bounds,
            self.batch.entries.iter().map(|entry| entry.time).max(),
        );
        if let Some((store, now)) = self.store.as_mut().zip(now)
            && let Err(error) = store.write(&self.batch, now, bounds)
        {
            rsm_plugin::log::warn!("the last events are not stored: {}", failure(error));
        }
    }
}
