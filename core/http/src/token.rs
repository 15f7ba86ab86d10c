//! The secret that every call must show.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ring::hmac;
use ring::rand::SystemRandom;

use crate::Error;

const ROLE: &str = "the HTTP token";
const LONGEST: usize = 1024;
/// A shorter one could be guessed.
const SHORTEST_SAFE: usize = 16;

/// It has no `Debug` or `Display`, so that it reaches no log.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn generate() -> Self {
        let bytes = ring::rand::generate::<[u8; 20]>(&SystemRandom::new());
        Self(hex::encode(bytes.expect("Linux has getrandom").expose()))
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let read = || {
            let (file, mut text) = (File::open(path)?, String::new());
            (&file).take(4 * LONGEST as u64).read_to_string(&mut text)?;
            io::Result::Ok((text, file.metadata()?.permissions().mode()))
        };
        let (text, mode) = read().map_err(|error| Error::new(path, ROLE, error))?;
        let text = text.trim_start_matches('\u{FEFF}').trim();
        if !(1..=LONGEST).contains(&text.len()) || !text.bytes().all(|it| it.is_ascii_graphic()) {
            let cause = format!(
                "it must hold one word of up to {LONGEST} ASCII characters, and nothing else"
            );
            return Err(Error::new(path, ROLE, cause));
        }
        if mode & 0o004 != 0 {
            let path = path.display();
            log::warn!("every user of this host can read the HTTP token; run `chmod o-r {path}`");
        }
        Ok(Self(text.into()))
    }

    /// The one in this file, which is made for its owner alone if it is not there.
    pub fn kept_in(path: &Path) -> Result<Self, Error> {
        let store = || {
            let folder = path.parent().unwrap_or(path);
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{}", Self::generate().0)?;
            file.as_file().sync_all()?;
            io::Result::Ok(file.persist_noclobber(path)?)
        };
        match (!path.exists()).then(store) {
            // Another manager may have made it meanwhile.
            Some(Err(error)) if !path.exists() => Err(Error::new(path, ROLE, error)),
            _ => Self::read(path),
        }
    }

    /// Why it is not fit to face a network, if it is not.
    pub fn weakness(&self) -> Option<String> {
        (self.0.len() < SHORTEST_SAFE).then(|| {
            format!("the HTTP token has fewer than {SHORTEST_SAFE} characters, so it can be guessed; `openssl rand -hex 20` makes a good one")
        })
    }

    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }

    /// Takes the same time wherever the two differ.
    pub(crate) fn is(&self, shown: &[u8]) -> bool {
        let key = |secret| hmac::Key::new(hmac::HMAC_SHA256, secret);
        let tag = hmac::sign(&key(b""), self.0.as_bytes());
        hmac::verify(&key(b""), shown, tag.as_ref()).is_ok()
    }

    /// What a browser keeps in its place. It outlasts a restart, and does not give the token away.
    pub(crate) fn for_browsers(&self) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes());
        Self(hex::encode(hmac::sign(&key, b"cookie")))
    }
}
