//! Which of a thread's files gets the next request.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::plan::{Files, Service};

#[derive(Clone, Debug)]
pub struct FileSelector {
    service: Service,
    all: Vec<u32>,
    /// These files have yet to finish the present pass. The first to be served comes last, so that
    /// retiring it moves no others.
    active: Vec<u32>,
    /// The latest turn was at this place in `active`.
    place: usize,
    turn_ios: u32,
    left_in_turn: u32,
    rng: Xoshiro256PlusPlus,
}

impl FileSelector {
    pub fn new(files: &Files, key: u64) -> Self {
        let all = Vec::from_iter((0..files.parts.len() as u32).rev());
        let (service, turn_ios) = (files.service, files.turn_ios.get());
        let rng = SeedableRng::seed_from_u64(!key);
        Self { service, active: all.clone(), all, place: 0, turn_ios, left_in_turn: 0, rng }
    }

    /// Narrows an unused selector to the files that pass `keep`.
    pub fn among(&self, keep: impl Fn(usize) -> bool) -> Self {
        let all = Vec::from_iter(self.all.iter().copied().filter(|&file| keep(file as usize)));
        Self { active: all.clone(), all, ..self.clone() }
    }

    #[inline]
    pub fn next(&mut self) -> u32 {
        if self.left_in_turn == 0 {
            self.place = match self.service {
                Service::Random => self.rng.random_range(0..self.active.len()),
                Service::RoundRobin if self.place > 0 => self.place - 1,
                Service::RoundRobin | Service::Sequential => self.active.len() - 1,
            };
            self.left_in_turn = self.turn_ios;
        }
        self.left_in_turn -= 1;
        self.active[self.place]
    }

    /// The file of the latest request is done. Returns whether all are, and then starts over.
    pub fn retire_latest(&mut self) -> bool {
        self.left_in_turn = 0;
        self.active.remove(self.place);
        let is_over = self.active.is_empty();
        if is_over {
            self.active.extend(&self.all);
        }
        is_over
    }
}
