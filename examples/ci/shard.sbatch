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

# Slurm may give both variables the node's numbers. HIP applies one list to the result of the
# other, and would then find no GPU in a task that was granted GPU 1.
if [ -n "${ROCR_VISIBLE_DEVICES-}" ] && [ "$ROCR_VISIBLE_DEVICES" = "${CUDA_VISIBLE_DEVICES-}" ]; then
  unset CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
fi

# rocsift takes its shard from SLURM_ARRAY_TASK_*, and uses only the GPUs that Slurm grants.
exec rocsift run --plan="$results/plan.json" --no-build --out="$results/shards/$SLURM_ARRAY_TASK_ID"
