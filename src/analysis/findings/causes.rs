//! Gathers a record's findings, which are of single cases, into one for each cause.

use crate::record::Finding;

/// Failures, then figures that are of the wrong thing, then limits, then noise and blind spots.
/// A code that is missing here comes first, where it cannot be overlooked.
const MOST_SERIOUS_FIRST: &str = "io-errors command-failed end-of-medium hosts-differ unwritten \
    cached not-cold throttled direct-fallback unflushed compressible reread unverified suspended \
    stall rate-not-reached cache-unknown path-unknown lost-revolution straggler not-together \
    rewritten read-for-write unsteady depth-not-reached cpu-bound partial-cpu shared-kernel \
    too-short noisy steal imprecise unregistered-buffers \
    no-huge-pages hidden-symbols sampling-throttled lost-samples hidden-requests";

/// The evidence that says how bad a finding is: 1 where more is worse, and -1 where less is.
const EXTENTS: [(&str, f64); 10] = [
    ("count", 1.0),
    ("failed_runs", 1.0),
    ("longest_stall_ns", 1.0),
    ("steal_share", 1.0),
    ("variation_share", 1.0),
    ("passes", 1.0),
    ("device_share", -1.0),
    ("trial_seconds", -1.0),
    ("time_share", -1.0),
    ("rate_ratio", -1.0),
];

pub struct Cause<'a> {
    pub worst: &'a Finding,
    pub cases: Vec<usize>,
    /// Whether the message of the worst holds for all the cases.
    pub is_uniform: bool,
}

/// The most serious first. One code can have several causes, which its advice tells apart.
pub fn causes(findings: &[Finding]) -> Vec<Cause<'_>> {
    let mut causes: Vec<Cause> = Vec::new();
    for finding in findings {
        let is_alike = |Cause { worst, .. }: &&mut Cause| {
            (&worst.code, &worst.advice) == (&finding.code, &finding.advice)
                && worst.evidence.get("hosts") == finding.evidence.get("hosts")
        };
        let Some(cause) = causes.iter_mut().find(is_alike) else {
            causes.push(Cause { worst: finding, cases: finding.cases.clone(), is_uniform: true });
            continue;
        };
        cause.cases.extend(&finding.cases);
        cause.cases.sort_unstable();
        cause.cases.dedup();
        cause.is_uniform &= cause.worst.message == finding.message;
        if extent(finding) > extent(cause.worst) {
            cause.worst = finding;
        }
    }
    causes.sort_by_key(|cause| {
        MOST_SERIOUS_FIRST.split_whitespace().position(|code| code == cause.worst.code)
    });
    causes
}

fn extent(finding: &Finding) -> Option<f64> {
    EXTENTS.iter().find_map(|(name, sign)| Some(sign * finding.evidence.get(*name)?.as_f64()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::findings::finding;

    #[test]
    fn alike_findings_merge_under_the_worst_and_failures_come_first() {
        let found = |case, code, evidence, advice| Finding {
            cases: vec![case],
            ..finding(code, evidence, format!("of {case}"), advice).unwrap()
        };
        let findings = [
            found(0, "too-short", json!({"trial_seconds": 0.007}), "longer"),
            found(0, "unsteady", json!({}), "a cliff"),
            found(1, "too-short", json!({"trial_seconds": 0.002}), "longer"),
            found(1, "unsteady", json!({}), "variation"),
            found(2, "too-short", json!({"trial_seconds": 0.004}), "longer"),
            found(2, "io-errors", json!({"count": 1}), "dmesg"),
        ];
        let causes = causes(&findings);
        let codes: Vec<_> = causes.iter().map(|cause| &cause.worst.code).collect();
        assert_eq!(codes, ["io-errors", "unsteady", "unsteady", "too-short"]);
        let Cause { worst, cases, is_uniform } = &causes[3];
        assert_eq!((&*worst.message, &cases[..], *is_uniform), ("of 1", &[0, 1, 2][..], false));
    }
}
