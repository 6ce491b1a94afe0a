//! Tells apart the runs that wrote with one seed, so that an earlier one's data cannot cover for a
//! later one's lost write.

use std::time::SystemTime;

/// Data of further runs is still checked, but not against these.
const MAX_RUNS: usize = 4;

/// The run that wrote a sector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The id is the run's start in nanoseconds since 1970. The first version of the stamp has
    /// zero.
    pub id: u64,
    /// The run set out to write every byte from this start to this end. The range may be empty.
    pub overwrites: (u64, u64),
}

/// The runs whose sectors a later check has met, each with its lowest and highest.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunsSeen([Option<(Run, [u64; 2])>; MAX_RUNS]);

impl Run {
    pub fn new_id() -> u64 {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        (since_1970.as_nanos() as u64).max(1)
    }
}

impl RunsSeen {
    #[inline]
    pub fn note(&mut self, run: Run, position: u64) {
        let place = self.0.iter_mut().find(|seen| seen.is_none_or(|(seen, _)| seen == run));
        if let Some(place) = place {
            let (_, [lowest, highest]) = place.get_or_insert((run, [position; 2]));
            (*lowest, *highest) = (position.min(*lowest), position.max(*highest));
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.sectors().for_each(|(run, position)| self.note(run, position));
    }

    /// Whether a later run should have replaced what `run` wrote at `position`.
    #[inline]
    pub fn is_stale(&self, run: Run, position: u64) -> bool {
        self.0.iter().flatten().any(|(later, _)| {
            let (start, end) = later.overwrites;
            later.id > run.id && (start..end).contains(&position)
        })
    }

    /// Finds a stale sector that was read before the later run's data was met, or by another
    /// thread.
    pub fn first_stale(&self) -> Option<u64> {
        let stale = self.sectors().filter(|&(run, position)| self.is_stale(run, position));
        stale.map(|(_, position)| position).min()
    }

    fn sectors(&self) -> impl Iterator<Item = (Run, u64)> {
        self.0.iter().flatten().flat_map(|&(run, ends)| ends.map(|position| (run, position)))
    }
}
