# For a laptop and up to a few hours of speech. See docs/settings.md.
format_version: 1
seed: 0
language: th
checkpoint_seconds: 30

data: {}

segments: {max_seconds: 10}
aligner: {epochs: 40, learning_rate: 0.05, batch_seconds: 20}

zipformer:
  kind: scratch
  shape:
    downsampling: [1, 2, 4]
    layers: [1, 1, 1]
    width: [64, 96, 96]
    feedforward: [128, 192, 192]
    heads: [2, 4, 4]
    kernel: [15, 15, 15]
    query_head_width: 16
    position_width: 24
    front_end_channels: [4, 16, 16]
    centre_features: true
    dropout: 0.2
  heads: {regularise: true}
  vocabulary_size: 256
  training: {epochs: 12, learning_rate: 0.05, batch_seconds: 20}

anchor:
  kind: tuned_whisper
  name: openai/whisper-tiny
  revision: 169d4a4341b33bc18d8881c4b69c2e104e1cc0af
  training: {epochs: 6, learning_rate: 0.0001, batch_seconds: 28}

refinement:
  rounds: 3
  strategy: vote
  threshold: 0.35
  lazy_anchor: {first_shares: [0.32, 0.16], max_doubt: 0.02}
  relabel_precise: false
  read_numbers: true
  training: {epochs: 14, learning_rate: 0.025, batch_seconds: 20, augment: strong}
  splice: 0.5
  encoder: best

llm:
  kind: pretrained
  name: HuggingFaceTB/SmolLM2-135M-Instruct
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac

speech_llm:
  instruction: Transcribe.
  chat_template: false
  adapter: {layers: 4}
  hints: true
  warm_start: null
  alignment_weight: 0
  stage1: {epochs: 1, learning_rate: 0.0003, batch_seconds: 30, augment: strong}
  lora: {rank: 16, alpha: 32}
  stage2: {epochs: 3, learning_rate: 0.0007, batch_seconds: 30, augment: strong}
  draft_bonus: 4

compression:
  strategy: tokens
  mode: scratch
  thetas: [0.9]
  frame_shares: []
  draft: true
  hours: 0.25
  training: {epochs: 1, learning_rate: 0.0005, batch_seconds: 20}

baselines: {}
