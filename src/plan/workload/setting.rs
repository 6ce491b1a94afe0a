//! One value of a workload option.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use itertools::Itertools;

use super::options::{self, WorkloadOption};
use super::spec::WorkloadSpec;
use crate::failure::Failure;
use crate::plan::TargetFacts;

#[derive(Clone, Debug)]
pub struct Setting {
    pub option: &'static WorkloadOption,
    /// The option's parser has accepted it.
    typed: String,
    /// The one way in which labels and records give the value.
    pub spelling: String,
    /// Labels use this in place of the spelling.
    name: Option<String>,
}

impl Setting {
    pub fn typed(option: &'static WorkloadOption, text: &str) -> Result<Self, String> {
        let typed = text.trim();
        Ok(Self { option, typed: typed.to_owned(), spelling: (option.spell)(typed)?, name: None })
    }

    /// Makes a setting of a value that iotoll chose itself.
    pub fn new(name: &str, value: impl Display) -> Self {
        let option = options::named(name).expect("the option is in the table");
        Self::typed(option, &value.to_string()).expect("a value parses as it is printed")
    }

    /// Targets are compared as the values of an option are. Those that `names` does not reach go by
    /// the shortest end of their path that no other has.
    pub fn targets(targets: &[TargetFacts], names: &[String]) -> crate::failure::Result<Vec<Self>> {
        if names.len() > targets.len() || !names.iter().all_unique() {
            let cause = "-n is given too often, or with the same name twice";
            return Err(Failure::usage(cause, "give each target one name of its own"));
        }
        let short_name = |path: &str| {
            let ends = path.rmatch_indices('/').map(|(slash, _)| &path[slash + 1..]);
            let has_end = |end: &str, other: &str| Path::new(other).ends_with(end);
            let is_own = |end: &&str| {
                !end.trim_matches('.').is_empty()
                    && targets.iter().filter(|other| has_end(end, &other.name)).count() == 1
            };
            ends.into_iter().find(is_own).unwrap_or(path).to_owned()
        };
        let setting = |(index, TargetFacts { name: path, .. }): (usize, &TargetFacts)| Self {
            spelling: path.clone(),
            name: Some(names.get(index).cloned().unwrap_or_else(|| short_name(path))),
            ..Self::new("target", index)
        };
        Ok(targets.iter().enumerate().map(setting).collect())
    }

    pub fn value<T: FromStr>(&self) -> T {
        options::parse(&self.typed)
    }

    /// Names one value of an option so that it is understood without the option.
    pub fn label_of(name: &str, value: &str) -> String {
        options::named(name).map_or(value.to_owned(), |option| option.label(value))
    }

    pub fn label(&self) -> String {
        self.option.label(self.name.as_ref().unwrap_or(&self.spelling))
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        (self.option.name, &self.spelling) == (other.option.name, &other.spelling)
    }
}

impl WorkloadSpec {
    pub fn with(mut self, setting: &Setting) -> Self {
        (setting.option.set)(&mut self, &setting.typed);
        self
    }
}
