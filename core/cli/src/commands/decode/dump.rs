//! MADs as bare bytes, or as hex in the forms that people paste.

use anyhow::{Context, Result, bail, ensure};
use rsm_wire::{Header, MAD_SIZE, Printable, RmppHeader};

use super::capture::inside_packet;

/// A MAD with every header and both CRCs, padded to 8.
const LONGEST_PACKET: usize = 336;

type Each<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// What must stand between a line and the one before for the two to be separate MADs, from the
/// weakest hint to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Gap {
    LineEnd,
    BlankLine,
    /// A title, a prompt, or offsets that start again.
    Certain,
}

/// A line of hex: its number, where its bytes begin among all, and what is above it.
struct Line {
    number: usize,
    start: usize,
    gap: Gap,
}

#[derive(Default)]
struct Dump {
    bytes: Vec<u8>,
    lines: Vec<Line>,
    /// Where the bytes of a dump with offsets begin, and its first offset.
    origin: Option<(usize, usize)>,
    /// Whether the line above was `hexdump`'s mark for repeated lines.
    repeats: bool,
}

pub(super) fn read(name: &str, input: &[u8], each: Each) -> Result<()> {
    if input.contains(&0) {
        return split(input, each).context(name.to_owned());
    }
    let text = String::from_utf8_lossy(input).replace("\r\n", "\n");
    let (mut dump, mut gap) = (Dump::default(), Gap::Certain);
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        gap = dump
            .add(number, line, gap)
            .with_context(|| format!("{name}:{number}"))?;
    }
    ensure!(
        !dump.lines.is_empty(),
        "{name}: no MAD found; give hex digits, binary MADs or a capture"
    );

    // Each part between certain gaps is cut at the weakest hint that leaves only MADs.
    let (bytes, lines) = (&dump.bytes, &dump.lines);
    let mut first = 0;
    for part in lines.chunk_by(|_, next| next.gap < Gap::Certain) {
        first += part.len();
        let end = lines.get(first).map_or(bytes.len(), |next| next.start);
        let cut = |hint| {
            let heads: Vec<_> = part.iter().filter(|line| line.gap >= hint).collect();
            let ends = heads.iter().skip(1).map(|next| next.start).chain([end]);
            Vec::from_iter(
                heads
                    .iter()
                    .zip(ends)
                    .map(|(head, end)| (head.number, &bytes[head.start..end])),
            )
        };
        let mut cuts = [Gap::LineEnd, Gap::BlankLine].into_iter().map(cut);
        let pieces =
            cuts.find(|pieces| pieces.iter().all(|(_, piece)| begins_mad(unwrapped(piece))));
        for (number, piece) in pieces.unwrap_or_else(|| cut(Gap::Certain)) {
            split(piece, each).with_context(|| format!("{name}:{number}"))?;
        }
    }
    Ok(())
}

impl Dump {
    /// Returns the gap above the next line.
    fn add(&mut self, number: usize, line: &str, mut gap: Gap) -> Result<Gap> {
        let line = line.trim_start_matches('\u{FEFF}');
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            return Ok(if gap == Gap::Certain {
                gap
            } else {
                Gap::BlankLine
            });
        }
        if line == "*" {
            ensure!(
                self.origin.is_some(),
                "`*` hides lines, and no offsets tell how many; dump again with -v"
            );
            self.repeats = true;
            return Ok(gap);
        }
        let mut hex = line;
        if let Some((offset, rest)) = self.split_offset(line)? {
            if offset == 0 || self.origin.is_none() {
                (self.origin, self.repeats, gap) =
                    (Some((self.bytes.len(), offset)), false, Gap::Certain);
            }
            self.reach(offset)?;
            hex = rest;
        } else if line.starts_with(|first: char| first.is_ascii_digit()) || is_hex(line) {
            self.origin = None;
        } else {
            // Anything else with hex words in it is more likely a damaged line than a title.
            let (all, hex) = (
                words(line).count(),
                words(line).filter(|word| is_hex(word)).count(),
            );
            let digits = line.chars().filter(char::is_ascii_hexdigit).count();
            if (all < 4 || 4 * hex < 3 * all) && (line.len() < 32 || 10 * digits < 9 * line.len()) {
                return Ok(Gap::Certain);
            }
        }
        let start = self.bytes.len();
        for word in words(hex) {
            let Ok(bytes) = hex::decode(word) else {
                let shown: String = word.chars().take(40).collect();
                bail!(
                    "`{}` is not whole bytes of hex; mend the line, or begin it with #",
                    Printable(&shown)
                );
            };
            self.bytes.extend(bytes);
        }
        if self.bytes.len() == start {
            return Ok(gap);
        }
        self.lines.push(Line { number, start, gap });
        Ok(Gap::LineEnd)
    }

    /// The offset that a line begins with, if it does, and its hex with no column of text.
    fn split_offset<'a>(&self, line: &'a str) -> Result<Option<(usize, &'a str)>> {
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let rest = rest.trim_start();
        let digits = without_prefix(first.trim_end_matches(':'));
        // Seven digits are od's, which counts in octal.
        let is_od = first.len() == 7 && digits == first;
        let Ok(offset) = usize::from_str_radix(digits, if is_od { 8 } else { 16 }) else {
            return Ok(None);
        };
        let word = words(rest).next().map_or(0, str::len);
        ensure!(
            !is_od || word <= 2,
            "plain hexdump and od swap each pair of bytes; use `hexdump -C` or `xxd`"
        );
        let is_offset = match word {
            0 => self.origin.is_some(),
            _ => {
                digits.len() >= 4
                    && (first.ends_with(':')
                        || (word == 2 && (offset == 0 || self.origin.is_some())))
            }
        };
        // Two spaces set off the text, and after eight single bytes only the line's second half.
        let ends_hex =
            |&(at, _): &(usize, &str)| word != 2 || at != 23 || rest[at..].starts_with("   ");
        let end = rest
            .match_indices("  ")
            .find(ends_hex)
            .map_or(rest.len(), |(at, _)| at);
        let hex = rest[..end].split('|').next().unwrap_or_default();
        Ok(is_offset.then_some((offset, hex)))
    }

    /// Checks that no line is missing above `offset`, after filling in those that `*` stands for.
    fn reach(&mut self, offset: usize) -> Result<()> {
        let (start, first_offset) = self.origin.unwrap_or_default();
        let wanted = offset
            .checked_sub(first_offset)
            .and_then(|length| length.checked_add(start));
        let wanted = wanted.filter(|&wanted| wanted as u64 <= super::MAX_DUMP);
        if let (true, Some(wanted), Some(last)) =
            (std::mem::take(&mut self.repeats), wanted, self.lines.last())
        {
            let repeated = last.start..self.bytes.len();
            while self.bytes.len() < wanted {
                self.bytes.extend_from_within(repeated.clone());
            }
        }
        let reached = (self.bytes.len() - start).saturating_add(first_offset);
        ensure!(
            wanted == Some(self.bytes.len()),
            "the offset is {offset:#x}, but the lines above end at {reached:#x}; copy the whole dump"
        );
        Ok(())
    }
}

fn without_prefix(word: &str) -> &str {
    word.strip_prefix("0x")
        .or(word.strip_prefix("0X"))
        .unwrap_or(word)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words =
        text.split(|character: char| character.is_whitespace() || ",:;\"".contains(character));
    words.filter(|word| !word.is_empty()).map(without_prefix)
}

pub(super) fn is_hex(text: &str) -> bool {
    let mut words = words(text).peekable();
    words.peek().is_some() && words.all(|word| word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn begins_mad(bytes: &[u8]) -> bool {
    Header::read(bytes).is_ok_and(|header| {
        header.base_version() == 1 && matches!(header.class().0, 0x01..=0x4F | 0x81)
    })
}

/// The MAD, if the bytes are one whole packet as Wireshark shows it. No packet begins as a MAD does.
fn unwrapped(bytes: &[u8]) -> &[u8] {
    let is_packet = bytes.len() <= LONGEST_PACKET && !begins_mad(bytes);
    inside_packet(bytes)
        .filter(|_| is_packet)
        .map_or(bytes, |(.., mad)| mad)
}

/// Bytes are MADs of 256, the last of which may be cut short, or one RMPP message, or one packet.
fn split(bytes: &[u8], each: Each) -> Result<()> {
    let bytes = unwrapped(bytes);
    let first = RmppHeader::read_padded(bytes);
    let are_packets =
        bytes.len().is_multiple_of(MAD_SIZE) && bytes.chunks(MAD_SIZE).all(begins_mad);
    if begins_mad(bytes) && first.class().has_rmpp() && first.active() && !are_packets {
        return each(bytes);
    }
    for (index, packet) in bytes.chunks(MAD_SIZE).enumerate() {
        let at = index * MAD_SIZE;
        let header =
            Header::read(packet).with_context(|| format!("the MAD at byte {at} is cut short"))?;
        ensure!(
            begins_mad(packet),
            "no MAD at byte {at}: expected base version 0x01 and a management class, found {:#04x} and {:#04x}; \
             leave out any header in front of the MAD",
            header.base_version(),
            header.class().0
        );
        each(packet)?;
    }
    Ok(())
}
