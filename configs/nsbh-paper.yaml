# `nsbh` at the scale of Kapadia, Dent and Dal Canton (2017). docs/forest.md gives its cost.
preset: nsbh
injections: [{name: nsbh, count: 15000}]  # each detector finds over 6,100

# They judge one detector's triggers above SNR 6, so coincidences get only the plainest search.
inspiral:
  snr_threshold: 6
  partner_threshold: null
  ranking: reweighted

forest:
  repeats: 1

simulation:
  duration: 1000000
