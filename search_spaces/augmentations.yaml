# The two augmentation sets of appendix B.3, alone and together.
seeds: 5
data.name: synthetic-4
grid:
  supervision: [pairs, sources, none]
  augment: [none, crop-mask, scale-shift, all]
