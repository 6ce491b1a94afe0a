#!/bin/bash
# Runs in the guest. Answers each command with its exit status, output and errors, all ended by NUL.
while IFS= read -r -d '' command; do
  (
    set -eo pipefail
    eval "$command"
  ) </dev/null >/run/out 2>/run/err
  printf '%s\0%s\0%s\0' $? "$(</run/out)" "$(</run/err)"
done
