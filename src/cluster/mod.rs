//! Keeps the ranks of an MPI job in step, and brings their counters together on rank 0.
//!
//! Every rank runs the same study. Whatever steers it must therefore be the same on all: a total
//! that they share, or something that rank 0 [decides](Ranks::decide). For a process on its own,
//! each call here does the obvious thing without any message.

mod barrier;
mod channel;
mod gather;
mod handshake;
mod topology;

#[cfg(test)]
mod tests;

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use channel::Channel;
use topology::{Member, Topology};

use crate::failure::{Failure, Result};
use crate::meter::Meter;
use crate::plan::RankInfo;
use crate::sys::launch::{self, Collectives};
use crate::sys::signal;

/// These are the processes of this invocation. By default it has only this one.
#[derive(Clone, Default)]
pub struct Ranks(Option<Rc<Group>>);

struct Group {
    channel: Channel,
    topology: Topology,
}

/// Says how to ask for independent processes. It follows an "or".
fn alone_hint() -> String {
    format!("set {}=1 to have each process work on its own", launch::ALONE)
}

/// Returns `None` in a build without MPI.
fn connect() -> Option<Box<dyn Collectives>> {
    #[cfg(feature = "mpi")]
    return Some(Box::new(crate::sys::mpi::World::join()));
    #[cfg(not(feature = "mpi"))]
    None
}

impl Ranks {
    /// Joins the others, if a launcher started several.
    pub fn join() -> Result<Self> {
        let Some(launched) = launch::ranks() else { return Ok(Self::default()) };
        let refuse = |why: &str, cure: &str| {
            let cause = format!("iotoll was started as one of {launched} ranks, but {why}");
            Err(Failure::usage(cause, format!("{cure}, or {}", alone_hint())))
        };
        match connect() {
            None => refuse("was built without MPI", "build it with `--features mpi`"),
            Some(link) if link.size() == 1 => refuse(
                "its MPI library sees no others",
                "use that library's own mpirun or `srun --mpi=pmix`",
            ),
            Some(link) => Self::over(link, Member::this()),
        }
    }

    fn over(link: Box<dyn Collectives>, own: Member) -> Result<Self> {
        let channel = Channel::new(link, &own);
        let members = channel.meet("join", Ok(own), Ok)?;
        let topology = Topology::new(members, channel.rank);
        Ok(Self(Some(Rc::new(Group { channel, topology }))))
    }

    /// Refuses a command that cannot work across ranks, if several were started.
    pub fn require_alone(&self, command: &str) -> Result<()> {
        match self.rank_info().ranks {
            1 => Ok(()),
            ranks => Err(Failure::usage(
                format!("`iotoll {command}` cannot work across ranks, and {ranks} were started"),
                format!("only `run`, `survey` and `files` can; start it once, or {}", alone_hint()),
            )),
        }
    }

    pub fn rank_info(&self) -> RankInfo {
        self.0.as_ref().map_or(RankInfo::ALONE, |group| group.topology.rank_info)
    }

    /// Says whether this is the rank that keeps the record and speaks to the user.
    pub fn is_first(&self) -> bool {
        self.rank_info().rank == 0
    }

    /// Says whether this is the rank that watches its host for all the ranks on it.
    pub fn watches_host(&self) -> bool {
        self.rank_info().on_host == 0
    }

    pub fn meter(&self) -> Meter {
        match &self.0 {
            None => Meter::new(),
            Some(group) if self.watches_host() => {
                Meter::new().ignoring(group.topology.neighbours())
            }
            Some(_) => Meter::of_own_process(),
        }
    }

    /// Says whether a signal had reached any rank when they last met.
    pub fn is_interrupted(&self) -> bool {
        match &self.0 {
            Some(group) => group.channel.is_interrupted.get(),
            None => signal::interrupted().is_some(),
        }
    }

    /// Gives `combine` the `own` of every rank on rank 0, and returns its result on all. It fails
    /// if any rank has failed since they last met. `step` names the place in the program.
    fn meet<T: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        own: T,
        combine: impl FnOnce(Vec<T>) -> Result<R>,
    ) -> Result<R> {
        match &self.0 {
            Some(group) => group.channel.meet(step, Ok(own), combine),
            None => combine(vec![own]),
        }
    }

    pub fn wait_for_all(&self, step: &str) -> Result<()> {
        self.meet(step, (), |_| Ok(()))
    }

    /// Returns rank 0's answer to a question that depends on a clock, on chance or on the record.
    pub fn decide<R: Serialize + DeserializeOwned>(&self, answer: impl FnOnce() -> R) -> Result<R> {
        self.meet("decide", (), |_| Ok(answer()))
    }

    /// Returns the `own` of the rank in the same place on the next host, or with one host of the next rank.
    pub fn of_peer(&self, own: u64) -> Result<Option<u64>> {
        let Some(Group { topology, .. }) = self.0.as_deref() else { return Ok(None) };
        let all: Vec<u64> = self.meet("peer", own, Ok)?;
        Ok(Some(all[topology.peer() as usize]))
    }

    pub fn sum(&self, own: u64) -> Result<u64> {
        self.meet("sum", own, |all| Ok(all.into_iter().sum()))
    }

    /// Ends the job, wherever the others have got to. Only rank 0 calls `report`, and all exit with
    /// the status that it gives, once it is done: a launcher kills the rest when one rank fails.
    pub fn leave(&self, outcome: Result<u8>, report: impl FnOnce(Result<u8>) -> u8) -> u8 {
        let Some(Group { channel, .. }) = self.0.as_deref() else { return report(outcome) };
        let others = channel.meet("leave", outcome.clone().map(drop), |_| Ok(()));
        let outcome = if outcome == Ok(0) { others.map(|()| 0) } else { outcome };
        channel.close(if self.is_first() { report(outcome) } else { 0 })
    }
}
