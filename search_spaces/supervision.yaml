# What each level of supervision is worth, to both objectives.
seeds: 5
data.name: synthetic-4
grid:
  method.name: [timecsl, timecsl-paper]
  supervision: [sources, pairs, activity, none]
