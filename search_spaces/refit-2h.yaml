# REFIT houses 2 and 20 at one minute, on real mains. Add data.path=FOLDER.
seeds: 2
supervision: sources
data.name: files
data.appliances: [kettle, dishwasher, washer, microwave]
train: {steps: 16000, batch_size: 48, lr: 4.0e-3}
