# gwdask run bbh --strain DATA --out RUN --cluster deployments/pbs.yaml
# For PBS Professional and OpenPBS. docs/clusters.md explains it all.
system: pbs
account: my-account
queue: my-queue          # `qstat -Q` lists them

# One job. Each of its cores is a worker.
cores: 16
memory: 48GB
walltime: 04:00:00       # workers retire in good time, and other jobs follow

# Jobs are added while there is work for them, and given back when there is none.
max_jobs: 16

# interface: ib0         # if the nodes do not reach this machine at its usual address
# setup:                 # shell commands that each job runs first
#   - module load python
# directives:            # further #PBS lines
#   - -l place=excl
