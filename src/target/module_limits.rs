//! Which of the kernel module's entry points a device has, and the largest request of each.

use super::device::Device;
use super::passthrough::PassthroughDevice;
use crate::plan::{Bytes, EngineKind, Protocol};
use crate::sys::module::MAX_REQUEST_BYTES;

/// The module can count on chunks of memory this large, and each makes one segment.
const MIN_CHUNK: Bytes = Bytes::kib(32);

pub fn limit_for(engine: EngineKind, device: &Device) -> Result<Bytes, String> {
    let disk = device.whole();
    let name = disk.name();
    let queue = |attribute| disk.queue::<u64>(attribute).unwrap_or(0);
    let scsi = PassthroughDevice::to(device).filter(|disk| disk.protocol == Protocol::Scsi);
    let most_kib = match engine {
        EngineKind::KernelScsi if scsi.is_none() => {
            return Err(format!("{name} is not a SCSI disk"));
        }
        EngineKind::KernelScsi => queue("max_hw_sectors_kb"),
        EngineKind::KernelQueue if disk.children("mq").is_empty() => {
            return Err(format!("{name} takes bios directly, and has no dispatch queue"));
        }
        EngineKind::KernelQueue if disk.text("integrity/format").is_some_and(|f| f != "none") => {
            return Err(format!("{name} needs metadata, which only the block layer supplies"));
        }
        EngineKind::KernelQueue => queue("max_sectors_kb"),
        // The block layer splits what is too large.
        _ => return Ok(Bytes(MAX_REQUEST_BYTES)),
    };
    // A buffer may begin in the middle of a chunk, which costs a segment.
    let (segments, page_bytes) = (queue("max_segments"), rustix::param::page_size() as u64);
    let chunk_bytes = 1 << queue("max_segment_size").min(MIN_CHUNK.0).max(page_bytes).ilog2();
    let in_segments = (segments.saturating_sub(1) * chunk_bytes).max(segments * page_bytes);
    let of_disk = scsi.and_then(|disk| disk.block_limit_bytes()).unwrap_or(u64::MAX);
    Ok(Bytes((most_kib << 10).min(in_segments).min(of_disk).min(MAX_REQUEST_BYTES)))
}
