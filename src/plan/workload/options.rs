//! The one definition of each workload option. A row gives its flag, help and completions, how a
//! list of it makes cases, its label, and the value that records save and `diff` matches on.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use super::Workload;
use super::block_mix::{BlockMix, BlockSizes};
use super::pacing::Think;
use super::spec::WorkloadSpec;
use crate::plan::engine::EngineKind;
use crate::plan::values::{
    Allocation, Data, Flush, FlushWith, Loop, Mode, Op, Pages, Pattern, Switch, TapeBlock,
};
use crate::plan::{Bytes, Rate};

#[derive(Debug)]
pub struct WorkloadOption {
    pub name: &'static str,
    /// Without help there is no flag: only a fio job, or iotoll itself, sets the option.
    /// `{}` stands for the words.
    pub help: Option<&'static str>,
    /// What a shell offers.
    pub words: &'static [&'static str],
    pub is_only_for_run: bool,
    /// Checks a typed value, and returns its usual spelling.
    pub spell: fn(&str) -> Result<String, String>,
    /// Gets only what `spell` accepts.
    pub set: fn(&mut WorkloadSpec, &str),
    /// Nothing where the option has no effect. A new option gives nothing for its default too, so
    /// that its records match older ones.
    get: fn(&Workload) -> Option<String>,
    /// `{}` stands for the value, and `(s)` for a plural.
    label: &'static str,
    /// Whether records have a field of its own for it, from which reports describe it.
    has_field: bool,
}

/// The order is that of the words in a label.
#[rustfmt::skip]
pub const ALL: &[WorkloadOption] = &[
    row("target", |_| None).parsed::<usize>(|spec, text| spec.targets = vec![parse(text)]),
    row("layer", |_| None).parsed::<String>(|_, _| ()),
    row("op", |w| text(w.op)).in_field()
        .flag("read, write, mixed or trim, run in the order given [default: read]", Op::WORDS)
        .parsed::<Op>(|spec, text| spec.op = parse(text)),
    row("read-share", |w| text_if(w.op == Op::Mixed, w.read_share)).in_field(),
    row("pattern", |w| text(w.pattern)).in_field()
        .flag("{} [default: seq]", &["seq", "random", "uniform", "zipf:1.2", "pareto:0.2", "normal:10"])
        .parsed::<Pattern>(|spec, text| spec.pattern = parse(text)),
    row("engine", |w| text(w.engine)).in_field()
        .flag("{}", EngineKind::WORDS)
        .parsed::<EngineKind>(|spec, text| spec.engine = parse(text)),
    row("loop", |w| text(w.looping?)).in_field().labelled("{} loop")
        .flag("kernel or user: where a kernel- engine's loop runs [default: kernel]", Loop::WORDS)
        .parsed::<Loop>(|spec, text| spec.looping = Some(parse(text))),
    row("mode", |w| text(w.mode)).in_field()
        .flag("direct, buffered (cache kept cold), cached (kept warm) or dontcache", Mode::WORDS)
        .parsed::<Mode>(|spec, text| spec.mode = Some(parse(text))),
    row("bs", |w| text_if(w.access.sizes.is_none(), w.block.argument())).in_field()
        .flag("Block size [default: 1m for seq, else 4k]", &[])
        .parsed_as_size(|spec, text| spec.block = Some(parse(text))),
    row("threads", |w| text(w.threads)).in_field().labelled("{} thread(s)")
        .flag("Threads for each target [default: 1]", &[])
        .parsed::<u32>(|spec, text| spec.threads = parse(text)),
    row("depth", |w| text(w.depth)).in_field().labelled("depth {}")
        .flag("Queue depth: requests in flight for each thread [default: 1]", &[])
        .parsed::<u32>(|spec, text| spec.depth = parse(text)),
    row("data", |w| text(w.data)).in_field().labelled("{} data")
        .flag("random, zeros, or a compression ratio such as 2:1", &["random", "zeros", "2:1"])
        .parsed::<Data>(|spec, text| spec.data = parse(text)),
    row("flush", |w| text_if(w.op.writes_data(), w.flush)).in_field().labelled("flush {}")
        .flag("end, never, or N for every N writes [default: end]", &["end", "never", "1"])
        .parsed::<Flush>(|spec, text| spec.flush = parse(text)),
    row("flush-with", |w| text_if(w.flushes(), w.flush_with)).in_field()
        .flag("fdatasync, fsync or dsync [default: fdatasync]", FlushWith::WORDS)
        .parsed::<FlushWith>(|spec, text| spec.flush_with = parse(text)),
    row("allocation", |w| text_if(w.op.writes_data(), w.allocation)).in_field()
        .flag("new, overwrite or prealloc, for writes to a scratch file", Allocation::WORDS)
        .parsed::<Allocation>(|spec, text| spec.allocation = Some(parse(text))),
    row("buffer-offset", |w| text_if(w.op != Op::Trim, w.buffer_offset.argument())).in_field()
        .labelled("buffer-offset {}")
        .flag("Bytes past a page boundary at which buffers start", &[])
        .parsed_as_size(|spec, text| spec.buffer_offset = parse(text)),
    row("pages", |w| text(w.pages()?)).in_field().labelled("{} pages")
        .flag("normal or huge: the buffers' memory pages [default: normal]", Pages::WORDS)
        .parsed::<Pages>(|spec, text| spec.pages = Some(parse(text))),
    row("write-cache", |w| text(w.drive.write_cache?)).in_field().labelled("write-cache {}")
        .flag("on or off: the drive's own cache, for this run only", Switch::WORDS)
        .parsed::<Switch>(|spec, text| spec.drive.write_cache = Some(parse(text))),
    row("compression", |w| text(w.drive.compression?)).in_field().labelled("compression {}")
        .flag("on or off: a tape drive's compression, for this run only", Switch::WORDS)
        .parsed::<Switch>(|spec, text| spec.drive.compression = Some(parse(text))),
    row("tape-block", |w| text(w.drive.tape_block.filter(|block| block.0.0 > 0)?)).in_field()
        .labelled("tape-block {}")
        .flag("variable, or the size of a tape's fixed blocks", &[])
        .parsed::<TapeBlock>(|spec, text| spec.drive.tape_block = Some(parse(text))),
    // The rate belongs to the whole case, and is saved there.
    row("rate", |_| None)
        .flag("A pace: 70MB/s, 50kiops, or 50% of the measured peak", &[])
        .parsed::<Rate>(|spec, text| spec.rate = parse(text)),
    row("bs-mix", |w| text(w.access.sizes.as_ref().map(|_| w.mix(w.op == Op::Read))?)).in_field()
        .flag("Mixed block sizes, as in 4k:70/64k:30 or 4k-64k", &[]).only_for_run()
        .parsed::<BlockMix>(|spec, text| spec.access.sizes = Some(BlockSizes::alike(parse(text)))),
    row("files", |w| text(w.access.files.as_ref()?.parts.len())).in_field().labelled("{} file(s)")
        .flag("Scratch files that share the region and take turns [default: 1]", &[]).only_for_run()
        .parsed::<u32>(|spec, text| spec.scratch_files = parse(text)),
    row("think", |w| text(w.pacing.think?)).in_field().labelled("think {}")
        .flag("A pause after each request, or after every 8 as in 1ms/8", &[]).only_for_run()
        .parsed::<Think>(|spec, text| spec.pacing.think = parse::<Think>(text).unless_zero()),

    row("read-bs-mix", |w| text_if(w.op == Op::Mixed, &w.access.sizes.as_ref()?.read)).in_field(),
    row("iops", |w| text(w.pacing.iops?)).in_field(),
    row("buffer-pattern", |w| text(digest(&w.contents.buffer_pattern.as_ref()?.bytes))).in_field(),
    row("align", |w| text(w.access.align?)).labelled("offsets aligned to {}"),
    row("directions-apart", |w| on(w.access.directions_apart && w.op == Op::Mixed))
        .labelled("reads and writes apart"),
    row("file-order", |w| text(w.access.files.as_ref()?.service)).labelled("{} file order"),
    row("file-turn", |w| text(w.access.files.as_ref()?.turn_ios).filter(|ios| ios != "1"))
        .labelled("{} requests in each turn"),
    row("open-files", |w| text(w.access.files.as_ref()?.at_once?)).labelled("{} at a time"),
    row("flush-on-close", |w| on(w.durability.flushes_on_close))
        .labelled("a flush after each pass over a file"),
    row("flush-in-turn", |w| on(w.durability.flushes_in_turn)).labelled("flushes that go round the files"),
    row("bands", |w| text(list(w.access.bands.as_ref()?))).labelled("some stretches busier than others"),
    row("ends-all", |w| on(w.pacing.ends_all)).labelled("ending the others with it"),
    row("no-read-back", |w| on(w.contents.skips_read_back)).labelled("no reading back"),
    row("write-through", |w| on(w.durability.writes_through)).labelled("dsync writes as well"),
    row("sync-metadata", |w| on(w.durability.syncs_metadata)).labelled("all metadata synced"),
    row("keep-cache", |w| on(w.access.keeps_cache && w.mode != Mode::Direct))
        .labelled("cache left as found"),
    row("readahead", |w| text(w.access.hint?)).labelled("{} readahead"),
    row("submit-batch", |w| text(w.queue.batching.submit?)).labelled("submitting {} at a time"),
    row("complete-min", |w| text(w.queue.batching.min_complete?)).labelled("waiting for {} at a time"),
    row("complete-max", |w| text(w.queue.batching.max_reap?)).labelled("taking at most {} completions"),
    row("depth-low", |w| text(w.queue.batching.low_watermark?)).labelled("refilling at {}"),
    row("unregistered-buffers", |w| on(w.queue.ring.unregistered_buffers))
        .labelled("buffers not registered"),
    row("unregistered-files", |w| on(w.queue.ring.unregistered_files)).labelled("files not registered"),
    row("poller-cpu", |w| text(w.queue.ring.poller_cpu?)).labelled("polling on CPU {}"),
    row("serialize-overlap", |w| on(w.queue.serializes_overlap)).labelled("no overlapping requests"),
    row("async-every", |w| text(w.queue.ring.async_every?)).labelled("one request in {} forced to a worker"),
    row("stepping", |w| text(w.access.stepping?)),
    row("trim-first", |w| on(w.access.trims_first)).labelled("a trim before each write"),
    row("trace", |w| on(w.access.trace.is_some())).labelled("replaying a trace"),
    row("poisson", |w| on(w.pacing.is_poisson)).labelled("requests due at random"),
    row("one-way-iops", |w| match w.pacing.direction_rates?.most {
        [Some(rate), None] => Some(format!("reads held to {:.0} IOPS", rate.iops(w.block))),
        [None, Some(rate)] => Some(format!("writes held to {:.0} IOPS", rate.iops(w.block))),
        _ => None,
    }),
    row("read-back", |w| on(w.contents.read_back.is_some())).labelled("reading back what it writes"),
    row("latency-target", |w| text(w.pacing.latency_target?.latency.as_micros())).labelled("a depth that meets {} µs"),
    row("duplicates", |w| text(w.contents.duplicate_share?)).labelled("{} duplicate blocks"),
    row("nice", |w| text(w.queue.nice?)).labelled("nice {}"),
    row("priority", |w| text(w.queue.priority?)).labelled("I/O priority {}"),
    row("request-priorities", |w| text(list(&w.queue.request_priorities?.map(|(share, priority)| format!("{share} at {priority}")))))
        .labelled("reads and writes prioritised: {}"),
    row("job-cpus", |w| text_if(!w.queue.cpus.is_empty(), list(&w.queue.cpus))).labelled("on CPUs [{}]"),
];

pub fn named(name: &str) -> Option<&'static WorkloadOption> {
    ALL.iter().find(|option| option.name == name)
}

/// The value of each option that has an effect on the workload.
pub fn saved(workload: &Workload) -> BTreeMap<String, String> {
    let value = |option: &WorkloadOption| Some((option.name.to_owned(), (option.get)(workload)?));
    ALL.iter().filter_map(value).collect()
}

/// Of `saved` values, those that records have no field for.
pub fn without_field(
    saved: &BTreeMap<String, String>,
) -> impl Iterator<Item = (&'static WorkloadOption, &String)> {
    let options = ALL.iter().filter(|option| !option.has_field);
    options.filter_map(|option| Some((option, saved.get(option.name)?)))
}

const fn row(name: &'static str, get: fn(&Workload) -> Option<String>) -> WorkloadOption {
    WorkloadOption {
        name,
        help: None,
        words: &[],
        is_only_for_run: false,
        spell: spelling::<String>,
        set: |_, _| (),
        get,
        label: "{}",
        has_field: false,
    }
}

impl WorkloadOption {
    pub fn label(&self, value: &str) -> String {
        if self.name == "rate" && value.ends_with('%') {
            return format!("{value} load");
        }
        self.label.replace("(s)", if value == "1" { "" } else { "s" }).replace("{}", value)
    }

    const fn flag(self, help: &'static str, words: &'static [&'static str]) -> Self {
        Self { help: Some(help), words, ..self }
    }

    const fn only_for_run(self) -> Self {
        Self { is_only_for_run: true, ..self }
    }

    const fn parsed<T: FromStr<Err: Display> + Display>(
        self,
        set: fn(&mut WorkloadSpec, &str),
    ) -> Self {
        Self { spell: spelling::<T>, set, ..self }
    }

    const fn parsed_as_size(self, set: fn(&mut WorkloadSpec, &str)) -> Self {
        Self { spell: |text| text.parse().map(Bytes::argument), set, ..self }
    }

    const fn labelled(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    const fn in_field(self) -> Self {
        Self { has_field: true, ..self }
    }
}

fn spelling<T: FromStr<Err: Display> + Display>(text: &str) -> Result<String, String> {
    text.parse::<T>().map(|value| value.to_string()).map_err(|error| error.to_string())
}

pub(super) fn parse<T: FromStr>(text: &str) -> T {
    text.parse().ok().expect("the option has parsed it as this type before")
}

fn text(value: impl Display) -> Option<String> {
    Some(value.to_string())
}

fn text_if(has_effect: bool, value: impl Display) -> Option<String> {
    if has_effect { text(value) } else { None }
}

fn on(is_set: bool) -> Option<String> {
    text_if(is_set, Switch::On)
}

fn list(values: &[impl Display]) -> String {
    values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// FNV-1a. A pattern may be long, or the contents of a user's file.
fn digest(bytes: &[u8]) -> String {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    format!("{} bytes, hash {:08x}", bytes.len(), bytes.iter().fold(0x811c_9dc5, step))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Setting;
    use crate::plan::testing::{device, machine};

    #[test]
    fn every_flag_sets_the_value_that_it_saves() {
        let base = WorkloadSpec { op: Op::Write, ..WorkloadSpec::default() };
        for option in ALL.iter().filter(|option| option.help.is_some()) {
            let samples = option.words.iter().copied().chain(["2", "4k-8k", "5MB/s"]);
            let mut settings = samples.filter_map(|text| Setting::typed(option, text).ok());
            let is_saved = |setting: Setting| {
                let mut spec = base.clone().with(&setting);
                if option.name == "loop" {
                    spec.engine = EngineKind::KernelBio;
                }
                let workload = spec.resolve(0, &device(), &machine(), &mut Vec::new());
                saved(&workload).get(option.name) == Some(&setting.spelling)
                    || spec.rate.to_string() == setting.spelling
            };
            assert!(settings.any(is_saved), "--{}", option.name);
        }
    }
}
