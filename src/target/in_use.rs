//! Finds out who else depends on a file or device. An exclusive open catches mounts in every
//! namespace but explains nothing, and misses loop devices, locks, exports and other paths to the
//! same disk; this covers those gaps.

mod exports;
mod lock_table;
mod locks;
mod multipath;
mod overlap;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use self::overlap::Overlap;
use super::device::Device;
use super::{Identity, Target, mounts};
use crate::failure::{Failure, Result};

/// Refuses if `identity`, its disk or one of its partitions is mounted, swapped to or built on.
/// `through` is the loop device by which the write would arrive, which does not count.
pub fn check_kernel_uses(identity: Identity, name: &str, through: Option<&Device>) -> Result<()> {
    let relatives = overlap::relatives(identity, name);
    check_one(identity, name, through)?;
    relatives.iter().try_for_each(|it| check_one(it.identity, &it.name, through))
}

/// Looks for the users that no claim on `target` keeps out: those that lock it, serve it, or reach
/// it by another path. `written` are the targets that this run claims, which are no rivals.
pub fn check_unclaimed_uses(target: &Target, written: &[&Target]) -> Result<()> {
    let mut overlaps = overlap::stack(overlap_of(target));
    let other_paths = overlap::on_other_paths(&overlaps);
    let own_count = overlaps.len();
    overlaps.extend(other_paths);
    let other_paths = own_count..overlaps.len();
    let related = |Overlap { identity, name, .. }: &Overlap| {
        let relatives = overlap::relatives(*identity, name);
        relatives.into_iter().chain(overlap::generic_node(*identity, name))
    };
    overlaps.extend(overlaps.iter().flat_map(related).collect::<Vec<_>>());

    check_exports(&overlaps)?;
    for other in &overlaps[other_paths] {
        check_kernel_uses(other.identity, &other.name, None)?;
        if !written.iter().any(|own| shares_sectors(own, other)) {
            check_unclaimed(other)?;
        }
    }
    locks::check(&overlaps)
}

/// Checks `target` for a rank whose peer claims it. If it is a file, that rank may be on another
/// host, and blind to what uses the file on this one.
pub fn check_claimed_by_peer(target: &Target) -> Result<()> {
    check_kernel_uses(target.identity, &target.facts.name, None)?;
    let own = [overlap_of(target)];
    check_exports(&own)?;
    locks::check_partial_locks(&own[0])
}

/// Returns the first two of `targets` that reach the same sectors by different paths.
pub fn two_paths_among<'a>(targets: &[&'a Target]) -> Option<[&'a Target; 2]> {
    targets.iter().find_map(|first| {
        let others = overlap::on_other_paths(&overlap::stack(overlap_of(first)));
        let is_reached = |second: &&&Target| others.iter().any(|it| shares_sectors(second, it));
        Some([*first, *targets.iter().find(is_reached)?])
    })
}

fn overlap_of(target: &Target) -> Overlap {
    Overlap::new(target.identity, &target.facts.path, target.facts.name.clone())
}

fn shares_sectors(target: &Target, other: &Overlap) -> bool {
    let relatives = overlap::relatives(other.identity, &other.name);
    relatives.iter().chain([other]).any(|it| it.identity == target.identity)
}

fn check_exports(overlaps: &[Overlap]) -> Result<()> {
    for export in exports::all() {
        if let Some(overlap) = overlaps.iter().find(|overlap| overlap.identity == export.identity) {
            let cause = format!("{} is exported by {}", overlap.name, export.by);
            let cure = "measure it from a client, or end the export first";
            return Err(Failure::refused(cause, cure));
        }
    }
    Ok(())
}

/// A path that is down or on standby cannot be opened at all, and has no user.
fn check_unclaimed(device: &Overlap) -> Result<()> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_EXCL | libc::O_NONBLOCK);
    let is_busy = |error: std::io::Error| error.raw_os_error() == Some(libc::EBUSY);
    if device.is_reachable() && options.open(&device.path).is_err_and(is_busy) {
        let name = &device.name;
        let cause =
            format!("{name} is in use: mounted in another namespace, or held by another program");
        return Err(Failure::refused(cause, "release it first"));
    }
    Ok(())
}

fn check_one(identity: Identity, name: &str, through: Option<&Device>) -> Result<()> {
    let refuse = |how: &str, cure: &str| Err(Failure::refused(format!("{name} is {how}"), cure));
    let is_it = |mount: &mounts::Mount| mount.device.map(Identity::Device) == Some(identity);
    if let Some(mount) = mounts::all().into_iter().find(is_it) {
        let (point, filesystem) = (mount.point.display(), &mount.filesystem);
        let loss = format!("would destroy that {filesystem} filesystem and every file in it");
        let cure = format!("to measure it without harm, name the directory {point} instead");
        return refuse(&format!("mounted at {point}, and writing to it {loss}"), &cure);
    }
    if mounts::swap_areas().contains(&identity) {
        return refuse("in use as swap", "run swapoff on it first");
    }
    if let Some(holder) = identity.device().and_then(|device| device.holders().into_iter().next()) {
        let how = format!("held by {}, which is built on it", holder.node().display());
        return refuse(&how, "measure that device instead, or take it apart first");
    }
    let is_rival = |device: &Device| Some(device) != through && device.backing() == Some(identity);
    if let Some(device) = Device::loops().find(is_rival) {
        let how = format!("the backing store of the loop device {}", device.node().display());
        return refuse(&how, "measure that device instead, or detach it with losetup -d");
    }
    Ok(())
}
