//! Something that happened.

use rsm_wire::{Guid, Notice};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::status::Sweep;
use super::values::{AsText, Place, Role, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Rises by 1 within a run, and no two runs share one. A remark to one reader has that of the event before it.
    pub sequence: u64,
    /// When it happened.
    pub time: Time,
    #[serde(flatten)]
    pub detail: Detail,
    /// In one line.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Detail {
    /// A remark: the first line of every stream.
    Following,
    /// A remark: the reader has fallen behind.
    Missed {
        count: u64,
    },
    Role {
        role: Role,
    },
    Sweep(Sweep),
    Trap {
        number: u16,
        lid: u16,
        /// For listener plugins. It may hold a key that was tried.
        #[serde(skip)]
        notice: Notice,
    },
    Link {
        up: bool,
        ends: [Place; 2],
    },
    Port {
        up: bool,
        place: Place,
        #[serde(with = "AsText")]
        port_guid: Guid,
        lid: u16,
    },
    /// A problem began or ended.
    Problem {
        raised: bool,
        problem: Box<Problem>,
    },
    /// Something that a service plugin has seen.
    Note {
        service: String,
        kind: String,
        place: Option<Place>,
        far: Option<Place>,
        note: String,
    },
}

impl Event {
    pub(crate) fn new(sequence: u64, detail: Detail) -> Self {
        Self {
            sequence,
            time: Time::now(),
            text: detail.text(),
            detail,
        }
    }
}

impl Detail {
    /// `None` for what concerns only the daemon.
    pub(crate) fn of(event: &rsm_manager::Event) -> Option<Self> {
        use rsm_manager::Event;
        Some(match event {
            Event::Role(role) => Self::Role {
                role: (*role).into(),
            },
            Event::Swept(sweep) => Self::Sweep(Sweep::new(sweep)),
            Event::Trap(notice) => Self::Trap {
                number: notice.trap().0,
                lid: notice.issuer_lid().0,
                notice: *notice,
            },
            Event::Link { ends, up } => Self::Link {
                up: *up,
                ends: ends.each_ref().map(Place::from),
            },
            Event::Port {
                place,
                guid,
                lid,
                up,
            } => Self::Port {
                up: *up,
                place: place.into(),
                port_guid: *guid,
                lid: lid.0,
            },
            _ => return None,
        })
    }

    fn text(&self) -> String {
        let state = |up: &bool| if *up { "up" } else { "down" };
        match self {
            Self::Following => "following events".into(),
            Self::Missed { count } => format!("missed {count} events, which were not read in time"),
            Self::Role { role } => format!("the role is {role}"),
            Self::Sweep(sweep) => {
                let outcome = if sweep.whole {
                    "done"
                } else {
                    "left incomplete"
                };
                format!(
                    "{} sweep {outcome} in {:.3} s, with {} Gets and {} Sets",
                    sweep.kind, sweep.seconds, sweep.gets, sweep.sets
                )
            }
            Self::Trap {
                number,
                lid,
                notice,
            } if notice.is_generic() => {
                let name = notice.trap().name().unwrap_or("unknown");
                format!("trap {number} ({name}) from LID {lid}")
            }
            Self::Trap { lid, notice, .. } => {
                format!("a trap of vendor {:#08x} from LID {lid}", notice.producer())
            }
            Self::Link { up, ends } => format!("link {}: {} to {}", state(up), ends[0], ends[1]),
            Self::Port { up, place, lid, .. } => format!("port {}: {place}, LID {lid}", state(up)),
            Self::Problem {
                raised: true,
                problem,
            } => format!("problem: {problem}"),
            Self::Problem { problem, .. } => format!("no longer a problem: {problem}"),
            Self::Note {
                place: Some(place),
                note,
                ..
            } => format!("{place}: {note}"),
            Self::Note { note, .. } => note.clone(),
        }
    }
}
