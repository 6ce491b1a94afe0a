//! Says what would be lost by writing to a target.

use std::path::Path;
use std::process::{Command, Stdio};

use super::device::Device;
use super::{Identity, Target};

/// Returns a phrase to follow "which holds". Silence from blkid proves nothing, and is put that
/// way.
pub fn describe(target: &Target) -> String {
    // A file's planned size may be more than it holds.
    let size = target.description.size_bytes.map_or(target.facts.size, crate::plan::Bytes);
    let partitions = target.identity.device().map(|device| device.partitions());
    let mut found: Vec<_> = signature(&target.facts.path).into_iter().collect();
    for node in partitions.iter().flatten().map(Device::node) {
        let held = signature(&node).unwrap_or_else(|| "data".to_owned());
        found.push(format!("{held} in the partition {}", node.display()));
    }
    match target.identity {
        _ if !found.is_empty() => format!("{} ({size})", found.join(", ")),
        Identity::Device(_) => format!("{size} that could not be identified and may be data"),
        _ => format!("{size} of data"),
    }
}

fn signature(path: &Path) -> Option<String> {
    // An ordinary user's PATH often leaves out the folders where blkid lives.
    let output = ["blkid", "/usr/sbin/blkid", "/sbin/blkid"].into_iter().find_map(|program| {
        let mut blkid = Command::new(program);
        blkid.args(["-p", "-o", "export"]).arg(path).stdin(Stdio::null()).output().ok()
    })?;
    const AMBIVALENT: i32 = 8;
    if output.status.code() == Some(AMBIVALENT) {
        return Some("several conflicting signatures".to_owned());
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let field = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let label = field("LABEL").map(|label| format!(" labelled '{label}'")).unwrap_or_default();
    match (field("TYPE"), field("PTTYPE")) {
        (Some(kind), _) if field("USAGE") == Some("filesystem") => {
            Some(format!("a filesystem of type {kind}{label}"))
        }
        (Some(kind), _) => Some(format!("a {kind} signature{label}")),
        (None, table) => table.map(|table| format!("a {table} partition table")),
    }
}
