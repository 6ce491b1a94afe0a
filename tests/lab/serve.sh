#!/bin/bash
# Runs in the guest. Answers each command with its exit status, output and errors, all ended by NUL.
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
