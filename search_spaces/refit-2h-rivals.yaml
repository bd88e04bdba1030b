# TimeCSL against its rivals on REFIT houses 2 and 20, at each level of supervision. Add data.path=FOLDER.
seeds: 3
tune: {steps: 750}
train.validate_every: 750
evaluate.metrics: [disaggregation]
data.name: files
data.appliances: [kettle, dishwasher, washer, microwave]
# The test period has the training period's machines, so signatures need little variation.
sampling:
  remix: 0.7
  active: 0.35
  dropout: 0.05
  gain: 0.04
  low_gain: 0.08
  stretch: 0.05
  splice: 0.1
  distractors: 0.05
grid:
  supervision: [sources, pairs, activity]  # each method runs at the levels that it can use
variants:
  timecsl: {method.name: timecsl}
  nilmformer: {method.name: nilmformer}
  bertnilm: {method.name: bertnilm}
  seq2point: {method.name: seq2point}
  sgn: {method.name: sgn}
  ada-gvae: {method.name: ada-gvae}
  told what a pair shares: {method.name: ada-gvae, method.adaptive: false}
  camal: {method.name: camal}
