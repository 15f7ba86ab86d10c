//! Text from devices and users, made safe to show.

use std::fmt::{self, Write};

/// Displays text with whatever could steer a terminal, break a log line or reorder it escaped.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

fn steers(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(steers) {
            return f.pad(self.0);
        }
        self.0.chars().try_for_each(|character| {
            if steers(character) {
                character.escape_default().fmt(f)
            } else {
                f.write_char(character)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Printable;

    #[test]
    fn only_steering_characters_are_escaped() {
        let shown = Printable("nœud \"1\"\n\u{1b}[2J\u{202e}").to_string();
        assert_eq!(shown, r#"nœud "1"\n\u{1b}[2J\u{202e}"#);
    }
}
