#!/bin/sh
set -eu
if [ $# -lt 5 ]; then
  echo "usage: [DATA=folder] [RUN_ALL=1] $0 MASTER_ADDR RANK NODES DEV MODEL [options of train.py]" >&2
  exit 2
fi
export MASTER_ADDR="$1"
rank=$2 nodes=$3 port=$4 model=$5
shift 5
case $model in
  vgg19) batch=128 epochs=150 ;;
  bert | roberta) batch=16 epochs=5 ;;
  *) batch=8 epochs=6 ;;
esac
schemes=gloo:Optireduce
if [ "${RUN_ALL:-0}" = 1 ]; then
  schemes="gloo:Ring gloo:Bcube gloo:Transpose $schemes"
  if optireduce-run --exec python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    schemes="nccl:Ring nccl:Tree $schemes"
  else
    echo "PyTorch sees no GPU, so NCCL is left out."
  fi
fi
for scheme in $schemes; do
  optireduce-run --exec python -m optireduce_bench.original --nodes "$nodes" --nr "$rank" --dev "$port" \
    --model "$model" --batch_size $batch --epochs $epochs --comm "${scheme%:*}" --algo "${scheme#*:}" "$@"
done
