//! Which of a thread's files gets the next request.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::plan::{Files, Service};

#[derive(Clone, Debug)]
pub struct FileSelector {
    /// The numbers of all the files, in the order in which they join.
    all: Vec<u32>,
    joined: usize,
    /// These files take turns now.
    active: Vec<u32>,
    /// The latest turn was at this place in `active`.
    place: usize,
    next_place: usize,
    at_once: usize,
    turn_ios: u32,
    left_in_turn: u32,
    rng: Option<Xoshiro256PlusPlus>,
}

impl FileSelector {
    pub fn new(files: &Files, key: u64) -> Self {
        let at_once = match files.service {
            Service::Sequential => 1,
            _ => files.at_once.map_or(usize::MAX, |count| count.get() as usize),
        };
        let selector = Self {
            all: (0..files.parts.len() as u32).collect(),
            joined: 0,
            active: Vec::new(),
            place: 0,
            next_place: 0,
            at_once,
            turn_ios: files.turn_ios.get(),
            left_in_turn: 0,
            rng: (files.service == Service::Random).then(|| SeedableRng::seed_from_u64(!key)),
        };
        selector.among(|_| true)
    }

    /// Returns a fresh selector among the files that pass `keep`.
    pub fn among(&self, keep: impl Fn(usize) -> bool) -> Self {
        let all = self.all.iter().copied().filter(|&file| keep(file as usize)).collect();
        let mut selector = Self { all, ..self.clone() };
        selector.begin_pass();
        selector
    }

    fn begin_pass(&mut self) {
        self.joined = self.all.len().min(self.at_once);
        self.active.clear();
        self.active.extend(&self.all[..self.joined]);
        self.next_place = 0;
    }

    #[inline]
    pub fn next(&mut self) -> u32 {
        if self.left_in_turn == 0 {
            let count = self.active.len();
            self.place = match &mut self.rng {
                Some(rng) => rng.random_range(0..count),
                None if self.next_place < count => self.next_place,
                None => 0,
            };
            (self.next_place, self.left_in_turn) = (self.place + 1, self.turn_ios);
        }
        self.left_in_turn -= 1;
        self.active[self.place]
    }

    /// The file of the latest request is done. Returns whether all are, and then starts over.
    pub fn retire_latest(&mut self) -> bool {
        self.left_in_turn = 0;
        if let Some(&waiting) = self.all.get(self.joined) {
            self.active[self.place] = waiting;
            self.joined += 1;
        } else {
            self.active.remove(self.place);
            self.next_place = self.place;
        }
        let is_over = self.active.is_empty();
        if is_over {
            self.begin_pass();
        }
        is_over
    }
}
