//! Ranks that are threads, with collectives made of a mutex.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Ranks;
use super::topology::{Member, Topology};
use crate::analysis::testing;
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Load, Meter, OnProgress};
use crate::record::{HostCounters, Record, TaskTime, Trial};
use crate::runner::TrialLoad;
use crate::sys::launch::{Collectives, Counts};

/// For each collective call, what the ranks have brought to it so far.
type Calls = Mutex<HashMap<usize, Vec<(u32, &'static str, Vec<u8>)>>>;

struct Thread {
    rank: u32,
    size: u32,
    calls: Arc<Calls>,
    made: usize,
}

impl Thread {
    fn bring(&mut self, call: &'static str, bytes: Vec<u8>) {
        self.made += 1;
        self.calls.lock().unwrap().entry(self.made).or_default().push((self.rank, call, bytes));
    }

    fn brought(&self) -> Option<Vec<Vec<u8>>> {
        let mut all = self.calls.lock().unwrap()[&self.made].clone();
        assert!(all.iter().all(|(_, call, _)| *call == all[0].1), "the calls do not match");
        all.sort();
        (all.len() == self.size as usize).then(|| all.into_iter().map(|own| own.2).collect())
    }

    fn exchange(&mut self, call: &'static str, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        self.bring(call, bytes);
        let mut looks = std::iter::repeat_with(|| {
            std::thread::sleep(Duration::from_micros(100));
            self.brought()
        });
        looks.find_map(|all| all).unwrap()
    }
}

impl Collectives for Thread {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn begin_sum(&mut self, own: Counts) {
        self.bring("sum", serde_json::to_vec(&own).unwrap());
    }

    fn poll_sum(&mut self) -> Option<Counts> {
        let all = self.brought()?;
        let count =
            |own: &Vec<u8>, index: usize| serde_json::from_slice::<Counts>(own).unwrap()[index];
        Some(std::array::from_fn(|index| all.iter().map(|own| count(own, index)).sum()))
    }

    fn gather(&mut self, own: &[u8]) -> Vec<Vec<u8>> {
        let all = self.exchange("gather", own.to_vec());
        if self.rank == 0 { all } else { Vec::new() }
    }

    fn broadcast(&mut self, own: Vec<u8>) -> Vec<u8> {
        self.exchange("broadcast", own).remove(0)
    }

    fn finalize(&mut self) {
        self.exchange("finalize", Vec::new());
    }
}

fn member(host_name: &str, kernel: &str, pid: u32) -> Member {
    let (host_name, kernel) = (host_name.to_owned(), kernel.to_owned());
    Member { host_name, kernel, pid_namespace: String::new(), pid }
}

/// Runs `work` on one rank for each of `hosts`, and returns what each returned.
fn job<T: Send>(hosts: &[&str], work: impl Fn(&Ranks, u32) -> T + Sync) -> Vec<T> {
    let (calls, size, work) = (Arc::<Calls>::default(), hosts.len() as u32, &work);
    std::thread::scope(|scope| {
        let start = |(host, rank): (&&str, u32)| {
            let link = Thread { rank, size, calls: Arc::clone(&calls), made: 0 };
            let own = member(host, host, rank);
            scope.spawn(move || work(&Ranks::over(Box::new(link), own).unwrap(), rank))
        };
        let threads: Vec<_> = hosts.iter().zip(0..).map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Each rank's exit status, and what it was asked to report.
fn leave(ranks: &Ranks, outcome: Result<u8>) -> (u8, Option<String>) {
    let mut said = None;
    let status = ranks.leave(outcome, |outcome| {
        outcome.unwrap_or_else(|failure| {
            said = Some(failure.cause);
            failure.kind as u8
        })
    });
    (status, said)
}

#[test]
fn a_host_is_a_name_on_a_kernel() {
    let hosts = [("a.x", "1"), ("localhost", "2"), ("a.x", "1"), ("localhost", "3"), ("b", "1")];
    let members =
        hosts.into_iter().zip(10..).map(|((name, kernel), pid)| member(name, kernel, pid));
    let topology = Topology::new(members.collect(), 2);
    assert_eq!(topology.hosts, [vec![0, 2], vec![1], vec![3], vec![4]]);
    assert_eq!(topology.host_names(), ["a", "localhost#1", "localhost#2", "b"]);
    assert_eq!((topology.rank_info.on_host, topology.neighbours()), (1, vec![10, 14]));
}

#[test]
fn all_follow_rank_zero_and_share_a_sum() {
    let results = job(&["a", "b", "b"], |ranks, rank| {
        (ranks.decide(|| 7 + rank).unwrap(), ranks.sum(1 << rank).unwrap(), leave(ranks, Ok(0)).0)
    });
    assert_eq!(results, [(7, 7, 0); 3]);
}

#[test]
fn a_failure_at_any_step_stops_all_there_and_is_told_once() {
    for (failing, at) in [(0, 0), (2, 0), (1, 2), (2, 3)] {
        let results = job(&["a", "b", "c"], |ranks, rank| {
            let mut passed = 0;
            let outcome = (0..=3).try_for_each(|step| match () {
                () if (rank, step) == (failing, at) => Err(Failure::refused("no", "stop")),
                () if step == 3 => Ok(()),
                () => ranks.wait_for_all("step").map(|()| passed += 1),
            });
            (passed, leave(ranks, outcome.map(|()| 0)))
        });
        let told = ["no", "rank 1 on b: no", "rank 2 on c: no"][failing as usize].to_owned();
        assert_eq!(results, [(at, (3, Some(told))), (at, (3, None)), (at, (3, None))]);
    }
}

#[test]
fn ranks_that_take_different_ways_fail_instead_of_hanging() {
    let results = job(&["a", "b"], |ranks, rank| {
        let outcome = if rank == 0 { ranks.wait_for_all("trial") } else { Ok(()) };
        leave(ranks, outcome.map(|()| 0))
    });
    let told = "the ranks are out of step: rank 1 on b is at `leave`, and rank 0 at `trial`";
    assert_eq!(results, [(2, Some(told.to_owned())), (2, None)]);
}

#[test]
fn a_plan_that_differs_is_named_and_a_path_may_differ() {
    use crate::plan::testing::{device, machine, schedule};
    let check_same_plan = |engines: [&str; 2]| {
        job(&["a", "b"], |ranks, rank| {
            let plan = crate::plan::Matrix::default().plan(vec![device()], &machine(), schedule());
            let mut planned: Record = testing::record(vec![testing::case("bs", "4k", Vec::new())]);
            planned.cases[0].workloads[0].engine = engines[rank as usize].to_owned();
            planned.cases[0].workloads[0].target.path = format!("/dev/disk{rank}");
            let cluster = ranks.check_same_plan((&plan.unwrap(), &planned), &[], false);
            cluster.map(|cluster| cluster.map(|cluster| cluster.ranks()))
        })
    };
    assert_eq!(check_same_plan(["uring"; 2]), [Ok(Some(2)), Ok(None)]);
    for result in check_same_plan(["uring", "aio"]) {
        let cause = result.unwrap_err().cause;
        assert!(cause.contains("its engine is aio, and rank 0's is uring"), "{cause}");
    }
}

#[test]
fn a_hosts_own_times_add_up_and_the_rest_of_it_counts_once() {
    let mut results = job(&["a", "b", "a"], |ranks, rank| {
        let ios = 100 << rank;
        let mut own =
            Trial { wall_seconds: f64::from(1 + rank % 2), ..testing::trial(1, ios, 0.25) };
        own.hosts[0].cpu.tasks = vec![TaskTime { cpu_ns: 5, ..TaskTime::default() }];
        let failure = (rank == 2).then(|| Failure::new(Kind::Io, "broken", "mend"));
        let (trial, failure) = ranks.gather_trial(own, failure).unwrap();
        (trial, failure.unwrap().cause)
    });
    for (trial, cause) in &results {
        assert_eq!((trial.ios, trial.wall_seconds, &**cause), (700, 2.0, "rank 2 on a: broken"));
    }
    let hosts = results.remove(0).0.hosts;
    let reads = |host: usize| hosts[host].workloads[0].read.as_ref().unwrap().latency.count();
    assert_eq!([reads(0), reads(1)], [500, 200]);
    assert_eq!((hosts[0].cpu.own.system_ns, hosts[0].cpu.tasks.len()), (500_000_000, 1));
    assert_eq!(hosts[0].ranks.iter().map(|part| part.rank).collect::<Vec<_>>(), [0, 2]);
}

/// Runs until it is cut short, unless it fails by itself.
struct Endless {
    starts: bool,
    is_cut_short: bool,
}

impl Load for Endless {
    fn start(&mut self) -> Result<()> {
        if self.starts { Ok(()) } else { Err(Failure::new(Kind::Io, "stuck", "push")) }
    }

    fn wait(&mut self, _: Duration) -> bool {
        std::thread::sleep(Duration::from_millis(1));
        self.is_cut_short
    }
}

impl TrialLoad for Endless {
    fn finish(self: Box<Self>, _: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        (Trial::default(), None)
    }

    fn cut_short(&mut self) {
        self.is_cut_short = true;
    }

    fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }
}

#[test]
fn a_load_that_fails_on_one_rank_ends_the_trial_on_all() {
    let run = |odd: fn() -> Endless| {
        job(&["a", "b", "c"], |ranks, rank| {
            let mut load =
                if rank == 1 { odd() } else { Endless { starts: true, is_cut_short: false } };
            let measured =
                ranks.measure(&mut Meter::of_own_process(), &mut load, None, &mut |_| ());
            leave(ranks, measured.map(|_| 0)).0
        })
    };
    assert_eq!(run(|| Endless { starts: true, is_cut_short: true }), [0; 3]);
    assert_eq!(run(|| Endless { starts: false, is_cut_short: false }), [1; 3]);
}
