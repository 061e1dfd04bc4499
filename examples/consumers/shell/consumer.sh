#!/bin/sh
# Prints a line for each report since it was last run, and exits. It needs the nats tool and jq.
#
#   ./consumer.sh ./CREDENTIALS.json
set -eu
context=${1:?give the JSON file of credentials with the role watch}
consumer() { nats --context "$context" consumer "$@"; }

consumer add BUNRAKU_EVENTS example-shell --pull --filter 'bunraku.event.report.stored.>' --defaults >/dev/null
pending=$(consumer info BUNRAKU_EVENTS example-shell --json | jq .num_pending)
if [ "$pending" -gt 0 ]; then
  consumer next BUNRAKU_EVENTS example-shell --count "$pending" --raw |
    jq -r '.data | "\(.node) \(.run_id) \(.status) \(.counts.total)"'
fi
