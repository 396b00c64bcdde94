#!/bin/sh
# One shard of a plan, as a task of a Slurm job array. slurm.sh submits it.
#
#SBATCH --job-name=rocsift
#SBATCH --array=1-4
#SBATCH --gres=gpu:1
#SBATCH --time=01:00:00
# Two minutes before the limit, so that rocsift can still write its bundle.
#SBATCH --signal=B:TERM@120
set -eu
results=${1:?usage: sbatch shard.sbatch RESULTS}

# rocsift takes its shard from SLURM_ARRAY_TASK_*, and uses only the GPUs that Slurm grants.
exec rocsift run --plan="$results/plan.json" --no-build --out="$results/shards/$SLURM_ARRAY_TASK_ID"
