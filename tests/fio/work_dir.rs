//! A working directory in which either program can be run.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::files::Dir;
use crate::support::run::{Iotoll, iotoll};

pub struct WorkDir {
    pub dir: Dir,
    /// Holds the note of which files were made.
    state: Dir,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Fio,
    Iotoll,
}

pub const BOTH: [Program; 2] = [Program::Fio, Program::Iotoll];

pub fn real_fio() -> String {
    std::env::var("FIO").unwrap_or("fio".to_owned())
}

impl WorkDir {
    pub fn new() -> Self {
        Self { dir: Dir::temporary(), state: Dir::temporary() }
    }

    pub fn iotoll(&self, words: &str) -> Iotoll {
        let command = iotoll("fio").words(words).in_directory(self.dir.path());
        command.env("XDG_STATE_HOME", self.state.path())
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        let path = self.dir.join(name);
        fs::write(&path, text).unwrap();
        path
    }

    /// Real fio's standard output.
    #[track_caller]
    pub fn fio(&self, words: &str) -> String {
        let mut command = Command::new(real_fio());
        let output = command.args(words.split_whitespace()).current_dir(self.dir.path());
        let output = output.output().expect("cannot run fio");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success(), "fio {words}: {stdout}{stderr}");
        stdout
    }

    /// Runs a job file whose lines are separated by spaces, and returns the JSON.
    #[track_caller]
    pub fn run(&self, program: Program, job: &str, destroy: &[&str]) -> Value {
        let path = self.state.join("job.fio");
        fs::write(&path, job.split_whitespace().collect::<Vec<_>>().join("\n") + "\n").unwrap();
        let words = format!("{path} --output-format=json+");
        match program {
            Program::Fio => {
                let text = self.fio(&words);
                serde_json::from_str(&text[text.find('{').unwrap()..]).unwrap()
            }
            Program::Iotoll => {
                let consenting =
                    destroy.iter().fold(self.iotoll(&words), |all, one| all.destroy(one));
                consenting.exits(0).json()
            }
        }
    }
}

/// What must agree in the output of the two: each job's name, group, and reads, writes and trims.
pub fn counts(output: &Value) -> Vec<String> {
    let of_job = |job: &Value| {
        let moved = ["read", "write", "trim"].map(|direction| {
            format!("{}/{}", job[direction]["total_ios"], job[direction]["io_bytes"])
        });
        format!("{} {} {moved:?}", job["jobname"], job["groupid"])
    };
    output["jobs"].as_array().unwrap().iter().map(of_job).collect()
}
