//! The command line that repeats a case.

use crate::plan::format::shell_word;
use crate::plan::{Bytes, Share, WorkloadSpec, options};
use crate::record::{Case, Settings};

/// Every searched setting is spelled out, so that a change of defaults cannot alter it. Consent to
/// destroy must be typed afresh, so it is left out.
pub fn repeating(case: &Case, settings: &Settings) -> Option<String> {
    let (workload, usual) = (case.workloads.first()?, WorkloadSpec::default());
    let unless = |value: &Option<String>, usual: String| value.clone().filter(|v| *v != usual);
    let size = |bytes: u64| (bytes > 0).then(|| Bytes(bytes).argument());
    let end_bytes = workload.offset_bytes.saturating_add(workload.size_bytes);
    let reaches_end = workload.target.size_bytes == Some(end_bytes);
    let cpus: Vec<_> = settings.cpus.iter().map(usize::to_string).collect();
    let options = [
        ("op", Some(workload.op.clone())),
        ("read-share", workload.read_share.map(|share| Share(share).to_string())),
        ("pattern", Some(workload.pattern.clone())),
        ("engine", Some(workload.engine.clone())),
        ("loop", workload.looping.clone()),
        ("mode", Some(workload.mode.clone())),
        ("bs", size(workload.block_bytes)),
        ("depth", Some(workload.depth.to_string())),
        ("threads", Some(workload.threads.to_string())),
        ("rate", case.rate.clone()),
        ("data", unless(&Some(workload.data.clone()), usual.data.to_string())),
        ("flush", unless(&workload.flush, usual.flush.to_string())),
        ("flush-with", unless(&workload.flush_with, usual.flush_with.to_string())),
        ("allocation", workload.allocation.clone()),
        ("buffer-offset", size(workload.buffer_offset_bytes)),
        ("pages", workload.options.get("pages").cloned()),
        ("write-cache", workload.write_cache.clone()),
        ("offset", size(workload.offset_bytes)),
        ("size", if reaches_end { None } else { size(workload.size_bytes) }),
        ("cpus", (!cpus.is_empty()).then(|| cpus.join(","))),
    ];
    let mut line = format!("iotoll run {}", shell_word(&workload.target.path));
    for (option, value) in options {
        line.extend(value.map(|value| format!(" --{option} {}", shell_word(&value))));
    }
    for (option, value) in options::without_field(&workload.options) {
        line.extend(option.help.map(|_| format!(" --{} {}", option.name, shell_word(value))));
    }
    line.extend(settings.verify.then_some(" --verify"));
    Some(line)
}
