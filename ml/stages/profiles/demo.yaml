# The demo: synthetic Thai speech and tiny models, all made in the run. See docs/settings.md.
format_version: 1
seed: 0
language: th
checkpoint_seconds: 10

demo: {precise_clips: 300, weak_clips: 900, dev_clips: 100, test_clips: 150, voices: 40}

data:
  precise: [artifacts/demo_corpus/precise.jsonl]
  weak: [artifacts/demo_corpus/weak.jsonl]
  dev: artifacts/demo_corpus/dev.jsonl
  test: {test: artifacts/demo_corpus/test.jsonl}
  truth: artifacts/demo_corpus/truth.jsonl

zipformer:
  kind: scratch
  shape: &shape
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
  vocabulary_size: 128
  training: {epochs: 6, learning_rate: 0.05, batch_seconds: 20}

anchor:
  kind: scratch
  shape: *shape
  vocabulary_size: 128
  training: {epochs: 20, learning_rate: 0.05, batch_seconds: 20}

refinement:
  rounds: 3
  strategy: vote
  threshold: 0.35
  lazy_anchor: {first_shares: [0.32, 0.16], max_doubt: 0.02}
  relabel_precise: false
  read_numbers: true
  training: {epochs: 2, learning_rate: 0.025, batch_seconds: 30}
  encoder: best

llm:
  kind: tiny_llama
  text: artifacts/demo_corpus/text.txt
  shape: {width: 128, layers: 2, heads: 4}
  training: {epochs: 5, learning_rate: 0.002, batch_seconds: 50}

speech_llm:
  instruction: ถอดความ
  adapter: {layers: 4}
  hints: true
  warm_start: null
  alignment_weight: 0
  stage1: {epochs: 1, learning_rate: 0.0005, batch_seconds: 30}
  lora: {rank: 16, alpha: 32}
  stage2: {epochs: 2, learning_rate: 0.001, batch_seconds: 30}
  draft_bonus: 4

compression:
  strategy: tokens
  mode: scratch
  thetas: [0.9]
  frame_shares: []
  draft: true
  hours: 0.25
  training: {epochs: 1, learning_rate: 0.001, batch_seconds: 30}

baselines: {}
