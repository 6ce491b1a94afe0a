//! Shell completions that also know the words which each option takes.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;

use crate::plan::options;

pub fn script(definition: Command, shell: Shell) -> String {
    let mut definition = definition.mut_subcommands(|command| command.mut_args(with_words));
    let (name, mut script) = (definition.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut definition, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// The real parsers are `plan`'s, which clap cannot see into.
fn with_words(option: Arg) -> Arg {
    match option.get_long().and_then(options::named) {
        Some(known) if !known.words.is_empty() => {
            option.value_parser(PossibleValuesParser::new(known.words))
        }
        _ => option,
    }
}
