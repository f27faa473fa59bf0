#!/usr/bin/env bash
# The command itself as a SLURM job, so that it needs no login. It submits the workers' jobs.
#   sbatch -A my-account -p my-partition deployments/driver.sbatch \
#       bbh --strain DATA --out RUN --cluster deployments/slurm.yaml
# If its time runs out, submit it again: it resumes.
#SBATCH --job-name=gwdask-driver
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=2-00:00:00
#SBATCH --output=gwdask-%j.log
# Two minutes' warning, in which it cancels the workers' jobs.
#SBATCH --signal=B:TERM@120

exec gwdask run "$@"
