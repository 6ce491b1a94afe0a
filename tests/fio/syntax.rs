//! Job files and command lines as people write them, and get them wrong.

use std::fs;

use crate::support::json::Fields;
use crate::work_dir::WorkDir;

#[test]
#[ignore = "needs fio"]
fn every_option_of_fio_and_of_its_engines_is_known() {
    let work = WorkDir::new();
    let engines = work.fio("--enghelp");
    let of_engines = engines.lines().skip(1).map(|engine| {
        let help = std::process::Command::new(crate::work_dir::real_fio())
            .arg(format!("--enghelp={}", engine.trim()))
            .output();
        String::from_utf8(help.unwrap().stdout).unwrap()
    });
    let help: String = of_engines.chain([work.fio("--cmdhelp")]).collect();
    let names: Vec<_> =
        help.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    assert!(names.len() > 250, "{names:?}");
    let listing = work.iotoll("--options").exits(0).stdout;
    let is_known = |name: &&str| listing.lines().any(|line| line.split(' ').next() == Some(name));
    let unknown: Vec<_> = names.into_iter().filter(|name| !is_known(name)).collect();
    assert!(unknown.is_empty(), "{unknown:?}");
}

#[test]
fn what_fio_would_misread_runs_as_meant_with_a_warning() {
    let work = WorkDir::new();
    work.write("job", "\u{feff}[a] ; one\r\n\tsize=1.5M\t# two\r\nbs = 64k\r\nruntime=10sec\r\n");
    let outcome = work.iotoll("job --output-format=json").exits(0);
    assert_eq!(outcome.json().count("jobs.0.read.total_ios"), 24);
    outcome.complains("job:2: size=1.5M").complains("job:3: bs= 64k");
    outcome.complains("job:4: runtime=10sec").complains("fio would misread it");
    work.iotoll("job --warnings-fatal").exits(2);
}

#[test]
fn a_harmless_option_gets_a_note_and_leaves_standard_error_empty() {
    let work = WorkDir::new();
    work.write("job", "[a]\nsize=8k\nlog_entries=9");
    let outcome = work.iotoll("job --eta=never --output-format=json").exits(0);
    assert!(
        outcome.json().at("iotoll.notes").to_string().contains("job:3: log_entries=9 is ignored")
    );
    assert_eq!(outcome.stderr, "");
}

#[test]
fn a_mistake_is_named_with_its_place_and_its_cure() {
    let work = WorkDir::new();
    work.write("ping", "include pong");
    work.write("pong", "include ping");
    work.write("whole", "[b]");
    for (line, messages) in [
        ("iodeph=4", ["job:3:", "did you mean iodepth="]),
        ("iodepth 4", ["job:3:", "did you mean iodepth="]),
        ("direct", ["job:3:", "needs a value"]),
        ("direct=true", ["job:3: direct=true", "one of 0, 1"]),
        ("readonly", ["job:3:", "no option `readonly`"]),
        ("bsrange=4k–8k", ["job:3:", "typographic dash"]),
        ("bssplit=4k/60:8k/50", ["job:3:", "more than 100"]),
        ("size=99999999999999999999", ["job:3:", "absurdly large"]),
        ("numjobs=1m", ["job:3:", "1 to 4096"]),
        ("size=${IOTOLL_UNSET}", ["job:3: size=", "${IOTOLL_UNSET}"]),
        ("size=$ncpus*`touch ran`", ["job:3:", "arithmetic"]),
        ("exec_prerun=touch ran", ["job:3: exec_prerun", "runs no commands"]),
        ("ioengine=rbd", ["job:3: ioengine=rbd", "libaio"]),
        ("write_hist_log=h", ["job:3: write_hist_log", "not supported"]),
        ("ramp_size=1g", ["job:3: ramp_size", "not supported"]),
        ("end_syncfs=1", ["job:3: end_syncfs", "not supported"]),
        ("ramp_time=1\n[b]\nsize=8k", ["job b", "ramp_time differs"]),
        ("rate_iops_min=9\nrate_iops=8", ["job:3: rate_iops_min", "above the job's rate"]),
        ("nrfiles=2\nopenfiles=1", ["job:4: openfiles", "on the clock"]),
        ("create_on_open=1", ["job:3: create_on_open", "on the clock"]),
        ("mem=mmap:buffers", ["job:3: mem", "one of malloc"]),
        ("experimental_verify=1", ["job:3: experimental_verify", "not supported"]),
        ("rw=read:x", ["job:3:", "expected a number"]),
        ("ignore_error=EFOO", ["job:3:", "as in EIO"]),
        ("opendir=absent", ["job:3:", "check the path"]),
        ("cpus_allowed=999", ["job:1: job a", "cpus_allowed"]),
        ("include ping", ["ng:1:", "cycle"]),
        ("include job", ["job:1:", "may not hold a section"]),
        ("include whole", ["whole:1:", "may not hold a section"]),
        ("include absent", ["job:3:", "no file absent"]),
    ] {
        work.write("job", format!("[a]\nsize=8k\n{line}\n"));
        let outcome = work.iotoll("job").exits(2);
        messages.into_iter().for_each(|message| _ = outcome.complains(message));
    }
    for (words, message) in [
        ("--name=a –bs=4k", "typographic dash"),
        ("--name=a —direct=1", "typographic dash"),
        ("--name=a bs=4k", "write --bs=4k"),
        ("--name=a", "size=1g"),
        ("--name=a --size", "needs a value"),
        ("--size=1m", "--name"),
        ("whole --section=c", "no job is called c"),
        ("--server", "not supported"),
    ] {
        work.iotoll(words).exits(2).complains(message);
    }
    assert!(!fs::exists(work.dir.join("ran")).unwrap());
}

#[test]
fn includes_that_multiply_are_refused_before_long() {
    let work = WorkDir::new();
    for level in 0..25 {
        work.write(
            &format!("{level}"),
            format!("include {}\n{}", level + 1, "\n".repeat(500)).repeat(4),
        );
    }
    work.write("25", "");
    work.write("job", "[a]\ninclude 0");
    work.iotoll("job").exits(2).complains("included many times");
}

#[test]
fn files_take_the_command_lines_globals_and_find_includes_beside_them() {
    let work = WorkDir::new();
    fs::create_dir(work.dir.join("jobs")).unwrap();
    work.write("jobs/common", "bs=${BLOCK}");
    work.write("jobs/first", "[a]\ninclude common\n[b]\nexec_prerun=x\n[c]\n");
    work.write("second", "[c]\nsize=8k");
    let words = "jobs/first -size 64k second --section=a -section c -output-format json";
    let outcome = work.iotoll(words).env("BLOCK", "32k").exits(0);
    let jobs = outcome.complains("only the first job file").json();
    let jobs =
        jobs.list("jobs").iter().map(|job| (job.count("groupid"), job.count("read.total_ios")));
    assert_eq!(jobs.collect::<Vec<_>>(), [(0, 2), (0, 16), (1, 2)]);
}

#[test]
fn the_explained_line_runs_and_moves_as_much() {
    let work = WorkDir::new();
    work.dir.file("old", 1 << 20);
    for job in [
        "--rw=write --bs=2300 --size=230000 --fdatasync=1",
        "--rw=randread --filename=old --offset=256k --numjobs=2 --ioengine=libaio --iodepth=4",
        "--rw=randrw --size=1m --nrfiles=2 --bsrange=4k-8k --thinktime=1 --buffer_compress_percentage=50",
    ] {
        let explanation = work.iotoll("--name=a --explain").words(job).exits(0).stdout;
        let line = explanation.lines().find_map(|line| line.strip_prefix("iotoll ")).unwrap();
        let [by_line, by_job] =
            [crate::support::run::iotoll(line), work.iotoll("--name=a --unlink=0").words(job)]
                .map(|command| command.record().at("cases.0").clone());
        assert!(
            by_line.count("summary.bytes").abs_diff(by_job.count("summary.bytes")) <= 8192,
            "{line}"
        );
        for setting in ["op", "pattern", "block_bytes", "engine", "mode", "depth", "data", "flush"]
        {
            assert_eq!(by_line["workloads"][0][setting], by_job["workloads"][0][setting], "{line}");
        }
    }
    let two = "--size=1m --name=r --name=w --rw=write --explain";
    work.iotoll(two).exits(0).prints("No `iotoll run` line does the same");
}

#[test]
fn what_fio_silently_leaves_out_gets_a_warning() {
    let work = WorkDir::new();
    for (options, warning) in [
        ("--threads=4", "numjobs"),
        ("--bs=4k-8k", "bsrange"),
        ("--filename=f --directory=.", "fio would ignore a directory"),
    ] {
        work.iotoll("--name=a --size=8k").words(options).exits(0).complains(warning);
    }
}

#[test]
fn capitals_run_as_meant_and_a_likely_slip_in_a_file_is_named() {
    let work = WorkDir::new();
    work.write("job", "[GLOBAL]\nrw=RandRead\nioengine=NULL\nsize=8k\nfilename=a#b\n");
    let outcome = work.iotoll("job --output-format=json").exits(0);
    outcome.complains("job:1: [GLOBAL] is a job").complains("job:5: as in fio, `b` is a comment");
    assert_eq!(outcome.json().count("jobs.0.read.total_ios"), 2);
}
