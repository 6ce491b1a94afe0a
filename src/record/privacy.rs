//! Keeps out of a record what its owner would not want to post in public.

use std::collections::BTreeMap;
use std::mem::take;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Analysed, CallTrace, Owner, Record, Subcommand};
use crate::plan::format::shell_word;

/// Encloses the number that stands for a name. No program's name is left to hold it by then.
const MARK: char = '\u{e000}';

/// What is hidden wherever it appears.
struct Private<'a> {
    home: Option<&'a str>,
    /// Each process's id, and the number that takes its place.
    pids: BTreeMap<u64, usize>,
}

impl Record {
    /// Replaces `home`, and any directory in `/home`, by `~` in every string of the record, and
    /// numbers the processes afresh in every `pid`, `pids` and `ns_by_pid`, so that a new field is
    /// covered without anyone thinking of it.
    pub fn hide_homes_and_pids(&mut self, home: Option<&str>) {
        let home = home.map(|home| home.trim_end_matches('/')).filter(|home| home.starts_with('/'));
        let private = &mut Private { home, pids: BTreeMap::new() };
        // The trials are most of a record, and go one at a time to save memory.
        let trials: Vec<_> = self.cases.iter_mut().map(|case| take(&mut case.trials)).collect();
        if let Some(hidden) = hidden(&Analysed::blank(self), private) {
            // A blank analysis has no `tuning`, which holds only figures.
            *self = Self { tuning: self.tuning.take(), ..hidden };
        }
        for (case, trials) in self.cases.iter_mut().zip(trials) {
            case.trials = trials;
            for trial in &mut case.trials {
                *trial = hidden(trial, private).unwrap_or_else(|| take(trial));
            }
        }
    }

    /// Keeps a program's name only if `analyse` concludes something about it. The others are
    /// numbered, and so stay apart, which leaves every figure as it was.
    pub fn hide_bystanders(&mut self, analyse: fn(&Self) -> Analysed) {
        let (mut numbers, mut marked) = (BTreeMap::new(), Vec::new());
        for name in self.program_names() {
            let next = numbers.len();
            let number = *numbers.entry(take(name)).or_insert(next);
            *name = format!("{MARK}{number}{MARK}");
            marked.push(number);
        }
        let text = serde_json::to_string(&analyse(self)).unwrap_or_default();
        let in_all = text.split(MARK).flat_map(str::parse::<usize>).counts();
        let in_counters = marked.into_iter().counts();
        let public = numbers.into_iter().map(|(name, number)| {
            let is_mentioned = in_all.get(&number) > in_counters.get(&number);
            let public = if is_mentioned { name } else { format!("other #{number}") };
            (format!("{MARK}{number}{MARK}"), public)
        });
        let public: BTreeMap<_, _> = public.collect();
        self.program_names().for_each(|name| name.clone_from(&public[name]));
    }

    fn program_names(&mut self) -> impl Iterator<Item = &mut String> {
        let (mut counters, mut names) = (Vec::new(), Vec::new());
        counters.extend(self.background.iter_mut().map(|window| &mut window.cpu));
        for case in &mut self.cases {
            let hosts = case.trials.iter_mut().flat_map(|trial| &mut trial.hosts);
            for host in hosts {
                counters.push(&mut host.cpu);
                names.extend(host.calls.iter_mut().flat_map(CallTrace::neighbour_names));
            }
            for task in case.profiles.iter_mut().flat_map(|profile| &mut profile.tasks) {
                if let Owner::Process { name, .. } = &mut task.owner {
                    names.push(name);
                }
            }
        }
        let tasks = counters.into_iter().flat_map(|cpu| {
            cpu.tasks.iter_mut().chain(cpu.caused.iter_mut().flat_map(|caused| &mut caused.tasks))
        });
        tasks.filter(|task| !task.kernel).map(|task| &mut task.name).chain(names)
    }

    /// The command line, ready to paste. It leaves out `--destroy`, which must be typed afresh.
    /// There is none if the record lacks some of its words, such as a program's arguments.
    pub fn repeat_command(&self) -> Option<String> {
        let is_watched = self.settings.subcommand == Subcommand::Watch && self.load().is_program();
        if is_watched || self.command.iter().any(|word| word.contains(['…', '*', '~'])) {
            return None;
        }
        let (mut kept, mut words) = (Vec::new(), self.command.iter());
        kept.extend(self.cluster.as_ref().map(|cluster| format!("mpirun -n {}", cluster.ranks())));
        while let Some(word) = words.next() {
            if word == "--destroy" {
                words.next();
            } else if !word.starts_with("--destroy=") {
                kept.push(shell_word(word));
            }
        }
        Some(kept.join(" "))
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

/// Returns `None` if there is nothing to hide. What cannot be checked is emptied rather than
/// published.
fn hidden<T: DeserializeOwned + Default>(
    item: &impl Serialize,
    private: &mut Private,
) -> Option<T> {
    let mut value = serde_json::to_value(item).unwrap_or_default();
    (private.hide_within(&mut value, "") || value.is_null())
        .then(|| serde_json::from_value(value).unwrap_or_default())
}

impl Private<'_> {
    /// Whether it changed anything. `field` is the name that `value` stands under.
    fn hide_within(&mut self, value: &mut Value, field: &str) -> bool {
        let mut is_changed = true;
        match value {
            Value::String(text) => {
                let hidden = hide(text, self.home);
                let hidden = if field == "cgroup" { without_ids(&hidden) } else { hidden };
                is_changed = hidden != *text;
                *text = hidden;
            }
            Value::Number(pid) if field == "pid" || field.ends_with("pids") => {
                *pid = self.number_of(pid.as_u64().unwrap_or(0)).into();
            }
            Value::Object(times) if field == "ns_by_pid" => {
                let mut number_of = |pid: String| self.number_of(pid.parse().unwrap_or(0));
                let each = take(times).into_iter();
                times.extend(each.map(|(pid, ns)| (number_of(pid).to_string(), ns)));
            }
            Value::Array(items) => {
                is_changed = false;
                items.iter_mut().for_each(|item| is_changed |= self.hide_within(item, field));
            }
            Value::Object(fields) => {
                is_changed = false;
                fields
                    .iter_mut()
                    .for_each(|(name, item)| is_changed |= self.hide_within(item, name));
            }
            _ => return false,
        }
        is_changed
    }

    fn number_of(&mut self, pid: u64) -> usize {
        let next = self.pids.len() + 1;
        *self.pids.entry(pid).or_insert(next)
    }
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
            record.hide_homes_and_pids(None);
            assert_eq!(record.host.limits[0].cgroup.as_deref(), Some(hidden));
        }
    }

    #[test]
    fn no_field_of_a_record_keeps_a_home() {
        fn fill(value: &mut Value) {
            match value {
                // A status and a role must stay words of their lists.
                Value::String(text)
                    if !["done", "measure", "warmup", "run"].contains(&text.as_str()) =>
                {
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
        let mut record = Record::parse(value.to_string().as_bytes(), "x").unwrap().remove(0);
        let before = serde_json::to_string(&record).unwrap();
        record.hide_homes_and_pids(None);
        assert_eq!(serde_json::to_string(&record).unwrap(), before.replace("/home/ann", "~"));
    }

    #[test]
    fn a_command_for_pasting_never_consents() {
        let words = ["iotoll", "run", "a b", "--destroy", "a b", "--destroy=c", "--op", "write"];
        let record = Record { command: words.map(String::from).into(), ..Record::default() };
        assert_eq!(record.repeat_command().unwrap(), "iotoll run 'a b' --op write");
        let elided =
            Record { command: ["iotoll", "compare", "cp …"].map(String::from).into(), ..record };
        assert_eq!(elided.repeat_command(), None);
    }
}
