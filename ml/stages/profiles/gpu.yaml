# The paper's pretrained Thai models, for a card of 24 GB. See docs/settings.md, and run `ethai plan` first.
format_version: 1
seed: 0
language: th
needs_gpu: true

data: {}

zipformer:
  kind: icefall
  name: &thai_zipformer yfyeung/icefall-asr-gigaspeech2-th-zipformer-2024-06-20
  training: &fine_tuning {epochs: 2, learning_rate: 0.0045, batch_seconds: 300, accumulate: 2, schedule: eden}

anchor:
  kind: pretrained
  name: scb10x/monsoon-whisper-medium-gigaspeech2

refinement:
  rounds: 3
  strategy: vote
  threshold: 0.35
  lazy_anchor: {first_shares: [0.32, 0.16], max_doubt: 0.02}
  relabel_precise: false
  read_numbers: true
  training: *fine_tuning
  encoder: best

llm:
  kind: pretrained
  name: scb10x/llama3.2-typhoon2-3b-instruct
  memory: {gradient_checkpointing: true, four_bit: false}

speech_llm:
  instruction: ถอดเสียงพูดเป็นข้อความ
  adapter: {layers: 4, heads: 8}
  hints: true
  warm_start: null
  alignment_weight: 0
  stage1: {epochs: 1, learning_rate: 0.0001, batch_seconds: 120, accumulate: 2}
  lora: {rank: 64, alpha: 16}
  stage2: {epochs: 1, learning_rate: 0.0001, batch_seconds: 120, accumulate: 2}
  draft_bonus: 4

compression:
  strategy: tokens
  mode: scratch
  thetas: [0.9]
  frame_shares: []
  draft: true
  hours: 20
  training: {epochs: 1, learning_rate: 0.0001, batch_seconds: 120}

baselines:
  zipformer-gigaspeech2: {kind: pretrained, name: *thai_zipformer}
