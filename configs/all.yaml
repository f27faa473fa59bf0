# Mergers from 1 + 1 solar masses to a total of 1,600, under one false-alarm rate. Mass ratios go up
# to 50, and to 10 above a total of 400.
searches: [inspiral, burst]

injections:
  - {name: bns, searches: inspiral}
  - {name: nsbh, searches: inspiral, typical_snr: 10, max_distance: 1500}
  - bbh
  - imbh

inspiral:
  approximant: IMRPhenomD
  f_low: 10
  # A body of under 2.5 solar masses is taken for a neutron star, which spins slowly.
  bank:
    - {min_mass2: 1, max_mass1: 2.5, max_spin1: 0.05, max_spin2: 0.05, f_low: 27}
    - {min_mass1: 2.5, min_mass2: 1, max_mass2: 2.5, max_mass_ratio: 50, max_spin2: 0.05, f_low: 27}
    - {min_mass2: 2.5, max_total_mass: 100, f_low: 24}
    - {min_mass2: 2.5, min_total_mass: 100, max_total_mass: 400, max_mass_ratio: 50, f_low: 20}
    - {min_total_mass: 400, max_total_mass: 1600, max_mass_ratio: 10}

burst:
  configuration: both

# Used only when a run is given no strain. So little is too short for injections.
simulation:
  duration: 900
  noise: realistic
  detectors: {H1: aligo_o3, L1: aligo_o3}
