//! A build without MPI under a launcher. `tests/mpi` has the build with it.

use crate::support::files::Dir;
use crate::support::run::{iotoll, run_on};

#[test]
#[cfg_attr(feature = "mpi", ignore = "needs a build without MPI")]
fn as_one_of_several_ranks_it_says_so_instead_of_running_copies() {
    let dir = Dir::temporary();
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let outcome = run_on(dir.path(), "--size 1m").env(variable, "4").exits(2);
        outcome.complains("one of 4 ranks, but was built without MPI").complains("--features mpi");
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn it_runs_as_the_only_rank_in_a_batch_script_or_when_told_to() {
    let inspect = || iotoll("inspect").arg(env!("CARGO_TARGET_TMPDIR"));
    inspect().env("OMPI_COMM_WORLD_SIZE", "1").exits(0);
    inspect().env("SLURM_NTASKS", "4").exits(0);
    inspect().env("PMI_SIZE", "4").env("IOTOLL_ALONE", "1").exits(0);
}
