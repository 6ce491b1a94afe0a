//! Whether a launcher such as `mpirun` started this process as one of several, and the calls that
//! reach the others.

/// Setting this variable makes each process a run of its own, whoever started it.
pub const ALONE: &str = "IOTOLL_ALONE";

/// These are set by Open MPI, by MPICH and Intel's MPI, by MVAPICH, and by `srun`. An `mpirun`
/// inside a Slurm job sets the last too, to its number of hosts. `SLURM_NTASKS` is no sign: a whole
/// batch script has it.
const SIZE_VARIABLES: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];

pub type Counts = [u64; 3];

/// Every rank must make the same calls in the same order.
pub trait Collectives {
    fn rank(&self) -> u32;

    fn size(&self) -> u32;

    /// Begins to add up the counts of all ranks. One sum is under way at a time.
    fn begin_sum(&mut self, own: Counts);

    /// Returns the sum, once every rank has begun it.
    fn poll_sum(&mut self) -> Option<Counts>;

    /// Returns every rank's bytes on rank 0, and nothing elsewhere. It spins while it waits.
    fn gather(&mut self, own: &[u8]) -> Vec<Vec<u8>>;

    /// Returns rank 0's bytes. It spins while it waits.
    fn broadcast(&mut self, own: Vec<u8>) -> Vec<u8>;

    /// To exit without this tells the launcher to end the other ranks.
    fn finalize(&mut self);
}

/// Returns the number of ranks, if there are several.
pub fn ranks() -> Option<u32> {
    ranks_in(|name| std::env::var(name).ok())
}

fn ranks_in(variable: impl Fn(&str) -> Option<String>) -> Option<u32> {
    let size = SIZE_VARIABLES.into_iter().find_map(|name| variable(name)?.parse().ok())?;
    (size > 1 && variable(ALONE).is_none_or(|value| value.is_empty())).then_some(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_of_several_tasks_is_a_rank() {
        for (environment, ranks) in [
            ("", None),
            ("OMPI_COMM_WORLD_SIZE=8 SLURM_STEP_NUM_TASKS=2", Some(8)),
            ("OMPI_COMM_WORLD_SIZE=1", None),
            ("PMI_SIZE=3", Some(3)),
            ("SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4", Some(4)),
            ("SLURM_NTASKS=4 SLURM_PROCID=0", None),
            ("PMI_SIZE=3 IOTOLL_ALONE=1", None),
            ("PMI_SIZE=many", None),
        ] {
            let variable = |name: &str| {
                let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
            };
            assert_eq!(ranks_in(variable), ranks, "{environment}");
        }
    }
}
