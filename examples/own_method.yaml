# A method of your own against built-in ones. Run it from the repository's root:
#   timecsl sweep examples/own_method.yaml --out runs/own-method
size: small
supervision: sources
sampling.remix: 0.5  # the same windows for every method
train.steps: 500
evaluate.metrics: disaggregation
grid:
  method.name: ["examples/own_method.py:Shares", timecsl, nilmformer, s2s]
