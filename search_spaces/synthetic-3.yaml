# `synthetic`, cut down to what one core trains in under an hour.
seeds: 3
tune: {steps: 150}
train: {steps: 600, validate_every: 150}
evaluate: {metrics: [disaggregation, slots], windows: 600}
data.name: synthetic-3
grid:
  data.sigma: [inf, 0.8, 0.3]
variants:
  timecsl from curves: {method.name: timecsl, supervision: sources}
  sgn: {method.name: sgn, supervision: sources}
  nilmformer: {method.name: nilmformer, supervision: sources}
  timecsl from pairs: {method.name: timecsl, supervision: pairs}
  timecsl-paper: {method.name: timecsl-paper, supervision: pairs}
  ada-gvae: {method.name: ada-gvae, supervision: pairs}
  slowvae: {method.name: slowvae, supervision: none}
