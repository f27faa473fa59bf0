# `o1-bbh`, in the configuration for intermediate-mass black holes.
preset: o1-bbh
injections.1.trains_burst: true
burst:
  configuration: imbh
background:
  years: 4000
