//! One line of `rsm ctl events`.

use std::fmt;
use std::time::SystemTime;

use rsm_manager::Event;
use serde::Serialize;

use super::status::Sweep;
use super::{Place, role_name};

#[derive(Serialize)]
pub(crate) struct EventReport {
    time: String,
    #[serde(flatten)]
    detail: Detail,
    text: String,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Detail {
    /// The first line of every stream.
    Following,
    Missed {
        count: u64,
    },
    Role {
        role: &'static str,
    },
    Sweep(Sweep),
    Trap {
        number: u16,
        lid: u16,
    },
    Link {
        up: bool,
        ends: [Place; 2],
    },
    Port {
        up: bool,
        place: Place,
        port_guid: String,
        lid: u16,
    },
}

impl EventReport {
    pub(crate) fn new(event: &Event) -> Option<Self> {
        let detail = match event {
            Event::Role(role) => Detail::Role {
                role: role_name(*role),
            },
            Event::Swept(sweep) => Detail::Sweep(sweep.as_ref().into()),
            Event::Trap(notice) => Detail::Trap {
                number: notice.trap().0,
                lid: notice.issuer_lid().0,
            },
            Event::Link { ends, up } => Detail::Link {
                up: *up,
                ends: ends.each_ref().map(Place::from),
            },
            Event::Port {
                place,
                guid,
                lid,
                up,
            } => Detail::Port {
                up: *up,
                place: place.into(),
                port_guid: guid.to_string(),
                lid: lid.0,
            },
            _ => return None,
        };
        Some(Self::now(detail, rsm_daemon::describe(event)?))
    }

    pub(crate) fn following() -> Self {
        Self::now(Detail::Following, "following events".into())
    }

    pub(crate) fn missed(count: u64) -> Self {
        let text = format!("missed {count} events, which were not read in time");
        Self::now(Detail::Missed { count }, text)
    }

    fn now(detail: Detail, text: String) -> Self {
        let time = jiff::Timestamp::try_from(SystemTime::now()).unwrap_or_default();
        Self {
            time: format!("{time:.3}"),
            detail,
            text,
        }
    }
}

impl fmt::Display for EventReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.time, self.text)
    }
}
