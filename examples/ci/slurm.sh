#!/bin/sh
# Plans here, runs the shards as a Slurm job array, and merges them. Start it in a built project
# on a file system that the nodes share.
#
#   slurm.sh RESULTS [select's options]      as in: slurm.sh /scratch/run-7 --base=origin/main
#
# sbatch's own variables overrule shard.sbatch: SBATCH_ARRAY_INX=1-8, SBATCH_PARTITION, SBATCH_GRES.
set -eu
results=${1:?usage: slurm.sh RESULTS [options of rocsift select]}
shift

# This fails if the folder exists: an earlier run's shards must not stand in for lost ones.
mkdir -- "$results"
results=$(cd -- "$results" && pwd)
rocsift select --format=json "$@" > "$results/plan.json"

# The merge has the last word, since it also notices a task that never started.
sbatch --wait --output="$results/slurm-%a.log" "$(dirname -- "$0")/shard.sbatch" "$results" || true
exec rocsift merge "$results/shards" --out="$results/merged"
