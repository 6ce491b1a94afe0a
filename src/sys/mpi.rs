//! The collectives, over MPI. No other file depends on the `mpi` feature's library.

use std::mem::ManuallyDrop;

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use mpi::{Count, Threading};

use super::launch::{Collectives, Counts};

/// Nothing is released on a drop. Finalizing waits for all ranks, so a panic would become a hang.
pub struct World {
    universe: ManuallyDrop<Option<Universe>>,
    world: SimpleCommunicator,
    sum: ManuallyDrop<Option<Request<'static, [u64]>>>,
    /// The cells hold this rank's counts and their sum. They are never freed, as a sum may be left
    /// unfinished.
    cells: *mut [Counts; 2],
}

impl World {
    pub fn join() -> Self {
        let (universe, _) =
            mpi::initialize_with_threading(Threading::Funneled).expect("a process joins only once");
        Self {
            world: universe.world(),
            universe: ManuallyDrop::new(Some(universe)),
            sum: ManuallyDrop::new(None),
            cells: Box::into_raw(Box::default()),
        }
    }
}

impl Collectives for World {
    fn rank(&self) -> u32 {
        self.world.rank() as u32
    }

    fn size(&self) -> u32 {
        self.world.size() as u32
    }

    fn begin_sum(&mut self, own: Counts) {
        assert!(self.sum.is_none(), "a sum is under way");
        // SAFETY: the cells live for ever, and only a sum that is under way borrows them.
        let [sent, sum] = unsafe { &mut *self.cells };
        *sent = own;
        let (sent, sum, add) = (&sent[..], &mut sum[..], SystemOperation::sum());
        *self.sum = Some(self.world.immediate_all_reduce_into(StaticScope, sent, sum, add));
    }

    fn poll_sum(&mut self) -> Option<Counts> {
        let tested = self.sum.take()?.test_with_data();
        let (_, sum) = tested.map_err(|unfinished| *self.sum = Some(unfinished)).ok()?;
        sum.try_into().ok()
    }

    fn gather(&mut self, own: &[u8]) -> Vec<Vec<u8>> {
        let (root, length) = (self.world.process_at_rank(0), own.len() as Count);
        if self.rank() > 0 {
            root.gather_into(&length);
            root.gather_varcount_into(own);
            return Vec::new();
        }
        let mut lengths = vec![0 as Count; self.size() as usize];
        root.gather_into_root(&length, &mut lengths[..]);
        let (mut starts, mut total) = (Vec::new(), 0 as Count);
        for &length in &lengths {
            starts.push(total);
            total = total.checked_add(length).expect("one trial's counters fit in 2 GiB");
        }
        let mut all = vec![0u8; total as usize];
        let mut parts = PartitionMut::new(&mut all[..], &lengths[..], &starts[..]);
        root.gather_varcount_into_root(own, &mut parts);
        let part = |(start, length)| all[start as usize..][..length as usize].to_vec();
        starts.into_iter().zip(lengths).map(part).collect()
    }

    fn broadcast(&mut self, mut own: Vec<u8>) -> Vec<u8> {
        let (root, mut length) = (self.world.process_at_rank(0), own.len());
        root.broadcast_into(&mut length);
        own.resize(length, 0);
        root.broadcast_into(&mut own[..]);
        own
    }

    fn finalize(&mut self) {
        drop(self.universe.take());
    }
}
