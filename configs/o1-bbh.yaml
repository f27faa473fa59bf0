# The first observing run, as Mishra et al. (2021) searched it. Give it the open data of H1 and L1.
searches: [burst]
conditioning:
  span: [1126051217, 1137254417]
background:
  years: 16000

injections:
  - {name: bbh, count: 100000, noise_curve: aligo_early}
  - {name: imbh, count: 100000, noise_curve: aligo_early, trains_burst: false}
  - {name: eccentric, count: 20000, noise_curve: aligo_early, optional: true}
  - {name: precessing, count: 20000, noise_curve: aligo_early}

burst:
  recipe: paper
  standard_years: 100
  known_events:  # the black-hole mergers of GWTC-1
    GW150914: 1126259462.4
    GW151012: 1128678900.4
    GW151226: 1135136350.6
