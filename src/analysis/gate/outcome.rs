//! A gate's verdict as a whole, from its figures and from what it could not judge.

use std::collections::BTreeSet;

use crate::record::{Case, Contrast, Gate, LoadKind, Metric, Status};

/// A shell gives this status, or a higher one, to a program that could not start or was killed.
const FIRST_SHELL_STATUS: u8 = 126;

pub struct Outcome<'a> {
    pub limit_share: f64,
    pub is_strict: bool,
    pub contrasts: Vec<LabelledContrast<'a>>,
    pub gaps: Vec<Gap>,
}

/// A contrast, with what a report needs to name it.
pub struct LabelledContrast<'a> {
    pub label: &'a str,
    /// It is `None` in `diff`, where a case is held against itself.
    pub baseline: Option<&'a str>,
    pub load: LoadKind,
    pub contrast: Contrast,
}

/// A case, or one figure of it, that could not be judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub label: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Failed,
    BaselineFailed,
    NotMeasured,
    NoFigure(Metric, LoadKind),
}

impl Outcome<'_> {
    pub fn gate(&self) -> Gate {
        let judged = self.contrasts.iter().filter_map(|one| one.contrast.gate).max();
        self.gaps.iter().map(Gap::gate).fold(judged.unwrap_or(Gate::Unsure), Gate::max)
    }

    /// Whether a whole case is missing, so that no number of rounds or records would let it pass.
    pub fn lacks_a_case(&self) -> bool {
        self.gaps.iter().any(|gap| !matches!(gap.cause, Cause::NoFigure(..)))
    }

    /// An unsure gate is let through only if all that it did see is in order.
    pub fn is_accepted(&self) -> bool {
        let is_in_order = !self.contrasts.is_empty()
            && self.contrasts.iter().all(|one| one.contrast.loss() <= self.limit_share)
            && !self.lacks_a_case();
        match self.gate() {
            Gate::Pass => true,
            Gate::Unsure => is_in_order && !self.is_strict,
            Gate::Fail => false,
        }
    }
}

impl Gap {
    pub fn gate(&self) -> Gate {
        if self.cause == Cause::Failed { Gate::Fail } else { Gate::Unsure }
    }
}

/// Under `--ignore-failure` a status may be a command's answer, as grep's is, but only if its
/// `rivals` give that answer too.
pub fn has_failed(case: &Case, rivals: &[&Case]) -> bool {
    let statuses =
        |case: &Case| Vec::from_iter(case.measured().iter().filter_map(|trial| trial.exit_status));
    let usual: BTreeSet<_> = rivals.iter().flat_map(|rival| statuses(rival)).collect();
    case.status == Status::Failed
        || statuses(case).iter().any(|one| *one >= FIRST_SHELL_STATUS || !usual.contains(one))
}
