#!/usr/bin/env bash
# From a click log to a served page with fair exposure. Further arguments go to `tune`.
set -euo pipefail
here=$(dirname "$0")

[ -f shop/train.csv ] || python "$here/../benchmarks/click_log.py" shop
tf-fair tune shop/train.csv --label click --query query --position position --sensitive group \
    --k 10 --min-exposure-ratio 0.9 --out runs/search --overwrite --publish models/search "$@"

port=${PORT:-8501}
tf-fair serve models/search --builtin --rest-port "$port" --grpc-port 0 &
trap 'kill $!; wait' EXIT
curl --silent --show-error --fail --retry 60 --retry-delay 1 --retry-connrefused --noproxy 127.0.0.1 \
    --data @"$here/page.json" "http://127.0.0.1:$port/v1/models/search:predict"
