//! Leaves out the cases of a matrix that would only repeat another.

use crate::plan::{
    Allocation, Bytes, Case, Data, Flush, FlushWith, Op, Plan, Rate, Setting, TargetKind, Workload,
    format,
};

#[derive(PartialEq)]
struct Effect {
    reads: bool,
    /// Settings that have no effect are put to one value here.
    workloads: Vec<Workload>,
    rate: Rate,
    skipped: Option<String>,
}

/// A list repeats a case if it has a value twice, or if its option has no effect on that case.
pub fn remove(plan: &mut Plan) {
    let mut earlier_chains: Vec<Vec<Effect>> = Vec::new();
    let (mut kept, mut removed) = (Vec::new(), Vec::new());
    for chain in plan.cases.chunk_by(|a, b| a.chain == b.chain) {
        let effects: Vec<_> = chain.iter().map(|case| effect(case, plan)).collect();
        let repeated = repeated_cases(&effects, &earlier_chains);
        removed.extend(chain[..repeated].iter().map(|case| case.label.clone()));
        for case in &chain[repeated..] {
            // A read always follows the write that it reads back.
            kept.push(Case { reads_back: case.reads_back.map(|_| kept.len() - 1), ..case.clone() });
        }
        earlier_chains.push(effects);
    }
    if removed.is_empty() {
        return;
    }
    let is_shared = |setting: &Setting| kept.iter().all(|case| case.variant.contains(setting));
    let shared: Vec<_> = kept[0].variant.iter().filter(|one| is_shared(one)).cloned().collect();
    for case in &mut kept {
        case.variant.retain(|setting| !shared.contains(setting));
        case.label = Case::label_of(&case.variant, &case.workloads[0]);
    }
    plan.cases = kept;
    let labels = format::first_few(&removed.iter().map(String::as_str).collect::<Vec<_>>());
    plan.notes.push(format!("Left out, as another case does the very same I/O: {labels}."));
}

/// Returns how many cases to drop from the start of a chain. Only a read leaves the target as it
/// was, so any other case stays unless its whole chain goes.
fn repeated_cases(chain: &[Effect], earlier_chains: &[Vec<Effect>]) -> usize {
    if earlier_chains.iter().any(|earlier| earlier == chain) {
        return chain.len();
    }
    let same_reads = |earlier: &Vec<Effect>| {
        let pairs = chain.iter().zip(earlier);
        pairs.take_while(|(own, other)| own.reads && own == other).count()
    };
    earlier_chains.iter().map(same_reads).max().unwrap_or(0)
}

fn effect(case: &Case, plan: &Plan) -> Effect {
    let settings = |workload: &Workload| {
        let mut same = Workload { requested_pages: workload.pages(), file: 0, ..workload.clone() };
        let writes = workload.op.writes_data();
        same.drive.tape_block = workload.drive.tape_block.filter(|block| block.0.0 > 0);
        if !writes || workload.flush_with == FlushWith::Dsync {
            same.flush = Flush::End;
        }
        if !workload.flushes() {
            same.flush_with = FlushWith::Fdatasync;
        }
        if !writes {
            same.allocation = Allocation::Overwrite;
        }
        if workload.op == Op::Trim {
            same.buffer_offset = Bytes(0);
        }
        // A scratch file is filled with the data, and verification expects it.
        let is_scratch = plan.targets[workload.target].kind == TargetKind::Directory;
        if !writes && !is_scratch && !plan.schedule.verify {
            same.data = Data::Random;
        }
        same
    };
    Effect {
        reads: case.workloads[0].op == Op::Read,
        workloads: case.workloads.iter().map(settings).collect(),
        rate: case.rate,
        skipped: case.skipped.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{device, directory, machine, schedule};
    use crate::plan::{Matrix, TargetFacts, WorkloadSpec};

    fn plan(target: TargetFacts, lists: &[(&str, &str)]) -> Plan {
        let list = |(name, values): &(&str, &str)| {
            values.split(',').map(|value| Setting::new(name, value)).collect()
        };
        let matrix =
            Matrix { base: WorkloadSpec::default(), lists: lists.iter().map(list).collect() };
        matrix.plan(vec![target], &machine(), schedule()).unwrap()
    }

    fn labels(plan: &Plan) -> Vec<&str> {
        plan.cases.iter().map(|case| case.label.as_str()).collect()
    }

    #[test]
    fn a_list_without_effect_makes_one_case() {
        for list in [
            ("flush", "end,1"),
            ("data", "random,zeros"),
            ("flush-with", "fsync,fdatasync"),
            ("allocation", "new,overwrite"),
            ("engine", "auto,sync"),
            ("bs", "1m,1024k"),
        ] {
            let plan = plan(device(), &[list]);
            assert_eq!(labels(&plan), ["seq read 1m"], "{list:?}");
            assert!(plan.notes[0].starts_with("Left out"), "{:?}", plan.notes);
        }
        let plan = plan(directory(), &[("data", "random,zeros")]);
        assert_eq!(labels(&plan), ["random data", "zeros data"]);
    }

    #[test]
    fn a_read_stays_where_it_follows_another_write() {
        let plan = plan(directory(), &[("op", "read,write,read"), ("flush", "end,1")]);
        assert_eq!(
            labels(&plan),
            [
                "flush end read",
                "flush end write",
                "flush end read",
                "flush 1 write",
                "flush 1 read"
            ]
        );
        assert_eq!(plan.cases[4].reads_back, Some(3));
    }
}
