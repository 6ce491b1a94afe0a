//! The step from each layer to the next, and whether the device or the host is the limit.

use super::findings::{Code, has_finding};
use super::projection::difference;
use super::ranking::best_first;
use crate::plan::{EngineKind, Loop, Mode};
use crate::record::Bottleneck::{DeviceBound, HostBound};
use crate::record::{
    Analysed, AnalysedCase, KernelLayer, LayerShare, LayerStep, Layers, Metric, Status, Target,
    Workload,
};

/// Paths agree when the slowest has this share of the fastest's rate.
const AGREEING_SHARE: f64 = 0.85;

pub fn of(record: &Analysed) -> Option<Layers> {
    let is_row =
        |case: &AnalysedCase| case.variant.contains_key("layer") && case.status != Status::Failed;
    let rows: Vec<_> = record.summarised().filter(|(_, case, _)| is_row(case)).collect();
    rows.first()?;
    let steps = rows.windows(2).map(|pair| {
        let ((above, _, upper), (below, _, lower)) = (pair[0], pair[1]);
        let latencies = lower.overall.latency_ns.zip(upper.overall.latency_ns);
        let median_latency_ns = latencies.map(|(lower, upper)| lower.p50 - upper.p50);
        let costs = lower.cpu.ns_per_io.zip(upper.cpu.ns_per_io);
        let cpu_ns_per_io = costs.map(|(lower, upper)| difference(lower, upper));
        LayerStep { above, below, cpu_ns_per_io, median_latency_ns }
    });

    // Readahead and writeback give the page cache a queue of its own, so it proves nothing here.
    let is_direct = |case: &AnalysedCase| case.workloads.iter().all(|one| one.mode == Mode::Direct);
    let direct: Vec<_> =
        rows.iter().filter(|(_, case, _)| is_direct(case)).map(|(index, ..)| *index).collect();
    let speeds = best_first(record, &direct, Metric::BytesPerSecond, None);
    let costs = best_first(record, &direct, Metric::CpuNsPerIo, None);
    // One member of an array is rightly slower than the whole, so its rows prove nothing either.
    let drives = |case: usize| record.cases[case].targets().flat_map(Target::bottom).count();
    let whole = speeds.iter().filter(|(case, _)| drives(*case) == drives(rows[0].0));
    let mut conclusion = None;
    if let [(fastest, most), .., (_, least)] = Vec::from_iter(whole.copied())[..] {
        // Paths also agree when they all wait for one busy CPU, or are all served from memory.
        let on_host = has_finding(
            record,
            fastest,
            &[Code::CpuBound, Code::Cached, Code::Unwritten, Code::Throttled],
        );
        let on_device = least.mean >= AGREEING_SHARE * most.mean && !on_host;
        conclusion = Some(if on_device { DeviceBound } else { HostBound });
    }
    let [fastest, slowest, cheapest] =
        [speeds.first(), speeds.last(), costs.first()].map(|found| Some(found?.0));
    let shares = shares(record).unwrap_or_default();
    Some(Layers { steps: steps.collect(), conclusion, fastest, slowest, cheapest, shares })
}

/// Each row leaves out one more layer, which is then the difference between it and the one above.
fn shares(record: &Analysed) -> Option<Vec<LayerShare>> {
    let last = |is_wanted: &dyn Fn(&Workload) -> bool| {
        let rows = record.summarised().filter_map(|(_, case, summary)| {
            Some((case.workloads.first().filter(|one| is_wanted(one))?, summary.cpu.ns_per_io?))
        });
        rows.last()
    };
    let row = |engine: EngineKind, place: Loop| {
        last(&|one| one.engine == engine && one.looping.as_ref().is_some_and(|own| *own == place))
    };
    let (on_device, with_calls) = row(EngineKind::KernelBio, Loop::User)?;
    let (_, bios) = row(EngineKind::KernelBio, Loop::Kernel)?;
    let (_, requests) = row(EngineKind::KernelQueue, Loop::Kernel)?;
    let (_, ordinary) = last(&|one| {
        let is_ordinary = one.looping.is_none() && !one.is_passthrough();
        is_ordinary && one.mode == Mode::Direct && one.target.path == on_device.target.path
    })?;
    let shares = [
        (KernelLayer::File, difference(ordinary, with_calls)),
        (KernelLayer::SystemCall, difference(with_calls, bios)),
        (KernelLayer::Block, difference(bios, requests)),
        (KernelLayer::Driver, requests),
    ];
    Some(shares.map(|(name, cpu_ns_per_io)| LayerShare { name, cpu_ns_per_io }).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::analyse;
    use crate::analysis::testing::{case, record, trial};

    /// Each row is its IOPS and its cores.
    fn layers(rows: &[(u64, f64)]) -> Layers {
        let cases = rows.iter().enumerate().map(|(row, &(ios, cores))| {
            case("layer", &row.to_string(), vec![trial(1, ios, cores)])
        });
        let record = record(cases.collect());
        let record = analyse(&record);
        record.layers.unwrap()
    }

    #[test]
    fn the_kernel_rungs_divide_the_cost_of_direct_io() {
        let rows = [
            ("uring", None, 0.9),
            ("sync", None, 0.5),
            ("scsi", None, 0.8),
            ("kernel-bio", Some("user"), 0.4),
            ("kernel-bio", Some("kernel"), 0.38),
            ("kernel-queue", Some("user"), 0.35),
            ("kernel-queue", Some("kernel"), 0.3),
        ];
        let cases = rows.map(|(engine, place, cores)| {
            let mut case = case("layer", engine, vec![trial(1, 100_000, cores)]);
            let workload = &mut case.workloads[0];
            (workload.engine, workload.looping) = (engine.to_owned(), place.map(str::to_owned));
            case
        });
        let record = record(cases.into());
        let record = analyse(&record);
        let shares = record.layers.unwrap().shares.into_iter();
        let shares: Vec<_> = shares.map(|one| (one.name, one.cpu_ns_per_io.mean.round())).collect();
        assert_eq!(
            shares,
            [
                (KernelLayer::File, 1000.0),
                (KernelLayer::SystemCall, 200.0),
                (KernelLayer::Block, 800.0),
                (KernelLayer::Driver, 3000.0)
            ]
        );
    }

    #[test]
    fn an_array_that_outruns_its_member_is_still_device_bound() {
        use crate::record::Layer;
        let disk = |level| Layer {
            level,
            kind: "disk".to_owned(),
            iostats: Some(false),
            ..Layer::default()
        };
        let array = vec![Layer { kind: "md".to_owned(), ..disk(0) }, disk(1), disk(1)];
        let rows = [(2000, array.clone()), (1990, array), (1000, vec![disk(0)])];
        let cases = rows.map(|(ios, stack)| {
            let mut case = case("layer", &ios.to_string(), vec![trial(1, ios, 0.1)]);
            case.workloads[0].target.stack = stack;
            case
        });
        let record = record(cases.into());
        let record = analyse(&record);
        assert_eq!(record.layers.unwrap().conclusion, Some(DeviceBound));
    }

    #[test]
    fn paths_that_agree_find_the_devices_ceiling_unless_the_cpu_is_full() {
        let agreeing = layers(&[(1000, 0.5), (1000, 0.1), (950, 0.19)]);
        assert_eq!((agreeing.conclusion, agreeing.cheapest), (Some(DeviceBound), Some(1)));
        assert_eq!(agreeing.steps[0].cpu_ns_per_io.unwrap().mean.round(), -400_000.0);
        assert_eq!(layers(&[(500, 0.5), (1000, 0.1)]).conclusion, Some(HostBound));
        assert_eq!(layers(&[(1000, 1.0), (1010, 1.0)]).conclusion, Some(HostBound));
        assert_eq!(layers(&[(1000, 0.1)]).conclusion, None);
    }
}
