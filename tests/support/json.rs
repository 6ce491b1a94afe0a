//! Reading a record. A field that is missing fails the test by name, where indexing would give `null`.

use serde_json::Value;

/// Each `path` is keys and indexes joined by dots: `cases.0.summary.iops.mean`.
pub trait Fields {
    fn at(&self, path: &str) -> &Value;
    fn number(&self, path: &str) -> f64;
    fn count(&self, path: &str) -> u64;
    fn text(&self, path: &str) -> &str;
    fn list(&self, path: &str) -> &[Value];

    /// Of a case: its trials, without those that only warmed up.
    #[track_caller]
    fn measured_trials(&self) -> Vec<&Value> {
        self.trials_in("measure")
    }

    /// Of a case: its trials that have this role.
    #[track_caller]
    fn trials_in(&self, role: &str) -> Vec<&Value> {
        self.list("trials").iter().filter(|trial| trial["role"] == role).collect()
    }

    /// Of a record: whether it holds a finding with this code.
    #[track_caller]
    fn has_finding(&self, code: &str) -> bool {
        self.list("findings").iter().any(|finding| finding["code"] == code)
    }

    /// Of a case: why this figure is left out, if it is.
    #[track_caller]
    fn left_out(&self, figure: &str) -> Option<&Value> {
        self.at("summary")["left_out"].as_array()?.iter().find(|one| one["figure"] == figure)
    }

    /// Of a case: the share of its toll that went on one activity.
    #[track_caller]
    fn activity_share(&self, name: &str) -> f64 {
        let found =
            self.list("summary.cpu.activities").iter().find(|activity| activity["name"] == name);
        found.map_or(0.0, |activity| {
            activity.number("cores") / self.number("summary.cpu.cores.mean")
        })
    }

    /// Of a case: the cores billed to parts of this kind whose name starts with `name`.
    #[track_caller]
    fn part_cores(&self, kind: &str, name: &str) -> f64 {
        let named = |part: &&Value| {
            part["kind"] == kind && part["name"].as_str().unwrap_or("").starts_with(name)
        };
        self.list("summary.cpu.parts")
            .iter()
            .filter(named)
            .fold(0.0, |sum, part| sum + part.number("cores"))
    }
}

impl Fields for Value {
    #[track_caller]
    fn at(&self, path: &str) -> &Value {
        let mut value = self;
        for key in path.split('.') {
            match key.parse::<usize>().map_or(value.get(key), |index| value.get(index)) {
                Some(inner) => value = inner,
                None => panic!("{path}: no `{key}` in {:.2000}", value.to_string()),
            }
        }
        value
    }

    #[track_caller]
    fn number(&self, path: &str) -> f64 {
        typed(self, path, "a number", Value::as_f64)
    }

    #[track_caller]
    fn count(&self, path: &str) -> u64 {
        typed(self, path, "a count", Value::as_u64)
    }

    #[track_caller]
    fn text(&self, path: &str) -> &str {
        typed(self, path, "a string", Value::as_str)
    }

    #[track_caller]
    fn list(&self, path: &str) -> &[Value] {
        typed(self, path, "a list", Value::as_array).as_slice()
    }
}

#[track_caller]
fn typed<'a, T>(
    root: &'a Value,
    path: &str,
    wanted: &str,
    convert: fn(&'a Value) -> Option<T>,
) -> T {
    let value = root.at(path);
    let Some(converted) = convert(value) else { panic!("{path} is not {wanted}: {value}") };
    converted
}
