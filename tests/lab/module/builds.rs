//! What is compiled outside the guest. `lab/fetch` itself builds the module with make.

use std::process::Command;

use crate::guest::KERNELS;
use crate::support::files::Dir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [text, errors] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    assert!(output.status.success(), "{command:?}: {text}{errors}");
    text.into_owned()
}

/// Compiles `probe.c`, and returns the program's path.
pub fn probe() -> &'static str {
    const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/probe");
    let arguments = ["-Wall", "-Werror", "-Ikernel", "tests/lab/module/probe.c", "-o", PROGRAM];
    output_of(Command::new("cc").current_dir(ROOT).args(arguments));
    PROGRAM
}

#[test]
#[ignore = "needs Debian 12's packages, for DKMS and the kernels' headers"]
fn dkms_builds_it() {
    let version = env!("CARGO_PKG_VERSION");
    for kernel in KERNELS {
        let fetched = output_of(Command::new(format!("{ROOT}/lab/fetch")).arg(kernel));
        let (cache, trees) = (fetched.lines().next().unwrap(), Dir::temporary());
        let headers = std::fs::canonicalize(format!("{cache}/linux-{kernel}/headers")).unwrap();
        let name = headers.file_name().unwrap().to_str().unwrap();
        let release = name.strip_prefix("linux-headers-").unwrap();
        let dkms = |words: &[&str]| {
            let mut dkms = Command::new(format!("{cache}/tools/usr/sbin/dkms"));
            for tree in ["--dkmstree", "--sourcetree", "--installtree"] {
                dkms.args([tree, trees.path()]);
            }
            output_of(dkms.args(words))
        };
        dkms(&["add", &format!("{ROOT}/kernel")]);
        let module = format!("iotoll/{version}");
        dkms(&["build", &module, "-k", release, "--kernelsourcedir", headers.to_str().unwrap()]);
        let built = trees.join(&format!("{module}/{release}/x86_64/module/iotoll.ko"));
        let facts = String::from_utf8_lossy(&std::fs::read(built).unwrap()).into_owned();
        assert!(facts.contains(&format!("vermagic={release} ")));
        assert!(facts.contains("license=Dual MIT/GPL"));
    }
}

/// The lab has no older headers, so those of 6.1 are given an older number.
#[test]
#[ignore = "needs Debian 12's packages, for DKMS and the kernels' headers"]
fn an_older_kernel_is_turned_down_before_anything_is_compiled() {
    let fetched = output_of(Command::new(format!("{ROOT}/lab/fetch")).arg("6.1"));
    let (cache, trees) = (fetched.lines().next().unwrap(), Dir::temporary());
    let headers = format!("{cache}/linux-6.1/headers");
    let dkms = |words: &[&str]| {
        let mut dkms = Command::new(format!("{cache}/tools/usr/sbin/dkms"));
        for tree in ["--dkmstree", "--sourcetree", "--installtree"] {
            dkms.args([tree, trees.path()]);
        }
        dkms.args(words).output().unwrap()
    };
    assert!(dkms(&["add", &format!("{ROOT}/kernel")]).status.success());
    let version = env!("CARGO_PKG_VERSION");
    let (module, copy) = (format!("iotoll/{version}"), trees.join(&format!("iotoll-{version}")));

    for (major, minor) in [(5, 15), (6, 0)] {
        let release = format!("{major}.{minor}.0-1-amd64");
        let skipped = dkms(&["build", &module, "-k", &release, "--kernelsourcedir", &headers]);
        let errors = String::from_utf8_lossy(&skipped.stderr);
        assert!(errors.contains("BUILD_EXCLUSIVE"), "{skipped:?}");

        let settings =
            [format!("KDIR={headers}"), format!("VERSION={major}"), format!("PATCHLEVEL={minor}")];
        let made = Command::new("make").args(["-C", &copy]).args(settings).output().unwrap();
        let errors = String::from_utf8_lossy(&made.stderr);
        assert!(!made.status.success() && errors.contains("needs Linux 6.1 or later"), "{made:?}");
    }
}
