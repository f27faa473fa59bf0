# Binary black holes: components from 5 solar masses to a total of 400, with aligned spins.
searches: [inspiral, burst]

# The burst search's ranking learns from bbh, and is tested on them all. The templated search takes
# only bbh, since each injection costs it a minute of data.
injections:
  - bbh
  - {name: imbh, searches: burst, trains_burst: false}
  - {name: eccentric, searches: burst, optional: true}
  - {name: precessing, searches: burst}

inspiral:
  approximant: IMRPhenomD
  f_low: 20
  bank:
    min_mass2: 5
    max_total_mass: 400
    max_spin1: 0.99
    max_spin2: 0.99
    minimal_match: 0.97
    noise_curve: aligo_o3

# Used only when a run is given no strain.
simulation:
  duration: 12000
  noise: realistic
  detectors: {H1: aligo_o3, L1: aligo_o3}
