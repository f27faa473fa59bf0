# The black holes of the MLGWSC-1 challenge: 7 to 50 solar masses each.
searches: [inspiral]
injections: [mlgwsc]

inspiral:
  approximant: IMRPhenomD
  f_low: 20
  # The challenge's signals are uniform in the two masses, and its volume favours the heavy ones.
  prior: {mass_power: 3, peak_chirp_mass: 35, spin_width: 0.25}
  # Isotropic spins seldom add up to more than these along the orbit.
  bank:
    min_mass2: 7
    max_mass1: 50
    max_spin1: 0.6
    max_spin2: 0.6
    minimal_match: 0.97
    noise_curve: aligo_o3

# Used only when a run is given no strain.
simulation:
  duration: 20000
  noise: realistic
  detectors: {H1: aligo_o3, L1: aligo_o3}
