//! The eBPF object that is checked in.

use std::fs;

use crate::support::files::Dir;
use crate::support::tool;

#[test]
#[ignore = "needs Clang 14 and LLVM 14"]
fn it_is_what_its_source_compiles_to() {
    let (dir, root) = (Dir::temporary(), env!("CARGO_MANIFEST_DIR"));
    tool(&format!("{root}/scripts/build-trace"), &[&dir.join("trace.o")]);
    let checked_in = fs::read(format!("{root}/src/meter/trace/bpf/trace.o")).unwrap();
    assert!(fs::read(dir.join("trace.o")).unwrap() == checked_in, "run scripts/build-trace");
}
