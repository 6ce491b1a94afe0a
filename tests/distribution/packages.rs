//! The Debian package and the crate, as far as they can be tried without a release build.
//! `scripts/try-packages` does the rest.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::SOURCE;
use crate::help::commands;
use crate::support::files::{Dir, names_in};
use crate::support::run::BINARY;
use crate::support::tool;

#[test]
#[ignore = "needs dpkg-dev"]
fn the_debian_package_holds_its_parts_and_its_program_runs_the_survey() {
    let dir = Dir::temporary();
    let (binary, script) = (format!("IOTOLL={BINARY}"), format!("{SOURCE}/scripts/deb"));
    let package = tool("env", &[&binary, "DPKG_DEB_COMPRESSOR_TYPE=none", &script, dir.path()]);
    let field = |name| tool("dpkg-deb", &["--field", &package, name]);
    assert_eq!(field("Version"), env!("CARGO_PKG_VERSION"));
    assert!(field("Depends").contains("libc6 (>="), "{}", field("Depends"));
    for entry in tool("dpkg-deb", &["--contents", &package]).lines() {
        let modes = ["drwxr-xr-x root/root", "-rwxr-xr-x root/root", "-rw-r--r-- root/root"];
        assert!(modes.iter().any(|mode| entry.starts_with(mode)), "{entry}");
    }

    let root = dir.join("root");
    tool("dpkg-deb", &["--extract", &package, &root]);
    let pages = commands().into_iter().map(|name| format!("share/man/man1/iotoll-{name}.1.gz"));
    let others = [
        "share/man/man1/iotoll.1.gz",
        "share/bash-completion/completions/iotoll",
        "share/zsh/vendor-completions/_iotoll",
        "share/fish/vendor_completions.d/iotoll.fish",
        "share/doc/iotoll/copyright",
        "share/doc/iotoll/docs/recipes.md",
    ];
    for path in pages.chain(others.map(str::to_owned)) {
        let size = fs::metadata(format!("{root}/usr/{path}")).map_or(0, |file| file.len());
        assert!(size > 0, "{path} is missing or empty");
    }

    let version = env!("CARGO_PKG_VERSION");
    let module = format!("{root}/usr/src/iotoll-{version}");
    let recipe = fs::read_to_string(format!("{module}/dkms.conf")).unwrap();
    assert!(recipe.contains(&format!("PACKAGE_VERSION={version}\n")), "{recipe}");
    for name in ["Kbuild", "Makefile", "main.c", "iotoll.h"] {
        assert!(names_in(&module).contains(&name.to_owned()), "DKMS would miss {name}");
    }

    let brief = ["--size", "4m", "--time", "20ms", "--trials", "1", "--warmup", "0"];
    let report =
        tool(&format!("{root}/usr/bin/iotoll"), &[&["survey", dir.path()], &brief[..]].concat());
    assert!(report.contains("write + flush"), "{report}");
}

/// Cargo looks through the whole repository for programs, and installs none if two packages have one.
#[test]
#[ignore = "needs git"]
fn installing_from_git_needs_no_package_name() {
    let dir = Dir::temporary();
    let (home, repository) = (format!("HOME={}", dir.path()), dir.join("repository"));
    let git = |words: &str| {
        let start = [&home, "git", "-C", SOURCE, "--git-dir", &repository, "--work-tree", SOURCE];
        tool("env", &[&start[..], &words.split(' ').collect::<Vec<_>>()].concat())
    };
    git("init");
    git("add -- Cargo.lock *.toml *.rs");
    git("-c user.name=test -c user.email=test@invalid commit -m test");

    // A program in the way stops cargo once it has chosen the package, and before it builds.
    fs::create_dir(dir.join("bin")).unwrap();
    dir.file("bin/iotoll", 1);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &format!("file://{repository}")]);
    let output = cargo.env("CARGO_HOME", dir.path()).current_dir(dir.path()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(errors.contains("binary `iotoll` already exists"), "{errors}");
}

#[test]
fn the_crate_holds_the_sources_and_the_manual_and_nothing_built() {
    let manifest = format!("--manifest-path={SOURCE}/Cargo.toml");
    let list = tool(env!("CARGO"), &["package", "--list", "--allow-dirty", "--offline", &manifest]);
    let files: Vec<_> = list.lines().map(Path::new).collect();
    let manual = names_in(&format!("{SOURCE}/docs")).into_iter().map(|name| format!("docs/{name}"));
    let others = [
        "Cargo.lock",
        "LICENSE-APACHE",
        "LICENSE-MIT",
        "README.md",
        "kernel/dkms.conf",
        "kernel/main.c",
        "scripts/deb",
        "src/main.rs",
        "src/report/html/page.css",
    ];
    for wanted in manual.chain(others.map(str::to_owned)) {
        assert!(files.iter().any(|file| file.starts_with(&wanted)), "no {wanted} in\n{list}");
    }
    for file in files {
        // The trace's object is shipped, so that installing needs no Clang.
        let is_built = file.extension().is_some_and(|end| end == "o" || end == "ko")
            && !file.ends_with("bpf/trace.o");
        let is_stray = file.starts_with("target") || file.starts_with(".ci");
        assert!(!is_built && !is_stray, "the crate holds {}", file.display());
    }
}
