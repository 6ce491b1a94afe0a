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
    let (queue, section) = (&job.queue, &job.section);
    for (option, is_set) in [
        ("hipri", queue.hipri),
        ("sqthread_poll", queue.sqthread_poll),
        ("force_async", queue.force_async > 0),
        ("fixedbufs", queue.fixedbufs && !queue.engine.uses_ring()),
        ("registerfiles", queue.registerfiles && !queue.engine.uses_ring()),
    ] {
        if is_set && queue.engine != EngineKind::Uring {
            let cause = "it is offered only with ioengine=io_uring";
            return Err(section.error(&[option], cause, "use that engine, or leave this out"));
        }
    }
    if queue.userspace_reap && queue.engine == EngineKind::Aio && queue.complete == 0 {
        let cause = "completions are always taken with a system call";
        return Err(section.error(&["userspace_reap"], cause, "leave it out"));
    }
    let engine = match (queue.engine, queue.hipri, queue.sqthread_poll) {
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
        (EngineKind::Sg, ..) if job.cache.direct || job.flush.flag.is_some() => EngineKind::Scsi,
        (engine, ..) => engine,
    };
    let depth = if engine.is_synchronous() || queue.phase.is_some() { 1 } else { queue.depth };
    if let Some(entry) = section.last("iodepth")
        && depth < queue.depth
    {
        messages.note(format!("{entry} has no effect, as in fio: the requests are synchronous."));
    }
    Ok((engine, depth))
}

pub fn tuning(job: &Job, thread: usize, (engine, depth): (EngineKind, u32)) -> Result<QueueTuning> {
    let (options, mut cpus) = (&job.priority, job.cpus.clone());
    if job.splits_cpus && !cpus.is_empty() {
        cpus = vec![cpus[thread % cpus.len()]];
    }
    let priority = |class: u32, usual: u32, level: u32| IoPriority {
        class: if class == 0 { usual } else { class } as u16,
        level: level as u16,
    };
    let is_given = options.class.is_some() || options.level.is_some();
    let request_priorities = [0, 1].map(|index| {
        (
            options.request_share[index],
            priority(options.request_class[index], REAL_TIME_CLASS, options.request_level[index]),
        )
    });
    let has_own = request_priorities.iter().any(|(share, _)| share.0 > 0.0);
    if has_own && !matches!(job.queue.engine, EngineKind::Aio | EngineKind::Uring) {
        let cause = "only libaio and io_uring give a request a priority";
        return Err(job.section.error(
            &["cmdprio_percentage"],
            cause,
            "use one of them, or prioclass",
        ));
    }
    Ok(QueueTuning {
        serializes_overlap: job.queue.serialize_overlap && job.op != Op::Read,
        batching: batching(job, depth),
        ring: ring(job, engine),
        cpus,
        nice: options.nice,
        priority: is_given.then(|| {
            priority(options.class.unwrap_or(0), BEST_EFFORT_CLASS, options.level.unwrap_or(0))
        }),
        request_priorities: has_own.then_some(request_priorities),
    })
}

fn batching(job: &Job, depth: u32) -> Batching {
    let queue = &job.queue;
    Batching {
        // To fio, zero means all. iotoll submits a whole queue by default only if it is short.
        submit: NonZeroU32::new(if queue.submit == 0 { depth } else { queue.submit.min(depth) })
            .filter(|submit| submit.get() < depth || depth > Batching::MIN_USUAL),
        min_complete: Some(queue.complete.min(depth))
            .filter(|complete| *complete != 1 && !queue.engine.is_synchronous()),
        max_reap: queue
            .complete_max
            .and_then(|most| NonZeroU32::new(most.max(queue.complete).max(1)))
            .filter(|most| most.get() < depth),
        low_watermark: queue.low.filter(|low| *low < depth),
    }
}

fn ring(job: &Job, engine: EngineKind) -> Ring {
    let queue = &job.queue;
    Ring {
        unregistered_buffers: engine.uses_ring() && !queue.fixedbufs,
        unregistered_files: engine.uses_ring() && !queue.registerfiles && !queue.sqthread_poll,
        poller_cpu: if engine == EngineKind::UringSqpoll { queue.poller_cpu } else { None },
        async_every: NonZeroU32::new(queue.force_async),
    }
}
