//! No job loses data without consent, however it names its target.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::support::block::LoopDevice;
use crate::support::files::{assert_untouched, names_in};
use crate::support::mount::Mount;
use crate::support::{KIB, MIB};
use crate::work_dir::WorkDir;

#[test]
fn a_file_that_was_there_needs_consent_however_it_would_be_lost() {
    let work = WorkDir::new();
    let file = work.dir.file("a.0.0", 64 * KIB);
    symlink(&file, work.dir.join("link")).unwrap();
    work.write("part", "filename=${TARGET}");
    work.write("job", "[b]\nrw=write\ninclude part");
    for words in [
        "--name=a --rw=write",
        "--name=a --rw=randrw --rwmixread=99",
        "--name=a --rw=trim",
        "--name=a --size=1m",
        "--name=a --size=1m --create_only=1",
        "--name=a --unlink=1",
        "--name=link --rw=write",
        "--name=b --rw=write --size=8k --filename=new:a.0.0",
        "--name=b --rw=write --directory=. --filename_format=a.$jobnum.$filenum",
        "--name=new --size=8k --name=b --stonewall --rw=write --filename=link",
        "job",
    ] {
        let command = work.iotoll(words).env("TARGET", &file);
        assert_untouched(&file, || command.exits(3)).complains("--destroy");
    }
    assert_eq!(names_in(work.dir.path()), ["a.0.0", "job", "link", "part"]);
    assert_untouched(&file, || work.iotoll("--name=a --readonly").exits(0));
    work.iotoll("--name=a --rw=write --zero_buffers --destroy link").exits(0);
    assert!(fs::read(&file).unwrap() == [0; 64 * KIB as usize]);
    work.iotoll("--name=a --rw=write").exits(3);
}

#[test]
fn a_file_that_a_job_made_may_be_overwritten_until_anyone_else_touches_it() {
    let (work, write) = (WorkDir::new(), "--name=a --rw=write --size=64k");
    let file = work.dir.join("a.0.0");
    let touches: [fn(&str); 3] = [
        |file| fs::write(file, fs::read(file).unwrap()).unwrap(),
        |file| fs::set_permissions(file, fs::metadata(file).unwrap().permissions()).unwrap(),
        |file| {
            fs::copy(file, format!("{file}.copy")).unwrap();
            fs::rename(format!("{file}.copy"), file).unwrap();
        },
    ];
    for touch in touches {
        for words in [write, "--name=a --size=128k", "--name=a", write] {
            work.iotoll(words).exits(0);
        }
        touch(&file);
        work.iotoll("--name=a").exits(0);
        assert_untouched(&file, || work.iotoll(write).exits(3));
        fs::remove_file(&file).unwrap();
    }
}

#[test]
fn what_another_program_writes_to_a_running_jobs_file_is_not_test_data() {
    let endless = "--name=a --size=64k --time_based --runtime=1h --rate_iops=100";
    for (options, keeps_it_open) in [
        ("--rw=write", false),
        ("--rw=write", true),
        ("--unlink=1", false),
        ("--ioengine=filestat", false),
    ] {
        let work = WorkDir::new();
        let file = work.dir.join("a.0.0");
        let mut running = work
            .iotoll(endless)
            .words(options)
            .words("--status-interval=50ms --output=out")
            .spawn();
        let has_begun =
            || fs::read_to_string(work.dir.join("out")).is_ok_and(|text| text.contains("IOPS="));
        running.wait_until("it is under way", has_begun);
        let mut other = fs::File::options().write(true).open(&file).unwrap();
        other.write_all(&[7; 64 * KIB as usize]).unwrap();
        let other = keeps_it_open.then_some(other);
        running.signal(Signal::INT);
        running.exits(130);
        drop(other);
        assert_untouched(&file, || work.iotoll("--name=a --rw=write --size=64k").exits(3));
    }
}

#[test]
fn an_interrupted_job_still_notes_its_file_and_gives_its_output() {
    let (work, job) = (WorkDir::new(), "--name=a --rw=write --size=64k --fallocate=none");
    let endless =
        work.iotoll(job).words("--time_based --runtime=1h --rate_iops=200 --output-format=json");
    let mut running = endless.spawn();
    let has_data = || fs::metadata(work.dir.join("a.0.0")).is_ok_and(|file| file.len() > 0);
    running.wait_until("it writes", has_data);
    running.signal(Signal::INT);
    assert_eq!(running.exits(130).json()["iotoll"]["complete"], false);
    work.iotoll(job).exits(0);
}

#[test]
fn what_is_refused_or_only_planned_leaves_nothing_behind() {
    let work = WorkDir::new();
    work.write("job", "[a]\nsize=8k");
    symlink("nowhere", work.dir.join("dangling")).unwrap();
    for (words, status, message) in [
        ("--name=a --rw=write --size=1m --readonly", 3, "--readonly"),
        ("--name=a --size=1m --readonly", 3, "laid out"),
        ("--name=a --size=1m --allow_file_create=0", 2, "is not there"),
        ("--name=a --size=4p", 1, "free"),
        ("--name=a --size=1m --max-write 64k", 2, "--max-write"),
        ("--name=a --size=1m --rw=write --numjobs=2 --max-write 1.5m", 2, "at least 2 MiB"),
        ("--name=a --size=1m --directory=absent", 2, "no directory"),
        ("--name=a --size=1m --filename=dangling", 2, "dangling"),
        ("--name=a --size=1m --rw=write --filename=/dev/iotoll-absent", 2, "no device"),
        ("--name=a --size=1m --output=a.0.0", 3, "is a target"),
        ("job --output=job", 3, "being read"),
        ("job --destroy job", 3, "not a target"),
    ] {
        work.iotoll(words).exits(status).complains(message);
    }
    work.iotoll("job --dry-run --destroy a.0.0").exits(0).prints("Would make");
    let absent = "--name=/dev/iotoll-absent --rw=write --size=50% --dry-run";
    work.iotoll(absent).exits(0).prints("is not here").prints("Would destroy 512 GiB");
    assert_eq!(names_in(work.dir.path()), ["dangling", "job"]);
}

#[test]
#[ignore = "needs root"]
fn a_device_needs_consent_and_one_in_use_is_refused_even_then() {
    let (work, device) = (WorkDir::new(), LoopDevice::filled(MIB));
    let (path, name) = (device.path(), device.name());
    for words in [
        format!("--name={path} --rw=write"),
        format!("--name=a --rw=randtrim --filename={path}"),
        format!("--name=a --rw=write --directory=/dev --filename_format={name}"),
    ] {
        assert_untouched(path, || work.iotoll(&words).exits(3)).complains("--destroy");
    }
    work.iotoll(&format!("--name={path} --unlink=1")).exits(0);
    work.iotoll(path).exits(2).complains("not a job file");
    let mount = Mount::ext4(16 * MIB);
    let job = format!("--name={} --rw=write --allow_mounted_write=1", mount.device().path());
    work.iotoll(&job).destroy(mount.device().path()).exits(3).complains("mounted");
}

#[test]
#[ignore = "needs root"]
fn a_file_that_cannot_be_laid_out_is_not_left_half_made() {
    let (work, mount) = (WorkDir::new(), Mount::tmpfs(4 * MIB));
    let job = work.iotoll("--name=a --size=2m --directory").arg(mount.path());
    job.under(&["prlimit", "--fsize=1000000"]).exits(1).complains("too large");
    assert!(names_in(mount.path()).is_empty());
}

#[test]
fn an_empty_file_needs_no_consent_unless_it_only_seems_empty() {
    let work = WorkDir::new();
    work.write("made", "");
    for _ in 0..2 {
        work.iotoll("--name=a --filename=made --rw=write --size=64k").exits(0);
    }
    assert_eq!(fs::metadata(work.dir.join("made")).unwrap().len(), 64 * KIB);
    let outcome = work
        .iotoll("--name=a --filename=/proc/self/comm --rw=write --size=4 --bs=4")
        .spawn()
        .finish();
    assert!(matches!(outcome.status.code(), Some(2 | 3)), "{outcome}");
}

#[test]
fn the_environment_consents_for_fio_jobs_to_what_it_lists_and_no_more() {
    let work = WorkDir::new();
    fs::create_dir_all(work.dir.join("data/deep")).unwrap();
    let [inside, outside] = ["data/deep/file", "data2"].map(|name| work.dir.file(name, 64 * KIB));
    symlink(&outside, work.dir.join("data/link")).unwrap();
    let write = |file: &str, list: &str| {
        work.iotoll("--name=a --rw=write --filename").arg(file).env("IOTOLL_DESTROY", list)
    };
    for (file, list) in [
        ("data2", "data"),
        ("data/link", "data"),
        ("data2", ""),
        ("data2", ":"),
        ("data2", "data/deep/file"),
    ] {
        assert_untouched(&outside, || write(file, list).exits(3)).complains("IOTOLL_DESTROY");
    }
    let run =
        crate::support::run::run_on(&inside, "--op write --bs 4k").env("IOTOLL_DESTROY", &inside);
    assert_untouched(&inside, || run.exits(3));
    let held = fs::File::open(&inside).unwrap();
    held.lock().unwrap();
    assert_untouched(&inside, || write(&inside, "data").exits(3)).complains("in use");
    drop(held);
    write(&inside, "absent: data/ :").exits(0).prints("IOTOLL_DESTROY gave consent");
    write("data2", &outside).words("--minimal").exits(0).complains("IOTOLL_DESTROY gave consent");
}

#[test]
#[ignore = "needs root"]
fn a_directory_in_the_environment_never_stands_for_a_device() {
    let (work, device) = (WorkDir::new(), LoopDevice::filled(MIB));
    let write = |list: &str| {
        work.iotoll("--name=a --rw=write --filename").arg(device.path()).env("IOTOLL_DESTROY", list)
    };
    assert_untouched(device.path(), || write("/dev:/").exits(3));
    write(device.path()).exits(0);
}

#[test]
fn calls_on_names_delete_only_what_is_given_up() {
    let work = WorkDir::new();
    let file = work.dir.file("a.0.1", 8 * KIB);
    let job = |engine: &str| {
        work.iotoll(&format!("--name=a --nrfiles=3 --filesize=4k --ioengine={engine}"))
    };
    assert_untouched(&file, || job("filedelete").exits(3)).complains("--destroy");
    assert_eq!(names_in(work.dir.path()), ["a.0.1"]);
    assert_untouched(&file, || job("filecreate --unlink=1").exits(0));
    assert_untouched(&file, || job("filestat").exits(0));
    job("filedelete --destroy a.0.1").exits(0);
    symlink("elsewhere", work.dir.join("a.0.0")).unwrap();
    job("filecreate").exits(3).complains("no regular file");
    job("filecreate --readonly").exits(3);
    assert_eq!(names_in(work.dir.path()), ["a.0.0"]);
}

#[test]
fn a_log_replaces_only_an_earlier_log() {
    let work = WorkDir::new();
    work.write("l_bw.1.log", "mine");
    work.write("job", "[a]\nsize=8k\nwrite_iolog=job");
    let job = "--name=a --size=8k --write_bw_log=l";
    work.iotoll(job).exits(0).complains("is kept as");
    assert_eq!(work.iotoll(job).exits(0).stderr, "");
    assert_eq!(work.read("l_bw.1.log.~1~"), "mine");
    work.iotoll("job").exits(3).complains("is also read");
    work.iotoll("--name=a --size=8k --write_iolog=a.0.0").exits(3).complains("is a target");
    assert_eq!(names_in(work.dir.path()), ["a.0.0", "job", "l_bw.1.log", "l_bw.1.log.~1~"]);
}

#[test]
fn a_tip_names_the_options_of_the_command_at_hand_and_leaves_the_users_text_alone() {
    let work = WorkDir::new();
    let unaligned = "--name=a --size=8k --bs=1000 --direct=1 --filename=a--depth";
    work.iotoll(unaligned).exits(2).complains("a--depth").complains("or use `direct=0`");
}
