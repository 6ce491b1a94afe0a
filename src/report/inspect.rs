//! What `inspect` prints.

use serde::Serialize;

use super::describe::tape_blocks;
use super::document::Column::Text;
use super::document::Document;
use super::lists::joined;
use crate::plan::format::size;
use crate::record::{CgroupLimit, Layer, Target};

#[derive(Serialize)]
pub struct Inspection {
    pub target: Target,
    pub limits: Vec<CgroupLimit>,
    /// If not all.
    pub allowed_cpus: Option<Vec<usize>>,
    pub engines: Vec<Capability>,
    pub modes: Vec<Capability>,
    pub operations: Vec<Capability>,
}

#[derive(Serialize)]
pub struct Capability {
    pub name: &'static str,
    pub usable: bool,
    pub reason: Option<String>,
}

impl Capability {
    pub fn unless(name: &'static str, reason: Option<&str>) -> Self {
        Self { name, usable: reason.is_none(), reason: reason.map(str::to_owned) }
    }
}

pub fn of_inspection(inspection: &Inspection) -> Document {
    let target = &inspection.target;
    let mut document = Document::default();
    document.heading(&target.path);
    let alignment = match (target.alignment_bytes, target.memory_alignment_bytes) {
        (Some(0), _) => "none, as direct I/O goes through the page cache here".to_owned(),
        (Some(block), Some(memory)) => {
            format!("{block} bytes for offsets and lengths, {memory} for buffers")
        }
        _ => "not stated by the kernel".to_owned(),
    };
    let tape = target.tape.as_ref();
    let exactly = |bytes: u64| format!("{} ({bytes} bytes)", size(bytes));
    document.facts([
        (
            "Kind",
            Some(
                if target.kind == crate::plan::TargetKind::Block {
                    "block device"
                } else {
                    &target.kind
                }
                .to_owned(),
            ),
        ),
        ("Size", target.size_bytes.map(exactly)),
        ("Free", target.free_bytes.map(exactly)),
        ("Filesystem", target.stack.first().and_then(Layer::filesystem).map(str::to_owned)),
        ("Alignment", target.tape.is_none().then_some(alignment)),
        (
            "Tape",
            tape.map(|tape| {
                if tape.loaded {
                    if tape.write_protected { "loaded, write-protected" } else { "loaded" }
                } else {
                    "no tape"
                }
                .to_owned()
            }),
        ),
        ("Blocks", tape.map(|tape| tape_blocks(tape.block_bytes))),
        (
            "Compression",
            tape.map(|tape| tape.compression.map_or("not offered", on_or_off).to_owned()),
        ),
        (
            "Direct I/O",
            tape.and_then(|tape| tape.driver_tries_direct)
                .map(|on| format!("{} in the st driver", on_or_off(on))),
        ),
    ]);

    document.heading("Stack");
    let names: Vec<_> = target
        .stack
        .iter()
        .map(|layer| format!("{}{}", "  ".repeat(layer.level as usize), layer.kind))
        .collect();
    document.facts(
        names.iter().zip(&target.stack).map(|(name, layer)| (name.as_str(), Some(describe(layer)))),
    );

    let cpus = inspection.allowed_cpus.as_ref().map(|cpus| {
        let numbers: Vec<_> = cpus.iter().map(usize::to_string).collect();
        ("CPUs", Some(format!("only {}", numbers.join(", "))))
    });
    let limits = inspection.limits.iter().map(|limit| ("cgroup", Some(limit.to_string())));
    let limits: Vec<_> = limits.chain(cpus).collect();
    if !limits.is_empty() {
        document.heading("Limits");
        document.facts(limits);
    }

    for (title, capabilities) in [
        ("engine", &inspection.engines),
        ("mode", &inspection.modes),
        ("operation", &inspection.operations),
    ] {
        let rows = capabilities.iter().map(|capability| {
            let state = capability
                .reason
                .as_ref()
                .map_or("usable".to_owned(), |reason| format!("no: {reason}"));
            vec![capability.name.to_owned(), state]
        });
        document.table(&[Text(title), Text("")], rows);
    }
    document
}

pub(super) fn describe(layer: &Layer) -> String {
    let driver = |driver: &String| {
        if layer.kind == "disk" { format!("driver {driver}") } else { driver.clone() }
    };
    let parts = [
        Some(layer.name.clone()),
        layer.driver.as_ref().map(driver),
        layer.model.clone(),
        layer.controller.as_ref().map(|controller| format!("controller {controller}")),
        layer.transfer_mode.as_ref().map(|mode| {
            format!("transfer mode {mode} ({})", if mode.contains("DMA") { "DMA" } else { "PIO" })
        }),
        layer.size_bytes.map(size),
        layer.backing_file.as_ref().map(|path| format!("backed by {path}")),
        layer.options.clone(),
        layer.scheduler.as_ref().map(|scheduler| format!("scheduler {scheduler}")),
        layer
            .write_cache
            .as_ref()
            .map(|cache| format!("write cache {} ({cache})", on_or_off(cache == "write back"))),
        layer
            .rotational
            .map(|rotates| if rotates { "rotational" } else { "not rotational" }.to_owned()),
    ];
    joined(parts, ", ")
}

fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}
