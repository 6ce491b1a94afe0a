//! Shell completions that also know the words which each option takes.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;

use crate::plan::{Allocation, EngineKind, FlushWith, Loop, Mode, Op, Pages, Switch};

pub fn script(definition: Command, shell: Shell) -> String {
    let mut definition = definition.mut_subcommands(|command| command.mut_args(with_words));
    let (name, mut script) = (definition.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut definition, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// The real parsers are `plan`'s, which clap cannot see into.
fn with_words(option: Arg) -> Arg {
    fn words<T: Copy>(all: &[T], word: fn(T) -> &'static str) -> Vec<&'static str> {
        all.iter().copied().map(word).collect()
    }
    let words = match option.get_long() {
        Some("op") => words(Op::ALL, Op::word),
        Some("engine") => words(EngineKind::ALL, EngineKind::word),
        Some("loop") => words(Loop::ALL, Loop::word),
        Some("mode") => words(Mode::ALL, Mode::word),
        Some("flush-with") => words(FlushWith::ALL, FlushWith::word),
        Some("allocation") => words(Allocation::ALL, Allocation::word),
        Some("pages") => words(Pages::ALL, Pages::word),
        Some("write-cache" | "compression") => words(Switch::ALL, Switch::word),
        Some("pattern") => vec!["seq", "random", "uniform", "zipf:1.2", "pareto:0.2"],
        Some("data") => vec!["random", "zeros", "2:1"],
        Some("flush") => vec!["end", "never", "1"],
        _ => return option,
    };
    option.value_parser(PossibleValuesParser::new(words))
}
