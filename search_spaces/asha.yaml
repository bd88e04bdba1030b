# A random search over TimeCSL's training, in which ASHA stops the runs that validate poorly.
seeds: 5
data.name: synthetic-4
search:
  scheduler: asha
  samples: 20
  space:
    train.lr: {loguniform: [1e-3, 2e-2]}
    sampling.remix: {uniform: [0, 1]}
    method.absolute: {loguniform: [0.1, 1]}
    method.kl: {loguniform: [1e-6, 1e-4]}
