//! Seeded choices that come out as those of Python's `random.Random(seed).sample`, so that a
//! script and a spec with the same seed describe the same fabric.

use std::collections::HashSet;

use rand_mt::Mt;

pub(crate) struct Sampler(Mt);

impl Sampler {
    pub(crate) fn new(seed: u64) -> Self {
        let words = [seed as u32, (seed >> 32) as u32];
        let used = if words[1] == 0 { 1 } else { 2 };
        Self(Mt::new_with_key(words.into_iter().take(used)))
    }

    /// `limit` is from 1 to `u32::MAX`.
    fn below(&mut self, limit: usize) -> usize {
        let spare_bits = (limit as u32).leading_zeros();
        loop {
            let drawn = (self.0.next_u32() >> spare_bits) as usize;
            if drawn < limit {
                return drawn;
            }
        }
    }

    /// `count` different numbers below `population`, or all of them, in random order.
    pub(crate) fn sample(&mut self, population: usize, count: usize) -> Vec<usize> {
        let count = count.min(population);
        // Python draws from a shrinking list when that is smaller than a set of the choices.
        let set_table = match count {
            ..=5 => 0,
            _ => 4usize.pow((3 * count - 1).ilog(4) + 1),
        };
        if population <= 21 + set_table {
            let mut pool: Vec<usize> = (0..population).collect();
            return (0..count)
                .map(|_| pool.swap_remove(self.below(pool.len())))
                .collect();
        }
        let mut chosen = HashSet::new();
        let draws = std::iter::repeat_with(|| self.below(population));
        draws
            .filter(|&drawn| chosen.insert(drawn))
            .take(count)
            .collect()
    }
}
