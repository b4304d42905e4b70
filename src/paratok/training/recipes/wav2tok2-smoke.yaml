# Both stages in about a minute, to check an installation and a dataset: data.corpora.mine.path=DATASET.
base: wav2tok2-paper
output: runs/wav2tok2-smoke
model:
  codebook_size: 128
  mamba: {d_model: 48, num_hidden_layers: 2, expand: 2, state_size: 16}
data:
  root: .
  corpora:
    librispeech: {weight: 0}
    mine: {path: "???"}
  pairs: 8
  validation_groups: 8
stages:
  one: {steps: 20}
  two: {steps: 20}
