# The second observing run, as Mishra et al. (2021) searched it. Give it the open data of H1 and L1.
searches: [burst]
conditioning:
  span: [1164556817, 1187733618]
background:
  years: 11000

injections:
  - {name: bbh, count: 100000, noise_curve: aligo_early}
  - {name: imbh, count: 100000, noise_curve: aligo_early, trains_burst: false}
  - {name: eccentric, count: 20000, noise_curve: aligo_early, optional: true}
  - {name: precessing, count: 20000, noise_curve: aligo_early}

burst:
  recipe: paper
  standard_years: 100
  known_events:  # the black-hole mergers of GWTC-1
    GW170104: 1167559936.6
    GW170608: 1180922494.5
    GW170729: 1185389807.3
    GW170809: 1186302519.8
    GW170814: 1186741861.5
    GW170818: 1187058327.1
    GW170823: 1187529256.5
