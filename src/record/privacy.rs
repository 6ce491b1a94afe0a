//! Keeps out of a record what its owner would not want to post in public.

use std::mem::take;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Record;
use crate::plan::format::shell_word;

impl Record {
    /// Replaces `home`, and any directory in `/home`, by `~` in every string of the record, so that
    /// a new field is covered without anyone thinking of it. It drops what `analysis` derives.
    pub fn hide_homes(&mut self, home: Option<&str>) {
        let home = home.map(|home| home.trim_end_matches('/')).filter(|home| home.starts_with('/'));
        // The trials are most of a record, and go one at a time to save memory.
        let trials: Vec<_> = self.cases.iter_mut().map(|case| take(&mut case.trials)).collect();
        hide_in(self, home);
        for (case, trials) in self.cases.iter_mut().zip(trials) {
            case.trials = trials;
            case.trials.iter_mut().for_each(|trial| hide_in(trial, home));
        }
    }

    /// The command line, ready to paste. It leaves out `--destroy`, which must be typed afresh.
    pub fn repeat_command(&self) -> String {
        let (mut kept, mut words) = (Vec::new(), self.command.iter());
        kept.extend(self.cluster.as_ref().map(|cluster| format!("mpirun -n {}", cluster.ranks())));
        while let Some(word) = words.next() {
            if word == "--destroy" {
                words.next();
            } else if !word.starts_with("--destroy=") {
                kept.push(shell_word(word));
            }
        }
        kept.join(" ")
    }
}

/// A cgroup's path may hold a user's name, and the long ids of containers, pods and machines.
pub fn without_ids(path: &str) -> String {
    const SHORTEST_ID_DIGITS: usize = 24;
    let mut names = Vec::<String>::new();
    // systemd writes a UUID's hyphens as underscores or as `\x2d`.
    for name in path.replace("\\x2d", "-").split('/') {
        let mut public = name.to_owned();
        for run in name.split(|c: char| !c.is_ascii_hexdigit() && !"-_".contains(c)) {
            if run.chars().filter(char::is_ascii_hexdigit).count() >= SHORTEST_ID_DIGITS {
                let id = run.trim_matches(['-', '_']);
                public = public.replace(id, "*");
            }
        }
        let is_of_user = names.last().is_some_and(|above| above == "user" || above == "users");
        names.push(if is_of_user { "~".to_owned() } else { public });
    }
    names.join("/")
}

/// What cannot be checked is emptied rather than published.
fn hide_in<T: Serialize + DeserializeOwned + Default>(item: &mut T, home: Option<&str>) {
    let mut value = serde_json::to_value(&*item).unwrap_or_default();
    if hide_strings(&mut value, "", home) || value.is_null() {
        *item = serde_json::from_value(value).unwrap_or_default();
    }
}

/// Whether it changed any. `field` is the name that `value` stands under.
fn hide_strings(value: &mut Value, field: &str, home: Option<&str>) -> bool {
    let mut is_changed = false;
    match value {
        Value::String(text) => {
            let hidden = hide(text, home);
            let hidden = if field == "cgroup" { without_ids(&hidden) } else { hidden };
            is_changed = hidden != *text;
            *text = hidden;
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| is_changed |= hide_strings(item, field, home))
        }
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, item)| is_changed |= hide_strings(item, name, home))
        }
        _ => {}
    }
    is_changed
}

fn hide(text: &str, home: Option<&str>) -> String {
    let in_name = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    let (mut hidden, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let after_own = home.and_then(|home| rest.strip_prefix(home));
        let after_any = rest.strip_prefix("/home/").filter(|name| name.starts_with(in_name));
        let after = after_own.filter(|after| !after.starts_with(in_name));
        match after.or(after_any.map(|name| name.trim_start_matches(in_name))) {
            Some(after) if !hidden.ends_with(in_name) => {
                hidden.push('~');
                rest = after;
            }
            _ => {
                hidden.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::CgroupLimit;

    #[test]
    fn homes_become_a_tilde_and_lookalikes_stay() {
        for (text, hidden) in [
            ("/u/ann/data", "~/data"),
            ("--json=/u/ann", "--json=~"),
            ("cannot read /home/bob/x: gone", "cannot read ~/x: gone"),
            ("/u/anna/data", "/u/anna/data"),
            ("/mnt/u/ann", "/mnt/u/ann"),
        ] {
            assert_eq!(hide(text, Some("/u/ann")), hidden);
        }
    }

    #[test]
    fn a_cgroup_keeps_its_place_and_loses_its_ids() {
        let container = "0123456789abcdef".repeat(4);
        for (path, hidden) in [
            (&*format!("/system.slice/docker-{container}.scope"), "/system.slice/docker-*.scope"),
            ("/kubepods/x-1f0e3dad_9990_4345_b743_9f8ffabdffc4.slice", "/kubepods/x-*.slice"),
            ("/user/ann/0", "/user/~/0"),
            ("/slurm/job_123456/step_0", "/slurm/job_123456/step_0"),
            ("/", "/"),
        ] {
            let mut record = Record::default();
            record
                .host
                .limits
                .push(CgroupLimit { cgroup: Some(path.into()), ..Default::default() });
            record.hide_homes(None);
            assert_eq!(record.host.limits[0].cgroup.as_deref(), Some(hidden));
        }
    }

    #[test]
    fn no_field_of_a_record_keeps_a_home() {
        fn fill(value: &mut Value) {
            match value {
                // A status and a role must stay words of their lists.
                Value::String(text) if !["done", "measure", "warmup"].contains(&text.as_str()) => {
                    *text = "/home/ann/x".to_owned()
                }
                Value::Array(items) => items.iter_mut().for_each(fill),
                Value::Object(fields) => fields.values_mut().for_each(fill),
                _ => {}
            }
        }
        let mut value =
            serde_json::from_str(include_str!("../../tests/fixtures/format-1/run.json")).unwrap();
        fill(&mut value);
        let mut record: Record = serde_json::from_value(value).unwrap();
        let before = serde_json::to_string(&record).unwrap();
        record.hide_homes(None);
        assert_eq!(serde_json::to_string(&record).unwrap(), before.replace("/home/ann", "~"));
    }

    #[test]
    fn a_command_for_pasting_never_consents() {
        let words = ["iotoll", "run", "a b", "--destroy", "a b", "--destroy=c", "--op", "write"];
        let record = Record { command: words.map(String::from).into(), ..Record::default() };
        assert_eq!(record.repeat_command(), "iotoll run 'a b' --op write");
    }
}
