//! The `iotoll run` command line that repeats a workload.

use std::num::NonZero;
use std::time::Duration;

use super::Workload;
use crate::plan::format::shell_word;
use crate::plan::{Bytes, Share, Think, WorkloadSpec, options};

impl Workload {
    /// The main settings are always spelt out, so that a change of defaults cannot alter the line.
    /// Consent to destroy must be typed afresh, so it is left out. `more` holds the options that
    /// belong to the case or to the run.
    pub fn run_line(&self, more: &[(&str, Option<String>)], verifies: bool) -> String {
        let usual = WorkloadSpec::default();
        let unless = |value: &Option<String>, usual: String| value.clone().filter(|v| *v != usual);
        let size = |bytes: u64| (bytes > 0).then(|| Bytes(bytes).argument());
        let mix = self.write_block_mix.clone().or(self.read_block_mix.clone());
        let think = self.think_seconds.zip(self.think_after_ios).and_then(|(seconds, ios)| {
            Some(Think {
                time: Duration::try_from_secs_f64(seconds).ok()?,
                after_ios: NonZero::new(ios)?,
            })
        });
        let end_bytes = self.offset_bytes.saturating_add(self.size_bytes);
        let own = [
            ("op", Some(self.op.clone())),
            ("read-share", self.read_share.map(|share| Share(share).to_string())),
            ("pattern", Some(self.pattern.clone())),
            ("engine", Some(self.engine.clone())),
            ("loop", self.looping.clone()),
            ("mode", Some(self.mode.clone())),
            ("bs", size(self.block_bytes).filter(|_| mix.is_none())),
            ("bs-mix", mix),
            ("depth", Some(self.depth.to_string())),
            ("threads", Some(self.threads.to_string())),
            ("files", self.files.map(|files| files.to_string())),
            ("think", think.map(|think| think.to_string())),
            ("data", unless(&Some(self.data.clone()), usual.data.to_string())),
            ("flush", unless(&self.flush, usual.flush.to_string())),
            ("flush-with", unless(&self.effective_flush_with(), usual.flush_with.to_string())),
            ("allocation", self.allocation.clone()),
            ("buffer-offset", size(self.buffer_offset_bytes)),
            ("pages", self.requested_pages.clone()),
            ("write-cache", self.write_cache.clone()),
            ("compression", self.compression.clone()),
            ("tape-block", self.tape_block_bytes.and_then(size)),
            ("offset", size(self.offset_bytes)),
            ("size", size(self.size_bytes).filter(|_| self.target.size_bytes != Some(end_bytes))),
        ];
        let flags = options::ALL.iter().filter(|option| option.help.is_some());
        let others = flags.map(|flag| (flag.name, self.other_options.get(flag.name).cloned()));
        let mut line = "iotoll run".to_owned();
        if self.engine().does_io() {
            line += &format!(" {}", shell_word(&self.target.path));
        }
        for (name, value) in own.into_iter().chain(others).chain(more.iter().cloned()) {
            line.extend(value.map(|value| format!(" --{name} {}", shell_word(&value))));
        }
        if verifies { line + " --verify" } else { line }
    }
}
