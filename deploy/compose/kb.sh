#!/usr/bin/env bash
# Runs llmgw-kb on the profile's store, with an admin key that is made once and never leaves the volume.
# Without arguments it ingests /docs and leaves a key that reads them in /data/key.
set -euo pipefail
umask 077

[ -s /data/admin-key ] || head -c 30 /dev/urandom | base64 >/data/admin-key
admin_key=$(</data/admin-key)
export LLMGW_KB_ADMIN_KEY=$admin_key LLMGW_KB_KEY=$admin_key LLMGW_KB_URL=http://kb:8080

store=embedded
[[ ,$PROFILES, != *,postgres,* ]] || store=postgres

case $store:${1:-} in
  embedded:serve) exec llmgw-kb "$@" --data /data/kb ;;
  postgres:serve)
    export LLMGW_KB_DATABASE=postgres://llmgw:$(</postgres/password)@postgres/postgres
    # The indexes go on the volume, as /tmp is memory. Each replica locks a subfolder for itself.
    # The drain is long enough for Envoy's health check to see that it is leaving.
    exec llmgw-kb "$@" --index-dir /data/indexes --warm --drain-seconds 3
    ;;
  *:?*) exec llmgw-kb "$@" ;;
esac

# One store does not know the other's keys.
[ -s "/data/$store-key" ] || llmgw-kb key create acme/support >"/data/$store-key"
cat "/data/$store-key" >/data/key
llmgw-kb ingest acme/handbook /docs --prune || echo "Going on without the files named above."
