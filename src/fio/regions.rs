//! Which region of a file or device a job works on.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::Job;
use super::section::Messages;
use crate::failure::Result;
use crate::plan::{Bytes, Op, Region, SizeOrShare, TargetFacts, TargetKind};

/// Many jobs leave their target to the command line, and a dry run can do without it.
const ASSUMED_SIZE: Bytes = Bytes::gib(1);

/// `files` is how many share the job's size.
pub fn region(
    job: &Job,
    clone: u32,
    files: u64,
    is_dry_run: bool,
    target: &TargetFacts,
    rng: &mut Xoshiro256PlusPlus,
    messages: &mut Messages,
) -> Result<Region> {
    let (section, name) = (&job.section, &target.name);
    let block = job.smallest_block();
    let present = if target.kind == TargetKind::Null { Bytes(0) } else { target.size };
    let fills_filesystem = job.fill_device && target.kind == TargetKind::File;
    let appends = job.file_append && target.kind == TargetKind::File;
    let offset = if appends { present } else { offset(job, clone, present) };
    let whole = match (job.filesize, job.size) {
        (Some((least, _)), _) if appends => Bytes(present.0.saturating_add(least.0)),
        (None, None) if fills_filesystem => beyond_filesystem(job, target)?,
        (None, None) if appends && present.0 > 0 => Bytes(2 * present.0),
        (Some((least, most)), _) if (least..=most).contains(&present) => present,
        (Some((least, most)), _) if least == most => least,
        (Some((least, most)), _) => {
            least.max(Bytes(rng.random_range(least.0..=most.0)).round_down_to(block))
        }
        (None, Some(SizeOrShare::Bytes(size))) => Bytes(offset.0 + size.0 / files),
        (None, _) if present.0 > 0 => present,
        (None, _) if is_dry_run => {
            messages.warn(format!(
                "{section} needs a size, or a filename that is there, to be run; the plan supposes \
                 {ASSUMED_SIZE}"
            ));
            ASSUMED_SIZE
        }
        (None, _) => {
            let cause = format!("{name} has no size yet, and the job gives none in bytes");
            let cure = "add one, as in size=1g, or a filename that is there";
            return Err(section.error(&["size"], &cause, cure));
        }
    };
    let end = if target.kind == TargetKind::Block { whole.min(present) } else { whole };
    if offset >= end || end > Bytes::LARGEST {
        let cause = format!("the region starts at {offset}, and {name} would end at {end}");
        return Err(section.error(&["offset_increment", "offset", "size"], &cause, "lower it"));
    } else if end < whole {
        let note = format!("{section} is cut short by the end of {name}, which holds {present}.");
        messages.note(note);
    }
    let rest = Bytes(end.0 - offset.0);
    let size = match job.size {
        Some(share @ SizeOrShare::Share(_)) => share.of(whole, Bytes(1)).min(rest),
        _ => rest,
    };
    if size < block {
        let cause = format!("the job has {size} of {name}, which is less than a block of {block}");
        return Err(section.error(&["filesize", "size", "bs"], &cause, "raise size, or lower bs"));
    }
    Ok(Region { offset, size })
}

/// Returns a length that the file cannot reach before its filesystem is full.
fn beyond_filesystem(job: &Job, file: &TargetFacts) -> Result<Bytes> {
    let refuse = |cause| job.section.error(&["fill_device"], cause, "give a size too");
    if job.rw.op != Op::Write || job.rw.is_random || job.overwrite || job.ioengine.kind.maps_file()
    {
        return Err(refuse("only plain writes in order can fill a filesystem"));
    }
    let space = file.path.ancestors().find_map(|above| rustix::fs::statvfs(above).ok());
    let capacity = space.map_or(0, |space| space.f_blocks.saturating_mul(space.f_frsize));
    if capacity == 0 {
        return Err(refuse("the filesystem does not say how much it holds"));
    }
    Ok(Bytes(capacity.saturating_add(job.smallest_block().0)).min(Bytes::LARGEST))
}

/// As in fio, the last request of a sequential job reaches past `size` where the target has room.
pub fn in_whole_blocks(job: &Job, region: Region, target: &TargetFacts) -> Region {
    let block = job.smallest_block();
    let longer = Region { size: Bytes(region.size.0.next_multiple_of(block.0)), ..region };
    let is_in_bytes = matches!(job.size, Some(SizeOrShare::Bytes(_)));
    let has_room = target.kind != TargetKind::Null && longer.range().end <= target.size.0;
    if is_in_bytes && has_room && !job.rw.is_random {
        longer
    } else {
        Region { size: region.size.round_down_to(block), ..region }
    }
}

fn offset(job: &Job, clone: u32, whole: Bytes) -> Bytes {
    let [first, step] = [job.offset, job.offset_increment];
    let is_share = [first, step].iter().any(|extent| matches!(extent, SizeOrShare::Share(_)));
    let unit = job.offset_align.or(is_share.then(|| job.smallest_block())).unwrap_or(Bytes(1));
    let [first, step] = [first, step].map(|extent| extent.of(whole, Bytes(1)).0);
    let offset = step.saturating_mul(clone.into()).saturating_add(first).min(Bytes::LARGEST.0);
    Bytes(offset.next_multiple_of(unit.0))
}
