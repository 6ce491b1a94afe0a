//! Checks that only a record of several ranks can fail.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::analysis::statistics::per;
use crate::plan::format::{first_few, percent, rate};
use crate::record::{Layer, Target, Trial};

/// The slowest rank is a straggler below this share of the others' rate.
const MIN_RATE_SHARE: f64 = 0.8;
const MIN_OVERLAP_SHARE: f64 = 0.75;

pub fn straggler(subject: &Subject) -> Option<Occurrence> {
    let slowest =
        subject.summary.straggler.as_ref().filter(|rank| rank.rate_ratio < MIN_RATE_SHARE)?;
    let first_end = |trial: &&Trial| trial.ranks().map(|rank| rank.seconds).reduce(f64::min);
    let overlap_share =
        per(subject.trials.iter().filter_map(first_end).sum(), subject.summary.wall_seconds)?;
    let (speed, share) = (rate(slowest.bytes_per_second), percent(slowest.rate_ratio));
    let mut message = format!(
        "Rank {} on {} ran at {speed}, {share} of the other ranks' median.",
        slowest.rank, slowest.host
    );
    if overlap_share < MIN_OVERLAP_SHARE {
        message += &format!(
            " All ranks ran for only {} of the time, so the total understates what all can do at once.",
            percent(overlap_share)
        );
    }
    let mut evidence = json!(slowest);
    evidence["overlap_share"] = json!(overlap_share);
    let advice = "if it is always that host, check its link, its mount and its other work; if not, the storage serves its clients unevenly";
    Some(found(evidence, message, advice).extent(-slowest.rate_ratio))
}

/// The usual cause is a mount that one host lacks, which leaves the directory underneath.
pub fn hosts_differ(subject: &Subject) -> Option<Occurrence> {
    fn filesystem(target: &Target) -> Option<&str> {
        target.stack.first().and_then(Layer::filesystem)
    }
    let (first, others) = subject.record.cluster.as_ref()?.hosts.split_first()?;
    first.targets.iter().enumerate().find_map(|(index, target)| {
        let (path, usual) = (&target.path, filesystem(target)?);
        let each = others.iter().filter_map(|host| Some((host.name.as_str(), filesystem(host.targets.get(index)?)?)));
        let (names, filesystems): (Vec<_>, Vec<_>) = each.filter(|(_, own)| *own != usual).unzip();
        let (name, other, odd) = (&first.name, filesystems.first()?, first_few(&names));
        let message = format!(
            "{path} is on {usual} for {name}, but on {other} for {odd}, so they did not measure the same storage."
        );
        let evidence = json!({"target": path, "hosts": names, "filesystems": filesystems});
        Some(found(evidence, message, "check that it is mounted on every host"))
    })
}

pub fn shared_kernel(subject: &Subject) -> Option<Occurrence> {
    let hosts = &subject.record.cluster.as_ref()?.hosts;
    let mut pairs = hosts
        .iter()
        .filter_map(|host| Some([&hosts.get(host.shares_kernel_with?)?.name, &host.name]));
    let [first, second] = pairs.next()?;
    let message = format!(
        "{first} and {second} are the same machine, so the toll of each includes the kernel's work for the other."
    );
    let advice = "give the ranks of one machine one host name, as with docker run --uts=host";
    Some(found(json!({"hosts": [first, second]}), message, advice))
}
