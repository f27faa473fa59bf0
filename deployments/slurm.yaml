# gwdask run bbh --strain DATA --out RUN --cluster deployments/slurm.yaml
# docs/clusters.md explains it all. The first two settings are the ones to edit.
system: slurm
account: my-account      # `sacctmgr show associations user=$USER` lists yours
queue: my-partition      # `sinfo` lists them

# One job. Each of its cores is a worker.
cores: 16
memory: 48GB
walltime: 04:00:00       # workers retire in good time, and other jobs follow

# Jobs are added while there is work for them, and given back when there is none.
max_jobs: 16

# interface: ib0         # if the nodes do not reach this machine at its usual address
# setup:                 # shell commands that each job runs first
#   - module load python
# directives:            # further #SBATCH lines
#   - --constraint=avx512
