# The published method, data and models. See docs/settings.md, and run `ethai plan` first.
format_version: 1
seed: 0
language: th
needs_gpu: true

# Download the corpora into `corpora`, or point these paths at them.
data:
  precise:
  - {path: corpora/common_voice/th, split: validated, name: common_voice_train}
  weak:
  - {path: corpora/gigaspeech2/data/th, split: train_raw, name: gigaspeech2_train}
  - {path: corpora/msr86k/Thai, split: train, name: msr86k}
  dev: {path: corpora/gigaspeech2/data/th, split: dev}
  test:
    gigaspeech2: {path: corpora/gigaspeech2/data/th, split: test}
    common_voice: {path: corpora/common_voice/th, split: test}
    fleurs: {path: corpora/fleurs/data/th_th, split: test}
  # Common Voice's validated list contains its test set.
  hold_out: [clips, speakers, sentences]

zipformer:
  kind: icefall
  name: &thai_zipformer yfyeung/icefall-asr-gigaspeech2-th-zipformer-2024-06-20
  training: &fine_tuning {epochs: 1, learning_rate: 0.0045, batch_seconds: 500, accumulate: 2, schedule: eden}

anchor:
  kind: pretrained
  name: scb10x/monsoon-whisper-medium-gigaspeech2

refinement:
  rounds: 3
  strategy: agreement
  threshold: 0.1
  lazy_anchor: null
  relabel_precise: true
  read_numbers: false
  guards: {end_refinement: false}
  training: *fine_tuning
  splice: 0
  encoder: last

llm:
  kind: pretrained
  name: scb10x/llama3.1-typhoon2-8b-instruct
  memory: {gradient_checkpointing: true, four_bit: false}

speech_llm:
  instruction: ถอดเสียงพูดเป็นข้อความ
  adapter: {layers: 4, heads: 8}
  hints: false
  warm_start: null
  alignment_weight: 0
  stage1: {epochs: 1, learning_rate: 0.0001, batch_seconds: 160, accumulate: 4}
  lora: {rank: 64, alpha: 16}
  stage2: {epochs: 1, learning_rate: 0.0001, batch_seconds: 160, accumulate: 4}
  draft_bonus: 0

compression:
  strategy: cosine
  mode: fine_tuning
  thetas: []
  frame_shares: [0.5, 0.35, 0.25]
  draft: false
  hours: 100
  training: {epochs: 1, learning_rate: 0.0001, batch_seconds: 160}

# The paper's fourth baseline is Monsoon, which the report shows as `anchor`.
baselines:
  zipformer-gigaspeech2: {kind: pretrained, name: *thai_zipformer}
  whisper-large-v2: {kind: pretrained, name: openai/whisper-large-v2}
  whisper-large-v3: {kind: pretrained, name: openai/whisper-large-v3}
