//! Which candidates differ little from which, in block size, depth, threads and I/O path.

use crate::plan::{EngineKind, Mode, Pages, Plan};

/// A point holds a candidate's settings as logarithms to base 2, so a step of 1 doubles one.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Point {
    engine: EngineKind,
    mode: Mode,
    numbers: [f64; 3],
    has_huge_pages: bool,
}

/// A step changes the block size, the depth and the threads.
type Step = [f64; 3];

/// These long steps lead towards more speed.
const STRIDES: [Step; 5] =
    [[6.0, 2.0, 0.0], [0.0, 4.0, 0.0], [0.0, 2.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 1.0]];
/// These steps lead back from a stride that went past the knee.
const RETREATS: [Step; 2] = [[0.0, -1.0, 0.0], [0.0, 0.0, -1.0]];
/// These steps are the likeliest to save CPU.
const CPU_SAVING_STEPS: [Step; 2] = [[2.0, 0.0, 0.0], [0.0, 1.0, -1.0]];
const STEPS: [Step; 5] =
    [[0.0, 1.0, 0.0], [2.0, -2.0, 0.0], [-2.0, 0.0, 0.0], [-2.0, 2.0, 0.0], [0.0, -1.0, 1.0]];
/// A change of engine or mode is a last resort on the way to some other setting.
const OTHER_PATH: f64 = 100.0;
/// This is less than any step, so that the pages never decide which numbers are tried.
const OTHER_PAGES: f64 = 0.01;

/// The points are in the order of the plan's cases. Of equally near candidates, the earliest is taken.
pub struct SearchSpace(Vec<Point>);

impl Point {
    fn distance(&self, other: &Self) -> f64 {
        let changes = u8::from(self.engine != other.engine) + u8::from(self.mode != other.mode);
        let apart = self.numbers.iter().zip(other.numbers).map(|(a, b)| (a - b).abs());
        let pages = if self.has_huge_pages == other.has_huge_pages { 0.0 } else { OTHER_PAGES };
        apart.sum::<f64>() + OTHER_PATH * f64::from(changes) + pages
    }
}

impl SearchSpace {
    pub fn of(plan: &Plan) -> Self {
        let points = plan.cases.iter().map(|case| {
            let workload = &case.workloads[0];
            let numbers = [workload.block.0 as f64, workload.depth.into(), workload.threads.into()];
            Point {
                engine: workload.engine,
                mode: workload.mode,
                numbers: numbers.map(f64::log2),
                has_huge_pages: workload.pages() == Some(Pages::Huge),
            }
        });
        Self(points.collect())
    }

    /// Returns the smallest candidate of each engine and mode. One tells how slow the target is.
    pub fn starts(&self) -> impl Iterator<Item = usize> {
        self.io_paths()
            .filter_map(|path| self.nearest(Point { numbers: [0.0; 3], ..path }, |_| true))
    }

    pub fn strides(&self, from: usize) -> impl Iterator<Item = usize> {
        STRIDES.into_iter().filter_map(move |step| self.step(from, step))
    }

    pub fn retreats(&self, from: usize) -> impl Iterator<Item = usize> {
        RETREATS.into_iter().filter_map(move |step| self.step(from, step))
    }

    /// Returns the most promising neighbours first, as the budget may not reach to all.
    pub fn neighbours(&self, from: usize) -> impl Iterator<Item = usize> {
        let here = self.0[from];
        let [block, depth, threads] = here.numbers;
        // Another I/O path is tried with the same numbers, and with as many requests in flight.
        let switch = move |path: Point| {
            let reshaped = if path.engine.is_synchronous() {
                [block, 0.0, depth + threads]
            } else {
                [block, depth + threads, 0.0]
            };
            let aims = [here.numbers, reshaped].map(|numbers| Point { numbers, ..path });
            aims.into_iter().filter_map(|aim| self.nearest(aim, |_| true))
        };
        let engines = self.io_paths().filter(move |path| path.mode == here.mode);
        // Readahead gives a synchronous engine a queue, so those are tried in every mode.
        let modes =
            self.io_paths().filter(move |w| w.engine == here.engine || w.engine.is_synchronous());
        let step = move |step| self.step(from, step);
        let other_pages = Point { has_huge_pages: !here.has_huge_pages, ..here };
        (CPU_SAVING_STEPS.into_iter().filter_map(step))
            .chain(self.nearest(other_pages, |_| true))
            .chain(engines.flat_map(switch))
            .chain(self.retreats(from))
            .chain(STEPS.into_iter().filter_map(step))
            .chain(modes.flat_map(switch))
            .chain(self.strides(from))
    }

    /// Returns one candidate for each pair of engine and mode. The plan keeps those of a pair together.
    fn io_paths(&self) -> impl Iterator<Item = Point> {
        self.0.chunk_by(|a, b| (a.engine, a.mode) == (b.engine, b.mode)).map(|alike| alike[0])
    }

    /// Lists have gaps, so any move in the step's directions will do.
    fn step(&self, from: usize, step: Step) -> Option<usize> {
        let here = self.0[from];
        let numbers = std::array::from_fn(|axis| here.numbers[axis] + step[axis]);
        self.nearest(Point { numbers, ..here }, |point| {
            let moved = |axis: usize| (point.numbers[axis] - here.numbers[axis]) * step[axis] > 0.0;
            (0..step.len()).all(|axis| step[axis] == 0.0 || moved(axis))
        })
    }

    fn nearest(&self, aim: Point, allowed: impl Fn(&Point) -> bool) -> Option<usize> {
        let points = self.0.iter().enumerate().filter(|(_, point)| allowed(point));
        let distances = points.map(|(index, point)| (index, point.distance(&aim)));
        distances.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(index, _)| index)
    }
}
