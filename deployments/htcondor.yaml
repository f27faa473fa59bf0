# gwdask run bbh --strain DATA --out RUN --cluster deployments/htcondor.yaml
# The pool's machines must share a file system with this one. docs/clusters.md explains it all.
system: htcondor
account: my.accounting.group

# One job. Each of its cores is a worker. Small jobs find a slot sooner.
cores: 4
memory: 12GB
walltime: 04:00:00       # HTCondor sets no limit, but workers retire then and others follow

# Jobs are added while there is work for them, and given back when there is none.
max_jobs: 64

# setup:                 # commands for /bin/sh that each job runs first
#   - . /etc/profile
# directives:            # further lines of the submit file
#   - requirements = has_avx2
