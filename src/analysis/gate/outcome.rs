//! A gate's verdict as a whole, from its figures and from what it could not judge.

use crate::plan::MetricKind;
use crate::record::{Case, Estimate, Gate, Metric, Status};

/// A shell gives this status, or a higher one, to a program that could not start or was killed.
const FIRST_SHELL_STATUS: u8 = 126;

pub struct Outcome<'a> {
    pub limit_share: f64,
    pub is_strict: bool,
    pub figures: Vec<Figure<'a>>,
    pub gaps: Vec<Gap>,
}

/// One ratio, and its verdict if it was held against the limit.
pub struct Figure<'a> {
    pub label: &'a str,
    pub metric: Metric,
    pub ratio: Estimate,
    pub gate: Option<Gate>,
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
    NoFigure(MetricKind),
}

impl Outcome<'_> {
    pub fn gate(&self) -> Gate {
        let judged = self.figures.iter().filter_map(|figure| figure.gate).max();
        self.gaps.iter().map(Gap::gate).fold(judged.unwrap_or(Gate::Unsure), Gate::max)
    }

    /// No number of rounds or records would then let it pass.
    pub fn lacks_a_case(&self) -> bool {
        self.gaps.iter().any(|gap| !matches!(gap.cause, Cause::NoFigure(_)))
    }

    /// An unsure gate is let through only if all that it did see is in order.
    pub fn is_accepted(&self) -> bool {
        let is_in_order = !self.figures.is_empty()
            && !self.figures.iter().any(|figure| figure.is_beyond(self.limit_share))
            && !self.lacks_a_case();
        match self.gate() {
            Gate::Pass => true,
            Gate::Unsure => is_in_order && !self.is_strict,
            Gate::Fail => false,
        }
    }
}

impl Figure<'_> {
    /// By its estimate, however wide the interval.
    pub fn is_beyond(&self, limit_share: f64) -> bool {
        self.metric.loss(self.ratio.mean) > limit_share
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
    let statuses = |case: &Case| {
        let mut all = Vec::from_iter(case.measured().iter().filter_map(|trial| trial.exit_status));
        all.dedup();
        all
    };
    let usual: Vec<_> = rivals.iter().flat_map(|rival| statuses(rival)).collect();
    case.status == Status::Failed
        || statuses(case).iter().any(|one| *one >= FIRST_SHELL_STATUS || !usual.contains(one))
}
