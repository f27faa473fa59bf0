# `o2-bbh`, in the configuration for intermediate-mass black holes.
preset: o2-bbh
injections.1.trains_burst: true
burst:
  configuration: imbh
