//! What all the formats share: reading a file, its lines, and its numbers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use rsm_wire::{Guid, Mtu, Rate};

/// A value, or the message that says what is wrong with its text.
pub(crate) type Parsed<T> = Result<T, String>;

/// The largest file, in MiB. Every port of a full subnet in 64 partitions takes less.
pub(crate) const FILE_LIMIT_MIB: u64 = 128;

fn too_large(limit_mib: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {limit_mib} MiB"))
}

/// Lets `parse` read a file that is within the limit.
pub(crate) fn stream<T>(
    path: &Path,
    limit_mib: u64,
    parse: impl FnOnce(&mut dyn BufRead) -> io::Result<T>,
) -> io::Result<T> {
    let (file, limit) = (File::open(path)?, limit_mib << 20);
    if file.metadata()?.len() > limit {
        return Err(too_large(limit_mib));
    }
    let mut reader = BufReader::new(file.take(limit + 1));
    let parsed = parse(&mut reader)?;
    match reader.get_ref().limit() {
        0 => Err(too_large(limit_mib)),
        _ => Ok(parsed),
    }
}

pub(crate) fn read(path: &Path, limit_mib: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream(path, limit_mib, |reader| reader.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// As [`read`], for a file that a person wrote. In UTF-16 it would seem to set nothing.
pub(crate) fn read_written(path: &Path, limit_mib: u64) -> io::Result<String> {
    let text = read(path, limit_mib)?;
    match text.contains('\0') {
        true => Err(io::Error::other(
            "it holds NUL bytes; save it as UTF-8 text",
        )),
        false => Ok(text),
    }
}

/// The lines that are neither blank nor only a comment, trimmed, with their numbers.
pub(crate) fn raw_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..)
        .zip(lines.map(|line| line.trim_start_matches('\u{feff}').trim()))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// As [`raw_lines`], without the comments at their ends.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    raw_lines(text)
        .map(|(number, line)| (number, line.split('#').next().unwrap_or(line).trim_end()))
}

/// The first word, and the rest.
pub(crate) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

/// The items between commas, trimmed, leaving out empty ones.
pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

pub(crate) fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// A user's text, quoted and short enough for a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

pub(crate) fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

/// A number as C writes it, since OpenSM reads them so: `0x` starts hex, and `0` octal.
pub(crate) fn number(text: &str) -> Option<u64> {
    match hex_digits(text) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if text.starts_with('0') => u64::from_str_radix(text, 8).ok(),
        None => text.parse().ok(),
    }
}

/// The number with which `text` starts, which is all that C reads of it.
pub(crate) fn leading_number(text: &str) -> Option<u64> {
    number(text.split(|c: char| !c.is_ascii_alphanumeric()).next()?)
}

/// Refuses what looks like a GUID in hex without its `0x`, since C would read another number.
pub(crate) fn require_0x(text: &str) -> Parsed<()> {
    let digits = text.replace(':', "");
    let is_hex = digits.len() <= 16 && digits.chars().all(|c| c.is_ascii_hexdigit());
    let is_decimal = !text.starts_with('0') && text.len() != 16 && text.parse::<u64>().is_ok();
    match is_hex && !is_decimal && digits.contains(|c| matches!(c, '1'..='9')) {
        true => Err(format!(
            "{} has no 0x; if it is hex, write 0x{digits}",
            quoted(text)
        )),
        false => Ok(()),
    }
}

pub(crate) fn guid(text: &str) -> Parsed<Guid> {
    require_0x(text)?;
    let guid = number(text).filter(|&guid| guid != 0).map(Guid);
    guid.ok_or_else(|| format!("{} is not a GUID such as 0x0002c90300001234", quoted(text)))
}

pub(crate) fn number_in<T: TryFrom<u64>>(text: &str, range: RangeInclusive<u64>) -> Parsed<T> {
    let value = number(text).filter(|value| range.contains(value));
    value
        .and_then(|value| value.try_into().ok())
        .ok_or_else(|| {
            let (least, most) = range.into_inner();
            match most {
                0xFFF.. => format!("{} is not a number from {least} to {most:#x}", quoted(text)),
                _ => format!("{} is not a number from {least} to {most}", quoted(text)),
            }
        })
}

/// An MTU's code, or else its bytes.
pub(crate) fn mtu(text: &str) -> Parsed<Mtu> {
    let mtu = match number(text) {
        Some(code @ 1..=5) => Some(Mtu(code as u8)),
        bytes => bytes.and_then(|bytes| Mtu::from_bytes(bytes.try_into().ok()?)),
    };
    mtu.ok_or_else(|| {
        format!(
            "{} is not an MTU; give a code from 1 to 5, or bytes from 256 to 4096",
            quoted(text)
        )
    })
}

/// A rate's code, or else its Gb/s.
pub(crate) fn rate(text: &str) -> Parsed<Rate> {
    let (code, gbps) = (number(text), text.parse::<f64>().ok());
    Rate::all()
        .find(|rate| Some(rate.0.into()) == code)
        .or_else(|| Rate::all().find(|rate| Some(f64::from(rate.mbps()) / 1000.0) == gbps))
        .ok_or_else(|| {
            format!(
                "{} is not a rate; give a code from 2 to 24, or Gb/s such as 100",
                quoted(text)
            )
        })
}
