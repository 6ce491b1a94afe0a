//! The one definition of each workload option. A row gives its flag, help and completions, how a
//! list of it makes cases, and its label. It also saves the value, unless records have a field for it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use itertools::Itertools;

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
    /// The values that a shell offers to complete.
    pub words: &'static [&'static str],
    pub is_only_for_run: bool,
    /// Checks a typed value, and returns its usual spelling.
    pub spell: fn(&str) -> Result<String, String>,
    /// Applies a value that `spell` has accepted.
    pub set: fn(&mut WorkloadSpec, &str),
    /// The value for a record's `other_options`. It is `None` for the default, so that a new option
    /// does not stop new records from matching older ones.
    get: fn(&Workload) -> Option<String>,
    /// `{}` stands for the value, and `(s)` for a plural.
    label: &'static str,
}

/// The order is that of the words in a label.
#[rustfmt::skip]
pub const ALL: &[WorkloadOption] = &[
    row("target").parsed::<usize>(|spec, text| spec.targets = vec![parse(text)]),
    row("layer").parsed::<String>(|_, _| ()),
    row("op")
        .flag("read, write, mixed or trim, run in the order given [default: read]", Op::WORDS)
        .parsed::<Op>(|spec, text| spec.op = parse(text)),
    row("pattern")
        .flag("{} [default: seq]", &["seq", "random", "uniform", "zipf:1.2", "pareto:0.2", "normal:10"])
        .parsed::<Pattern>(|spec, text| spec.pattern = parse(text)),
    row("engine")
        .flag("{}", EngineKind::WORDS)
        .parsed::<EngineKind>(|spec, text| spec.engine = parse(text)),
    row("loop").labelled("{} loop")
        .flag("kernel or user: where a kernel- engine's loop runs [default: kernel]", Loop::WORDS)
        .parsed::<Loop>(|spec, text| spec.looping = Some(parse(text))),
    row("mode")
        .flag("direct, buffered (cache kept cold), cached (kept warm) or dontcache", Mode::WORDS)
        .parsed::<Mode>(|spec, text| spec.mode = Some(parse(text))),
    row("bs")
        .flag("Block size [default: 1m for seq, else 4k]", &[])
        .parsed_as_size(|spec, text| spec.block = Some(parse(text))),
    row("threads").labelled("{} thread(s)")
        .flag("Threads for each target [default: 1]", &[])
        .parsed::<u32>(|spec, text| spec.threads = parse(text)),
    row("depth").labelled("depth {}")
        .flag("Queue depth: requests in flight for each thread [default: 1]", &[])
        .parsed::<u32>(|spec, text| spec.depth = parse(text)),
    row("data").labelled("{} data")
        .flag("random, zeros, or a compression ratio such as 2:1", &["random", "zeros", "2:1"])
        .parsed::<Data>(|spec, text| spec.data = parse(text)),
    row("flush").labelled("flush {}")
        .flag("end, never, or N for every N writes [default: end]", &["end", "never", "1"])
        .parsed::<Flush>(|spec, text| spec.flush = parse(text)),
    row("flush-with")
        .flag("fdatasync, fsync or dsync [default: fdatasync]", FlushWith::WORDS)
        .parsed::<FlushWith>(|spec, text| spec.flush_with = parse(text)),
    row("allocation")
        .flag("new, overwrite or prealloc, for writes to a scratch file", Allocation::WORDS)
        .parsed::<Allocation>(|spec, text| spec.allocation = Some(parse(text))),
    row("buffer-offset")
        .labelled("buffer-offset {}")
        .flag("Bytes past a page boundary at which buffers start", &[])
        .parsed_as_size(|spec, text| spec.buffer_offset = parse(text)),
    row("pages").labelled("{} pages")
        .flag("normal or huge: the buffers' memory pages [default: normal]", Pages::WORDS)
        .parsed::<Pages>(|spec, text| spec.pages = Some(parse(text))),
    row("write-cache").labelled("write-cache {}")
        .flag("on or off: the drive's own cache, for this run only", Switch::WORDS)
        .parsed::<Switch>(|spec, text| spec.drive.write_cache = Some(parse(text))),
    row("compression").labelled("compression {}")
        .flag("on or off: a tape drive's compression, for this run only", Switch::WORDS)
        .parsed::<Switch>(|spec, text| spec.drive.compression = Some(parse(text))),
    row("tape-block")
        .labelled("tape-block {}")
        .flag("variable, or the size of a tape's fixed blocks", &[])
        .parsed::<TapeBlock>(|spec, text| spec.drive.tape_block = Some(parse(text))),
    // The rate belongs to the whole case, and is saved there.
    row("rate")
        .flag("A pace: 70MB/s, 50kiops, or 50% of the measured peak", &[])
        .parsed::<Rate>(|spec, text| spec.rate = parse(text)),
    row("bs-mix")
        .flag("Mixed block sizes, as in 4k:70/64k:30 or 4k-64k", &[]).only_for_run()
        .parsed::<BlockMix>(|spec, text| spec.access.sizes = Some(BlockSizes::alike(parse(text)))),
    row("files").labelled("{} file(s)")
        .flag("Scratch files that share the region and take turns [default: 1]", &[]).only_for_run()
        .parsed::<u32>(|spec, text| spec.scratch_files = parse(text)),
    row("think").labelled("think {}")
        .flag("A pause after each request, or after every 8 as in 1ms/8", &[]).only_for_run()
        .parsed::<Think>(|spec, text| spec.pacing.think = parse::<Think>(text).unless_zero()),

    saved("buffer-pattern", |w| text(digest(&w.contents.buffer_pattern.as_ref()?.bytes))).labelled("a pattern of {}"),
    saved("align", |w| text(w.access.align?)).labelled("offsets aligned to {}"),
    saved("directions-apart", |w| on(w.access.directions_apart && w.op == Op::Mixed))
        .labelled("reads and writes apart"),
    saved("file-order", |w| text(w.access.files.as_ref()?.service)).labelled("{} file order"),
    saved("file-turn", |w| text(w.access.files.as_ref()?.turn_ios).filter(|ios| ios != "1"))
        .labelled("{} requests in each turn"),
    saved("flush-on-close", |w| on(w.durability.flushes_on_close))
        .labelled("a flush after each pass over a file"),
    saved("flush-in-turn", |w| on(w.durability.flushes_in_turn)).labelled("flushes that go round the files"),
    saved("bands", |w| text(w.access.bands.as_ref()?.iter().join(", "))).labelled("some stretches busier than others"),
    saved("ends-all", |w| on(w.pacing.ends_all)).labelled("ending the others with it"),
    saved("no-read-back", |w| on(w.contents.skips_read_back)).labelled("no reading back"),
    saved("write-through", |w| on(w.durability.writes_through)).labelled("dsync writes as well"),
    saved("sync-metadata", |w| on(w.durability.syncs_metadata)).labelled("all metadata synced"),
    saved("keep-cache", |w| on(w.access.keeps_cache && w.mode != Mode::Direct))
        .labelled("cache left as found"),
    saved("readahead", |w| text(w.access.hint?)).labelled("{} readahead"),
    saved("submit-batch", |w| text(w.queue.batching.submit?)).labelled("submitting {} at a time"),
    saved("complete-min", |w| text(w.queue.batching.min_complete?)).labelled("waiting for {} at a time"),
    saved("complete-max", |w| text(w.queue.batching.max_reap?)).labelled("taking at most {} completions"),
    saved("depth-low", |w| text(w.queue.batching.low_watermark?)).labelled("refilling at {}"),
    saved("unregistered-buffers", |w| on(w.queue.ring.unregistered_buffers))
        .labelled("buffers not registered"),
    saved("unregistered-files", |w| on(w.queue.ring.unregistered_files)).labelled("files not registered"),
    saved("poller-cpu", |w| text(w.queue.ring.poller_cpu?)).labelled("polling on CPU {}"),
    saved("serialize-overlap", |w| on(w.queue.serializes_overlap)).labelled("no overlapping requests"),
    saved("async-every", |w| text(w.queue.ring.async_every?)).labelled("one request in {} forced to a worker"),
    saved("stepping", |w| text(w.access.stepping?)),
    saved("trim-first", |w| on(w.access.trims_first)).labelled("a trim before each write"),
    saved("trace", |w| on(w.access.trace.is_some())).labelled("replaying a trace"),
    saved("poisson", |w| on(w.pacing.is_poisson)).labelled("requests due at random"),
    saved("one-way-iops", |w| match w.pacing.direction_rates?.most {
        [Some(rate), None] => Some(format!("reads held to {:.0} IOPS", rate.iops(w.block))),
        [None, Some(rate)] => Some(format!("writes held to {:.0} IOPS", rate.iops(w.block))),
        _ => None,
    }),
    saved("read-back", |w| on(w.contents.read_back.is_some())).labelled("reading back what it writes"),
    saved("latency-target", |w| text(w.pacing.latency_target?.latency.as_micros())).labelled("a depth that meets {} µs"),
    saved("duplicates", |w| text(w.contents.duplicate_share?)).labelled("{} duplicate blocks"),
    saved("nice", |w| text(w.queue.nice?)).labelled("nice {}"),
    saved("priority", |w| text(w.queue.priority?)).labelled("I/O priority {}"),
    saved("request-priorities", |w| text(w.queue.request_priorities?.map(|(share, priority)| format!("{share} at {priority}")).join(", ")))
        .labelled("reads and writes prioritised: {}"),
    saved("job-cpus", |w| text_if(!w.queue.cpus.is_empty(), w.queue.cpus.iter().join(", "))).labelled("on CPUs [{}]"),
];

pub fn named(name: &str) -> Option<&'static WorkloadOption> {
    ALL.iter().find(|option| option.name == name)
}

/// The values of the options that records have no field for.
pub fn other_options(workload: &Workload) -> BTreeMap<String, String> {
    let value = |option: &WorkloadOption| Some((option.name.to_owned(), (option.get)(workload)?));
    ALL.iter().filter_map(value).collect()
}

const fn saved(name: &'static str, get: fn(&Workload) -> Option<String>) -> WorkloadOption {
    WorkloadOption { get, ..row(name) }
}

const fn row(name: &'static str) -> WorkloadOption {
    WorkloadOption {
        name,
        help: None,
        words: &[],
        is_only_for_run: false,
        spell: spelling::<String>,
        set: |_, _| (),
        get: |_| None,
        label: "{}",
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

/// A pattern is saved as its FNV-1a hash, since it may be long, or the contents of a user's file.
fn digest(bytes: &[u8]) -> String {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    format!("{} bytes, hash {:08x}", bytes.len(), bytes.iter().fold(0x811c_9dc5, step))
}
