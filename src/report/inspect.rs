//! What `inspect` prints.

use serde::Serialize;

use super::describe::{on_or_off, tape_blocks};
use super::document::Document;
use super::lists::joined;
use super::table::Row;
use crate::plan::TargetKind;
use crate::plan::format::size;
use crate::record::{CgroupLimit, Layer, Target};

#[derive(Serialize)]
pub struct Inspection {
    pub target: Target,
    pub limits: Vec<CgroupLimit>,
    /// This is absent if all CPUs are allowed.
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
    let exactly = |bytes: u64| format!("{} ({bytes} bytes)", size(bytes));
    let kind = if target.kind == TargetKind::Block { "block device" } else { &target.kind };
    document.fact("Kind", kind.to_owned());
    document.fact("Size", target.size_bytes.map(exactly));
    document.fact("Free", target.free_bytes.map(exactly));
    document.fact("Filesystem", target.stack.first().and_then(Layer::filesystem).map(String::from));
    if let Some(tape) = &target.tape {
        let loaded = if tape.write_protected { "loaded, write-protected" } else { "loaded" };
        document.fact("Tape", if tape.loaded { loaded } else { "no tape" }.to_owned());
        document.fact("Blocks", tape_blocks(tape.block_bytes));
        document.fact("Compression", tape.compression.map_or("not offered", on_or_off).to_owned());
        let direct = tape.driver_tries_direct.map(on_or_off);
        document.fact("Direct I/O", direct.map(|state| format!("{state} in the st driver")));
    } else {
        document.fact("Alignment", alignment);
    }

    document.heading("Stack");
    for layer in &target.stack {
        document.fact(&("  ".repeat(layer.level as usize) + &layer.kind), describe(layer));
    }

    if !inspection.limits.is_empty() || inspection.allowed_cpus.is_some() {
        document.heading("Limits");
    }
    document.facts(inspection.limits.iter().map(|limit| ("cgroup", Some(limit.to_string()))));
    if let Some(cpus) = &inspection.allowed_cpus {
        document.fact("CPUs", format!("only {}", joined(cpus.iter().map(usize::to_string), ", ")));
    }

    let Inspection { engines, modes, operations, .. } = inspection;
    for (title, capabilities) in [("engine", engines), ("mode", modes), ("operation", operations)] {
        document.table(capabilities.iter().map(|Capability { name, reason, .. }| {
            let state = reason.as_ref().map_or("usable".to_owned(), |why| format!("no: {why}"));
            Row::new(title, name).text("", state)
        }));
    }
    document
}

fn describe(layer: &Layer) -> String {
    let driver = |driver: &String| {
        if layer.kind == "disk" { format!("driver {driver}") } else { driver.clone() }
    };
    let write_cache = layer.write_cache.as_ref();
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
        write_cache.map(|mode| format!("write cache {} ({mode})", on_or_off(mode == "write back"))),
        layer.rotational.map(|is| if is { "rotational" } else { "not rotational" }.to_owned()),
    ];
    joined(parts, ", ")
}
