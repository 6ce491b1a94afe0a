//! A condition on a summary figure, such as `flush.p99<10ms`.

use std::cmp::Ordering;
use std::str::FromStr;

use super::{Call, CallKind, Estimate, Figures, Metric, Summary, Unit};
use crate::plan::{Bytes, Share, Speed, parse_duration};

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub text: String,
    /// The job's section or the system call that it is about, in lower case, if it is not about the whole case.
    pub job: Option<String>,
    pub requests: Option<Requests>,
    pub metric: Metric,
    /// `Less` asks for the low end of the interval, and `Greater` for the high end.
    end: Option<Ordering>,
    /// The ways in which the figure may compare with the threshold.
    allowed: &'static [Ordering],
    /// The threshold is in the metric's unit.
    pub threshold: f64,
}

/// The requests that a figure is taken from, where it is not that of all transfers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requests {
    Read,
    Write,
    Trim,
    Flush,
    /// All transfers, timed from when each was due.
    FromDue,
}

impl Requirement {
    /// Returns the figure that the condition is about, with its interval.
    pub fn figure(&self, summary: &Summary) -> Option<Estimate> {
        let job = summary.jobs.iter().find(|job| Some(job.name.to_lowercase()) == self.job);
        let mut own = match (job, self.call(summary)) {
            (Some(job), _) => job.as_case(),
            (None, Some(call)) => {
                let overall = Figures { latency_ns: call.latency_ns, ..Figures::default() };
                Summary { overall, ..Summary::default() }
            }
            (None, None) if self.job.is_none() => summary.clone(),
            (None, None) => return None,
        };
        own.overall = match self.requests.filter(|_| job.is_some() || self.call(summary).is_none())
        {
            None => own.overall,
            Some(Requests::Read) => own.streams.read.take()?,
            Some(Requests::Write) => own.streams.write.take()?,
            Some(Requests::Trim) => own.streams.trim.take()?,
            Some(Requests::Flush) => own.streams.flush.take()?,
            Some(Requests::FromDue) => {
                Figures { latency_ns: own.latency_from_due_ns, ..own.overall }
            }
        };
        let figure = self.metric.of(&own)?;
        match self.end {
            Some(Ordering::Less) => figure.low.map(Estimate::from),
            Some(Ordering::Greater) => figure.high.map(Estimate::from),
            _ => Some(figure),
        }
    }

    /// Whether it could be about the latency of a system call, as `fdatasync.p99` is.
    pub fn names_call(&self) -> bool {
        let is_latency = self.requests.is_none() && self.metric.path().starts_with("latency_ns.");
        is_latency && self.job.as_deref().and_then(CallKind::of).is_some()
    }

    /// A program has no streams of requests, so its `read` and `write` are the calls.
    fn call<'a>(&self, summary: &'a Summary) -> Option<&'a Call> {
        let name = match (&self.job, self.requests) {
            (Some(name), None) => name,
            (None, Some(Requests::Read)) if summary.workloads.is_empty() => "read",
            (None, Some(Requests::Write)) if summary.workloads.is_empty() => "write",
            _ => return None,
        };
        let is_latency = self.metric.path().starts_with("latency_ns.");
        summary.calls.iter().find(|call| is_latency && call.name == name)
    }

    pub fn is_met_by(&self, value: f64) -> bool {
        value.partial_cmp(&self.threshold).is_some_and(|found| self.allowed.contains(&found))
    }
}

/// Takes a metric's path in the summary, or that path with the obvious parts left out.
fn metric_named(name: &str) -> Option<Metric> {
    let path = match name {
        "rate" => "bytes_per_second",
        "commits" => "commit.per_second",
        "stall" => "longest_stall_ns",
        "headroom" => "headroom.kept_share",
        _ => name.strip_prefix("latency.").unwrap_or(name),
    };
    ["", "cpu.", "latency_ns."].into_iter().find_map(|prefix| {
        Metric::ALL.iter().copied().find(|metric| metric.path().strip_prefix(prefix) == Some(path))
    })
}

/// Whether a part of a case's requests has the figure too.
fn is_of_requests(metric: Metric) -> bool {
    matches!(metric, Metric::BytesPerSecond | Metric::Iops | Metric::Bytes | Metric::Ios)
        || metric.path().starts_with("latency_ns.")
}

/// Reads a name of the form `[requests.]metric[.end]`.
fn figure_named(name: &str) -> Option<(Option<Requests>, Metric, Option<Ordering>)> {
    let (requests, name) = match name.split_once('.') {
        Some(("read", rest)) => (Some(Requests::Read), rest),
        Some(("write", rest)) => (Some(Requests::Write), rest),
        Some(("trim", rest)) => (Some(Requests::Trim), rest),
        Some(("flush", rest)) => (Some(Requests::Flush), rest),
        Some(("latency_from_due" | "latency_from_due_ns", rest)) => (Some(Requests::FromDue), rest),
        _ => (None, name),
    };
    let (metric, end) = match (metric_named(name), name.rsplit_once('.')) {
        (Some(metric), _) => (metric, None),
        (_, Some((name, "mean"))) => (metric_named(name)?, None),
        (_, Some((name, "low"))) => (metric_named(name)?, Some(Ordering::Less)),
        (_, Some((name, "high"))) => (metric_named(name)?, Some(Ordering::Greater)),
        _ => return None,
    };
    (requests.is_none() || is_of_requests(metric)).then_some((requests, metric, end))
}

fn threshold(unit: Unit, text: &str) -> Result<f64, String> {
    let bare = text.parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    match (unit, bare) {
        (Unit::Nanoseconds, Some(_)) => Err(format!("{text} needs a unit, as in {text}ms")),
        (Unit::Share, Some(number)) if number > 1.0 => Err(format!("write {text}% for a share")),
        (_, Some(number)) => Ok(number),
        (Unit::Nanoseconds, _) => parse_duration(text).map(|time| time.as_nanos() as f64),
        (Unit::Seconds, _) => parse_duration(text).map(|time| time.as_secs_f64()),
        (Unit::Share, _) => text.parse().map(|Share(share)| share),
        (Unit::Bytes, _) => text.parse().map(|Bytes(bytes)| bytes as f64),
        (Unit::BytesPerSecond, _) => match text.parse()? {
            Speed::BytesPerSecond(rate) => Ok(rate),
            Speed::Iops(_) => Err("compare iops, not the rate, with a number of I/Os".to_owned()),
        },
        _ => match text.parse().or_else(|_| format!("{text}iops").parse()) {
            Ok(Speed::Iops(count)) => Ok(count),
            _ => Err(format!("expected a number such as 0.5 or 50k, not {text}")),
        },
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        const RELATIONS: [(&str, &[Ordering]); 4] =
            [("<=", &[Less, Equal]), (">=", &[Greater, Equal]), ("<", &[Less]), (">", &[Greater])];
        let split = |(sign, allowed)| Some((text.split_once(sign)?, allowed));
        let ((name, value), allowed) = RELATIONS.into_iter().find_map(split).ok_or(
            "expected a figure, < or >, and a value, in quotes so that the shell leaves them \
             alone: 'flush.p99<10ms'",
        )?;
        let name = name.trim().to_lowercase();
        let name = name.strip_prefix("summary.").unwrap_or(&name);
        // A section's name may itself hold dots.
        let of_job = |(dot, _): (usize, &str)| {
            let found @ (_, metric, _) = figure_named(&name[dot + 1..])?;
            let is_of_job = is_of_requests(metric) || metric.path().starts_with("commit.");
            is_of_job.then(|| (Some(name[..dot].trim().to_owned()), found))
        };
        let of_case = figure_named(name).map(|found| (None, found));
        let found = of_case.or_else(|| name.match_indices('.').find_map(of_job));
        let (job, (requests, metric, end)) = found.ok_or_else(|| {
            format!(
                "no figure is called '{name}'; try iops, rate, p99, flush.p99, read.iops, \
                 cpu.cores, cpu.ns_per_io or another path in the record's summary"
            )
        })?;
        let threshold = threshold(metric.unit(), value.trim())?;
        Ok(Self { text: text.trim().to_owned(), job, requests, metric, end, allowed, threshold })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_full_names_reach_the_same_figure() {
        use Requests::{Flush, FromDue, Read, Write};
        for (text, requests, metric, threshold) in [
            ("flush.p99<10ms", Some(Flush), Metric::LatencyP99Ns, 1e7),
            ("flush.latency_ns.p99 <= 10 ms", Some(Flush), Metric::LatencyP99Ns, 1e7),
            ("Log.v2.write.mean<1s", Some(Write), Metric::LatencyMeanNs, 1e9),
            ("latency_from_due.max<5ms", Some(FromDue), Metric::LatencyMaxNs, 5e6),
            ("iops>50k", None, Metric::Iops, 50_000.0),
            ("read.iops.low>=50kiops", Some(Read), Metric::Iops, 50_000.0),
            ("rate>1GiB/s", None, Metric::BytesPerSecond, 1_073_741_824.0),
            ("cores.mean<0.5", None, Metric::Cores, 0.5),
            ("cpu.idle_share>80%", None, Metric::IdleShare, 0.8),
            ("CPU.ns_per_io<20µs", None, Metric::CpuNsPerIo, 20_000.0),
            ("seconds_per_run<2s", None, Metric::WallSeconds, 2.0),
            ("cpu.seconds_per_run<2s", None, Metric::CpuSeconds, 2.0),
        ] {
            let found: Requirement = text.parse().unwrap();
            assert_eq!(
                (found.requests, found.metric, found.threshold),
                (requests, metric, threshold)
            );
        }
    }

    #[test]
    fn doubtful_conditions_are_refused() {
        for text in
            ["iops", "p99<10", "p98<1ms", "iops>5MB/s", "read.cores<1", "<1", "idle_share>80"]
        {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }
}
