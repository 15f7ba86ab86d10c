//! Forwarding tables as text, in the form of `opensm-lfts.dump` and of `ibroute`'s output.
//!
//! Such a file has a line for every switch and LID, so it is read a line at a time, into about a
//! byte an entry.

use std::collections::HashMap;
use std::io::{self, BufRead};
use std::sync::Arc;

use rsm_wire::Guid;

use crate::text::hex_digits;

/// What lfts_file holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lfts {
    /// Each LID that has entries, and the port GUID that they give for it.
    pub destinations: Vec<(u16, Option<Guid>)>,
    /// In the file's order.
    pub tables: Vec<Lft>,
    /// The first line that cannot be read, and why. Reading ended there.
    pub fault: Option<(usize, &'static str)>,
    /// Whether any line is more than a comment.
    pub(crate) has_content: bool,
}

/// One switch's entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lft {
    /// The switch's GUID.
    pub switch: Guid,
    /// By entry: an index into [`Lfts::destinations`]. The same `Arc` as the table before, if equal.
    pub destinations: Arc<[u32]>,
    /// By entry.
    pub ports: Vec<u8>,
}

/// Which table the entries that follow belong to.
#[derive(Default)]
enum Section {
    #[default]
    None,
    Multicast,
    Switch(Guid),
}

#[derive(Default)]
struct Reader {
    lfts: Lfts,
    places: HashMap<(u16, Option<Guid>), u32>,
    section: Section,
    destinations: Vec<u32>,
    ports: Vec<u8>,
}

impl Lfts {
    /// `None` if there is no text at all.
    pub fn read(text: impl BufRead) -> io::Result<Option<Self>> {
        let (mut reader, mut number) = (Reader::default(), 0);
        'file: for line in text.split(b'\n') {
            let line = line?;
            if line.contains(&0) {
                return Err(io::Error::other(
                    "it holds NUL bytes; save it as UTF-8 text",
                ));
            }
            for line in String::from_utf8_lossy(&line)
                .trim_end_matches('\r')
                .split('\r')
            {
                number += 1;
                if let Err(problem) = reader.take(line.trim_start_matches('\u{FEFF}')) {
                    reader.lfts.fault = Some((number, problem));
                    break 'file;
                }
            }
        }
        reader.begin(Section::None);
        Ok((number > 0).then_some(reader.lfts))
    }
}

impl Reader {
    fn take(&mut self, line: &str) -> Result<(), &'static str> {
        let mut words = line.split_whitespace();
        let first = words.next().unwrap_or("#");
        self.lfts.has_content |= !first.starts_with('#');
        if first.eq_ignore_ascii_case("unicast") {
            let guid = guid_after("guid", words).flatten();
            self.begin(Section::Switch(guid.ok_or(
                "expected the switch's GUID, as in \"guid 0x0002c9020040c7a8\"",
            )?));
        } else if first.eq_ignore_ascii_case("multicast") {
            self.begin(Section::Multicast);
        } else if let Some(digits) = hex_digits(first) {
            match self.section {
                Section::None => return Err("an entry comes before any \"Unicast lids\" line"),
                Section::Multicast => return Ok(()),
                Section::Switch(_) => {}
            }
            let lid = u16::from_str_radix(digits, 16).ok();
            let port = words
                .next()
                .and_then(|word| word.trim_end_matches([':', '#']).parse::<u8>().ok());
            let (lid, port) = lid
                .zip(port)
                .ok_or("expected a LID and a port, as in \"0x0004 012\"")?;
            let guid = guid_after("portguid", words)
                .map(|guid| guid.ok_or("expected a GUID after \"portguid\""));
            let (destination, known) = ((lid, guid.transpose()?), &mut self.lfts.destinations);
            self.destinations
                .push(*self.places.entry(destination).or_insert_with(|| {
                    known.push(destination);
                    known.len() as u32 - 1
                }));
            self.ports.push(port);
        }
        Ok(())
    }

    fn begin(&mut self, next: Section) {
        if let Section::Switch(switch) = std::mem::replace(&mut self.section, next) {
            let before = self.lfts.tables.last().map(|table| &table.destinations);
            let before = before
                .filter(|before| ***before == *self.destinations)
                .cloned();
            let destinations = before.unwrap_or_else(|| self.destinations[..].into());
            self.lfts.tables.push(Lft {
                switch,
                destinations,
                ports: self.ports.clone(),
            });
        }
        self.destinations.clear();
        self.ports.clear();
    }
}

/// `None` if the key is not there, and `Some(None)` if no GUID follows it.
fn guid_after<'a>(key: &str, mut words: impl Iterator<Item = &'a str>) -> Option<Option<Guid>> {
    words.find(|word| word.eq_ignore_ascii_case(key))?;
    let digits = words
        .next()
        .and_then(|word| hex_digits(word.trim_end_matches([':', ')'])));
    Some(digits.and_then(|digits| u64::from_str_radix(digits, 16).ok().map(Guid)))
}
