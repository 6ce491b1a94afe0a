//! A man page for iotoll, and one for each of its commands.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

/// The file name and the text of each.
pub fn pages(definition: Command) -> Vec<(String, String)> {
    let mut definition = definition.disable_help_subcommand(true);
    definition.build();
    let commands = definition.get_subcommands().filter(|command| !command.is_hide_set());
    [&definition].into_iter().chain(commands).map(page).collect()
}

fn page(command: &Command) -> (String, String) {
    // Left alone, the synopsis would list some fifty options.
    let usage = command.clone().render_usage().to_string();
    let brief = command.clone().override_usage(usage.trim_start_matches("Usage: ").to_owned());
    let man = Man::new(brief)
        .source(concat!("iotoll ", env!("CARGO_PKG_VERSION")))
        .manual("User Commands")
        // An empty argument would be dropped, and the later ones would move up.
        .date(r"\&");
    let mut roff = Vec::new();
    render(command, &man, &mut roff).expect("a vector takes any write");
    (man.get_filename(), String::from_utf8_lossy(&roff).into_owned())
}

fn render(command: &Command, man: &Man, out: &mut Vec<u8>) -> io::Result<()> {
    let closing = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (examples, remarks): (Vec<_>, Vec<_>) =
        closing.split("\n\n").partition(|paragraph| paragraph.starts_with("Examples:"));
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    let mut roff = Roff::new();
    for text in remarks {
        roff.control("PP", []).text([roman(text)]);
    }
    roff.to_writer(out)?;
    if command.has_subcommands() {
        man.render_subcommands_section(out)?;
    }
    man.render_options_section(out)?;
    ending(&examples).to_writer(out)
}

fn ending(examples: &[&str]) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples.iter().flat_map(|paragraph| paragraph.lines().skip(1)) {
        roff.text([roman(line.trim_start())]);
    }
    roff.control("fi", []).control("SH", ["SEE ALSO"]);
    roff.text([bold("iotoll"), roman("(1). The manual comes with the source, and in the")]);
    roff.text([roman("Debian package under /usr/share/doc/iotoll.")]);
    roff
}
