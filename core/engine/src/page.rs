//! One service's metrics, in Prometheus's text format. A large fabric has over a million series, so
//! each is written as it is given, and none is kept.

use std::collections::HashSet;
use std::io::Write;

use rsm_wire::Printable;

use crate::{Error, Result};

const MOST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct Page {
    text: Vec<u8>,
    family: String,
    /// Written before the first series, so that an empty metric takes no room.
    heading: String,
    families: HashSet<String>,
    fault: Option<String>,
}

fn is_name(name: &[u8]) -> bool {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(fits)
}

impl Page {
    pub(crate) fn family(&mut self, name: &str, help: &str) {
        if !is_name(name.as_bytes()) || !self.families.insert(name.to_owned()) {
            self.refuse("metric", name.as_bytes());
        }
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let help = help.replace('\\', r"\\").replace('\n', r"\n");
        self.heading = format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        name.clone_into(&mut self.family);
    }

    pub(crate) fn sample<'a>(
        &mut self,
        labels: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        value: f64,
    ) {
        if self.family.is_empty() {
            self.fault = Some("it gave a series before any metric".into());
        } else if self.text.len() > MOST_BYTES {
            self.fault = Some("its metrics are over 1 GiB".into());
        }
        if self.fault.is_some() {
            return;
        }
        self.text.extend(std::mem::take(&mut self.heading).bytes());
        self.text.extend_from_slice(self.family.as_bytes());
        let mut divider = b'{';
        for (name, text) in labels {
            if !is_name(name) {
                self.refuse("label", name);
            }
            self.text.push(std::mem::replace(&mut divider, b','));
            self.text.extend_from_slice(name);
            self.text.extend_from_slice(b"=\"");
            self.quote(text);
            self.text.push(b'"');
        }
        self.text
            .extend_from_slice(if divider == b',' { b"} " } else { b" " });
        if value as u64 as f64 == value && value < u64::MAX as f64 {
            let mut digits = itoa::Buffer::new();
            self.text
                .extend_from_slice(digits.format(value as u64).as_bytes());
        } else {
            let _ = write!(self.text, "{value}");
        }
        self.text.push(b'\n');
    }

    fn quote(&mut self, text: &[u8]) {
        let is_plain = |byte: &u8| byte.is_ascii() && !matches!(byte, b'\\' | b'"' | b'\n');
        if text.iter().all(is_plain) {
            return self.text.extend_from_slice(text);
        }
        let text = String::from_utf8_lossy(text).replace('\\', r"\\");
        self.text
            .extend(text.replace('"', "\\\"").replace('\n', r"\n").bytes());
    }

    fn refuse(&mut self, what: &str, name: &[u8]) {
        let name = String::from_utf8_lossy(name);
        let fault = format!(
            "the {what} name `{}` is not valid, or is repeated",
            Printable(&name)
        );
        self.fault.get_or_insert(fault);
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>> {
        self.fault
            .map_or(Ok(self.text), |fault| Err(Error::invalid(fault)))
    }
}
