//! The failing cables, kept on disk so that a restart does not put traffic back on them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rsm_plugin::wire::{Counter, Guid};
use rsm_plugin::{Host, LinkEnd, log};
use serde::{Deserialize, Serialize};

use crate::agent::Agents;
use crate::errors::allowance;
use crate::port::Port;
use crate::settings::Settings;

/// The number is the format's version.
const FILE: &str = "failing-1.json";
/// An entry lasts no longer, whatever the clock has done.
const MOST_MINUTES: u64 = 61;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Failing {
    /// A node's GUID and a port. The first is the end at which the errors arrive.
    ends: [(u64, u8); 2],
    /// The minute since 1970 by which its allowance will have caught up.
    until: u64,
    /// What that end's counter showed. Another value means that the link has trained since.
    link_downs: Option<u64>,
    is_drained: bool,
}

#[derive(Default)]
pub(crate) struct Memory {
    file: Option<PathBuf>,
    cables: Vec<Failing>,
    is_unsaved: bool,
}

fn minutes(host: &Host) -> f64 {
    let since = host.wall_time().duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64() / 60.0
}

fn link_downs(port: &Port) -> Option<u64> {
    port.tally(Counter::LinkDowns).map(|tally| tally.shown)
}

impl Failing {
    fn ends(&self) -> [LinkEnd; 2] {
        self.ends.map(|(node, port)| LinkEnd {
            node: Guid(node),
            port,
        })
    }

    fn seconds_left(&self, host: &Host) -> Option<f64> {
        let left = self.until as f64 - minutes(host);
        (left > 0.0 && left <= MOST_MINUTES as f64).then_some(left * 60.0)
    }
}

impl Memory {
    pub(crate) fn load(host: &Host) -> Self {
        let file = host.state_folder().ok().map(|folder| folder.join(FILE));
        let read = |file: &Path| io::Result::Ok(serde_json::from_slice(&fs::read(file)?)?);
        let cables = file.as_deref().map(|file| {
            read(file).unwrap_or_else(|error| {
                if error.kind() != ErrorKind::NotFound {
                    let file = file.display();
                    log::warn!("cannot read {file}: {error}; failing cables are found afresh");
                }
                Vec::new()
            })
        });
        Self {
            file,
            cables: cables.unwrap_or_default(),
            is_unsaved: false,
        }
    }

    /// Each by its lower end.
    pub(crate) fn drained(&self, host: &Host) -> BTreeSet<LinkEnd> {
        let cables = self.cables.iter();
        let cables = cables.filter(|cable| cable.is_drained && cable.seconds_left(host).is_some());
        cables
            .filter_map(|cable| cable.ends().into_iter().min())
            .collect()
    }

    /// Gives the ports that have just had their first reading the errors that they still owe.
    pub(crate) fn restore(&self, agents: &mut Agents, host: &Host, settings: &Settings) {
        for cable in &self.cables {
            let [near, far] = cable.ends();
            if let Some((port, seconds)) = agents.port_mut(near).zip(cable.seconds_left(host))
                && port.is_fresh
                && port.seconds == 0.0
                && port.link.is_some_and(|link| link.far == far)
                && link_downs(port) == cable.link_downs
            {
                (port.excess, port.is_failing) = (seconds * allowance(port, settings), true);
            }
        }
    }

    /// Stores the cables that are `failing` now, and keeps those whose ports have not been read.
    pub(crate) fn keep(
        &mut self,
        (agents, host, settings): (&Agents, &Host, &Settings),
        failing: &[(LinkEnd, LinkEnd)],
        drained: &BTreeSet<LinkEnd>,
    ) {
        let entry = |&(near, far): &(LinkEnd, LinkEnd)| {
            let port = agents.find(near)?.1;
            let left = port.excess / allowance(port, settings) / 60.0;
            Some(Failing {
                ends: [near, far].map(|end| (end.node.0, end.port)),
                until: (minutes(host) + left).round() as u64,
                link_downs: link_downs(port),
                is_drained: drained.contains(&near.min(far)),
            })
        };
        let unread = self.cables.iter().filter(|cable| {
            let port = agents.find(cable.ends()[0]);
            port.is_none_or(|(_, port)| port.read_at.is_none())
                && cable.seconds_left(host).is_some()
        });
        let mut cables = Vec::from_iter(failing.iter().filter_map(entry).chain(unread.cloned()));
        cables.sort_by_key(|cable| cable.ends);
        if cables == self.cables && !self.is_unsaved {
            return;
        }
        self.cables = cables;
        let Some(file) = &self.file else { return };
        let failure = self.save(file).err();
        if let Some(error) = failure.as_ref().filter(|_| !self.is_unsaved) {
            let file = file.display();
            log::warn!("cannot write {file}: {error}; a restart would forget the failing cables");
        }
        self.is_unsaved = failure.is_some();
    }

    fn save(&self, file: &Path) -> io::Result<()> {
        let draft = file.with_extension("new");
        let mut opened = File::create(&draft)?;
        opened.write_all(&serde_json::to_vec(&self.cables)?)?;
        opened.sync_all()?;
        fs::rename(draft, file)
    }
}
