//! Asking a manager's service plugins.

use rsm_engine::{Reach, Result};
use rsm_plugin::Command;

use crate::{World, ms, secs};

impl World {
    /// As `rsm ctl NAME WORDS`. Among the words may be `--json`.
    pub fn ask_service(&mut self, manager: usize, name: &str, words: &str) -> Result<String> {
        let json = words.contains("--json");
        let words = words.split_whitespace().filter(|word| *word != "--json");
        let command = Command::new(words, json);
        let answer = self
            .services_of(manager)
            .command(name, command, secs(600))?;
        self.run(ms(1));
        answer.wait()?
    }

    /// The services' metrics.
    pub fn scrape_services(&mut self, manager: usize) -> String {
        let pages = self.services_of(manager).scrape(secs(600));
        self.run(ms(1));
        let pages = pages.into_iter().flat_map(|page| page.wait().unwrap());
        String::from_utf8(pages.collect()).unwrap()
    }

    fn services_of(&self, manager: usize) -> &Reach {
        self.managers[manager].stack().services().reach()
    }
}
