//! What reports say of a toll, which other tests' I/O would hide.

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::run::{iotoll, run_on};

#[test]
#[ignore = "needs an otherwise idle machine"]
fn the_survey_has_the_toll_in_its_table() {
    let dir = Dir::temporary();
    iotoll("survey --time 30ms --size 8m").quick().arg(dir.path()).exits(0).prints("CPU per I/O");
}

#[test]
#[ignore = "needs transparent huge pages and an otherwise idle machine"]
fn a_cost_that_rests_on_huge_pages_says_so() {
    let dir = Dir::temporary();
    let file = dir.file("data", 4 * MIB);
    run_on(&file, "--mode cached --pages huge --brief --trials 3")
        .exits(0)
        .prints("with buffers in huge pages");
}
