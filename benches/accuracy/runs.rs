//! The repeated runs of a row: how many, by whom, and how they are summed up in a cell.

use std::env;
use std::fmt::Debug;

use crate::common::span;
use crate::support::run::Iotoll;

/// Who runs iotoll.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum User {
    Root,
    Ordinary,
}

impl User {
    pub fn runs(self, command: Iotoll) -> Iotoll {
        match self {
            Self::Root => command,
            Self::Ordinary => command.unprivileged(),
        }
    }

    /// The end of a row's name.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Root => "",
            Self::Ordinary => "-user",
        }
    }
}

/// How many times a row runs iotoll.
pub fn count() -> usize {
    env::var("RUNS").map_or(10, |text| {
        text.parse().ok().filter(|&runs| runs > 0).expect("RUNS must be a whole number above 0")
    })
}

/// The figures of each run of a row.
pub struct Runs<T>(Vec<T>);

impl<T: Debug> Runs<T> {
    pub fn of_iotoll(row: &str, measure: impl FnMut() -> T) -> Self {
        Self::repeat(row, count(), measure)
    }

    /// fio and top have no target to meet, so a few runs do.
    pub fn of_others(row: &str, measure: impl FnMut() -> T) -> Self {
        Self::repeat(&format!("{row}, other meters"), count().min(3), measure)
    }

    fn repeat(label: &str, count: usize, mut measure: impl FnMut() -> T) -> Self {
        let run = |number| {
            let figures = measure();
            eprintln!("{label}, run {number}: {figures:.4?}");
            figures
        };
        Self((1..=count).map(run).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The runs that have some figure, with only that.
    pub fn filter_map<U>(&self, figure: impl Fn(&T) -> Option<U>) -> Runs<U> {
        Runs(self.0.iter().filter_map(figure).collect())
    }

    pub fn values(&self, figure: impl Fn(&T) -> f64) -> Vec<f64> {
        self.0.iter().map(figure).collect()
    }

    pub fn span(&self, figure: impl Fn(&T) -> f64) -> String {
        span(&self.values(figure), 3)
    }

    /// The runs that meet a target, as `9 of 10`.
    pub fn tally(&self, is_met: impl Fn(&T) -> bool) -> String {
        format!("{} of {}", self.0.iter().filter(|run| is_met(run)).count(), self.0.len())
    }
}

/// Pairs each row with its name, as `table` takes them.
pub fn named<R>(rows: &[R], name: impl Fn(&R) -> &str) -> Vec<(&str, &R)> {
    rows.iter().map(|row| (name(row), row)).collect()
}
