//! One value of a workload option.

use std::fmt::Display;
use std::str::FromStr;

use super::options::{self, WorkloadOption};
use super::spec::WorkloadSpec;

#[derive(Clone, Debug)]
pub struct Setting {
    pub option: &'static WorkloadOption,
    /// The option's parser has accepted it.
    typed: String,
    /// The one way in which labels and records give the value.
    pub spelling: String,
}

impl Setting {
    pub fn typed(option: &'static WorkloadOption, text: &str) -> Result<Self, String> {
        let typed = text.trim();
        Ok(Self { option, typed: typed.to_owned(), spelling: (option.spell)(typed)? })
    }

    /// Makes a setting of a value that iotoll chose itself.
    pub fn new(name: &str, value: impl Display) -> Self {
        let option = options::named(name).expect("the option is in the table");
        Self::typed(option, &value.to_string()).expect("a value parses as it is printed")
    }

    /// Targets are compared as the values of an option are.
    pub fn target(index: usize, name: &str) -> Self {
        Self { spelling: name.to_owned(), ..Self::new("target", index) }
    }

    pub fn value<T: FromStr>(&self) -> T {
        options::parse(&self.typed)
    }

    /// Names one value of an option so that it is understood without the option.
    pub fn label_of(name: &str, value: &str) -> String {
        options::named(name).map_or(value.to_owned(), |option| option.label(value))
    }

    pub fn label(&self) -> String {
        self.option.label(&self.spelling)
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
