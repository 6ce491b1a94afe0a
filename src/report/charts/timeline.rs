//! The rate over time, with each case's trials laid end to end.

use super::cast::{self, Cast, FEW_CASES, Member};
use crate::analysis::{self, Segment};
use crate::plan::format;
use crate::record::{Role, Trial};
use crate::report::chart::{Axis, Chart, Datum, Layer, Mark, Panel, Unit};

pub fn rates(cast: &Cast) -> Option<Chart> {
    let courses = cast.measured().into_iter().map(|(member, _)| {
        let trials = member.case.trials.iter();
        let in_course = trials.filter(|trial| matches!(trial.role, Role::Warmup | Role::Measure));
        (member, in_course.flat_map(segments).collect::<Vec<_>>())
    });
    let courses: Vec<_> = courses.filter(|(_, course)| course.len() > 1).collect();
    let members = || courses.iter().map(|(member, _)| *member);
    let note = "Each case's trials end to end, any warm-up first, without closing flushes.";
    let speeds: Vec<_> =
        cast.measured().iter().map(|(_, own)| own.overall.bytes_per_second).collect();
    let are_alike = !Axis::default().is_log_for(&speeds);
    let axes =
        |time| (Axis::linear(Unit::Nanoseconds, time), Axis::linear(Unit::BytesPerSecond, ""));
    if courses.len() <= FEW_CASES && are_alike && cast::look_different(members()) {
        let layers =
            courses.iter().flat_map(|(member, course)| line(member, course, 200)).collect();
        let (x, y) = axes("Time");
        let chart = Chart { key: cast::key(members()), ..Chart::new("Rate over time", note) };
        return chart.with([Panel { title: "Speed".to_owned(), x, y, layers }]);
    }
    let panel = |(member, course): &(&Member, Vec<Segment>)| {
        let [line, _] = line(member, course, 50);
        let (x, y) = axes("");
        Panel { title: member.name.clone(), x, y, layers: vec![line] }
    };
    Chart::new("Rate over time", format!("{note} Each has its own scale."))
        .with(courses.iter().map(panel))
}

/// A watched program has no series, so each of its trials is one stretch.
fn segments(trial: &Trial) -> Vec<Segment> {
    let whole = || vec![Segment { seconds: trial.wall_seconds, bytes: trial.bytes as f64 }];
    Some(analysis::segments(trial)).filter(|parts| !parts.is_empty()).unwrap_or_else(whole)
}

/// The line, and the case's shape here and there along it.
fn line(member: &Member, course: &[Segment], most_points: usize) -> [Layer; 2] {
    let mut elapsed = 0.0;
    let datum = |chunk: &[Segment]| {
        let seconds: f64 = chunk.iter().map(|segment| segment.seconds).sum();
        let rate = chunk.iter().map(|segment| segment.bytes).sum::<f64>() / seconds;
        let middle = elapsed + seconds / 2.0;
        elapsed += seconds;
        let value = format!("{} at {}", format::rate(rate), format::seconds(middle));
        Datum::at(middle * 1e9, rate, vec![member.name.clone(), value])
    };
    let data: Vec<_> = course.chunks(course.len().div_ceil(most_points)).map(datum).collect();
    let marked = data.iter().step_by(data.len().div_ceil(8)).cloned().collect::<Vec<_>>();
    [Layer::new(Mark::Line, member.look, data), Layer::new(Mark::Dots, member.look, marked)]
}
