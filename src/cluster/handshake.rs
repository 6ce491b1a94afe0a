//! What the ranks settle before anything is written: who claims each target, how much space and
//! memory each may count on, and that all mean to do the same.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Group, Ranks};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, MachineFacts, Plan, Schedule, TargetKind};
use crate::record::{Case, Cluster, ClusterHost, Record};
use crate::sys::cpu;
use crate::target::Target;

/// A rank has these resources to work with.
#[derive(Serialize, Deserialize)]
struct Resources {
    /// Each target has its sharing key and its size.
    targets: Vec<(String, u64)>,
    memory_bytes: u64,
}

/// Every rank may count on these resources.
#[derive(Serialize, Deserialize)]
struct Shares {
    /// Each target has the rank that claims it, by sharing key, and the least of the free space.
    targets: Vec<(HashMap<String, u32>, u64)>,
    memory_bytes: u64,
}

impl Ranks {
    /// Leaves each rank the same share of space and memory, so that all choose the same defaults.
    pub fn divide_resources(
        &self,
        targets: &mut [Target],
        machine: &mut MachineFacts,
    ) -> Result<()> {
        let Some(Group { topology, .. }) = self.0.as_deref() else { return Ok(()) };
        let key = |target: &Target| target.sharing_key(&topology.own().kernel);
        let own = Resources {
            targets: targets.iter().map(|target| (key(target), target.facts.size.0)).collect(),
            memory_bytes: machine.available_memory.0 / topology.ranks_on_own_host() as u64,
        };
        let shares = self.meet("share out", own, |all| Ok(Shares::of(&all)))?;
        machine.available_memory = Bytes(shares.memory_bytes);
        for (target, (claimers, free_bytes)) in targets.iter_mut().zip(shares.targets) {
            target.is_claimed_by_peer =
                claimers.get(&key(target)).is_some_and(|claimer| *claimer != self.rank_info().rank);
            if target.facts.kind == TargetKind::Directory {
                target.facts.size = Bytes(free_bytes);
            }
        }
        Ok(())
    }

    /// Returns this rank's part of `whole`. All need one seed, as it also shuffles the cases.
    pub fn schedule(&self, whole: Schedule) -> Result<Schedule> {
        Ok(self.rank_info().schedule(Schedule { seed: self.decide(|| whole.seed)?, ..whole }))
    }

    /// Checks that every rank is about to do what rank 0 is, and describes their hosts to it.
    /// `planned` holds the settings and the cases of `plan`.
    pub fn check_same_plan(
        &self,
        (plan, planned): (&Plan, &Record),
        targets: &[Target],
        dry_run: bool,
    ) -> Result<Option<Cluster>> {
        let Some(group) = self.0.as_deref() else { return Ok(None) };
        let host = self.watches_host().then(|| ClusterHost {
            machine: planned.host.clone(),
            targets: targets.iter().map(|target| target.description.clone()).collect(),
            ..ClusterHost::default()
        });
        let spun_cpus = plan.schedule.headroom.then(cpu::allowed_cpus);
        let mut cluster = None;
        self.meet("concur", (outline(planned, dry_run), spun_cpus, host), |all| {
            group.check_same_plan(&all.iter().map(|(outline, ..)| outline).collect::<Vec<_>>())?;
            group.check_unbound(&all.iter().map(|(_, cpus, _)| cpus).collect::<Vec<_>>())?;
            cluster = Some(group.cluster(all.into_iter().filter_map(|(.., host)| host)));
            Ok(())
        })?;
        Ok(cluster)
    }

    /// Each rank has looked for holes in its own part only. This gives every workload their mean.
    pub fn average_unwritten(&self, cases: &mut [Case]) -> Result<()> {
        let mut workloads: Vec<_> = cases.iter_mut().flat_map(|case| &mut case.workloads).collect();
        let own: Vec<_> = workloads.iter().map(|workload| workload.unwritten_bytes).collect();
        let means: Vec<_> = self.meet("open", own, |all| {
            let mean = |index: usize| {
                let sum: Option<u64> = all.iter().map(|own| *own.get(index)?).sum();
                sum.map(|sum| sum / all.len() as u64)
            };
            Ok((0..all[0].len()).map(mean).collect())
        })?;
        workloads.iter_mut().zip(means).for_each(|(own, mean)| own.unwritten_bytes = mean);
        Ok(())
    }
}

impl Shares {
    fn of(all: &[Resources]) -> Self {
        let target = |index: usize| {
            let views =
                || all.iter().zip(0..).filter_map(|(m, r)| Some((m.targets.get(index)?, r)));
            let (mut claimers, mut sharers) = (HashMap::new(), HashMap::<&str, u64>::new());
            for ((key, _), rank) in views() {
                claimers.entry(key.clone()).or_insert(rank);
                *sharers.entry(key).or_default() += 1;
            }
            let free_bytes = views().map(|((key, bytes), _)| bytes / sharers[key.as_str()]).min();
            (claimers, free_bytes.unwrap_or(0))
        };
        Self {
            targets: (0..all[0].targets.len()).map(target).collect(),
            memory_bytes: all.iter().map(|own| own.memory_bytes).min().unwrap_or(0),
        }
    }
}

impl Group {
    fn who(&self, rank: usize) -> String {
        self.topology.members[rank].as_rank(rank as u32)
    }

    fn check_same_plan(&self, outlines: &[&Value]) -> Result<()> {
        for (rank, outline) in outlines.iter().enumerate().skip(1) {
            if let Some([name, first, own]) = difference("plan", outlines[0], outline) {
                let who = self.who(rank);
                let how = format!("its {name} is {own}, and rank 0's is {first}");
                return Err(Failure::usage(
                    format!("{who} plans a different run: {how}"),
                    "give every rank the same arguments, and set outright what the hosts choose differently",
                ));
            }
        }
        Ok(())
    }

    /// One rank starts the spinners of a host, and only on the CPUs that it may use.
    fn check_unbound(&self, cpus: &[&Option<Vec<usize>>]) -> Result<()> {
        let is_bound = |ranks: &&Vec<u32>| {
            ranks.iter().any(|&rank| cpus[rank as usize] != cpus[ranks[0] as usize])
        };
        let Some(ranks) = self.topology.hosts.iter().find(is_bound) else { return Ok(()) };
        let who = self.who(ranks[0] as usize);
        let cause = format!("--headroom needs all of a host's CPUs, and {who} is bound to some");
        Err(Failure::usage(cause, "add `--bind-to none` to mpirun, or `--cpu-bind=none` to srun"))
    }

    fn cluster(&self, described: impl Iterator<Item = ClusterHost>) -> Cluster {
        let topology = &self.topology;
        let kernels: Vec<_> = topology.first_ranks().map(|member| &member.kernel).collect();
        let complete = |(index, (name, host)): (usize, (String, ClusterHost))| ClusterHost {
            name,
            ranks: topology.hosts[index].clone(),
            shares_kernel_with: kernels[..index].iter().position(|k| *k == kernels[index]),
            ..host
        };
        let named = topology.host_names().into_iter().zip(described);
        Cluster { hosts: named.enumerate().map(complete).collect() }
    }
}

/// Returns all that must be the same on every rank. The paths of targets need not be.
fn outline(planned: &Record, dry_run: bool) -> Value {
    let case = |case: &Case| {
        let mut case = Case { label: String::new(), reason: None, ..case.clone() };
        case.variant.remove("target");
        for workload in &mut case.workloads {
            let kind = std::mem::take(&mut workload.target.kind);
            workload.target = crate::record::Target { kind, ..Default::default() };
            workload.offset_bytes = 0;
        }
        case
    };
    json!({
        "version": planned.tool.version,
        "--dry-run": dry_run,
        // A default on one rank may be typed on another.
        "settings": crate::record::Settings { given: Default::default(), ..planned.settings.clone() },
        "cases": planned.cases.iter().map(case).collect::<Vec<_>>(),
    })
}

/// Returns the name of the first thing that differs, and its two values.
fn difference(name: &str, first: &Value, other: &Value) -> Option<[String; 3]> {
    match (first, other) {
        (Value::Object(a), Value::Object(b)) => {
            a.keys().chain(b.keys()).find_map(|key| difference(key, &first[key], &other[key]))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).find_map(|(a, b)| difference(name, a, b))
        }
        (Value::Array(a), Value::Array(b)) => {
            Some([format!("number of {name}"), a.len().to_string(), b.len().to_string()])
        }
        (Value::String(a), Value::String(b)) => {
            (a != b).then(|| [name.to_owned(), a.clone(), b.clone()])
        }
        _ => (first != other).then(|| [name.to_owned(), first.to_string(), other.to_string()]),
    }
}
