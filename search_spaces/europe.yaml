# The recipe of the shipped model `europe`. docs/europe.md says which data.path and data.signatures to add.
supervision: sources
size: small
data:
  name: files
  appliances: [kettle, dishwasher, washer, microwave, fridge]
  appliance_map: {freezer: fridge}
  window: 512  # a cycle lasts up to three hours
  train_houses: [2]
  test_houses: [20]
  validation_share: 0.03
  varied_homes: 6000
  thresholds_w: {fridge: 30}
sampling:
  remix: 0.6
  active: 0.15  # more would teach it that appliances run more often than they do
  dropout: 0.1
  gain: 0.06
  low_gain: 0.2
  stretch: 0.1
  splice: 0.15
  distractors: 0.05
  apparent: 0.3
  library: 0.3
  rivals: 0.25
method: {widths: [48, 128], levels: 16, shifts: 1, missed: {microwave: 1.3, fridge: 1.8}}
# The validation days are of a house that it trains on, and say little about other homes.
train: {steps: 44000, batch_size: 48, lr: 4.0e-3, weight_decay: 0.05, keep: last}
evaluate.metrics: [disaggregation]
