//! The engine of a job, and how it is driven.

use std::num::NonZeroU32;

use crate::failure::Result;
use crate::fio::job::Job;
use crate::fio::section::Messages;
use crate::plan::{Batching, EngineKind, IoPriority, Op, QueueTuning, Ring};

const REAL_TIME_CLASS: u32 = 1;
const BEST_EFFORT_CLASS: u32 = 2;

/// Returns the engine, and the depth that it runs at.
pub fn engine(job: &Job, op: Op, messages: &mut Messages) -> Result<(EngineKind, u32)> {
    let section = &job.section;
    for (option, is_set) in [
        ("hipri", job.hipri),
        ("sqthread_poll", job.sqthread_poll),
        ("force_async", job.force_async > 0),
        ("fixedbufs", job.fixedbufs && !job.ioengine.kind.uses_ring()),
        ("registerfiles", job.registerfiles && !job.ioengine.kind.uses_ring()),
    ] {
        if is_set && job.ioengine.kind != EngineKind::Uring {
            let cause = "it is offered only with ioengine=io_uring";
            return Err(section.error(&[option], cause, "use that engine, or leave this out"));
        }
    }
    if job.userspace_reap
        && job.ioengine.kind == EngineKind::Aio
        && job.iodepth_batch_complete_min == 0
    {
        let cause = "completions are always taken with a system call";
        return Err(section.error(&["userspace_reap"], cause, "leave it out"));
    }
    let engine = match (job.ioengine.kind, job.hipri, job.sqthread_poll) {
        (_, true, true) => {
            let cause = "the device and the submissions cannot both be polled";
            return Err(section.error(&["hipri"], cause, "leave out hipri or sqthread_poll"));
        }
        // fio, too, makes one plain call for each trim.
        (EngineKind::Aio | EngineKind::PosixAio | EngineKind::Uring, ..) if op == Op::Trim => {
            EngineKind::Sync
        }
        (_, true, _) => EngineKind::UringIopoll,
        (_, _, true) => EngineKind::UringSqpoll,
        (EngineKind::Sg, ..) if job.direct || job.sync.is_some() => EngineKind::Scsi,
        (engine, ..) => engine,
    };
    let depth =
        if engine.is_synchronous() || job.ioengine.phase.is_some() { 1 } else { job.iodepth };
    if let Some(entry) = section.last("iodepth")
        && depth < job.iodepth
    {
        messages.note(format!("{entry} has no effect, as in fio: the requests are synchronous."));
    }
    Ok((engine, depth))
}

pub fn tuning(job: &Job, thread: usize, (engine, depth): (EngineKind, u32)) -> Result<QueueTuning> {
    let mut cpus = job.cpus_allowed.clone();
    if job.splits_cpus && !cpus.is_empty() {
        cpus = vec![cpus[thread % cpus.len()]];
    }
    let priority = |class: u32, usual: u32, level: u32| IoPriority {
        class: if class == 0 { usual } else { class } as u16,
        level: level as u16,
    };
    let is_given = job.prioclass.is_some() || job.prio.is_some();
    let request_priorities = [0, 1].map(|index| {
        (
            job.cmdprio_percentage[index],
            priority(job.cmdprio_class[index], REAL_TIME_CLASS, job.cmdprio[index]),
        )
    });
    let has_own = request_priorities.iter().any(|(share, _)| share.0 > 0.0);
    if has_own && !matches!(job.ioengine.kind, EngineKind::Aio | EngineKind::Uring) {
        let cause = "only libaio and io_uring give a request a priority";
        return Err(job.section.error(
            &["cmdprio_percentage"],
            cause,
            "use one of them, or prioclass",
        ));
    }
    Ok(QueueTuning {
        serializes_overlap: job.serialize_overlap && job.rw.op != Op::Read,
        batching: batching(job, depth),
        ring: ring(job, engine),
        cpus,
        nice: job.nice,
        priority: is_given.then(|| {
            priority(job.prioclass.unwrap_or(0), BEST_EFFORT_CLASS, job.prio.unwrap_or(0))
        }),
        request_priorities: has_own.then_some(request_priorities),
    })
}

fn batching(job: &Job, depth: u32) -> Batching {
    Batching {
        // To fio, zero means all. iotoll submits a whole queue by default only if it is short.
        submit: NonZeroU32::new(if job.iodepth_batch == 0 {
            depth
        } else {
            job.iodepth_batch.min(depth)
        })
        .filter(|submit| submit.get() < depth || depth > Batching::MIN_USUAL),
        min_complete: Some(job.iodepth_batch_complete_min.min(depth))
            .filter(|complete| *complete != 1 && !job.ioengine.kind.is_synchronous()),
        max_reap: job
            .iodepth_batch_complete_max
            .and_then(|most| NonZeroU32::new(most.max(job.iodepth_batch_complete_min).max(1)))
            .filter(|most| most.get() < depth),
        low_watermark: job.iodepth_low.filter(|low| *low < depth),
    }
}

fn ring(job: &Job, engine: EngineKind) -> Ring {
    Ring {
        unregistered_buffers: engine.uses_ring() && !job.fixedbufs,
        unregistered_files: engine.uses_ring() && !job.registerfiles && !job.sqthread_poll,
        poller_cpu: if engine == EngineKind::UringSqpoll { job.sqthread_poll_cpu } else { None },
        async_every: NonZeroU32::new(job.force_async),
    }
}
