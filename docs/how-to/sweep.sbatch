#!/usr/bin/env bash
# One shard of a sweep, as a task of a Slurm job array. All tasks need the same files and the same --out.
#
#   job=$(sbatch --parsable --array=0-7 sweep.sbatch 8 evening.toml -p hpa.yaml --vary ... --out /shared/sweep)
#   sbatch --dependency=afterok:"$job" --wrap 'scalesim merge /shared/sweep'
#
# The number of shards is an argument, because Slurm's own count shrinks when only some tasks are sent again.
#SBATCH --job-name=scalesim
#SBATCH --requeue
set -euo pipefail

shards=$1
shift
exec "${SCALESIM:-scalesim}" sweep "$@" --shard "${SLURM_ARRAY_TASK_ID:?}/$shards" --jobs "${SLURM_CPUS_PER_TASK:-1}"
