# Binary neutron stars: components from 1 to 3 solar masses, with small spins.
searches: [inspiral]
injections: [bns]

inspiral:
  approximant: IMRPhenomD
  f_low: 27
  bank:
    min_mass2: 1
    max_mass1: 3
    max_spin1: 0.05
    max_spin2: 0.05
    noise_curve: aligo_o3

# Used only when a run is given no strain.
simulation:
  duration: 1200
  noise: realistic
  detectors: {H1: aligo_o3, L1: aligo_o3}
