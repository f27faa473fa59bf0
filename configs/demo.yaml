# Four black-hole mergers in five hours of simulated noise with glitches, a small bank to find them
# with, and injections to train both searches' rankings.
searches: [inspiral, burst]
injections:
  - name: demo
    count: 500
    approximant: IMRPhenomXAS
    min_mass1: 12
    max_mass1: 80
    min_mass2: 12
    max_mass2: 60
    max_total_mass: 120
    max_mass_ratio: 3
    max_spin1: 0.6
    max_spin2: 0.6
    min_distance: 500
    max_distance: 4000
  - {name: bbh, count: 800, searches: burst, min_total_mass: 30}

burst:
  most_years: 0.3

inspiral:
  approximant: IMRPhenomD
  f_low: 20
  snr_threshold: 5
  bank:
    min_mass2: 12
    max_total_mass: 120
    max_mass_ratio: 3
    max_spin1: 0.6
    max_spin2: 0.6
    minimal_match: 0.97
    dense_match: 0.97
    noise_curve: aligo_o3

conditioning:
  sample_rate: 1024

simulation:
  duration: 18200
  sample_rate: 1024
  noise: realistic
  detectors: {H1: aligo_o3, L1: aligo_o3}
  signals:
    - {time: 2500, mass1: 39, mass2: 33, snr: 24}
    - {time: 6500, mass1: 24, mass2: 14, spin1z: 0.4, snr: 14}
    - {time: 10500, mass1: 62, mass2: 45, spin1z: -0.2, snr: 11}
    - {time: 14500, mass1: 18, mass2: 16, snr: 9.5}
