//! Each shell is asked what it would offer.

use std::fs;

use crate::support::files::Dir;
use crate::support::run::iotoll;
use crate::support::tool;

/// What is typed, and what must then be on offer.
const EXPECTED: [(&str, &str); 3] = [
    ("iotoll zo", "zones"),
    ("iotoll run --flush-w", "--flush-with"),
    ("iotoll run --engine uring-s", "uring-sqpoll"),
];

/// `program` gets the script's path and the line so far, and prints the offers.
fn assert_completes(shell: &str, options: &str, program: &str) {
    let dir = Dir::temporary();
    let script = dir.join("_iotoll");
    fs::write(&script, iotoll("generate").arg(shell).exits(0).stdout).unwrap();
    let (home, program_path) = (format!("HOME={}", dir.path()), dir.join("ask"));
    fs::write(&program_path, program).unwrap();
    for (typed, expected) in EXPECTED {
        let words = ["timeout", "120", shell, options, &program_path, &script, typed];
        let offers = tool("env", &[&[home.as_str()], &words[..]].concat());
        assert!(offers.contains(expected), "{shell} offers {offers:?} for `{typed}`");
        assert!(!offers.contains("survey"), "{shell} offers {offers:?} for `{typed}`");
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let program = r#"
        source "$1"
        read -ra COMP_WORDS <<<"$2"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _iotoll iotoll "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    assert_completes("bash", "--norc", program);
}

#[test]
#[ignore = "needs fish"]
fn fish_completes_commands_options_and_values() {
    assert_completes("fish", "--no-config", "source $argv[1]; complete -C $argv[2]");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_completes_commands_options_and_values() {
    // zsh completes only at a terminal, so this types the line into one, and has it echoed.
    let program = r#"
        zmodload zsh/zpty
        zpty inner zsh -f
        zpty -w inner "fpath=(${1:h} \$fpath); autoload compinit; compinit -u; echo READ''Y"
        zpty -r inner seen '*READY*'
        zpty -w inner "bindkey -e; iotoll() { echo GO''T \$@ EN''D; }; echo SE''T"
        zpty -r inner seen '*SET*'
        zpty -w inner "$2"$'\t'
        zpty -r inner seen '*END*'
        zpty -d inner
        echo "${seen##*GOT}""#;
    assert_completes("zsh", "-f", program);
}
