#!/bin/sh
# sbatch --nodes=4 train.sbatch [torchrun options] train.py [its arguments]
#SBATCH --job-name=optireduce
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
set -eu
# This part runs on the allocation's first node, where the ranks meet. The rest of the file's settings
# are each node's own, so they must not be handed on.
MASTER_ADDR=$(. /etc/optireduce/env && echo "$OPTIREDUCE_ADDRESS")
export MASTER_ADDR OPTIREDUCE_NNODES="$SLURM_JOB_NUM_NODES"
exec srun --kill-on-bad-exit=1 --cpu-bind=none sh -c 'OPTIREDUCE_NODE_RANK=$SLURM_NODEID exec optireduce-run "$@"' sh "$@"
