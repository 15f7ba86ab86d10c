//! What is known of one port.

use std::time::Duration;

use rsm_plugin::LinkEnd;
use rsm_plugin::wire::{Counter, CounterSet, Speed, Width};

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// It never falls.
    pub(crate) total: u64,
    /// What the device last said.
    pub(crate) shown: u64,
    /// What this round has added.
    pub(crate) rise: u64,
    /// The second since 1970 at which it was last seen to rise, or 0.
    pub(crate) changed: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Link {
    pub(crate) far: LinkEnd,
    pub(crate) width: Width,
    pub(crate) speed: Speed,
}

impl Link {
    /// Bits a second: of data, and on the wire.
    pub(crate) fn rates(&self) -> [f64; 2] {
        let lane = match self.speed {
            Speed::SDR => [2.0, 2.5],
            Speed::DDR => [4.0, 5.0],
            Speed::QDR => [8.0, 10.0],
            Speed::FDR => [13.64, 14.0625],
            Speed::EDR => [25.0, 25.78125],
            faster => [1.0, 1.0625].map(|coding| coding * f64::from(faster.mbps()) / 1e3),
        };
        lane.map(|gbps| gbps * 1e9 * f64::from(self.width.lanes()))
    }
}

#[derive(Default)]
pub(crate) struct Port {
    pub(crate) number: u8,
    pub(crate) link: Option<Link>,
    /// `None` until the link has said which FEC it uses.
    pub(crate) fec: Option<Option<CounterSet>>,
    /// A bit for each counter that has been read, and for each that has a tally. Most stay 0, and
    /// take no room.
    read: u32,
    tallied: u32,
    tallies: Vec<Tally>,
    /// When it was last read, and whether that was in this round.
    pub(crate) read_at: Option<Duration>,
    pub(crate) is_fresh: bool,
    /// The time that the rises cover; 0 after the first reading.
    pub(crate) seconds: f64,
    /// Whether its link has trained since the last judgement, which makes errors of its own.
    pub(crate) has_retrained: bool,
    /// The errors beyond what the link's speed allows.
    pub(crate) excess: f64,
    pub(crate) is_failing: bool,
    /// Errors of unknown age, which the first reading found, and when that was.
    pub(crate) old_errors: Option<(u64, Duration)>,
    /// The rounds in a row in which it has waited too much.
    pub(crate) waiting_rounds: u8,
}

fn bit(counter: Counter) -> u32 {
    1 << counter as u32
}

impl Port {
    pub(crate) fn new(number: u8) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    fn place_of(&self, counter: Counter) -> usize {
        (self.tallied & (bit(counter) - 1)).count_ones() as usize
    }

    /// `None` if the device has not given this counter.
    #[inline]
    pub(crate) fn tally(&self, counter: Counter) -> Option<Tally> {
        (self.read & bit(counter) != 0).then(|| match self.tallied & bit(counter) {
            0 => Tally::default(),
            _ => self.tallies[self.place_of(counter)],
        })
    }

    pub(crate) fn rise(&self, counter: Counter) -> u64 {
        self.tally(counter).map_or(0, |tally| tally.rise)
    }

    /// Over the last two readings, in the unit of the counter's name.
    pub(crate) fn rate(&self, counter: Counter) -> Option<f64> {
        (self.seconds > 0.0)
            .then(|| self.rise(counter) as f64 * counter.scale() as f64 / self.seconds)
    }

    /// Call it before each reply's [`Self::take`]s.
    pub(crate) fn begin_reading(&mut self, now: Duration) {
        if !std::mem::replace(&mut self.is_fresh, true) {
            let before = self.read_at.replace(now).unwrap_or(now);
            self.seconds = (now - before).as_secs_f64();
            self.tallies.iter_mut().for_each(|tally| tally.rise = 0);
        }
    }

    /// A value below the last means that the counter was cleared, by anyone or by a restart.
    pub(crate) fn take(&mut self, counter: Counter, shown: u64, wall_second: u32) {
        let (is_first, place) = (self.read & bit(counter) == 0, self.place_of(counter));
        self.read |= bit(counter);
        if self.tallied & bit(counter) == 0 {
            if shown == 0 {
                return;
            }
            self.tallied |= bit(counter);
            self.tallies.insert(place, Tally::default());
        }
        let tally = &mut self.tallies[place];
        let more = shown.checked_sub(tally.shown).unwrap_or(shown);
        (tally.shown, tally.total) = (shown, tally.total.saturating_add(more));
        if more > 0 && !is_first {
            (tally.rise, tally.changed) = (tally.rise.saturating_add(more), wall_second);
        }
    }

    pub(crate) fn retrain(&mut self) {
        (self.has_retrained, self.fec) = (true, None);
    }
}
