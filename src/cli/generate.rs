//! `iotoll generate`: man pages and shell completions, from the command line's own definition.

mod completions;
mod man;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::Status;
use super::console::print_raw;
use super::output_path::{OutputPath, OwnOutput};
use crate::failure::{Failure, Result};
use crate::target::Contents;

/// Make man pages, or completions for a shell
#[derive(Args)]
#[command(after_help = "Examples:
  iotoll generate man ~/.local/share/man/man1
  iotoll generate bash > ~/.local/share/bash-completion/completions/iotoll
  iotoll generate fish > ~/.config/fish/completions/iotoll.fish")]
pub struct Arguments {
    /// Completions go to standard output
    what: What,
    /// Where the man pages go; it is made if need be
    #[arg(required_if_eq("what", "man"))]
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum What {
    Man,
    Bash,
    Zsh,
    Fish,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let definition = super::Arguments::command();
    let shell = match (arguments.what, &arguments.folder) {
        (What::Man, Some(folder)) => return save_pages(man::pages(definition), folder),
        (What::Bash, None) => Shell::Bash,
        (What::Zsh, None) => Shell::Zsh,
        (What::Fish, None) => Shell::Fish,
        _ => {
            let cause = "only man pages go into a folder";
            return Err(Failure::usage(cause, "completions are printed: redirect them with >"));
        }
    };
    print_raw(&completions::script(definition, shell)).map(|_| 0)
}

fn save_pages(pages: Vec<(String, String)>, folder: &Path) -> Result<Status> {
    fs::create_dir_all(folder)
        .map_err(|error| Failure::unusable(format_args!("make {}", folder.display()), error))?;
    for (file_name, roff) in pages {
        let page = OutputPath::check(&folder.join(file_name), false, &[])?;
        page.write(&roff, Contents::Report, OwnOutput::Replace)?;
    }
    Ok(0)
}
