#!/bin/bash
# Runs in the guest. Answers each command with its exit status, output and errors, all ended by NUL.

# Starting a program is dear under emulation, and the checks poll a lot.
mkfifo /run/silence
# shellcheck disable=SC2317 # Called by the commands.
sleep() {
  read -r -t "$1" <>/run/silence || true
}

while IFS= read -r -d '' command; do
  # A command that hangs ends the guest.
  read -r -t 120 status < <(
    (
      set -eo pipefail
      eval "$command"
    ) </dev/null >/run/out 2>/run/err
    echo $?
  ) || exit
  printf '%s\0%s\0%s\0' "$status" "$(</run/out)" "$(</run/err)"
done
