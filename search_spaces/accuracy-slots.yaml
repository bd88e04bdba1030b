# How well slots identify appliances from pairs alone, with and without correlation. Runs on the simulator,
# or on data.path. The test houses are the training houses, so signatures need little variation.
seeds: 3
supervision: pairs
method:
  name: timecsl
  widths: [32, 96]
  depths: [1, 4]
  refiner_depths: [1, 0]
  slot_error: 0.3
  summary: 0.06
  alignment: 0.1
sampling: {remix: 1, active: 0.1, gain: 0.05, low_gain: 0, stretch: 0, splice: 0}
train: {steps: 10000, lr: 5.0e-3}
grid:
  data.sigma: [inf, 0.3]
