//! The study of small files: make a tree in each directory, size it, and run the rounds.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;

use super::cap_readers::Readers;
use super::session::BeforeStart;
use super::{Recorder, Session, Stop, Storage, StudyResult, rounds};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, FileFlush, FileWork, Phase, Plan, Schedule};
use crate::runner::files::{Contents, FileRunner, Tree};
use crate::runner::io_timeout;
use crate::target::{GuardedTarget, ScratchTree, Target};

const SECONDS_FOR_EACH_DIRECTORY: f64 = 30.0;
/// The rests, flushes and repeats between the trials add about this share to their time.
const UNTIMED_SHARE: f64 = 0.6;
/// The first guess grows by this factor until its trials last this share of the time that they may.
const GROWTH: u64 = 8;
const MIN_TRIED_SHARE: f64 = 0.06;

/// With `chooses_count`, the plan's count is only a first guess. A tree that cannot be removed after
/// a failure is `reported`. `readers` is a guarded plan of reads that can show the volumes' caps.
pub fn run(
    plan: &Plan,
    chooses_count: bool,
    Storage { targets, guarded }: Storage,
    readers: Option<(Plan, Vec<GuardedTarget>)>,
    recorder: &mut Recorder,
    reported: impl Fn(&Failure),
) -> StudyResult {
    let mut trees = Vec::new();
    let mut study = || {
        let notes = make_trees(plan, guarded, &mut trees, recorder)?;
        let mut plan = without_refused_renames(Plan { notes, ..plan.clone() }, &trees, recorder)?;
        probe_servers(&plan, targets, &trees, recorder)?;
        // Few rounds of a count that was typed are a wish for a short run.
        let usual_rounds = if chooses_count { 1 } else { Schedule::default().rounds };
        let share = (f64::from(plan.schedule.rounds) / f64::from(usual_rounds)).min(1.0);
        let mut readers = match &readers {
            Some((plan, guarded)) => {
                Readers::find(plan, Storage { targets, guarded }, share, recorder)?
            }
            None => None,
        };
        let sizes = Vec::from_iter(plan.file_works().map(request_bytes));
        let mut drain = |recorder: &mut Recorder, case: usize| {
            readers.iter_mut().try_for_each(|readers| readers.drain(recorder, case, sizes[case]))
        };
        if chooses_count {
            plan = sized(plan, targets, &mut trees, &mut drain, recorder)?;
        }
        let runner = FileRunner::new(&plan, &mut trees);
        Session::new(&plan, targets, runner, recorder)?.preceded_by(&mut drain).run(rounds::run)
    };
    let mut outcome = study();
    // A filesystem that has stopped answering would hold up the report.
    for tree in trees.into_iter().filter(|_| !io_timeout::has_given_up()) {
        recorder.progress.begin("removing the files", Default::default());
        match (recorder.supervise(None, |_, tick| tree.scratch.remove(tick)), &outcome) {
            (Ok(()), _) => {}
            (Err(failure), Err(Stop::Failed(_))) => reported(&failure),
            (Err(failure), _) => outcome = Err(failure.into()),
        }
    }
    outcome
}

/// Estimates the size of the requests in which a phase reaches the volume.
fn request_bytes(work: &FileWork) -> f64 {
    let [page, largest] = [Bytes::PAGE, Bytes::mib(1)].map(|bytes| bytes.0 as f64);
    let file_bytes = work.shape.sizes.mean_bytes();
    match work.phase {
        // A filesystem joins the writes of files that are flushed together.
        Phase::Create if file_bytes > 0.0 && work.flush != FileFlush::Each => largest,
        Phase::Create | Phase::Read => file_bytes.clamp(page, largest),
        _ => page,
    }
}

/// Returns the notes that the report should give about the trees.
fn make_trees(
    plan: &Plan,
    guarded: &[GuardedTarget],
    trees: &mut Vec<Tree>,
    recorder: &mut Recorder,
) -> Result<Vec<String>> {
    let (contents, mut notes) = (Contents::new(plan.schedule.seed), plan.notes.clone());
    for (guarded, facts) in guarded.iter().zip(&plan.targets) {
        let id = RandomState::new().hash_one(plan.schedule.rank_info.rank);
        let scratch = recorder.supervise(None, |_, _| ScratchTree::create(guarded, id))?;
        trees.push(Tree::new(scratch, id, contents.clone()));
        let Some((peer, tree)) = recorder.ranks.of_peer(id)?.zip(trees.last_mut()) else {
            continue;
        };
        let blind_ranks = recorder.ranks.sum((!tree.look_at_peer(peer)).into())?;
        notes.push(match blind_ranks {
            0 => format!("In {}, each rank looked at files that another made, on another host if there is one.", facts.name),
            _ => format!("In {}, {blind_ranks} ranks could see no other's files and looked at their own.", facts.name),
        });
    }
    Ok(notes)
}

/// The plan has shared out all of `--max-write`, which then leaves nothing for a probe.
fn probe_servers(
    plan: &Plan,
    targets: &[Target],
    trees: &[Tree],
    recorder: &mut Recorder,
) -> Result<()> {
    for (Target { description, .. }, tree) in targets.iter().zip(trees) {
        let served_ranks = recorder.ranks.sum(description.may_have_a_server().into())?;
        if served_ranks > 0 && plan.schedule.max_write.is_none() {
            let mut paths = (0..).map(|number| tree.scratch.path.join(format!("probe-{number}")));
            let mut use_a_file = || -> Option<()> {
                let path = paths.next()?;
                let used = File::create_new(&path).and_then(|mut file| file.write_all(b"iotoll"));
                used.and_then(|()| fs::read(&path)).and(fs::remove_file(&path)).ok()
            };
            recorder.probe_files(&description.path, || use_a_file().is_some())?;
        }
    }
    Ok(())
}

/// Skips the renaming in each directory that does not allow it.
fn without_refused_renames(
    mut plan: Plan,
    trees: &[Tree],
    recorder: &mut Recorder,
) -> Result<Plan> {
    for (target, tree) in trees.iter().enumerate() {
        let is_renaming = |work: &FileWork| (work.target, work.phase) == (target, Phase::Rename);
        let name = &plan.targets[target].name;
        let is_refused = plan.file_works().any(is_renaming)
            && recorder.supervise(None, |_, _| tree.lacks_rename());
        if recorder.ranks.sum(is_refused.into())? == 0 {
            continue;
        }
        let reason = format!("the filesystem of {name} does not rename files");
        for case in &mut plan.cases {
            if case.file_work.as_ref().is_some_and(is_renaming) {
                case.skipped = Some(reason.clone());
            }
        }
        if plan.runnable().next().is_none() {
            return Err(Failure::usage(reason, "choose another --op"));
        }
    }
    Ok(plan)
}

/// Returns the plan with as many files as fit its time, by pilot rounds of ever more.
fn sized(
    mut plan: Plan,
    targets: &[Target],
    trees: &mut [Tree],
    drain: BeforeStart,
    recorder: &mut Recorder,
) -> StudyResult<Plan> {
    let rounds = f64::from(plan.schedule.rounds + plan.extra_rounds());
    let round_seconds =
        SECONDS_FOR_EACH_DIRECTORY * targets.len() as f64 / (1.0 + UNTIMED_SHARE) / rounds;
    let least = plan.file_works().map(|work| u64::from(work.shape.threads)).max().unwrap_or(1);
    loop {
        let files = plan.file_works().map(|work| work.shape.files).max().unwrap_or(1);
        let session = Session::new(&plan, targets, FileRunner::new(&plan, trees), recorder)?
            .preceded_by(drain);
        let round = Vec::from_iter(plan.runnable().map(|(case, _)| session.trial_spec(case)));
        let seconds: f64 = session
            .calibrate(round, |_, trials| trials.iter().map(|one| one.wall_seconds).sum())?;
        let written = plan.schedule.rank_info.share(Bytes(recorder.record.written_bytes));
        let most = recorder.ranks.decide(|| plan.usual_most_files(written))?;
        if seconds < MIN_TRIED_SHARE * round_seconds && files * GROWTH * 2 <= most {
            plan = plan.with_files(files * GROWTH);
            continue;
        }
        let fitting = ((files as f64 * round_seconds / seconds) as u64).min(most).max(1);
        // Two digits are easy to type again.
        let unit = 10u64.pow(fitting.ilog10().saturating_sub(1));
        return Ok(plan.with_files((fitting / unit * unit).max(least)));
    }
}
