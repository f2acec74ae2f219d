#!/bin/sh
# Makes the namespace TEMPORAL_NAMESPACE, with Longhaul's search attributes. It may be run again.
set -eu

# The server opens its port before it takes requests, and learns of a new namespace some seconds late.
patiently() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 1
  done
  return 1
}

namespace() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 168h
}

patiently namespace
for name in LonghaulStatus LonghaulModel; do
  patiently temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" --name "$name" --type Keyword
done
