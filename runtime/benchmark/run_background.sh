#!/bin/sh
exec optireduce-run --exec python -m optireduce_bench.background "$@"
