//! Carries a measured cost over to other speeds and other block sizes.

use super::families::families;
use super::statistics::fit_line;
use crate::plan::{Bytes, Speed};
use crate::record::{Analysed, CostModel, CpuSummary, Estimate, ProjectedDifference, Projection};

/// Supposes that each byte, or each I/O, costs what it did at the measured speed.
pub fn project(record: &Analysed) -> Vec<Projection> {
    let families = families(record);
    let mut projections = Vec::new();
    for rate in &record.settings.project {
        let Ok(speed) = rate.parse() else { continue };
        let cores_of = |index: usize| cores_at(speed, &record.cases[index].summary.as_ref()?.cpu);
        for case in 0..record.cases.len() {
            let Some(cores) = cores_of(case) else { continue };
            let mut differences = Vec::new();
            for family in families.iter().filter(|family| family.cases[1..].contains(&case)) {
                let baseline = family.cases[0];
                let Some(baseline_cores) = cores_of(baseline) else { continue };
                let more_cores = difference(cores, baseline_cores);
                differences.push(ProjectedDifference { baseline, more_cores });
            }
            projections.push(Projection { rate: rate.clone(), case, cores, differences });
        }
    }
    projections
}

fn cores_at(speed: Speed, cpu: &CpuSummary) -> Option<Estimate> {
    Some(match speed {
        Speed::BytesPerSecond(rate) => cpu.seconds_per_gib?.scaled(rate / Bytes::gib(1).0 as f64),
        Speed::Iops(iops) => cpu.ns_per_io?.scaled(iops / 1e9),
    })
}

pub fn difference(other: Estimate, baseline: Estimate) -> Estimate {
    let mean = other.mean - baseline.mean;
    let margin =
        other.high.zip(baseline.high).map(|(a, b)| (a - other.mean).hypot(b - baseline.mean));
    Estimate { mean, low: margin.map(|m| mean - m), high: margin.map(|m| mean + m) }
}

/// Weighs relative errors, or the largest blocks would decide the cost of the smallest.
pub fn fit_costs(record: &Analysed) -> Vec<CostModel> {
    let point = |&index: &usize| {
        let case = &record.cases[index];
        let ns = case.summary.as_ref()?.cpu.ns_per_io.filter(|ns| ns.mean > 0.0)?.mean;
        Some((case.workloads.first()?.block_bytes as f64, ns, ns.powi(-2)))
    };
    let fit = |cases: Vec<usize>| {
        let points: Vec<_> = cases.iter().filter_map(point).collect();
        let (ns_per_io, ns_per_byte) = fit_line(&points)?;
        let errors = points
            .iter()
            .map(|(bytes, ns, _)| ((ns_per_io + ns_per_byte * bytes) / ns - 1.0).abs());
        let worst_error_share = (points.len() > 2).then(|| errors.fold(0.0, f64::max));
        Some(CostModel { cases, ns_per_io, ns_per_byte, worst_error_share })
    };
    let by_size = families(record).into_iter().filter(|family| family.setting == "bs");
    by_size.filter_map(|family| fit(family.cases)).collect()
}

#[cfg(test)]
mod tests {
    use crate::analysis::analyse;
    use crate::analysis::testing;
    use crate::analysis::testing::{case, record, trial};
    use crate::record::{Analysed, Trial};

    /// One GiB read from an HP DDS-4 drive, as posted to linux-usb-devel in 2003: the wall, user and
    /// system seconds with direct I/O, and through the driver's buffer.
    fn tape_experiment(passes: [[f64; 3]; 2], rate: &str) -> Analysed<'static> {
        let cases =
            ["direct", "buffered"].into_iter().zip(passes).map(|(mode, [wall, user, system])| {
                let mut pass =
                    Trial { wall_seconds: wall, bytes: 1 << 30, ..trial(1, 32_768, system) };
                pass.hosts[0].cpu.own.user_ns = (user * 1e9) as u64;
                case("mode", mode, vec![pass])
            });
        let mut record = record(cases.collect());
        record.settings.project = vec![rate.to_owned()];
        testing::analysed(record)
    }

    #[test]
    fn the_published_tape_figures_give_the_published_conclusions() {
        let percent = |cores: f64| format!("{:.1}", cores * 100.0);
        let pentium_3 =
            tape_experiment([[64.580, 0.014, 0.500], [66.435, 0.055, 6.347]], "35MiB/s");
        assert_eq!(percent(pentium_3.projections[1].differences[0].more_cores.mean), "20.1");
        let pentium_4 =
            tape_experiment([[63.425, 0.011, 0.245], [63.265, 0.020, 0.805]], "70MiB/s");
        let buffered = &pentium_4.projections[1];
        assert_eq!(
            [buffered.cores.mean, buffered.differences[0].more_cores.mean].map(percent),
            ["5.6", "3.9"]
        );
        let cpu = &pentium_4.cases[1].summary.as_ref().unwrap().cpu;
        let limits = [cpu.one_core_bytes_per_second, cpu.all_cores_bytes_per_second];
        assert_eq!(limits.map(|rate| (rate.unwrap() / 1e6).round()), [1302.0, 2603.0]);
    }

    #[test]
    fn a_known_cost_for_each_io_and_byte_is_recovered() {
        let fit = |bend: f64| {
            let cases =
                [(512, 1.0), (8192, bend), (1 << 20, 1.0)].map(|(bytes, factor): (u64, f64)| {
                    let cpu_seconds = 1000.0 * (5000.0 + 0.25 * bytes as f64) * factor / 1e9;
                    let mut case =
                        case("bs", &bytes.to_string(), vec![trial(1, 1000, cpu_seconds)]);
                    case.workloads[0].block_bytes = bytes;
                    case
                });
            let record = record(cases.into());
            let mut record = analyse(&record);
            record.cost_models.remove(0)
        };
        let exact = fit(1.0);
        assert!(
            (exact.ns_per_io - 5000.0).abs() < 0.01 && (exact.ns_per_byte - 0.25).abs() < 1e-6,
            "{exact:?}"
        );
        assert!(exact.worst_error_share.unwrap() < 1e-6);
        assert!(fit(2.0).worst_error_share.unwrap() > 0.2);
    }
}
