//! The files that a job leaves behind, under fio and under iotoll.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::json::Fields;
use crate::support::{KIB, MIB, tool};
use crate::work_dir::{BOTH, Program, WorkDir, counts};

/// The path and length of each file, and roughly the space that it takes.
fn listing(work: &WorkDir) -> Vec<(String, u64, u64)> {
    let found = tool("find", &[work.dir.path(), "-type", "f", "-printf", "%P\n"]);
    let describe = |name: &str| {
        let file = fs::metadata(work.dir.join(name)).unwrap();
        (name.to_owned(), file.len(), file.blocks() * 512 / (128 * KIB))
    };
    let mut files: Vec<_> = found.lines().map(describe).collect();
    files.sort();
    files
}

fn same_files(job: &str) {
    let [fio, ours] = BOTH.map(|program| {
        let work = WorkDir::new();
        ["x", "y"].into_iter().for_each(|name| fs::create_dir(work.dir.join(name)).unwrap());
        let output = work.run(program, job, &[]);
        (listing(&work), counts(&output))
    });
    assert_eq!(fio, ours);
}

macro_rules! jobs {
    ($($name:ident: $job:literal,)+) => {$(
        #[test]
        #[ignore = "needs fio"]
        fn $name() {
            same_files($job);
        }
    )+};
}

jobs! {
    each_clone_gets_files: "[a] size=1m numjobs=2 nrfiles=3 directory=x:y",
    names_follow_a_format: "[a] rw=write filesize=256k nrfiles=2 filename_format=$jobname/$filenum-$jobnum",
    size_caps_what_filesize_offers: "[a] rw=randread filesize=512k nrfiles=3 size=1m openfiles=3 file_service_type=random",
    a_file_reaches_past_the_offset: r"[a] rw=write size=1m offset=256k directory=x filename=b\:c",
    space_is_reserved_as_asked: "[global] rw=write size=1m io_size=8k [a] [b] fallocate=none [c] fallocate=keep
        [d] fallocate=truncate [e] fallocate=none overwrite=1",
    a_later_job_reads_an_earlier_ones_file: "[global] filename=f size=512k [w] rw=write [r] stonewall",
    files_are_only_made_or_also_removed: "[global] size=256k [a] create_only=1 [b] unlink=1 [c] ioengine=null",
    repeated_names_add_up: "[global] filename=p [a] rw=write size=1m filename=q filename=r:s",
    files_made_by_their_writes: "[a] rw=write size=1m io_size=256k nrfiles=2 fallocate=none",
    names_are_created: "[a] ioengine=filecreate nrfiles=20 filesize=4k openfiles=1 numjobs=2 directory=x",
    names_are_looked_up: "[a] ioengine=filestat nrfiles=20 filesize=4k openfiles=1 loops=3",
    names_are_deleted: "[global] nrfiles=20 filesize=4k openfiles=1 [a] ioengine=filedelete [b] ioengine=filestat stonewall",
    mapped_files_are_laid_out: "[a] ioengine=mmap rw=randwrite size=512k fallocate=none",
}

fn written(program: Program, options: &str) -> Vec<u8> {
    let work = WorkDir::new();
    work.run(program, &format!("[a] rw=write size=256k filename=f {options}"), &[]);
    fs::read(work.dir.join("f")).unwrap()
}

#[test]
#[ignore = "needs fio"]
fn the_data_is_as_asked() {
    for options in [
        "zero_buffers",
        r#"buffer_pattern=0xdeadbe"io"7"#,
        "verify_pattern=0xabcdef verify=pattern",
        "verify_pattern=0xff%o verify=pattern",
    ] {
        let [fio, ours] = BOTH.map(|program| written(program, options));
        assert!(fio == ours, "{options}");
    }
    let [fio, ours] = BOTH.map(|program| {
        let data = written(program, "buffer_compress_percentage=75 refill_buffers");
        data.iter().filter(|byte| **byte == 0).count() as f64 / data.len() as f64
    });
    assert!((fio - ours).abs() < 0.02, "{fio} of fio's data is zeros, and {ours} of ours");
}

#[test]
#[ignore = "needs fio"]
fn unscrambled_buffers_repeat_their_data() {
    for program in BOTH {
        let data = written(program, "scramble_buffers=0");
        assert_eq!(data[4096..8192], data[data.len() - 4096..], "{program:?}");
    }
}

#[test]
fn a_file_that_is_laid_out_or_written_first_has_no_holes_to_read() {
    let job = "[global] size=1m [laid] [w] filename=f rw=write stonewall [r] filename=f stonewall";
    let output = WorkDir::new().run(Program::Iotoll, job, &[]);
    assert!(!output.at("iotoll").has_finding("unwritten"), "{output}");
}

#[test]
fn a_pattern_with_a_header_shows_a_block_in_the_wrong_place() {
    for (method, status) in [("pattern", 0), ("pattern_hdr", 1), ("crc32c", 1)] {
        let work = WorkDir::new();
        let job = format!("--name=a --size=64k --verify={method} --verify_pattern=0xab");
        work.iotoll(&job).words("--rw=write --bs=16k").exits(0);
        work.iotoll(&job).exits(0);
        let mut data = fs::read(work.dir.join("a.0.0")).unwrap();
        data.copy_within(..4096, 8192);
        work.write("a.0.0", data);
        work.iotoll(&job).exits(status);
    }
}

#[test]
fn a_later_run_verifies_what_an_earlier_one_wrote() {
    let (work, job) =
        (WorkDir::new(), "--name=a --rw=write --size=1m --verify=md5 --output-format=json");
    work.iotoll(job).words("--do_verify=0").exits(0);
    work.iotoll(job).words("--verify_only").exits(0);
    let mut data = fs::read(work.dir.join("a.0.0")).unwrap();
    data[MIB as usize / 2] ^= 1;
    work.write("a.0.0", data);
    let outcome = work.iotoll(job).words("--verify_only").exits(1);
    assert_eq!(outcome.complains("524288").json().count("jobs.0.error"), libc::EILSEQ as u64);
}

#[test]
#[ignore = "needs fio"]
fn a_pattern_fills_only_the_compressible_part_and_duplicates_come_in_their_share() {
    let patterned = BOTH.map(|program| {
        let data = written(program, "buffer_compress_percentage=66 buffer_pattern=0xab");
        data.iter().filter(|byte| **byte == 0xab).count() as f64 / data.len() as f64
    });
    let distinct = BOTH.map(|program| {
        let data = written(program, "dedupe_percentage=70 size=4m");
        data.chunks(4096).collect::<std::collections::HashSet<_>>().len() as f64 / 1024.0
    });
    for [fio, ours] in [patterned, distinct] {
        assert!((fio - ours).abs() < 0.06, "{fio} under fio, {ours} here");
    }
}

#[test]
#[ignore = "needs fio"]
fn a_pattern_that_fio_wrote_is_verified_and_a_changed_byte_is_found() {
    let (work, job) =
        (WorkDir::new(), "--name=a --size=1m --verify=pattern --verify_pattern=0xc0ffee%o");
    work.fio(&format!("{job} --rw=write --verify_state_save=0"));
    work.iotoll(job).exits(0);
    let mut data = fs::read(work.dir.join("a.0.0")).unwrap();
    data[70_001] ^= 1;
    work.write("a.0.0", data);
    work.iotoll(job).exits(1).complains("offset 70001");
}

#[test]
#[ignore = "needs fio"]
fn files_that_are_there_are_found_under_a_directory_or_appended_to() {
    for job in ["[a] opendir=x", "[a] filename=x/one rw=write size=256k file_append=1"] {
        let [fio, ours] = BOTH.map(|program| {
            let work = WorkDir::new();
            fs::create_dir_all(work.dir.join("x/y")).unwrap();
            for (name, size) in [("x/one", 128 * KIB), ("x/y/two", 8 * KIB), ("x/short", 100)] {
                work.write(name, vec![7; size as usize]);
            }
            let output =
                work.run(program, job, if job.contains("append") { &["x/one"] } else { &[] });
            assert_eq!(fs::read(work.dir.join("x/one")).unwrap()[..128 << 10], [7; 128 << 10]);
            (listing(&work), counts(&output))
        });
        assert_eq!(fio, ours, "{job}");
    }
}
