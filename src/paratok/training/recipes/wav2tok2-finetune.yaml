# Adapt the bundled wav2tok2 to your own corpus, which needs transcripts: data.corpora.mine.path=DATASET.
# For a model.checkpoint that had no warm start, set phone_state to 0 and codebook_decay to 0.98.
method: wav2tok2
output: runs/wav2tok2-finetune
model:
  checkpoint: wav2tok2
data:
  root: .
  corpora:
    mine: {path: "???"}
  aligner: pint-multilingual
  copies: 0
  refresh_every: null
  cache: ${output}/cache
  pairs: 32
  cut_share: 0.2
  spectral_strength: 1
optimizer: muon
stages:
  two:
    steps: 1500
    learning_rate: 1e-3
    weight_decay: 0.1
    codebook_decay: null
    losses: {contrastive: 1, commitment: 0.1, ctc: 0.5, pair: 1, phone_state: 3, context: 3}
