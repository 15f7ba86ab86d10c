use std::ffi::CString;

use rsm_wire::Guid;

use crate::LinkEnd;
use crate::abi::*;
use crate::bridge::{Growable, c_string, text_at};

/// How much a problem matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Severity {
    /// Nothing is broken.
    Advice = RSM_SEVERITY_ADVICE,
    /// It needs an operator's eye.
    Warning = RSM_SEVERITY_WARNING,
    /// It needs action.
    Error = RSM_SEVERITY_ERROR,
}

/// Something that a service has found: a problem, or a note.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Lower-case letters, digits and `_`.
    pub kind: String,
    /// How much it matters.
    pub severity: Severity,
    /// The port concerned. A problem keeps its start while its kind and place stay.
    pub place: Option<LinkEnd>,
    /// The other end of its cable.
    pub far: Option<LinkEnd>,
    /// What was found, in one line. The host puts the place before it.
    pub text: String,
    /// The next step. It may be empty.
    pub cure: String,
}

impl Finding {
    /// A finding with no place and no cure.
    pub fn new(kind: impl Into<String>, severity: Severity, text: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            severity,
            place: None,
            far: None,
            text: text.into(),
            cure: String::new(),
        }
    }

    /// The same at a port, whose cable may lead to `far`.
    #[must_use]
    pub fn at(mut self, place: LinkEnd, far: Option<LinkEnd>) -> Self {
        (self.place, self.far) = (Some(place), far);
        self
    }

    /// The same with a next step.
    #[must_use]
    pub fn with_cure(mut self, cure: impl Into<String>) -> Self {
        self.cure = cure.into();
        self
    }

    /// The table, and the strings that it points into.
    pub(super) fn to_raw(&self) -> (RsmFinding, [CString; 3]) {
        let strings = [&self.kind, &self.text, &self.cure].map(|text| c_string(text));
        let raw = RsmFinding {
            kind: strings[0].as_ptr(),
            text: strings[1].as_ptr(),
            cure: strings[2].as_ptr(),
            place: self.place.into(),
            far_end: self.far.into(),
            severity: self.severity as u32,
            ..Growable::empty()
        };
        (raw, strings)
    }

    /// # Safety
    /// `raw` keeps the contract of [`RsmFinding`].
    #[doc(hidden)]
    pub unsafe fn from_raw(raw: *const RsmFinding) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let raw = RsmFinding::read(raw);
            Self {
                kind: text_at(raw.kind).into_owned(),
                severity: match raw.severity {
                    RSM_SEVERITY_ADVICE => Severity::Advice,
                    RSM_SEVERITY_WARNING => Severity::Warning,
                    _ => Severity::Error,
                },
                place: raw.place.into(),
                far: raw.far_end.into(),
                text: text_at(raw.text).into_owned(),
                cure: text_at(raw.cure).into_owned(),
            }
        }
    }
}

impl From<Option<LinkEnd>> for RsmPlace {
    fn from(end: Option<LinkEnd>) -> Self {
        let (guid, port) = end.map_or((0, 0), |end| (end.node.0, end.port));
        let reserved = [0; _];
        Self {
            guid,
            port,
            reserved,
        }
    }
}

impl From<RsmPlace> for Option<LinkEnd> {
    fn from(RsmPlace { guid, port, .. }: RsmPlace) -> Self {
        let node = Guid(guid);
        (guid != 0).then_some(LinkEnd { node, port })
    }
}
