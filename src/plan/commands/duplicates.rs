//! Leaves out the cases of a matrix that would only repeat another.

use crate::plan::{
    Bytes, Case, Data, Flush, FlushWith, Op, Plan, Rate, Setting, TargetKind, Workload, format,
};

/// All that decides what a case does.
type Effect = (Vec<Workload>, Rate, Option<String>);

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

/// How many cases to drop from the start of a chain. Only a read leaves the target as it was, so
/// any other case stays unless its whole chain goes.
fn repeated_cases(chain: &[Effect], earlier_chains: &[Vec<Effect>]) -> usize {
    if earlier_chains.iter().any(|earlier| earlier == chain) {
        return chain.len();
    }
    let same_reads = |earlier: &Vec<Effect>| {
        let pairs = chain.iter().zip(earlier);
        pairs.take_while(|(own, other)| own.0[0].op == Op::Read && own == other).count()
    };
    earlier_chains.iter().map(same_reads).max().unwrap_or(0)
}

fn effect(case: &Case, plan: &Plan) -> Effect {
    let without_idle_settings = |planned: &Workload| {
        let mut workload = Workload { requested_pages: planned.pages(), ..planned.clone() };
        if workload.flush_with == FlushWith::Dsync {
            workload.flush = Flush::End;
        }
        if !workload.op.writes_data() {
            workload.flush = Flush::Never;
            // A scratch file is filled with the data, and verification expects it.
            if plan.targets[workload.target].kind != TargetKind::Directory && !plan.schedule.verify
            {
                workload.data = Data::Random;
            }
        }
        if workload.flush == Flush::Never {
            workload.flush_with = FlushWith::Fdatasync;
        }
        if workload.op == Op::Trim {
            workload.buffer_offset = Bytes(0);
        }
        workload
    };
    (case.workloads.iter().map(without_idle_settings).collect(), case.rate, case.skipped.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{device, directory, machine, schedule};
    use crate::plan::{Allocation, EngineKind, Matrix, TargetFacts, WorkloadSpec};

    fn plan(target: TargetFacts, lists: &[&[Setting]]) -> Plan {
        let lists = lists.iter().map(|list| list.to_vec()).collect();
        Matrix { base: WorkloadSpec::default(), lists }
            .plan(vec![target], &machine(), schedule())
            .unwrap()
    }

    fn labels(plan: &Plan) -> Vec<&str> {
        plan.cases.iter().map(|case| case.label.as_str()).collect()
    }

    const FLUSHES: [Setting; 2] = [Setting::Flush(Flush::End), Setting::Flush(Flush::Every(1))];
    const DATA: [Setting; 2] = [Setting::Data(Data::Random), Setting::Data(Data::Zeros)];

    #[test]
    fn a_list_without_effect_makes_one_case() {
        for list in [
            FLUSHES,
            DATA,
            [FlushWith::Fsync, FlushWith::Fdatasync].map(Setting::FlushWith),
            [Allocation::New, Allocation::Overwrite].map(Setting::Allocation),
            [EngineKind::Auto, EngineKind::Sync].map(Setting::Engine),
            [Bytes::mib(1); 2].map(Setting::Block),
        ] {
            let plan = plan(device(), &[&list]);
            assert_eq!(labels(&plan), ["seq read 1m"], "{list:?}");
            assert!(plan.notes[0].contains(&list[1].label()), "{:?}", plan.notes);
        }
        assert_eq!(labels(&plan(directory(), &[&DATA])), ["random data", "zeros data"]);
    }

    #[test]
    fn a_read_stays_where_it_follows_another_write() {
        let ops = [Op::Read, Op::Write, Op::Read].map(Setting::Op);
        let plan = plan(directory(), &[&ops, &FLUSHES]);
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
