//! Slurm's hostlists, such as `gpu[001-064,100],login1`.

use std::collections::BTreeMap;

use super::error::NameError;

/// The most names that one list may stand for.
const MOST_NAMES: usize = crate::MAX_NODES;
/// The most bytes of them together.
const MOST_BYTES: usize = 16 << 20;

/// The names in the order written. Zeroes before a range's first number give its width.
pub fn expand_hostlist(list: &str) -> Result<Vec<String>, NameError> {
    let refuse = |cause| NameError::Hostlist {
        list: list.to_owned(),
        cause,
    };
    let mut is_inside = false;
    let items = list.split(|letter| {
        is_inside = letter == '[' || is_inside && letter != ']';
        matches!(letter, ',' | '\n') && !is_inside
    });
    let (mut names, mut room) = (Vec::new(), MOST_BYTES);
    for item in items.map(str::trim).filter(|item| !item.is_empty()) {
        let more = expand(item, MOST_NAMES - names.len(), &mut room).map_err(refuse)?;
        names.extend(more);
    }
    if names.is_empty() {
        return Err(refuse("it holds no name"));
    }
    Ok(names)
}

fn expand(item: &str, most: usize, room: &mut usize) -> Result<Vec<String>, &'static str> {
    const TOO_MANY: &str = "it stands for more than 131,072 names, or 16 MiB of them";
    let mut parts = item.split('[');
    let mut names = Vec::from_iter(parts.next().map(str::to_owned));
    for part in parts {
        let (ranges, tail) = part.split_once(']').ok_or("a bracket is not closed")?;
        let mut longer = Vec::new();
        for head in &names {
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let width = first.trim().len();
                let numbers = match [first, last].map(|number| number.trim().parse::<u64>()) {
                    [Ok(first), Ok(last)] if first <= last => first..=last,
                    _ => return Err("brackets hold numbers and rising ranges, as in [1,5-8]"),
                };
                for number in numbers {
                    let name = format!("{head}{number:0>0$}{tail}", width.min(64));
                    *room = room.checked_sub(name.len()).ok_or(TOO_MANY)?;
                    longer.push(name);
                    if longer.len() > most {
                        return Err(TOO_MANY);
                    }
                }
            }
        }
        names = longer;
    }
    (names.len() <= most).then_some(names).ok_or(TOO_MANY)
}

/// The reverse of [`expand_hostlist`], in sorted order. GUIDs stay whole, and come last.
pub fn fold_hostlist<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut numbers = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        let is_digit = |letter: char| letter.is_ascii_digit();
        let end = name.trim_end_matches(|letter| !is_digit(letter)).len();
        let start = name[..end].trim_end_matches(is_digit).len();
        let digits = &name[start..end];
        match digits
            .parse::<u32>()
            .ok()
            .filter(|_| !name.starts_with("0x"))
        {
            Some(number) => numbers
                .entry((&name[..start], Some(&name[end..])))
                .or_default()
                .push((digits.len(), u64::from(number))),
            None => _ = numbers.entry((name, None)).or_default(),
        }
    }
    let mut items = Vec::new();
    for ((head, tail), mut numbers) in numbers {
        let tail = tail.unwrap_or_default();
        numbers.sort_unstable();
        // From 9 to 10 the width grows, unless zeroes fill it.
        let follows = |&(width, a): &(usize, u64), &(next_width, b): &(usize, u64)| {
            b == a + 1 && next_width == width.max(b.to_string().len())
        };
        let ranges = numbers.chunk_by(follows).map(|run| match *run {
            [(width, first), .., (_, last)] => format!("{first:0width$}-{last:0width$}"),
            _ => format!("{:01$}", run[0].1, run[0].0),
        });
        let ranges = Vec::from_iter(ranges).join(",");
        items.push(match numbers.len() {
            0 => head.to_owned(),
            1 => format!("{head}{ranges}{tail}"),
            _ => format!("{head}[{ranges}]{tail}"),
        });
    }
    items.sort_by_key(|item| item.starts_with("0x"));
    items.join(",")
}
