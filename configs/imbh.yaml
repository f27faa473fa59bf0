# Intermediate-mass black holes: total masses from 80 to 1,600 solar masses, with aligned spins.
searches: [inspiral, burst]

# The burst search's ranking learns from bbh and imbh, and is tested on them all. The templated search
# takes only imbh, since each injection costs it a minute of data.
injections:
  - {name: bbh, searches: burst}
  - imbh
  - {name: eccentric, searches: burst, optional: true}
  - {name: precessing, searches: burst}

inspiral:
  approximant: IMRPhenomD
  f_low: 10
  bank:
    min_total_mass: 80
    max_total_mass: 1600
    max_mass_ratio: 10
    dense_min_chirp_mass: 30
    minimal_match: 0.97
    noise_curve: aligo_o3

burst:
  configuration: imbh

# Used only when a run is given no strain.
simulation:
  duration: 12000
  noise: realistic
  detectors: {H1: aligo_o3, L1: aligo_o3}
